package agenttest

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
)

// Secrets are what must not be found somewhere, each in every form that it could take.
type Secrets map[string][][]byte

// Text adds a text, as it is and as any part of something in base64.
func (s Secrets) Text(name, text string) {
	s[name] = append(s[name], []byte(text))
	for skip := range 3 {
		s[name] = append(s[name], base64.StdEncoding.AppendEncode(nil, []byte(text[skip:][:(len(text)-skip)/3*3])))
	}
}

// IDs adds digests or IDs, as digits and as the bytes that those stand for.
func (s Secrets) IDs(name string, ids ...string) {
	for _, id := range ids {
		digits := id[strings.IndexByte(id, ':')+1:]
		raw, _ := hex.DecodeString(digits)
		s.Text(name, digits)
		s.Text(name, string(raw))
	}
}

// Study adds all that there is to a study, but for its author.
func (s Secrets) Study(study *Study) {
	s.IDs("the bundle's hash", study.Hash)
	s.IDs("a claim's ID", study.Claims...)
	s.Text("the bundle's signature", study.Entry.Str("sig")[100:200])
	for path, digest := range study.Files {
		s.IDs("the digest of "+path, digest)
		if data := study.Content[path]; len(data) > 12 { // or it could turn up by chance
			s.Text("the bytes of "+path, string(data[:min(len(data), 200)]))
		}
	}
}

// In names those that data has.
func (s Secrets) In(data []byte) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if slices.ContainsFunc(s[name], func(form []byte) bool { return bytes.Contains(data, form) }) {
			names = append(names, name)
		}
	}
	return names
}
