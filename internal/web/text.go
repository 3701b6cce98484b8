package web

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"html/template"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/sjnode/sjnode/internal/clip"
	"github.com/sjnode/sjnode/internal/integrity"
	"github.com/sjnode/sjnode/internal/web/markup"
	"github.com/sjnode/sjnode/internal/wire"
)

const maxTitle = markup.MaxTitle

var functions = template.FuncMap{
	"short": short, "words": words, "sentence": sentence, "tone": tone, "standing": standing, "count": count,
	"address": markup.Address, "join": strings.Join, "has": slices.Contains[[]string],
	"clip": func(most int, text string) string { return clip.After(text, most) },
	"title": func(text string) template.HTML {
		return markup.Title(cmp.Or(clip.After(text, maxTitle), "Untitled study"))
	},
	"markdown":  func(text string) template.HTML { return markup.Report([]byte(text)) },
	"entry":     func(log string, index uint64) string { return fmt.Sprintf("/log/%s/%d", log, index) },
	"bytes":     func(n int64) string { return humanize.Bytes(uint64(n)) },
	"brief":     brief,
	"percentOf": func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) },
	"points":    func(n float64) string { return strings.Replace(humanize.Commaf(n), "-", "−", 1) },
	"day":       timeAs("2 January 2006"),
	"instant":   timeAs("2 Jan 2006, 15:04:05 UTC"),
	"exactly":   timeAs("2 Jan 2006, 15:04:05.000 UTC"),
}

func timeAs(layout string) func(any) string {
	return func(value any) string {
		var t time.Time
		switch value := value.(type) {
		case time.Time:
			t = value
		case string:
			t, _ = wire.ParseTime(value)
		case *string:
			t, _ = wire.ParseTime(*value)
		}
		if t.IsZero() {
			return "no time"
		}
		return t.UTC().Format(layout)
	}
}

// reveal spells out each character that could hide. It takes the finished page, so that no
// template can forget it; what it writes is text in an element and in an attribute alike.
func reveal(page []byte) []byte {
	out := make([]byte, 0, len(page))
	for _, r := range string(page) {
		if ' ' <= r && r <= '~' || r == '\n' || r == '\r' {
			out = append(out, byte(r))
		} else {
			out = append(out, html.EscapeString(integrity.Reveal(string(r)))...)
		}
	}
	return bytes.TrimSpace(out)
}

func first[T any](most int, items []T) []T { return items[:min(most, len(items))] }

// short cuts an ID to what the eye can compare.
func short(id string) string {
	if at := strings.LastIndexByte(id, ':') + 1; at > 0 && wire.IsHex(id[at:], 64) {
		return clip.After(id[:at+10], 100) + "…"
	}
	return clip.After(id, 100)
}

func words(name string) string { return strings.ReplaceAll(strings.TrimPrefix(name, "x_"), "_", " ") }

func sentence(text string) string {
	r, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(r)) + text[size:]
}

func count(n any, one, many string) string {
	if text := fmt.Sprint(n); text != "1" {
		return text + " " + many
	}
	return "1 " + one
}

// brief writes a count in four characters at most.
func brief(n uint64) string {
	if n < 10_000 {
		return fmt.Sprint(n)
	}
	return strings.ReplaceAll(humanize.SIWithDigits(float64(n), 0, ""), " ", "")
}

// tone is the colour of a status, a verdict or a member's state.
func tone(name string) string {
	switch name {
	case "reproduced", "reviewed", "formally_verified", "replicated", "sound", "passed", "matched", "supports", "ok", "approved", "corroborated", "proved", "settled", "counts":
		return "good"
	case "contested", "minor_issues", "major_issues", "partly_supports", "open", "restates", "behind", "unreachable", "paused", "read_only":
		return "wary"
	case "refuted", "retracted", "mismatch", "mismatched", "unsound", "failed", "upheld", "does_not_support", "stopped":
		return "bad"
	}
	return "plain"
}

// standing leaves out "published" where there is more to say.
func standing(statuses []string) []string {
	if len(statuses) > 1 {
		return statuses[1:]
	}
	return statuses
}
