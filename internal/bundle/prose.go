package bundle

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/wire"
)

// CleanProse gives the same text whichever system saved it, so that sending it again
// from another is still a repeat.
func CleanProse(name string, data []byte) (string, error) {
	switch {
	case isUTF16(data):
		return "", fmt.Errorf("%s is UTF-16 or UTF-32; save it as UTF-8", name)
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return "", fmt.Errorf("%s is not UTF-8 text; save it as plain text, in UTF-8", name)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(string(data), "\ufeff")), nil
}

// EndReport gives a report one final newline, since editors differ on how a file ends.
func EndReport(text string) []byte {
	return []byte(strings.TrimRightFunc(text, wire.IsSpace) + "\n")
}
