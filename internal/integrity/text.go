package integrity

import (
	"strings"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/wire"
)

const bom = "\ufeff"

// A cursor turns offsets in a text into lines and columns. It is quickest when they ascend.
type cursor struct {
	text             string
	at, line, column int
}

// to returns the line and column of an offset. Lines end at CRLF, CR or LF.
func (c *cursor) to(offset int) (line, column int) {
	if offset < c.at {
		c.at, c.line, c.column = 0, 0, 0
	}
	for c.at < offset {
		r, size := utf8.DecodeRuneInString(c.text[c.at:])
		if c.at, c.column = c.at+size, c.column+1; r == '\n' || r == '\r' && !strings.HasPrefix(c.text[c.at:], "\n") {
			c.line, c.column = c.line+1, 0
		}
	}
	return c.line + 1, c.column + 1
}

// before returns up to n code points that precede an offset on its line, and whether there are more.
func before(text string, offset, n int) (part string, cut bool) {
	start := offset
	for ; start > 0 && text[start-1] != '\n' && text[start-1] != '\r'; n-- {
		if n == 0 {
			return text[start:offset], true
		}
		_, size := utf8.DecodeLastRuneInString(text[:start])
		start -= size
	}
	return text[start:offset], false
}

// prefix returns up to n code points of a text, and whether there are more. It stops at any of ends.
func prefix(text string, n int, ends string) (part string, cut bool) {
	for i, r := range text {
		if strings.ContainsRune(ends, r) {
			return text[:i], false
		}
		if n--; n < 0 {
			return text[:i], true
		}
	}
	return text, false
}

func ellipsis(cut bool) string {
	if cut {
		return "…"
	}
	return ""
}

// maxQuoted bounds the author's text in a flag, in code points.
const maxQuoted = 500

// quoted makes some of an author's text fit to travel in I-JSON.
func quoted(text string) string {
	part, cut := prefix(text, maxQuoted, "")
	return wire.Clean(part) + ellipsis(cut)
}
