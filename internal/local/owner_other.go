//go:build !unix

package local

// Foreign is false where new files take their permissions from their folder.
func Foreign(string) bool { return false }
