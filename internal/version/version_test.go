package version

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestTheLinkerOutranksTheBuildInfo(t *testing.T) {
	info := &debug.BuildInfo{Main: debug.Module{Version: "v1.2.3"}, Settings: []debug.BuildSetting{
		{Key: "vcs.revision", Value: "0123456789abcdef"}, {Key: "vcs.modified", Value: "true"},
	}}
	starts := func(b Build, want string) {
		t.Helper()
		if !strings.HasPrefix(b.String(), want) {
			t.Errorf("got %s, want %s…", b, want)
		}
	}
	starts(describe(new(debug.BuildInfo)), "(devel) (go")
	starts(describe(info), "v1.2.3 (commit 0123456789ab, modified, go")
	release, commit = "v2.0.0", "abc"
	defer func() { release, commit = "", "" }()
	starts(describe(info), "v2.0.0 (commit abc, ")
}
