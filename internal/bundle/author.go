package bundle

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sjnode/sjnode/internal/wire"
)

// SetAuthor returns a manifest's text with operator_key_digest set, or added
// if it is absent. Every other byte stays as its author wrote it.
func SetAuthor(manifest []byte, keyDigest string) ([]byte, error) {
	if !wire.IsDigest(keyDigest) {
		return nil, fmt.Errorf(`%s is not a key's digest; give "sha256:" and 64 lowercase hex digits`, wire.Quote(keyDigest))
	}
	o, err := wire.ParseObject(manifest)
	if err != nil {
		return nil, issuesOf(err).In(manifestFile)
	}
	value := wire.Canonical(keyDigest)
	open := bytes.IndexByte(manifest, '{') // only a byte order mark and white space come before it
	if !o.Has(authorMember) {
		rest := manifest[open+1:]
		indent := rest[:len(rest)-len(bytes.TrimLeft(rest, " \t\r\n"))]
		if len(o) > 0 {
			value = append(value, ',')
		}
		return slices.Concat(manifest[:open+1], indent, []byte(`"`+authorMember+`": `), value, rest), nil
	}
	start, end, err := findMember(manifest[open:], authorMember)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", manifestFile, err)
	}
	return slices.Concat(manifest[:open+start], value, manifest[open+end:]), nil
}

// findMember returns where the value of an object's own member lies in its text.
func findMember(object []byte, name string) (start, end int, err error) {
	dec := jsontext.NewDecoder(bytes.NewReader(object))
	if _, err := dec.ReadToken(); err != nil {
		return 0, 0, err
	}
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return 0, 0, err
		}
		found := token.String() == name
		value, err := dec.ReadValue()
		if err != nil || found {
			end := int(dec.InputOffset())
			return end - len(value), end, err
		}
	}
}
