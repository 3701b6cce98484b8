package bundle

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestMentions(t *testing.T) {
	const domain, account = "Example.org", "octo-cat"
	digits := strings.Repeat("0f", 32)
	identifiers := []string{domain, "", account, digits, "op:" + digits, domain}
	for text, want := range map[string][]string{
		"":                                    nil,
		"example.org":                         {domain},
		"see SUB.EXAMPLE.ORG.":                {domain},
		"_example.org_ and me@example.org/x":  {domain},
		"见example.org。":                       {domain},
		"notexample.org then -example.org":    {domain},
		"notexample.org example.organic":      nil,
		"my-example.org example.org.uk":       nil,
		"octo-cat.github.io, at example.org":  {domain, account},
		"octo-cats octo-cat-fan an-octo-cat":  nil,
		"ff" + strings.ToUpper(digits) + "ff": {digits, "op:" + digits},
		digits[1:]:                            nil,
	} {
		readers := []io.Reader{iotest.OneByteReader(strings.NewReader(text)), iotest.DataErrReader(strings.NewReader(text))}
		// Let a chunk end at every place in the text.
		for shift := range len(text) + 80 {
			readers = append(readers, strings.NewReader(strings.Repeat(" ", mentionChunk+75-shift)+text))
		}
		for i, r := range readers {
			if got, err := Mentions(r, identifiers); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%q, reader %d: got %q (%v), want %q", text, i, got, err, want)
			}
		}
	}
	if _, err := Mentions(iotest.ErrReader(io.ErrUnexpectedEOF), identifiers); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a failed read gave %v", err)
	}
}
