package wire

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

// What is read is what the standard library reads, however it arrives, and is written in one way.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		plainSample, bom + `{"é":"\ud83d\ude00\u0000","\ufb33":[-0,1e21,1e-7,0.000001,9007199254740993,5e-324]}`,
		`{"a":1,"a":2}`, `["\ud800"]`, `"\uffff"`, `1e999`, strings.Repeat("[", 70), "{}\r\n", `{"a":{"b":[{}]}} x`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		value, err := Parse(data)
		streamed, streamErr := ReadObject(iotest.OneByteReader(bytes.NewReader(data)), Bounds{})
		if o, isObject := value.(Object); (streamErr == nil) != (err == nil && isObject) || streamErr == nil && !reflect.DeepEqual(o, streamed) {
			t.Fatalf("whole it is %v, %v; streamed, %v, %v", value, err, streamed, streamErr)
		}
		if err != nil {
			refusal, _ := json.Marshal(err)
			if _, again := Parse(refusal); !errors.As(err, new(Issues)) || again != nil {
				t.Fatalf("the refusal %s: %v", refusal, again)
			}
			return
		}
		text := Canonical(value)
		var theirs, ours any
		if err := errors.Join(json.Unmarshal(bytes.TrimPrefix(data, []byte(bom)), &theirs), json.Unmarshal(text, &ours)); err != nil || !reflect.DeepEqual(theirs, ours) {
			t.Fatalf("it is %v, and is written as %s: %v", theirs, text, err)
		}
		if again, err := Parse(text); err != nil || !bytes.Equal(Canonical(again), text) {
			t.Fatalf("%s is read back as %v, %v", text, again, err)
		}
	})
}

// A checkpoint has one spelling, and only what was signed verifies.
func FuzzCheckpoint(f *testing.F) {
	secret := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	log := NoteKey{"example.org/log", NoteLog, secret.Public().(ed25519.PublicKey)}
	witness := NoteKey{"example.org/witness", NoteWitness, log.Public}
	signed := Checkpoint{Origin: log.Name, Size: 12, Root: EmptyRoot}
	note := signed.Body() + "\n" + log.Line(ed25519.Sign(secret, []byte(signed.Body())))
	f.Add(note)
	f.Add(note + witness.Line(append([]byte{0, 0, 0, 0, 0, 0, 0, 7}, ed25519.Sign(secret, []byte(signed.CosignedBody(7)))...)))
	f.Add(log.String())
	f.Fuzz(func(t *testing.T, text string) {
		if key, err := ParseNoteKey(text, NoteLog); err == nil && key.String() != text {
			t.Fatalf("the key is read as %v", key)
		}
		c, err := ParseCheckpoint(text)
		if err != nil {
			return
		}
		if !strings.HasPrefix(text, c.Body()+"\n") || strings.Count(text, "\n") != 4+len(c.lines) {
			t.Fatalf("it is read as %+v", c)
		}
		for _, key := range []NoteKey{log, witness} {
			if _, err := c.Verify(key); err == nil && c.Body() != signed.Body() {
				t.Fatalf("%s did not sign %q", key.Name, c.Body())
			}
		}
	})
}
