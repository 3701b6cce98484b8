//go:build !linux && !darwin && !windows

package diskfree

import "errors"

// At returns the space of the file system that holds a directory.
func At(string) (Space, error) { return Space{}, errors.ErrUnsupported }

// Volume returns a name that directories on one file system share.
func Volume(string) (string, error) { return "", errors.ErrUnsupported }
