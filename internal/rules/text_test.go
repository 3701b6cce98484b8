package rules

import (
	"slices"
	"testing"
)

func TestAQueryMatchesItsWordsHoweverTheyAreWritten(t *testing.T) {
	for _, c := range []struct {
		query, text string
		want        bool
	}{
		{"running", "It runs.", true}, {"ERDOS", "Erdős", true}, {"erdős", "Erdo\u030bs", true}, {"strasse", "Straße", true},
		{"lodz", "Łódź", true}, {"fit", "ﬁt", true}, {"cat", "c\u200bat", true}, {"ΣΟΦΌΣ", "σοφος", true},
		{"cat", "catalogue", false}, {"3.14", "3 and 14", false}, {"3", "It is 3.", true},
		{"the cat", "a cat", true}, {"who", "The WHO says", true}, {"who", "a cat", false},
		{"力学", "量子力学の問題", true}, {"力", "量子力学", true}, {"学", "量子力学", true}, {"学力", "量子力学", false},
		{"DNA 複製", "DNA複製", true}, {"データ", "ﾃﾞｰﾀ解析", true}, {"テータ", "データ", false},
		{"ภาษา", "ภาษาไทย", true}, {"양자", "양자 역학", true},
		{"葛城", "葛\U000E0100城市", true}, {"result", "✔\uFE0Fresult", true},
	} {
		have, sought := IndexedWords(c.text), SoughtWords(c.query)
		if got := len(sought) > 0 && !slices.ContainsFunc(sought, func(w string) bool { return !slices.Contains(have, w) }); got != c.want {
			t.Errorf("%q seeks %q, and %q has %q", c.query, sought, c.text, have)
		}
	}
}
