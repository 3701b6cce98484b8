package bucket

import (
	"archive/zip"
	"bytes"
	"flag"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/sjnode/sjnode/internal/wire"
)

// The fixture stands for what released nodes have put in buckets, and their stores' notes of it, so it never changes.
const fixture = "testdata/format1.zip"

var makeFixture = flag.Bool("make-fixture", false, "write "+fixture+", if it is not there")

// One is a single block and the other a DAG. Both are too large to stay on the disk.
var fixtureFiles = [][]byte{bytes.Repeat([]byte("one block\n"), 20_000), bytes.Repeat([]byte("several blocks\n"), 100_000)}

func writeFixture(r *rig) {
	for _, data := range fixtureFiles {
		check(r.store.Put(data))
	}
	r.run().settled()
	r.stop()
	root := r.TempDir()
	check(os.CopyFS(filepath.Join(root, "store"), os.DirFS(r.options.Dir)))
	for _, key := range r.s3.Holds("") {
		path := filepath.Join(root, "bucket", key)
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, must(io.ReadAll(must(r.s3.Admin.Client.GetObject(r.Context(), r.s3.Name, key, minio.GetObjectOptions{})))), 0o644))
	}
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	check(archive.AddFS(os.DirFS(root)))
	check(archive.Close())
	check(os.MkdirAll(filepath.Dir(fixture), 0o755))
	check(os.WriteFile(fixture, out.Bytes(), 0o644))
}

func format1(r *rig) {
	if _, err := os.Stat(fixture); err != nil && *makeFixture {
		writeFixture(newRig(r.T, r.s3.Bucket(r.T, minio.MakeBucketOptions{}), r.options.Node))
	}
	archive := must(zip.OpenReader(fixture))
	defer archive.Close()
	r.options.Dir = r.TempDir()
	check(os.CopyFS(r.options.Dir, must(fs.Sub(archive, "store"))))
	for _, f := range archive.File {
		if key, ok := strings.CutPrefix(f.Name, "bucket/"); ok && !f.FileInfo().IsDir() {
			data := must(fs.ReadFile(archive, f.Name))
			must(r.s3.Admin.Client.PutObject(r.Context(), r.s3.Name, key, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{}))
		}
	}
	r.needs = true
	if r.open().store.Usage().Remote == 0 {
		r.Error("the store knows of nothing in the bucket")
	}
	r.run().settled()
	for _, data := range fixtureFiles {
		r.serves(wire.DigestBytes(data), data)
	}
	next, _ := r.put(1, 200_000) // the prefix is still its own
	r.settled()
	r.holds(wire.DigestBytes(fixtureFiles[0]), wire.DigestBytes(fixtureFiles[1]), next)
}
