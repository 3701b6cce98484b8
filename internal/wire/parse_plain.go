package wire

import (
	"bytes"
	"strconv"
)

// Nearly all that a node parses is plain: ASCII with no escapes, and short decimals. A
// signature is 5 KB of it, and the general decoder takes several times as long. This reader
// gives up on anything else, a mistake included, so the decoder alone refuses and explains.

const (
	maxPlainDepth  = 16
	maxPlainDigits = 20
)

type plainParser struct {
	rest   []byte
	bounds Bounds
	values int
}

func parsePlain(data []byte, bounds Bounds) (any, bool) {
	p := plainParser{rest: data, bounds: bounds}
	v, ok := p.value(0)
	return v, ok && p.peek() == 0 && len(p.rest) == 0
}

// peek passes white space, and returns the next byte, or 0 at the end.
func (p *plainParser) peek() byte {
	for ; len(p.rest) > 0; p.rest = p.rest[1:] {
		if c := p.rest[0]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (p *plainParser) take(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *plainParser) text() (s string, ok bool) {
	if !p.take('"') {
		return "", false
	}
	n := plainRun(p.rest)
	if n == len(p.rest) || p.rest[n] != '"' {
		return "", false
	}
	s, p.rest = string(p.rest[:n]), p.rest[n+1:]
	return s, true
}

func (p *plainParser) value(depth int) (v any, ok bool) {
	if p.values++; depth > maxPlainDepth || p.bounds.Values > 0 && p.values > p.bounds.Values {
		return nil, false
	}
	switch {
	case p.peek() == '"':
		return p.text()
	case p.take('{'):
		return p.object(depth + 1)
	case p.take('['):
		return p.array(depth + 1)
	}
	for _, literal := range literals {
		if rest, found := bytes.CutPrefix(p.rest, literal.text); found {
			p.rest = rest
			return literal.value, true
		}
	}
	return p.number()
}

var literals = []struct {
	text  []byte
	value any
}{{[]byte("true"), true}, {[]byte("false"), false}, {[]byte("null"), nil}}

// number leaves an exponent over, which fails whatever must follow.
func (p *plainParser) number() (float64, bool) {
	n := 0
	digits := func() int {
		start := n
		for n < len(p.rest) && '0' <= p.rest[n] && p.rest[n] <= '9' {
			n++
		}
		return n - start
	}
	whole := digits()
	ok := whole == 1 || whole > 1 && p.rest[0] != '0'
	if n < len(p.rest) && p.rest[n] == '.' {
		n++
		ok = digits() > 0 && ok
	}
	if !ok || n > maxPlainDigits {
		return 0, false
	}
	number, err := strconv.ParseFloat(string(p.rest[:n]), 64)
	p.rest = p.rest[n:]
	return number, err == nil
}

func (p *plainParser) object(depth int) (Object, bool) {
	o := Object{}
	if p.take('}') {
		return o, true
	}
	for members := 1; ; members++ {
		name, ok := p.text()
		if ok = ok && p.take(':'); ok {
			o[name], ok = p.value(depth)
		}
		if !ok || len(o) != members || p.bounds.Members > 0 && members > p.bounds.Members {
			return nil, false
		}
		if !p.take(',') {
			return o, p.take('}')
		}
	}
}

func (p *plainParser) array(depth int) ([]any, bool) {
	items := []any{}
	if p.take(']') {
		return items, true
	}
	for {
		item, ok := p.value(depth)
		if items = append(items, item); !ok || !p.take(',') {
			return items, ok && p.take(']')
		}
	}
}

// isPlain reports whether a value is shallow, and has only plain text.
func isPlain(v any, depth int) bool {
	switch v := v.(type) {
	case string:
		return plainRun(v) == len(v)
	case []any:
		for _, item := range v {
			if !isPlain(item, depth+1) {
				return false
			}
		}
	case Object:
		for name, member := range v {
			if plainRun(name) < len(name) || !isPlain(member, depth+1) {
				return false
			}
		}
	}
	return depth <= maxPlainDepth
}
