//go:build !amd64

package wire

func clearRegisters() {}
