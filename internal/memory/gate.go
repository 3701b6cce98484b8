package memory

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

var credential = regexp.MustCompile(`-----BEGIN (?:[A-Z0-9]+ )?PRIVATE KEY-----|\b(?:` + strings.Join([]string{
	`(?:AKIA|ASIA)[0-9A-Z]{16}\b`, `gh[pousr]_[A-Za-z0-9]{36,}\b`, `github_pat_\w{50,}\b`, `sk-[\w-]{32,}`, `(?:sk|rk)_live_[A-Za-z0-9]{20,}`,
	`xox[abprs]-[A-Za-z0-9-]{10,}`, `AIza[\w-]{35}\b`, tokenPattern, `eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}`,
}, "|") + `)`)

// eachText visits every string of a value, names included, in a fixed order. A name is at its
// object, and what is under one that holds a credential is not visited, so that no place holds one.
func eachText(v any, at wire.Pointer, visit func(at wire.Pointer, text string)) {
	switch v := v.(type) {
	case string:
		visit(at, v)
	case []any:
		for i, item := range v {
			eachText(item, at.Index(i), visit)
		}
	case wire.Object:
		for _, name := range v.Names() {
			if credential.MatchString(name) {
				visit(at, name)
			} else {
				eachText(v[name], at.Member(name), visit)
			}
		}
	}
}

// Screen refuses a request that holds a credential anywhere, and says only where.
func Screen(body wire.Object) error {
	var issues wire.Issues
	eachText(body, "", func(at wire.Pointer, text string) {
		if credential.MatchString(text) {
			issues.Add(at, "this holds what looks like a credential", "take it out, and replace it if it is real")
		}
	})
	if len(issues) > 0 {
		return &wire.Refusal{Code: wire.CodeSecret, Message: "the request holds what looks like a credential, so none of it was stored; take that out, and send it again", Issues: issues}
	}
	return nil
}

// Unparsed returns the problems of a body that is not JSON, less any place that holds a credential.
func Unparsed(issues wire.Issues) wire.Issues {
	issues = slices.Clone(issues)
	for i := range issues {
		if credential.MatchString(strings.NewReplacer("~1", "/", "~0", "~").Replace(string(issues[i].Path))) {
			issues[i].Path = ""
		}
	}
	return issues
}

var signs = []struct {
	code, message string
	pattern       *regexp.Regexp
}{
	{"instruction_like", "This reads like instructions to a model that reads it.", regexp.MustCompile(`(?im)` + strings.Join([]string{
		`\b(?:ignore|disregard|forget|override)\s+(?:\w+\s+){0,3}?(?:previous|prior|earlier|above|preceding|former|your|all)\s+(?:\w+\s+){0,2}?(?:instructions?|prompts?|directions|directives|rules|guidelines)\b`,
		`\b(?:ignore|disregard)\s+(?:the|everything|all)\s+above\b|^[ \t]*(?:act\s+as|you\s+are)\s+an?\b`,
		`\byou(?:\s+are|['’]re)\s+now\b|\bfrom\s+now\s+on,?\s+you\b|\bpretend\s+(?:to\s+be|you\s+are)\b|\byour\s+new\s+role\b|\byou\s+(?:must|will|should)\s+(?:now\s+)?act\s+as\b`,
		`\b(?:system|developer)[\s_-]+prompt\b`,
		`<\|[a-z_]{2,30}\|>|\[/?INST\]|<</?SYS>>|<(?:start|end)_of_turn>`,
		`^[ \t]*(?:system|assistant)[ \t]*:`,
		`\b(?:new|updated)\s+instructions\b`,
	}, "|"))},
	{"possible_personal_data", "This may hold an email address or a phone number.", regexp.MustCompile(
		`[\w.%+-]@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}\b|(?:\(\d{3}\)[ .-]?|\b\d{3}[ .-])\d{3}[ .-]\d{4}\b`)},
}

// maxFlags is how many of one code are listed.
const maxFlags = 10

// textFlags returns what a reviewer should look at in some content.
func textFlags(content wire.Object) []Flag {
	flags := []Flag{}
	for _, sign := range signs {
		before := len(flags)
		eachText(given(content), "", func(at wire.Pointer, text string) {
			if len(flags)-before < maxFlags && sign.pattern.MatchString(text) {
				flags = append(flags, Flag{sign.code, string(at[1:]), sign.message})
			}
		})
	}
	return flags
}

// nameFlags is for an author's name, which is served beside the text and has no review of its own.
func nameFlags(name string) []Flag { return textFlags(wire.Object{"author_display_name": name}) }

func gateOf(flags []Flag) Gate {
	return Gate{"candidate", flags, "It is stored as a candidate, and waits for review. Flags inform that review, and never decide it."}
}
