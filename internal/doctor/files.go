package doctor

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sjnode/sjnode/internal/diskfree"
	"github.com/sjnode/sjnode/internal/edge"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

// largestBundle is how much room above the floor is ample.
const largestBundle = 20e9

// checkFiles returns the node's public key, if that can be read.
func checkFiles(r *Report, s *node.Setup) (publicKey string) {
	path := filepath.Join(s.Dir, "log.key")
	publicKey, err := s.PublicKey()
	info, statErr := os.Stat(path)
	switch t := r.on("key", ""); {
	case err == nil:
		t.ok("%s holds the key of %s", path, wire.LogID(publicKey))
	case statErr == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0:
		t.add(Fail, "chmod 600 "+local.Word(path)+"; if another user may have read it, treat it as stolen", "%s is open to other users (mode %04o)", path, info.Mode().Perm())
	case errors.Is(err, fs.ErrPermission):
		t.add(Fail, "give the file to the node's user, and run this as that user", "%v", err)
	default:
		t.add(Fail, "put back your copy of the key; without one, the members must retire this log", "%v", err)
	}
	if _, err := os.Stat(filepath.Join(s.Dir, "state")); err != nil {
		r.on("disk", "").add(Fail, "mount the disk that holds it; if it is lost, use \"sjnode restore\", or have the members retire this log", "the node's log is missing: %v", err)
	}
	checkCertificate(r, s)
	checkPermissions(r, s)
	checkDisk(r, s)
	return publicKey
}

// checkCertificate reads the node's own pair as a start would. Its name, its chain and
// how long it has left are checked where it is served.
func checkCertificate(r *Report, s *node.Setup) {
	pair := edge.Certificate{CertFile: s.File("http.tls_cert"), KeyFile: s.File("http.tls_key")}
	if pair.CertFile == "" {
		return
	}
	if expires, err := pair.Load(); err != nil {
		r.on("tls", "").add(Fail, `correct the files that http.tls_cert and http.tls_key name, and run "sjnode reload"; the node cannot start with these`, "%v", err)
	} else {
		r.on("tls", "").ok("%s matches its key, and is valid until %s", pair.CertFile, expires.UTC().Format(dateLayout))
	}
}

func checkPermissions(r *Report, s *node.Setup) {
	t, before := r.on("permissions", ""), len(*r)
	if runtime.GOOS == "windows" {
		t.skip("access lists are not checked; let only the node's account read %s", s.Dir)
		return
	}
	forbid := func(path string, bits fs.FileMode, status, chmod, harm string) {
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&bits != 0 {
			t.add(status, "chmod "+chmod+" "+local.Word(path), "%s has mode %04o, so other users can %s", path, info.Mode().Perm(), harm)
		}
	}
	forbid(s.Dir, 0o022, Fail, "700", "replace the node's files")
	forbid(filepath.Join(s.Dir, "node.toml"), 0o002, Fail, "o-w", "change the settings")
	forbid(s.File("federation"), 0o002, Fail, "o-w", "add members")
	forbid(filepath.Join(s.Dir, "run"), 0o077, Fail, "700", "reach the local socket")
	for _, private := range []string{"state", "files/sealed"} {
		if info, err := os.Stat(s.Dir); err == nil && info.Mode().Perm()&0o011 != 0 {
			forbid(filepath.Join(s.Dir, private), 0o077, Fail, "700", "see sealed work")
		}
	}
	for _, setting := range s.Settings {
		if strings.HasSuffix(setting.Key, "token_file") || strings.HasSuffix(setting.Key, "_key") || setting.Key == "alarms.webhook_file" {
			forbid(s.File(setting.Key), 0o007, Warn, "o-rwx", "read that secret")
		}
	}
	if stray := foreignFile(s.Dir); stray != "" {
		t.add(Fail, "chown -R --reference="+local.Word(s.Dir)+" "+local.Word(s.Dir), "%s belongs to another user than the directory does, as after a run with sudo", stray)
	}
	if len(*r) == before {
		t.ok("other users can neither read the node's secrets nor change its files")
	}
}

// foreignFile returns one that the node must write, but which the directory's owner does not own.
// It looks only where a run under another user is sure to leave one. A directory of
// root's may be a mount that is shared through a group.
func foreignFile(dir string) string {
	want := ownerOf(dir)
	for _, name := range []string{"log.key", "lock", "last-head", "run", "state", "record", "files", "snapshots"} {
		paths := []string{filepath.Join(dir, name)}
		entries, _ := os.ReadDir(paths[0])
		for _, entry := range entries {
			paths = append(paths, filepath.Join(paths[0], entry.Name()))
		}
		for _, path := range paths {
			if owner := ownerOf(path); want > 0 && owner >= 0 && owner != want && filepath.Base(path) != "lost+found" {
				return path
			}
		}
	}
	return ""
}

func checkDisk(r *Report, s *node.Setup) {
	t, dir := r.on("disk", ""), s.Dir
	bytes, inodes := s.Floor()
	probe, err := os.CreateTemp(dir, ".doctor")
	if err == nil {
		_, err = probe.Write([]byte{0})
		err = errors.Join(err, probe.Sync(), probe.Close(), os.Remove(probe.Name()))
	}
	if err != nil {
		t.add(Fail, "run this as the node's user; see that the disk is neither full nor mounted read-only", "cannot write in %s: %v", dir, err)
	}
	// The files may be on a disk of their own.
	checked := map[string]bool{}
	for _, path := range []string{dir, filepath.Join(dir, "state"), filepath.Join(dir, "files", "public"), filepath.Join(dir, "files", "sealed")} {
		volume, volumeErr := diskfree.Volume(path)
		free, err := diskfree.At(path)
		if err = cmp.Or(volumeErr, err); err != nil && path == dir {
			t.skip("cannot tell the free space: %v", err)
		} else if err == nil && !checked[volume] {
			checked[volume] = true
			judgeSpace(t, path, free, bytes, inodes)
		}
	}
}

func judgeSpace(t topic, path string, free diskfree.Space, bytes, inodes uint64) {
	const grow = "enlarge that disk, or remove what is not the node's"
	switch {
	case free.Bytes < bytes:
		t.add(Fail, grow, "only %s is free for %s, and below %s (disk.min_free) the node is read-only", humanize.Bytes(free.Bytes), path, humanize.Bytes(bytes))
	case free.Below(0, inodes):
		t.add(Fail, grow, "there are inodes for only %d more files in %s, and below %d (disk.min_free_inodes) the node is read-only", free.Inodes, path, inodes)
	case free.Bytes-bytes < largestBundle:
		t.add(Warn, grow, "%s is free for %s; the node turns read-only at %s, and one bundle can be %s", humanize.Bytes(free.Bytes), path, humanize.Bytes(bytes), humanize.Bytes(largestBundle))
	default:
		t.ok("%s is free for %s", humanize.Bytes(free.Bytes), path)
	}
}
