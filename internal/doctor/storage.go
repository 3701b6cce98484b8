package doctor

import (
	"context"
	"os"
	"runtime"

	"github.com/sjnode/sjnode/internal/node"
)

// checkStorage says nothing of a node that has neither a bucket nor a quota.
func checkStorage(ctx context.Context, r *Report, s *node.Setup, overrides node.Overrides) {
	var held node.Storage
	if running, err := node.StorageOf(ctx, s.Dir); err == nil {
		held = *running
	}
	switch t, kept := r.on("quota", ""), held.Disk+held.Bucket-held.Cached; {
	case held.Quota == 0:
	case kept > held.Quota:
		t.add(Warn, "raise quota.size, and see that there is room for it", "the files that this node must keep take %d MB, which is over its quota of %d MB", kept/1e6, held.Quota/1e6)
	default:
		t.ok("the files that this node must keep take %d MB of %d MB", kept/1e6, held.Quota/1e6)
	}
	if endpoint, _ := s.Value("s3.endpoint").(string); endpoint == "" {
		return
	}
	t, keys := r.on("bucket", ""), s.File("s3.credentials_file")
	if info, err := os.Stat(keys); err == nil && info.Mode().Perm()&0o007 != 0 && runtime.GOOS != "windows" {
		t.add(Warn, "run: chmod o= "+keys, "other users can use %s", keys)
	}
	if held.Strays > 0 {
		t.add(Warn, `once the node has caught up, run "sjnode fsck --repair"`, "it has %d files that this node cannot account for", held.Strays)
	}
	switch versioned, err := node.CheckBucket(ctx, s.Dir, overrides); {
	case err != nil:
		t.add(Fail, "correct that, or [s3] in node.toml; a running node reads its credentials file again by itself", "%v", err)
	case versioned:
		t.add(Warn, "see that no replica or backup of the bucket keeps them, or use one that never had versioning", "it works, but keeps versions; the node erases every version of a withdrawn file")
	default:
		t.ok("an object was written, read and erased")
	}
}
