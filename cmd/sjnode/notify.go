package main

import (
	"net"
	"os"
	"time"
)

const notifyTimeout = 5 * time.Second

// notifyReady tells systemd, if that started the process, that the node is serving.
// "systemctl start" then waits for it, and reports a start that failed.
func notifyReady() error {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return nil
	}
	conn, err := net.DialTimeout("unixgram", socket, notifyTimeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(notifyTimeout))
	_, err = conn.Write([]byte("READY=1"))
	return err
}
