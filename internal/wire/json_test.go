package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sjnode/sjnode/internal/vectors"
)

func TestJSONVectors(t *testing.T) {
	for _, c := range vectors.Cases[struct {
		vectors.Content
		Name, Canonical, Digest string
		Valid                   bool
	}](t, "json") {
		v, err := Parse(c.Bytes(t))
		switch {
		case (err == nil) != c.Valid:
			t.Errorf("%s: valid is %v, got error %v", c.Name, c.Valid, err)
		case c.Valid && (string(Canonical(v)) != c.Canonical || Digest(v) != c.Digest):
			t.Errorf("%s: got %s, want %s", c.Name, Canonical(v), c.Canonical)
		case !c.Valid && !errors.As(err, new(Issues)):
			t.Errorf("%s: %v is not a list of issues", c.Name, err)
		}
	}
}

func TestNumberVectors(t *testing.T) {
	for _, c := range vectors.Cases[struct{ Bits, Canonical string }](t, "number") {
		bits, _ := hex.DecodeString(c.Bits)
		if got := string(Canonical(math.Float64frombits(binary.BigEndian.Uint64(bits)))); got != c.Canonical {
			t.Errorf("%s: got %s, want %s", c.Bits, got, c.Canonical)
		}
	}
}

func TestParseNamesCauseAndPlace(t *testing.T) {
	for _, c := range []struct{ text, path, says string }{
		{"{\r\n \"a\": [1,\r\n 2,]}", "/a", "line 3"},
		{`{"a":{"b":1,"\u0062":2}}`, "/a/b", "repeated"},
		{`{"a/b":"\uFFFF"}`, "/a~1b", "U+FFFF"},
		{`[0,1e999]`, "/1", "too large"},
		{"[\"caf\xe9\"]", "/0", "save the file as UTF-8"},
		{"\xff\xfe{\x00}\x00", "", "UTF-16"},
		{`{} {}`, "", "more text"},
		{` `, "", "no JSON value"},
		{`{"a":`, "/a", "ends in the middle"},
		{strings.Repeat("[", MaxDepth+1), strings.Repeat("/0", MaxDepth), "200 deep"},
	} {
		var issues Issues
		_, err := Parse([]byte(c.text))
		if !errors.As(err, &issues) || !strings.HasPrefix(string(issues[0].Path), c.path) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.30q: got %v, want %q at %q", c.text, err, c.says, c.path)
		}
	}
	if _, err := Parse([]byte(strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth))); err != nil {
		t.Errorf("nesting at the limit: %v", err)
	}
}

func TestReadObjectStopsAtItsBounds(t *testing.T) {
	beyond := errors.New("read past the bound")
	for text, says := range map[string]string{
		`{"files":{"a":1,"b":2,"c":3,`: "/files: there are more than 2 members",
		`{"a":[1,2,3,4,5,6,`:           "more than 5 values",
	} {
		_, err := ReadObject(io.MultiReader(strings.NewReader(text), iotest.ErrReader(beyond)), Bounds{Values: 5, Members: 2})
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", text, err, says)
		}
	}
	if _, err := ReadObject(io.MultiReader(strings.NewReader(`{"a":`), iotest.ErrReader(beyond)), Bounds{}); !errors.Is(err, beyond) {
		t.Errorf("the reader's error was lost: %v", err)
	}
	if o, err := ReadObject(strings.NewReader(bom+`{"a":"b"}`), Bounds{}); err != nil || o.Str("a") != "b" {
		t.Errorf("with a byte order mark: %v, %v", o, err)
	}
}

func randomValue(r *rand.Rand, depth int) any {
	text := func() string {
		alphabet := []rune("a\"\\\n\x01\x7f/é\u2028\uE000\U0001F600")
		runes := make([]rune, r.IntN(4))
		for i := range runes {
			runes[i] = alphabet[r.IntN(len(alphabet))]
		}
		return string(runes)
	}
	switch r.IntN(4 + 2*min(depth, 1)) {
	case 0:
		return []any{nil, true, false}[r.IntN(3)]
	case 1:
		return r.NormFloat64() * math.Pow10(r.IntN(60)-30)
	case 2:
		return float64(r.Int64N(MaxInt))
	case 3:
		return text()
	case 4:
		return []any{randomValue(r, depth-1), randomValue(r, depth-1)}
	}
	o := Object{}
	for range r.IntN(6) {
		o[text()] = randomValue(r, depth-1)
	}
	return o
}

func TestCanonicalRoundTripsAndMatchesAnotherEncoder(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		v := randomValue(r, 3)
		text := Canonical(v)
		if back, err := Parse(text); err != nil || !reflect.DeepEqual(back, v) {
			t.Fatalf("%s came back as %v, %v", text, back, err)
		}
		other := jsontext.Value(bytes.Clone(text))
		if err := other.Canonicalize(); err != nil || !bytes.Equal(other, text) {
			t.Fatalf("ours %s, theirs %s, %v", text, other, err)
		}
	}
}

func TestSchemaListsEveryProblemWithARemedy(t *testing.T) {
	schema := Closed(Members{"id": ID("op"), "tags": Set(Tag, 1, 2), "n?": Int(1, 3), "when?": Time})
	v, _ := Parse([]byte(`{"tags":["a","a"],"n":1.5,"Id":1,"when":"2026-02-30T00:00:00Z"}`))
	var paths []Pointer
	for _, issue := range schema.Check(v) {
		paths = append(paths, issue.Path)
		if issue.Remedy == "" {
			t.Errorf("%s has no remedy", issue.Path)
		}
	}
	if want := []Pointer{"/id", "/n", "/tags/1", "/when", "/Id"}; !reflect.DeepEqual(paths, want) {
		t.Errorf("got %v, want %v", paths, want)
	}
	if got := Array(Bool, 0, Unbounded).Check(make([]any, 5*MaxIssues)); len(got) != MaxIssues+1 {
		t.Errorf("listed %d problems", len(got))
	}
}

func TestParseTime(t *testing.T) {
	for text, want := range map[string]string{
		"2026-10-03T12:00:00Z":                 "2026-10-03T12:00:00.000Z",
		"2026-10-03T12:00:00.999999999999999Z": "2026-10-03T12:00:00.999Z",
		"2026-10-03T12:00:00,5Z":               "",
		"2026-10-03T12:00:00+00:00":            "",
		"2026-10-03T24:00:00Z":                 "",
		"2026-10-03T12:00:60Z":                 "",
		"2026-10-03t12:00:00z":                 "",
		"2027-02-29T12:00:00Z":                 "",
	} {
		if got, ok := ParseTime(text); ok != (want != "") || ok && FormatTime(got) != want {
			t.Errorf("%s: got %v, %v", text, got, ok)
		}
	}
}
