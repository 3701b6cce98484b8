package bundle

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/sjnode/sjnode/internal/wire"
)

const (
	mentionChunk   = 32 << 10
	mentionContext = 2 // bytes on each side that decide whether a name goes on
)

var windows = sync.Pool{New: func() any { return new([]byte) }}

// Mentions returns the identifiers that r names, in the order given, ignoring
// ASCII case. It takes constant memory, and stops reading once it has found all.
//
// An identifier of 64 hex digits, with or without a prefix such as "op:", is
// named wherever its digits appear. Any other must not be part of a longer
// name: sub.example.org names example.org, and my-example.org, example.organic
// and example.org.uk do not. A path may follow anything, as in -I/home/kim.
func Mentions(r io.Reader, identifiers []string) ([]string, error) {
	var all []*needle
	overlap := 0
	for _, id := range identifiers {
		if id != "" && !slices.ContainsFunc(all, func(n *needle) bool { return n.id == id }) {
			all = append(all, newNeedle(id))
			overlap = max(overlap, len(id)+2*mentionContext)
		}
	}
	// Spaces stand for the ends of the stream, so every match has its context.
	edge := strings.Repeat(" ", mentionContext)
	r = io.MultiReader(strings.NewReader(edge), r, strings.NewReader(edge))
	buffer := windows.Get().(*[]byte)
	defer windows.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], overlap+mentionChunk)
	window := (*buffer)[:overlap+mentionChunk]
	for sought, kept := slices.Clone(all), 0; len(sought) > 0; {
		n, err := r.Read(window[kept:])
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		lowerASCII(window[kept : kept+n])
		text := window[:kept+n]
		sought = slices.DeleteFunc(sought, func(n *needle) bool {
			n.found = n.in(text)
			return n.found
		})
		if err != nil {
			break
		}
		kept = copy(window, text[max(0, len(text)-overlap):])
	}
	var named []string
	for _, n := range all {
		if n.found {
			named = append(named, n.id)
		}
	}
	return named, nil
}

type needle struct {
	id       string
	text     []byte
	anywhere bool
	domain   bool
	found    bool
}

func newNeedle(id string) *needle {
	text := []byte(id)
	lowerASCII(text)
	if digits := wire.Hex(string(text)); wire.IsHex(digits, 64) {
		return &needle{id: id, text: []byte(digits), anywhere: true}
	}
	return &needle{id: id, text: text, domain: strings.Contains(id, ".")}
}

// in looks only at matches whose context lies within text.
func (n *needle) in(text []byte) bool {
	for start := mentionContext; start < len(text)-mentionContext; start++ {
		i := bytes.Index(text[start:len(text)-mentionContext], n.text)
		if i < 0 {
			break
		}
		start += i
		end := start + len(n.text)
		starts := n.text[0] == '/' || !joins(text[start-1], text[start-2], false)
		// A dot joins only after a domain: account.github.io names the account.
		if n.anywhere || starts && !joins(text[end], text[end+1], n.domain) {
			return true
		}
	}
	return false
}

// joins reports whether a name goes on through its neighbour and the byte beyond.
func joins(neighbour, beyond byte, dot bool) bool {
	return isAlphanumeric(neighbour) || (neighbour == '-' || dot && neighbour == '.') && isAlphanumeric(beyond)
}

func isAlphanumeric(c byte) bool { return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' }

var lowered = func() (table [256]byte) {
	for c := range table {
		if table[c] = byte(c); 'A' <= c && c <= 'Z' {
			table[c] += 'a' - 'A'
		}
	}
	return table
}()

func lowerASCII(b []byte) {
	for i, c := range b {
		b[i] = lowered[c]
	}
}
