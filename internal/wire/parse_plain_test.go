package wire

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

const plainSample = `{"a": [0, 10, 0.5, 12.25, true, false, null, [], {}], "bb": {"c": "some text, 0123456789"}, "b": ""}`

// Whatever the quick reader takes, the general one takes too, and reads the same.
func FuzzPlainAgreesWithTheDecoder(f *testing.F) {
	r := rand.New(rand.NewPCG(2, 9))
	for range 3000 {
		data := []byte(plainSample)
		const others = "\"\\{}[],:.e-01ab \t\x00\x1f\x7f\x80\xff"
		if at, with := r.IntN(len(data)), others[r.IntN(len(others))]; r.IntN(3) == 0 {
			data = append(data[:at], data[at+1:]...)
		} else {
			data[at] = with
		}
		f.Add(data, uint8(r.IntN(30)), uint8(r.IntN(5)))
	}
	f.Add([]byte(plainSample+"\x00"), uint8(0), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, values, members uint8) {
		bounds := Bounds{int(values), int(members)}
		if got, ok := parsePlain(data, bounds); ok {
			if want, err := parseAny(data, bounds); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%q within %v: read %v, and not %v, %v", data, bounds, got, want, err)
			}
		}
	})
}

func TestPlainTextIsReadQuickly(t *testing.T) {
	if _, ok := parsePlain([]byte(plainSample), Bounds{}); !ok {
		t.Error("the sample is left to the decoder")
	}
}

func TestEveryByteEndsARunOrNotAtEveryPlace(t *testing.T) {
	for c := range 256 {
		for at := range 17 {
			text, want := strings.Repeat("!", at)+string([]byte{byte(c)})+strings.Repeat("#", 16-at), 17
			if c < ' ' || c == '"' || c == '\\' || c > 0x7f {
				want = at
			}
			if got := plainRun(text); got != want {
				t.Fatalf("%q has a run of %d, not %d", text, got, want)
			}
		}
	}
}

func TestCheckValueRefusesWhatParseWould(t *testing.T) {
	var deep any = "x"
	for range MaxDepth + 1 {
		deep = []any{deep}
	}
	for want, values := range map[bool][]any{
		true:  {Object{"é\n": []any{1.5, nil, "\U0001F600"}}, "plain", deep.([]any)[0]},
		false: {Object{"a": []any{"\xff"}}, Object{"\uFFFF": 1.0}, deep},
	} {
		for i, v := range values {
			if err := CheckValue(v); (err == nil) != want {
				t.Errorf("value %d of those that pass = %t: %v", i, want, err)
			}
		}
	}
}
