package paper

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// goldmark's time and memory grow with depth times lines, and with columns
// times rows. Markup past these limits is read as a paragraph's text.
const (
	maxNesting    = 32      // block quotes, footnotes, lists and their items
	maxTableCells = 100_000 // in the whole paper, counting those that pad short rows
)

// markdown is CommonMark with GFM and dollar math. It leaves out goldmark's
// footnote transformer, which would drop definitions that nothing refers to.
var markdown = func() parser.Parser {
	blocks := append(parser.DefaultBlockParsers(),
		util.Prioritized(mathBlockParser{}, 750),
		util.Prioritized(extension.NewFootnoteBlockParser(), 999))
	for i, block := range blocks {
		blocks[i].Value = shallow{block.Value.(parser.BlockParser)}
	}
	return parser.NewParser(
		parser.WithBlockParsers(blocks...),
		parser.WithInlineParsers(append(parser.DefaultInlineParsers(),
			util.Prioritized(extension.NewTaskCheckBoxParser(), 0),
			util.Prioritized(extension.NewFootnoteParser(), 101),
			util.Prioritized(inlineMathParser{}, 150),
			util.Prioritized(extension.NewStrikethroughParser(), 500),
			util.Prioritized(extension.NewLinkifyParser(), 999))...),
		parser.WithParagraphTransformers(append(parser.DefaultParagraphTransformers(),
			util.Prioritized(smallTables{extension.NewTableParagraphTransformer()}, 200))...),
	)
}()

func parseMarkdown(source []byte) ast.Node { return markdown.Parse(text.NewReader(source)) }

// shallow opens nothing but paragraphs and code past maxNesting.
type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	// A list that was opened must get its item.
	if s.Trigger() != nil && parent.Kind() != ast.KindList {
		depth := 0
		for n := parent.Parent(); n != nil; n = n.Parent() {
			depth++
		}
		if depth >= maxNesting {
			return nil, parser.NoChildren
		}
	}
	return s.BlockParser.Open(parent, reader, pc)
}

// smallTables makes tables until maxTableCells is spent.
type smallTables struct{ parser.ParagraphTransformer }

var cellsSpent = parser.NewContextKey()

func (s smallTables) Transform(node *ast.Paragraph, reader text.Reader, pc parser.Context) {
	lines, columns := node.Lines(), 0
	for i := 1; i < lines.Len(); i++ {
		segment := lines.At(i)
		if line := segment.Value(reader.Source()); len(bytes.Trim(line, "|-: \t\n\v\f")) == 0 {
			columns = max(columns, bytes.Count(line, []byte("|"))+1)
		}
	}
	spent, _ := pc.Get(cellsSpent).(int)
	if spent += columns * lines.Len(); columns > 0 && spent <= maxTableCells {
		pc.Set(cellsSpent, spent)
		s.ParagraphTransformer.Transform(node, reader, pc)
	}
}
