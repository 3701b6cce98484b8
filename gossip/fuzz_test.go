package gossip

import (
	"bytes"
	"strings"
	"testing"
	"unicode"
)

func FuzzReply(f *testing.F) {
	for _, tag := range []uint32{replyOK, replyAgain, replyError} {
		var frame bytes.Buffer
		_ = writeFrame(&frame, tag, []byte("a reply\x1b[2J"))
		f.Add(frame.Bytes(), uint16(100))
	}
	f.Fuzz(func(t *testing.T, data []byte, limit uint16) {
		r := bytes.NewReader(data)
		reply, again, err := readReply(r, int(limit))
		if err != nil {
			if strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("the error is %q", err)
			}
			return
		}
		var frame bytes.Buffer
		_ = writeFrame(&frame, map[bool]uint32{false: replyOK, true: replyAgain}[again], reply)
		if len(reply) > int(limit) || !bytes.Equal(frame.Bytes(), data[:len(data)-r.Len()]) {
			t.Fatalf("it is read as %q", reply)
		}
	})
}
