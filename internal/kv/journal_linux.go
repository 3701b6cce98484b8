package kv

import (
	"reflect"
	"syscall"
)

// adviseJournal turns off reading ahead in the mapped file that badger appends commits to. Linux
// would otherwise cache it in pieces of up to 2 MiB, and write a whole one at each sync.
//
// Badger does not export the mapping, and replaces it as it commits, so the caller holds the lock
// of commits. If a later badger has none of this shape, only speed is lost.
func (d *disk) adviseJournal() {
	v := reflect.ValueOf(d.db)
	for _, name := range []string{"mt", "wal", "MmapFile", "Data"} {
		if v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
			return
		}
		v = v.Elem().FieldByName(name)
	}
	if v.Kind() == reflect.Slice && v.Len() > 0 {
		// It is repeated, since a new mapping may have the address of an old one.
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, v.Pointer(), uintptr(v.Len()), syscall.MADV_RANDOM)
	}
}
