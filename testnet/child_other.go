//go:build !linux

package testnet

import "syscall"

func childAttributes() *syscall.SysProcAttr { return nil }
