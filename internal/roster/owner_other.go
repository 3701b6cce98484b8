//go:build !unix

package roster

import "io/fs"

// keepOwner has nothing to do where a file inherits its folder's permissions.
func keepOwner(string, fs.FileInfo) {}
