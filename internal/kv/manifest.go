package kv

import (
	"fmt"
	"os"
	_ "unsafe" // for linkname
)

// When its MANIFEST cannot be synced, badger deletes the tables that it has just listed there, and the
// database never opens again. Ending the process first leaves what a crash would, which does open.
// This variable is badger's only hook at that point.
//
//go:linkname syncManifest github.com/dgraph-io/badger/v4.syncFunc
var syncManifest func(*os.File) error

var syncFile = (*os.File).Sync

func init() {
	syncManifest = func(f *os.File) error {
		if err := syncFile(f); err != nil {
			fmt.Fprintf(os.Stderr, "sjnode: %v; it stops at once, so that the database stays whole; check the disk, and start it again\n", err)
			os.Exit(2)
		}
		return nil
	}
}
