// Package buckettest runs a real S3 server, SeaweedFS, for tests.
package buckettest

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/sjnode/sjnode/internal/ports"
	"github.com/sjnode/sjnode/internal/wake"
)

// A Server listens on loopback alone, and takes only its own keys.
type Server struct {
	ID, Secret string
	// Admin reaches it directly.
	Admin   *minio.Core
	address string
}

func find(t testing.TB) string {
	cache, _ := os.UserCacheDir()
	for _, path := range []string{filepath.Join(os.Getenv("SJ_TOOLS"), "seaweedfs/bin/weed"), filepath.Join(cache, "sjnode-ci/seaweedfs/bin/weed"), "weed"} {
		if found, err := exec.LookPath(path); err == nil {
			return found
		}
	}
	stop := t.Skipf
	if os.Getenv("CI") == "true" {
		stop = t.Fatalf
	}
	stop("this test needs SeaweedFS, as weed on PATH or in $SJ_TOOLS/seaweedfs/bin; .ci/run installs it")
	return ""
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Start starts a server for the length of a test.
func Start(t testing.TB) *Server {
	weed, dir := find(t), t.TempDir()
	s := &Server{ID: rand.Text(), Secret: rand.Text()}
	identities := filepath.Join(dir, "s3.json")
	must(0, os.WriteFile(identities, fmt.Appendf(nil,
		`{"identities":[{"name":"test","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","List","Tagging","Write"]}]}`, s.ID, s.Secret), 0o600))
	// Another test may take a port between its choice and its use.
	for try := 1; ; try++ {
		log, err := s.start(t, weed, identities)
		if err == nil {
			return s
		} else if try == 3 {
			t.Fatalf("SeaweedFS did not start: %v\n%s", err, log)
		}
	}
}

func (s *Server) start(t testing.TB, weed, identities string) (log []byte, err error) {
	dir := t.TempDir()
	args := []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.raftHashicorp", "-master.electionTimeout=200ms",
		"-master.heartbeatInterval=50ms", "-master.volumeSizeLimitMB=1024", "-volume.max=200", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0",
		"-filer", "-s3", "-s3.ip.bind=127.0.0.1", "-s3.config=" + identities, "-s3.port.iceberg=0", "-s3.iam=false",
	}
	var given []string
	for _, part := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc", "s3.port"} {
		port := strconv.Itoa(must(ports.Free()))
		args, given, s.address = append(args, "-"+part+"="+port), append(given, port), "127.0.0.1:"+port
	}
	var output bytes.Buffer
	cmd := exec.Command(weed, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{"HOME=" + dir, "TMPDIR=" + dir}, &output
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); cancel(); close(ended) }()
	stop := func() {
		_ = cmd.Process.Kill()
		<-ended
		for _, port := range given { // it leaves a socket for each port, whatever TMPDIR says
			sockets, _ := filepath.Glob("/tmp/seaweedfs-*-" + port + ".sock")
			for _, socket := range sockets {
				_ = os.Remove(socket)
			}
		}
	}
	s.Admin = must(minio.NewCore(s.address, &minio.Options{
		Creds: credentials.NewStaticV4(s.ID, s.Secret, ""), Region: "us-east-1", MaxRetries: 1, Transport: new(http.Transport),
	}))
	if wake.Poll(ctx, func() (bool, error) {
		_ = s.Admin.MakeBucket(ctx, "ready", minio.MakeBucketOptions{})
		_, err = s.Admin.Client.PutObject(ctx, "ready", "ready", strings.NewReader("ready"), 5, minio.PutObjectOptions{})
		return err == nil, nil
	}) != nil {
		stop()
		return output.Bytes(), err
	}
	t.Cleanup(stop)
	return nil, nil
}

// A Bucket is a new one, behind a proxy that a test can have fail.
type Bucket struct {
	*Server
	Name, Endpoint string
	// CredentialsFile has the server's keys.
	CredentialsFile string

	t     testing.TB
	fault atomic.Pointer[Fault]
}

// A Fault answers a request in the server's place. It may pass it on.
type Fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Outage is a Fault.
func Outage(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

// Bucket makes a bucket.
func (s *Server) Bucket(t testing.TB, options minio.MakeBucketOptions) *Bucket {
	b := &Bucket{Server: s, Name: strings.ToLower(rand.Text()), CredentialsFile: filepath.Join(t.TempDir(), "keys"), t: t}
	must(0, s.Admin.MakeBucket(t.Context(), b.Name, options))
	b.awaitWritable()
	must(0, os.WriteFile(b.CredentialsFile, []byte("AWS_ACCESS_KEY_ID="+s.ID+"\nAWS_SECRET_ACCESS_KEY="+s.Secret+"\n"), 0o600))
	server := &httputil.ReverseProxy{
		Transport:    &http.Transport{DisableCompression: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: s.address})
			r.Out.Host = r.In.Host // which is signed
		},
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := b.fault.Load(); fault != nil && *fault != nil {
			(*fault)(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	b.Endpoint = proxy.URL
	return b
}

// awaitWritable makes the bucket's first write. The server allots it storage only then, which can
// take longer than a node waits.
func (b *Bucket) awaitWritable() {
	ctx, cancel := context.WithTimeout(b.t.Context(), 3*time.Minute)
	defer cancel()
	var err error
	var probe minio.UploadInfo
	if wake.Poll(ctx, func() (bool, error) {
		probe, err = b.Admin.Client.PutObject(ctx, b.Name, "ready", strings.NewReader("ready"), 5, minio.PutObjectOptions{})
		return err == nil, nil
	}) != nil {
		b.t.Fatalf("the bucket takes no write: %v", err)
	}
	must(0, b.Admin.RemoveObject(ctx, b.Name, "ready", minio.RemoveObjectOptions{VersionID: probe.VersionID}))
}

// Fail sets the fault, or with nil ends it.
func (b *Bucket) Fail(fault Fault) { b.fault.Store(&fault) }

// Holds lists all that is under a prefix: a key for each version and delete marker, and one
// after "upload:" for each unfinished upload.
func (b *Bucket) Holds(prefix string) (keys []string) {
	ctx := b.t.Context()
	for object := range b.Admin.ListObjectsIter(ctx, b.Name, minio.ListObjectsOptions{Prefix: prefix, Recursive: true, WithVersions: true}) {
		if !strings.HasSuffix(must(object.Key, object.Err), "/") {
			keys = append(keys, object.Key)
		}
	}
	for _, upload := range must(b.Admin.ListMultipartUploads(ctx, b.Name, prefix, "", "", "", 1000)).Uploads {
		keys = append(keys, "upload:"+upload.Key)
	}
	return keys
}
