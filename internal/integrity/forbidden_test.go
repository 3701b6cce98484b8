package integrity

import (
	"strings"
	"testing"
)

func TestForbiddenTokens(t *testing.T) {
	hashes := strings.Repeat("#", 300)
	for text, want := range map[string][2]string{ // in a context, and in a statement
		"def f := 1": {"", "def"}, "@[simp] x": {"@[", "@["}, "x #eval 1": {"#eval", "#eval"}, "#[1] # s": {}, "(sorry)": {"sorry", "sorry"},
		"Foo.sorry «sorry» sorry' sorry₁ sorry.x": {}, "sorry.1": {"sorry", "sorry"}, "-- axiom\n/- /- -/ import -/ 1": {}, "/- macro": {},
		`"a\" unsafe" r#"" partial"# '"' opaque`:                {"opaque", "opaque"},
		"r" + hashes + `" " "` + hashes + "\naxiom bad : False": {"axiom", "axiom"},
	} {
		for i, statement := range []bool{false, true} {
			got := ""
			if found := Forbidden(text, statement); len(found) > 0 {
				got = found[0].Keyword
			}
			if got != want[i] {
				t.Errorf("%q, as a statement %v: got %q, want %q", text, statement, got, want[i])
			}
		}
	}
}
