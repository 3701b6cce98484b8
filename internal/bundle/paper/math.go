package paper

import (
	"bytes"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

var (
	kindInlineMath = ast.NewNodeKind("InlineMath")
	kindMathBlock  = ast.NewNodeKind("MathBlock")
)

// inlineMath is TeX between equal runs of dollar signs.
type inlineMath struct {
	ast.BaseInline
	value string
}

func (*inlineMath) Kind() ast.NodeKind { return kindInlineMath }

func (n *inlineMath) Dump(source []byte, level int) {
	ast.DumpHelper(n, source, level, map[string]string{"Value": n.value}, nil)
}

// mathBlock is TeX fenced like code. Its lines are the TeX.
type mathBlock struct {
	ast.BaseBlock
	fence int // how many dollar signs opened it
}

func (*mathBlock) Kind() ast.NodeKind { return kindMathBlock }

func (*mathBlock) IsRaw() bool { return true }

func (n *mathBlock) Dump(source []byte, level int) { ast.DumpHelper(n, source, level, nil, nil) }

// dollars returns the length of the run of dollar signs that starts b.
func dollars(b []byte) int { return len(b) - len(bytes.TrimLeft(b, "$")) }

type inlineMathParser struct{}

func (inlineMathParser) Trigger() []byte { return []byte{'$'} }

func (inlineMathParser) Parse(_ ast.Node, block text.Reader, _ parser.Context) ast.Node {
	line, opening := block.PeekLine()
	fence := dollars(line)
	block.Advance(fence)
	row, position := block.Position()
	var value []byte
	for line, _ = block.PeekLine(); line != nil; line, _ = block.PeekLine() {
		for i := 0; i < len(line); i++ {
			if line[i] != '$' {
				continue
			}
			run := dollars(line[i:])
			if run == fence {
				block.Advance(i + run)
				return &inlineMath{value: unpad(string(append(value, line[:i]...)))}
			}
			i += run
		}
		value = append(value, line...)
		block.AdvanceLine()
	}
	// The whole run is text, so that its tail cannot open shorter math.
	block.SetPosition(row, position)
	return ast.NewTextSegment(opening.WithStop(opening.Start + fence))
}

// unpad drops one space from each end, as a code span does.
func unpad(s string) string {
	const padding = " \n"
	if strings.Trim(s, padding) != "" && strings.TrimLeft(s, padding) != s && strings.TrimRight(s, padding) != s {
		return s[1 : len(s)-1]
	}
	return s
}

type mathBlockParser struct{}

func (mathBlockParser) Trigger() []byte { return []byte{'$'} }

func (mathBlockParser) Open(_ ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	line, _ := reader.PeekLine()
	line = line[max(pc.BlockOffset(), 0):]
	fence := dollars(line)
	if fence < 2 || bytes.IndexByte(line[fence:], '$') >= 0 {
		return nil, parser.NoChildren
	}
	return &mathBlock{fence: fence}, parser.NoChildren
}

func (mathBlockParser) Continue(node ast.Node, reader text.Reader, _ parser.Context) parser.State {
	line, segment := reader.PeekLine()
	indent, start := util.IndentWidth(line, reader.LineOffset())
	run := dollars(line[start:])
	reader.AdvanceToEOL()
	if indent < 4 && run >= node.(*mathBlock).fence && util.IsBlank(line[start+run:]) {
		return parser.Close
	}
	node.Lines().Append(segment)
	return parser.Continue | parser.NoChildren
}

func (mathBlockParser) Close(ast.Node, text.Reader, parser.Context) {}

func (mathBlockParser) CanInterruptParagraph() bool { return true }

func (mathBlockParser) CanAcceptIndentedLine() bool { return false }

// Formula returns a node's TeX, if it is math.
func Formula(n ast.Node, source []byte) (tex string, ok bool) {
	switch n := n.(type) {
	case *inlineMath:
		return n.value, true
	case *mathBlock:
		return string(n.Lines().Value(source)), true
	}
	return "", false
}
