package conf

import (
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Lines says on which line each key of a file stands. A key is its path in lower case, in which
// the items of a list count from 1: "member.2.name".
type Lines map[string]int

// LinesOf reads a file that [Decode] has accepted.
func LinesOf(data []byte) Lines {
	lines, items, table := Lines{}, map[string]int{}, ""
	var p unstable.Parser
	// path follows a node's key from a table, into the last item of any list of tables on the way.
	path := func(from string, node *unstable.Node) (_ string, line int) {
		for key := node.Key(); key.Next(); {
			if items[from] > 0 {
				from = fmt.Sprint(from, ".", items[from])
			}
			from, line = strings.TrimPrefix(from+"."+strings.ToLower(string(key.Node().Data)), "."), p.Shape(key.Node().Raw).Start.Line
			if lines[from] == 0 {
				lines[from] = line
			}
		}
		return from, line
	}
	var visit func(at string, node *unstable.Node)
	visit = func(at string, node *unstable.Node) {
		switch node.Kind {
		case unstable.KeyValue:
			at, _ = path(at, node)
			visit(at, node.Value())
		case unstable.InlineTable:
			for child := node.Children(); child.Next(); {
				visit(at, child.Node())
			}
		case unstable.Array:
			for i, child := 1, node.Children(); child.Next(); i++ {
				item := fmt.Sprint(at, ".", i)
				if child.Node().Raw.Length > 0 {
					lines[item] = p.Shape(child.Node().Raw).Start.Line
				}
				visit(item, child.Node())
			}
		default:
		}
	}
	for p.Reset(data); p.NextExpression(); {
		switch node := p.Expression(); node.Kind {
		case unstable.Table:
			table, _ = path("", node)
		case unstable.ArrayTable:
			list, line := path("", node)
			items[list]++
			table = fmt.Sprint(list, ".", items[list])
			lines[table] = line
		default:
			visit(table, node)
		}
	}
	return lines
}

// Near returns the line of a key or, if the file lacks it, of the table that would hold it.
func (l Lines) Near(key string) int {
	for key = strings.ToLower(key); l[key] == 0; {
		dot := strings.LastIndexByte(key, '.')
		if dot < 0 {
			return 1
		}
		key = key[:dot]
	}
	return l[key]
}
