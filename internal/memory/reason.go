package memory

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxReason = 2000
	// The whole reason goes, since a private key follows the line that gives it away.
	reasonWithSecret = "[This reason was replaced, since it held what looks like a credential.]"
	reasonUnchecked  = "[This reason was replaced, since this node lacks the text, and so could not take out what it quotes.]"

	// A run of so many words is a quotation, and so is one word that is this long.
	quotedRun, quotedWord = 4, 16
	ellipsis              = "…"
)

var (
	// A word has the punctuation inside it, so that an address or a number is one. In a script
	// that has no spaces, each character is.
	word = regexp.MustCompile(`[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|` +
		`[^\s\pP\pS\pZ\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]+(?:[-.@_/:+'’]+[^\s\pP\pS\pZ\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]+)*`)
	quotation = regexp.MustCompile("\"[^\"]+\"|“[^”]+”|‘[^’]+’|`[^`]+`|\\B'[^']+'\\B")
	ellipses  = regexp.MustCompile(`…(?:[\s\pP]*…)+`)
)

// unquoted returns the reason for a quarantine, which stays public, less what it quotes of the
// content: any run of four words, anything in quotation marks, a whole title, summary or body, the title's
// slug, and any one word that is long or looks like an address or a number. It never makes a reason longer.
func unquoted(reason string, content wire.Object) string {
	spans := word.FindAllStringIndex(reason, -1)
	said, hidden := wordsOf(reason), make([]bool, len(spans))
	join := func(words []string) string { return " " + strings.Join(words, " ") + " " }
	var all strings.Builder
	eachText(given(content).Without("kind").Without("outcome"), "", func(_ wire.Pointer, text string) { all.WriteString(join(wordsOf(text)) + "\n") })
	source := all.String()
	hide := func(from, to int) {
		if from < to && to <= len(said) && strings.Contains(source, join(said[from:to])) {
			for ; from < to; from++ {
				hidden[from] = true
			}
		}
	}
	var wholes [][]string
	for _, name := range []string{"title", "summary", "body_markdown", "body"} {
		wholes = append(wholes, wordsOf(content.Str(name)))
	}
	slug := slugOf(content.Str("title"))
	for i, w := range said {
		// The address of its page, which is natural to paste.
		hidden[i] = hidden[i] || slug != "" && (strings.Contains(w+"/", "/"+slug+"/") || strings.Contains(slug, "-") && strings.Contains(w, slug))
		if hide(i, i+quotedRun); utf8.RuneCountInString(w) >= quotedWord || len(w) > 3 && strings.ContainsAny(w, "0123456789@./") {
			hidden[i] = hidden[i] || strings.Contains(source, w) // even inside a longer address
		}
		for _, whole := range wholes {
			if len(whole) < quotedRun && i+len(whole) <= len(said) && join(said[i:i+len(whole)]) == join(whole) {
				hide(i, i+len(whole))
			}
		}
	}
	before := func(offset int) (n int) {
		for n < len(spans) && spans[n][0] < offset {
			n++
		}
		return n
	}
	for _, quoted := range quotation.FindAllStringIndex(reason, -1) {
		hide(before(quoted[0]), before(quoted[1]))
	}
	var out strings.Builder
	end := 0
	for i, span := range spans {
		if hidden[i] {
			out.WriteString(reason[end:span[0]] + ellipsis)
			end = span[1]
		}
	}
	return ellipses.ReplaceAllString(out.String()+reason[end:], ellipsis)
}

func wordsOf(text string) []string {
	words := word.FindAllString(text, -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	return words
}
