package diskfree

import (
	"path/filepath"

	"golang.org/x/sys/windows"
)

// At returns the space of the file system that holds a directory.
func At(dir string) (s Space, err error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &s.Bytes, nil, nil)
	}
	return s, err
}

// Volume returns a name that directories on one file system share.
func Volume(dir string) (string, error) { return filepath.VolumeName(dir), nil }
