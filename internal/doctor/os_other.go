//go:build !linux && !darwin && !windows

package doctor

import "errors"

func ownerOf(string) int { return -1 }

func freeSpace(string) (string, space, error) { return "", space{}, errors.ErrUnsupported }
