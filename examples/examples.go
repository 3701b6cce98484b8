// Package examples holds small studies that are ready to publish as bundles.
// Copy [Study] to a folder with os.CopyFS, and name its author with protocol.SetAuthor.
package examples

import (
	"embed"
	"io/fs"
)

//go:embed birthday-collisions collatz-chains
var files embed.FS

// Study returns the files of a study in Python, rooted at the bundle. It has no
// signature, and its manifest's operator_key_digest is all zeros, for the
// publisher to replace.
func Study() fs.FS { return sub("birthday-collisions") }

// ShellStudy is like Study for one that needs nothing but a POSIX shell.
func ShellStudy() fs.FS { return sub("collatz-chains") }

func sub(name string) fs.FS {
	study, err := fs.Sub(files, name)
	if err != nil {
		panic(err) // Sub fails only on a malformed name
	}
	return study
}
