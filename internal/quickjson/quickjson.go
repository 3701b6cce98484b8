// Package quickjson reads and writes Go values as encoding/json does, with fewer passes over
// the text. Anything that is signed or hashed goes through wire instead.
package quickjson

import (
	"bytes"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "github.com/go-json-experiment/json/v1"
)

var options = json.JoinOptions(v1.DefaultOptionsV1(), v1.ReportErrorsWithLegacySemantics(false), jsontext.EscapeForHTML(false))

// Marshal leaves <, > and & as they are.
func Marshal(v any) ([]byte, error) { return json.Marshal(v, options) }

// Line adds a value and a newline to a buffer, or on an error nothing.
func Line(to *bytes.Buffer, v any) error {
	before := to.Len()
	if err := json.MarshalWrite(to, v, options); err != nil {
		to.Truncate(before)
		return err
	}
	return to.WriteByte('\n')
}

// Unmarshal may have changed v by the time that it meets an error.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v, options) }
