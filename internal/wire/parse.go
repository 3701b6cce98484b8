package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how deep arrays and objects may nest.
const MaxDepth = 200

const bom = "\xef\xbb\xbf"

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// Parse reads one I-JSON value, after dropping one leading byte order mark.
// Its error is an [Issues].
func Parse(data []byte) (any, error) {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return nil, Issues{{Message: "the text is UTF-16", Remedy: "save it as UTF-8"}}
	}
	return parse(data, Bounds{})
}

// ParseBounded is like [ReadObject] on a document that has all arrived.
func ParseBounded(data []byte, bounds Bounds) (Object, error) { return asObject(parse(data, bounds)) }

func parse(data []byte, bounds Bounds) (any, error) {
	data = bytes.TrimPrefix(data, []byte(bom))
	if v, ok := parsePlain(data, bounds); ok {
		return v, nil
	}
	return parseAny(data, bounds)
}

func parseAny(data []byte, bounds Bounds) (any, error) {
	dec := decoders.Get().(*jsontext.Decoder)
	dec.Reset(bytes.NewBuffer(data))
	defer func() {
		dec.Reset(bytes.NewBuffer(nil))
		decoders.Put(dec)
	}()
	p := parser{dec: dec, source: data, bounds: bounds}
	return p.document()
}

// ParseObject is like [Parse] for a value that must be an object.
func ParseObject(data []byte) (Object, error) {
	return asObject(Parse(data))
}

// Bounds limit a streamed document, so that it is refused before it is held.
type Bounds struct {
	Values  int // in the whole document
	Members int // in any one object
}

// ReadObject is like [ParseObject] on a stream. The caller bounds r's length.
// An error of r is returned wrapped; any other is an [Issues].
func ReadObject(r io.Reader, bounds Bounds) (Object, error) {
	buffered := bufio.NewReaderSize(r, 16)
	if start, _ := buffered.Peek(len(bom)); string(start) == bom {
		_, _ = buffered.Discard(len(bom))
	}
	p := parser{dec: jsontext.NewDecoder(buffered), bounds: bounds}
	return asObject(p.document())
}

func asObject(v any, err error) (Object, error) {
	if err != nil {
		return nil, err
	}
	o, ok := v.(Object)
	if !ok {
		return nil, Issues{{Message: "this is " + kindOf(v), Remedy: "write a JSON object"}}
	}
	return o, nil
}

type parser struct {
	dec    *jsontext.Decoder
	source []byte // nil for a stream
	bounds Bounds
	values int
}

func (p *parser) document() (any, error) {
	v, err := p.value(0)
	if err != nil {
		return nil, p.explain(err)
	}
	var syntax *jsontext.SyntacticError
	switch _, err := p.dec.ReadToken(); {
	case errors.Is(err, io.EOF):
		return v, nil
	case err == nil || errors.As(err, &syntax):
		return nil, Issues{{Message: "there is more text after the JSON value", Remedy: "remove what follows the value"}}
	default:
		return nil, err
	}
}

func (p *parser) refuse(message, remedy string) error {
	return Issues{{Path: Pointer(p.dec.StackPointer()), Message: message, Remedy: remedy}}
}

func (p *parser) value(depth int) (any, error) {
	token, err := p.dec.ReadToken()
	if err != nil {
		return nil, err
	}
	if p.values++; p.bounds.Values > 0 && p.values > p.bounds.Values {
		return nil, p.refuse(fmt.Sprintf("there are more than %d values", p.bounds.Values), "send a smaller document")
	}
	switch token.Kind() {
	case 'n':
		return nil, nil
	case 't', 'f':
		return token.Bool(), nil
	case '"':
		return p.text(token)
	case '0':
		f, _ := strconv.ParseFloat(token.String(), 64)
		if math.IsInf(f, 0) {
			return nil, p.refuse("the number is too large for a 64-bit float", "write it as a string")
		}
		return f, nil
	}
	if depth == MaxDepth {
		return nil, p.refuse(fmt.Sprintf("values nest more than %d deep", MaxDepth), "flatten the structure")
	}
	if token.Kind() == '[' {
		return p.array(depth + 1)
	}
	return p.object(depth + 1)
}

func (p *parser) array(depth int) (any, error) {
	items := []any{}
	for p.dec.PeekKind() != ']' {
		v, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		items = append(items, v)
	}
	_, err := p.dec.ReadToken()
	return items, err
}

func (p *parser) object(depth int) (any, error) {
	o := Object{}
	for {
		token, err := p.dec.ReadToken()
		if err != nil || token.Kind() == '}' {
			return o, err
		}
		name, err := p.text(token)
		if err != nil {
			return nil, err
		}
		if p.bounds.Members > 0 && len(o) == p.bounds.Members {
			return nil, Issues{{
				Path:    Pointer(p.dec.StackPointer().Parent()),
				Message: fmt.Sprintf("there are more than %d members", p.bounds.Members),
				Remedy:  "send fewer; many small files can go in one archive",
			}}
		}
		if o[name], err = p.value(depth); err != nil {
			return nil, err
		}
	}
}

func (p *parser) text(token jsontext.Token) (string, error) {
	s := token.String()
	if r, found := firstNoncharacter(s); found {
		return "", p.refuse(fmt.Sprintf("the text holds the noncharacter U+%04X", r), "remove that character")
	}
	return s, nil
}

// CheckValue returns the error that [Parse] would give for a value's canonical form.
func CheckValue(v any) error {
	if isPlain(v, 0) {
		return nil
	}
	_, err := Parse(Canonical(v))
	return err
}

// IsNoncharacter reports whether Unicode reserves r, so that I-JSON forbids it.
func IsNoncharacter(r rune) bool {
	return 0xFDD0 <= r && r <= 0xFDEF || r&0xFFFE == 0xFFFE
}

func firstNoncharacter(s string) (rune, bool) {
	// The UTF-8 of every noncharacter has one of these bytes, and most long
	// strings are hex or base64.
	if strings.IndexByte(s, 0xB7) < 0 && strings.IndexByte(s, 0xBF) < 0 {
		return 0, false
	}
	for _, r := range s {
		if IsNoncharacter(r) {
			return r, true
		}
	}
	return 0, false
}

// explain turns the decoder's errors into issues.
func (p *parser) explain(err error) error {
	if err == io.EOF { //nolint:errorlint // only the bare value means that nothing was there
		return Issues{{Message: "there is no JSON value", Remedy: "write one"}}
	}
	var syntax *jsontext.SyntacticError
	if !errors.As(err, &syntax) {
		return err
	}
	cause := "malformed text"
	if syntax.Err != nil {
		cause = syntax.Err.Error()
	}
	remedy := "fix the JSON there; it allows no comments, trailing commas, single or curly quotes, NaN or Infinity"
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		cause, remedy = "this member's name is repeated", "keep one of them"
	case errors.Is(err, io.ErrUnexpectedEOF):
		cause, remedy = "the text ends in the middle of a value", "close every string, array and object"
	case strings.Contains(cause, "UTF-8"):
		remedy = "save the file as UTF-8"
	case strings.Contains(cause, "surrogate"):
		remedy = "write both halves of the pair, or the character itself"
	}
	return Issues{{
		Path:    Pointer(Clean(string(syntax.JSONPointer))),
		Message: fmt.Sprintf("not valid JSON at %s: %s", p.position(syntax.ByteOffset), cause),
		Remedy:  remedy,
	}}
}

func (p *parser) position(offset int64) string {
	if offset > int64(len(p.source)) || p.source == nil {
		return fmt.Sprintf("byte %d", offset)
	}
	before := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(p.source[:offset]))
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", strings.Count(before, "\n")+1, utf8.RuneCountInString(line)+1)
}
