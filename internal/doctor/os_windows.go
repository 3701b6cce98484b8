package doctor

import (
	"path/filepath"

	"golang.org/x/sys/windows"
)

func ownerOf(string) int { return -1 }

func freeSpace(path string) (volume string, free space, err error) {
	name, err := windows.UTF16PtrFromString(path)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &free.bytes, nil, nil)
	}
	return filepath.VolumeName(path), free, err
}
