// Package ports picks loopback ports for servers that start later, or start again.
package ports

import (
	"fmt"
	"math/rand/v2"
	"net"
	"time"
)

const (
	// The ports are below those that systems give to outgoing connections.
	first, count = 12000, 20000
	maxTries     = 1000
	// claimTime is how long no process is given the same port, unless this one ends first.
	claimTime = 5 * time.Minute
)

// Free returns a TCP port on which nothing listens.
func Free() (port int, err error) {
	for range maxTries {
		port = first + rand.IntN(count)
		if err = claim(port); err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("cannot find a free port on loopback: %w", err)
}

// Address is [Free] as a host and a port.
func Address() (string, error) {
	port, err := Free()
	return loopback(port), err
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// claim holds a UDP port that stands for a TCP one, which looks free whenever its server is down.
// Unlike a lock file, that needs no shared folder and leaves nothing behind.
func claim(port int) error {
	held, err := net.ListenPacket("udp", loopback(port+count))
	if err != nil {
		return err
	}
	l, err := net.Listen("tcp", loopback(port))
	if err != nil {
		_ = held.Close()
		return err
	}
	time.AfterFunc(claimTime, func() { _ = held.Close() })
	return l.Close()
}
