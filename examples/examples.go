// Package examples holds a small study that is ready to publish as a bundle.
package examples

import (
	"embed"
	"io/fs"
)

//go:embed birthday-collisions
var files embed.FS

// Study returns the files of the study, rooted at the bundle. It has no
// signature, and its manifest's operator_key_digest is all zeros, for the
// publisher to replace.
func Study() fs.FS {
	study, err := fs.Sub(files, "birthday-collisions")
	if err != nil {
		panic(err) // Sub fails only on a malformed name
	}
	return study
}
