package quickjson

import (
	"bytes"
	"encoding/json"
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"
)

type inner struct {
	Text  string `json:"text,omitempty"`
	Bytes []byte
}

type sample struct {
	Inner   inner
	Pointer *inner `json:",omitempty"`
	Map     map[string]float64
	List    []string
	Number  uint64
	Flag    bool `json:"flag,omitempty"`
}

func TestItAgreesWithTheStandardLibrary(t *testing.T) {
	err := quick.Check(func(s sample) bool {
		s.Inner.Text += "<&>\u2028\xff"
		value := struct {
			sample
			Raw json.RawMessage
		}{s, json.RawMessage(`{ "b": 1.0, "a": "\u00e9" }`)}
		var want, got bytes.Buffer
		standard := json.NewEncoder(&want)
		standard.SetEscapeHTML(false)
		var theirs, ours sample
		if standard.Encode(value) != nil || Line(&got, value) != nil || json.Unmarshal(want.Bytes(), &theirs) != nil || Unmarshal(want.Bytes(), &ours) != nil {
			return false
		}
		// The two may spell a replacement character differently.
		return reflect.DeepEqual(theirs, ours) && bytes.Equal(bytes.ReplaceAll(want.Bytes(), []byte(`\ufffd`), []byte("\ufffd")), bytes.ReplaceAll(got.Bytes(), []byte(`\ufffd`), []byte("\ufffd")))
	}, &quick.Config{Rand: rand.New(rand.NewSource(1))})
	if err != nil {
		t.Error(err)
	}
}

func TestAFailedLineAddsNothing(t *testing.T) {
	b := bytes.NewBufferString("before")
	if err := Line(b, []any{"first", make(chan int)}); err == nil || b.String() != "before" {
		t.Errorf("%q, %v", b, err)
	}
}
