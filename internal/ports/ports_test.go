package ports

import (
	"net"
	"testing"
)

func TestAPortIsGivenOnceAndCanBeListenedOn(t *testing.T) {
	port, err := Free()
	if err != nil {
		t.Fatal(err)
	}
	if claim(port) == nil {
		t.Error("it can be given again before its server starts")
	}
	l, err := net.Listen("tcp", loopback(port))
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
}
