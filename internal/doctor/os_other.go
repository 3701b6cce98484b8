//go:build !linux && !darwin

package doctor

func ownerOf(string) int { return -1 }
