// Package diskfree asks the system how much room a file system has.
package diskfree

// Space is what this user may still put on a file system.
type Space struct {
	Bytes, Inodes uint64
	// CountsInodes is false for a file system that has no fixed number of them.
	CountsInodes bool
}

// Below reports whether there is less of either than given.
func (s Space) Below(bytes, inodes uint64) bool {
	return s.Bytes < bytes || s.CountsInodes && s.Inodes < inodes
}
