// Package sjnode has no code of its own. Its tests keep the module in shape.
package sjnode

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/sjnode/sjnode/"

// rows is the order of the packages. One imports only from lower rows, or from
// a folder of its own.
var rows = [][]string{
	{"internal/clip", "internal/ports"},
	{"internal/wake", "internal/quickjson", "internal/diskfree", "internal/chance", "internal/mail", "internal/collusion", "internal/plot", "internal/importance"},
	{"internal/kv", "internal/alarm", "internal/wire", "internal/durable", "internal/conf", "internal/stall", "internal/vectors", "internal/promises", "internal/certtest", "internal/version", "examples"},
	{"internal/audit", "internal/bundle", "internal/priority", "internal/keyfile", "internal/httpjson", "internal/local", "internal/ratelimit", "internal/packs", "internal/floor", "internal/lasthead", "internal/transcript", "protocol/flags"},
	{"internal/integrity", "internal/outside", "internal/postings", "internal/edge", "internal/live", "internal/llm"},
	{"protocol", "tlog", "blockstore", "gossip", "internal/agenttest", "internal/replay", "internal/sandbox"},
	{
		"client", "internal/ledger", "internal/rules", "internal/files", "internal/readapi", "internal/remote",
		"internal/lookup", "internal/witness", "internal/tiles", "internal/rogue", "internal/simnet", "internal/proofs", "internal/bucket",
	},
	{"federation", "internal/harness", "internal/record", "internal/credit", "internal/monitor", "internal/secondlog", "internal/guide"},
	{"internal/lab", "internal/news", "internal/words", "internal/vitals"},
	{"internal/identity", "internal/rounds", "internal/archive", "internal/evidence", "internal/mirror", "internal/moderation"},
	{"internal/qualify", "internal/swarm", "internal/people", "internal/fieldwork", "internal/memory"},
	{"internal/admit", "internal/recovery", "internal/backup", "internal/fsck", "internal/view", "internal/snapshot", "internal/mcp"},
	{"internal/api", "internal/web", "internal/metrics"},
	{"internal/core"},
	{"internal/node"},
	{"node", "testnet", "internal/sim", "internal/roster"},
	{"internal/nightly", "internal/doctor", "internal/bench", "internal/demo"},
	{"cmd/sjnode"},
}

// place returns the listed package that a folder is, or is inside, and its row.
func place(dir string) (string, int) {
	for row, names := range rows {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(dir+"/", name+"/") }); i >= 0 {
			return names[i], row
		}
	}
	return "", -1
}

// eachSource visits every Go file but tests, with its imports from this module by
// the names that it calls them.
func eachSource(t *testing.T, visit func(file string, source *ast.File, imports map[string]string)) {
	visited := 0
	err := filepath.WalkDir(".", func(file string, _ fs.DirEntry, err error) error {
		if filepath.Base(file) == "node_modules" {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return err
		}
		source, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		imports := map[string]string{}
		for _, spec := range source.Imports {
			full, _ := strconv.Unquote(spec.Path.Value)
			name := path.Base(strings.TrimSuffix(full, "/v4"))
			if spec.Name != nil {
				name = spec.Name.Name
			}
			imports[name] = full
		}
		visited++
		visit(filepath.ToSlash(file), source, imports)
		return nil
	})
	if err != nil || visited == 0 {
		t.Fatalf("read %d files: %v", visited, err)
	}
}

func TestPackagesImportOnlyFromLowerRows(t *testing.T) {
	eachSource(t, func(file string, _ *ast.File, imports map[string]string) {
		self, row := place(path.Dir(file))
		if row < 0 {
			t.Errorf("%s is in no row", file)
		}
		for _, full := range imports {
			if dir, ours := strings.CutPrefix(full, module); ours {
				if other, otherRow := place(dir); other != self && (otherRow < 0 || otherRow >= row) {
					t.Errorf("%s, in row %d, imports %s, in row %d", file, row, dir, otherRow)
				}
			}
		}
	})
}

// Nothing in a claim's path may wait for a model, so a serving node does not link the means to call one.
func TestTheNodeCallsNoModel(t *testing.T) {
	importers := map[string][]string{}
	eachSource(t, func(file string, _ *ast.File, imports map[string]string) {
		for _, full := range imports {
			dir := strings.TrimPrefix(full, module)
			importers[dir] = append(importers[dir], path.Dir(file))
			if sdk := strings.Contains(full, "/anthropic-sdk-go") || strings.Contains(full, "/openai-go"); sdk && path.Dir(file) != "internal/llm" {
				t.Errorf("%s imports %s; use internal/llm, which holds the spending cap", file, full)
			}
		}
	})
	through := map[string]string{"internal/llm": ""}
	for queue := []string{"internal/llm"}; len(queue) > 0; queue = queue[1:] {
		for _, importer := range importers[queue[0]] {
			if _, seen := through[importer]; !seen {
				through[importer], queue = queue[0], append(queue, importer)
			}
		}
	}
	for _, serving := range []string{"node", "internal/node", "internal/core", "internal/api", "internal/web"} {
		if next, reaches := through[serving]; reaches {
			t.Errorf("%s reaches internal/llm by importing %s", serving, next)
		}
	}
}

// What is exported can never be removed, so it must not expose what may change.
func TestExportedNamesHideInternalTypes(t *testing.T) {
	eachSource(t, func(file string, source *ast.File, imports map[string]string) {
		if strings.HasPrefix(file, "internal/") || strings.HasPrefix(file, "cmd/") {
			return
		}
		ast.FileExports(source)
		ast.Inspect(source, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.BlockStmt:
				return false
			case *ast.FuncDecl:
				return node.Recv == nil || receiverIsExported(node.Recv.List[0].Type)
			case *ast.SelectorExpr:
				if pkg, ok := node.X.(*ast.Ident); ok && (strings.HasPrefix(imports[pkg.Name], module+"internal/") || pkg.Name == "badger") {
					t.Errorf("%s exports %s.%s", file, pkg.Name, node.Sel.Name)
				}
			}
			return true
		})
	})
}

func receiverIsExported(receiver ast.Expr) bool {
	if pointer, ok := receiver.(*ast.StarExpr); ok {
		receiver = pointer.X
	}
	name, ok := receiver.(*ast.Ident)
	return !ok || name.IsExported()
}

func TestEveryPackageSaysWhatItOwns(t *testing.T) {
	comments := map[string]int{}
	eachSource(t, func(file string, source *ast.File, _ map[string]string) {
		dir, opening := path.Dir(file), "Package "+source.Name.Name+" "
		if source.Name.Name == "main" {
			opening = "Command " + path.Base(dir) + " "
		}
		comments[dir] += 0
		if source.Doc == nil {
			return
		}
		if comments[dir]++; !strings.HasPrefix(source.Doc.Text(), opening) {
			t.Errorf("the package comment in %s does not begin %q", file, opening)
		}
	})
	for dir, n := range comments {
		if n != 1 {
			t.Errorf("%s has %d package comments, want 1", dir, n)
		}
	}
}

func TestTheArchitecturePageListsEveryPackageInOrder(t *testing.T) {
	page, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	lines, n := map[string]int{}, 0
	for line := range strings.Lines(string(page)) {
		if cells := strings.Split(line, "|"); len(cells) > 2 {
			n++
			for _, name := range regexp.MustCompile("(\\*\\*)?`(.+?)`").FindAllStringSubmatch(cells[1], -1) {
				if name[1] == "" && !strings.HasPrefix(name[2], "cmd/") {
					name[2] = "internal/" + name[2]
				}
				lines[name[2]] = n
			}
		}
	}
	for name := range lines {
		if _, err := os.Stat(name); err != nil {
			t.Errorf("the table lists a package that is gone: %v", err)
		}
	}
	eachSource(t, func(file string, _ *ast.File, imports map[string]string) {
		self, _ := place(path.Dir(file))
		if lines[self] == 0 {
			t.Errorf("the table lacks %s", self)
			return
		}
		for _, full := range imports {
			if other, _ := place(strings.TrimPrefix(full, module)); strings.HasPrefix(full, module) && other != self && lines[other] >= lines[self] {
				t.Errorf("%s imports %s, which is not above it in the table", file, other)
			}
		}
	})
}
