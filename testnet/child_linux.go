package testnet

import "syscall"

// childAttributes has a node stop if the testnet is killed, and keeps a Ctrl-C
// from reaching it before the testnet has seen it.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM, Setpgid: true}
}
