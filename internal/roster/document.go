package roster

import (
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// A document is the text of a valid federation file. Its edits keep every other byte.
// On a layout that they do not know they may do nothing or the wrong thing, which
// draft.verify catches.
type document string

func (d document) newline() string {
	if strings.Contains(string(d), "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// with appends an entry, after a blank line.
func (d document) with(entry string) document {
	text, newline := string(d), d.newline()
	for text != "" && !strings.HasSuffix(text, "\n"+newline) {
		text += newline
	}
	return document(text + strings.ReplaceAll(entry, "\n", newline))
}

// A pair is where one key = value is, less any comment after it.
type pair struct {
	key        string // the first part of a dotted one
	start, end int
}

// pairs returns those of the member with this index.
func (d document) pairs(member int) (found []pair) {
	var p unstable.Parser
	p.Reset([]byte(d))
	for index, inside := -1, false; p.NextExpression(); {
		e := p.Expression()
		key := e.Key()
		key.Next()
		switch name := strings.ToLower(string(key.Node().Data)); {
		case e.Kind == unstable.ArrayTable && name == "member":
			index++
			inside = index == member
		case e.Kind != unstable.KeyValue:
			inside = false
		case inside:
			found = append(found, pair{name, int(e.Raw.Offset), int(e.Raw.Offset + e.Raw.Length)})
		}
	}
	return found
}

// set puts a line "key = value" in a member's entry: in place of that key, or else last.
func (d document) set(member int, line string) document {
	text, pairs := string(d), d.pairs(member)
	if len(pairs) == 0 {
		return d
	}
	key, _, _ := strings.Cut(line, " ")
	for _, p := range slices.Backward(pairs) {
		if p.key == key { // until.size and until.root are two
			text, line = text[:p.start]+line+text[p.end:], ""
		}
	}
	if line == "" {
		return document(text)
	}
	last := pairs[len(pairs)-1]
	indent := text[strings.LastIndexByte(text[:last.start], '\n')+1 : last.start]
	end := len(text)
	if i := strings.IndexAny(text[last.end:], "\r\n"); i >= 0 {
		end = last.end + i
	}
	return document(text[:end] + d.newline() + indent + line + text[end:])
}
