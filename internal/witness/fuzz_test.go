package witness

import (
	"strings"
	"testing"
)

func FuzzRequest(f *testing.F) {
	const hash = "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=\n"
	f.Add("old 3\n" + hash + hash + "\nexample.org/log\n5\n" + hash + "extension\n\n— example.org/log AAAAAAAA\n")
	f.Fuzz(func(t *testing.T, text string) {
		r, err := parseRequest(text)
		if err != nil {
			return
		}
		if r.String() != text || len(r.proof) > maxProof || r.old > maxSize {
			t.Fatalf("it is read as %+v", r)
		}
		if c, err := parseCheckpoint(r.note); err == nil && (c.size < 0 || c.size > maxSize || len(c.body) > maxBody || !strings.HasPrefix(r.note, c.body) || !strings.HasPrefix(c.body, c.origin+"\n")) {
			t.Fatalf("its checkpoint is read as %+v", c)
		}
	})
}
