// Package version says which build of sjnode this is.
package version

import (
	"cmp"
	"runtime"
	"runtime/debug"
)

// The linker sets these for a release, which may be built outside a repository.
var release, commit string

// Build describes the running program.
type Build struct {
	// Version is the module's, or "(devel)" if it is not known.
	Version string `json:"version"`
	// Commit is "" if the build did not record one.
	Commit   string `json:"commit"`
	Modified bool   `json:"modified"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Current returns the build of the running program.
func Current() Build {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = new(debug.BuildInfo)
	}
	return describe(info)
}

func describe(info *debug.BuildInfo) Build {
	b := Build{Version: cmp.Or(release, info.Main.Version, "(devel)"), Commit: commit, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			b.Commit = cmp.Or(commit, setting.Value)
		case "vcs.modified":
			b.Modified = setting.Value == "true"
		}
	}
	return b
}

func (b Build) String() string {
	text := b.Version + " ("
	if b.Commit != "" {
		text += "commit " + b.Commit[:min(12, len(b.Commit))] + ", "
	}
	if b.Modified {
		text += "modified, "
	}
	return text + b.Go + ", " + b.Platform + ")"
}
