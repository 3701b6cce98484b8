//go:build !linux

package kv

func (*disk) adviseJournal() {}
