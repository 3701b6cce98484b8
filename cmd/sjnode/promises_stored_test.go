package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"

	"github.com/sjnode/sjnode/internal/promises"
)

// The types behind files that outlast a command, by package. Rows of the state database are found by their use.
var (
	savedFiles = map[string][]string{
		"internal/backup": {"Header", "Counts", "file"}, "internal/lab": {"state"}, "internal/live": {"Conditions"}, "internal/llm": {"spending"},
		"internal/mirror": {"state", "line"}, "internal/monitor": {"stateFile", "sidecar", "comparison"}, "internal/nightly": {"state"}, "internal/transcript": {"Line"},
	}
	settingsFiles = map[string][]string{
		"federation": {"Config"}, "internal/lab": {"Settings"}, "internal/nightly": {"librarianSettings", "deskSettings", "familySettings"},
		"internal/node": {"config"}, "testnet/scenario": {"file"},
	}
	// What these store is made again when its format changes, or is no row of a node.
	disposable = []string{"internal/record", "internal/postings", "internal/packs", "internal/kv", "internal/fsck"}
	// The rows of these are under a prefix for each log.
	perLog  = map[string]string{"tlog": "t/LOG/", "internal/audit": "a/LOG/"}
	rowName = regexp.MustCompile(`^row[A-Z]|Rows?$`)
)

type typedPackage struct {
	*types.Package
	dir   string
	files []*ast.File
	info  *types.Info
}

// fromSource type-checks the packages that store or print something, since its types are not exported.
func fromSource(t *testing.T) (all []typedPackage) {
	exports, fset := map[string]string{}, token.NewFileSet()
	compiled := importer.ForCompiler(fset, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, line := range goList(t, "-export", "-deps", "-f", `{{.ImportPath}}|{{.Export}}|{{.Dir}}|{{join .GoFiles " "}}|{{.Imports}}`, ".") {
		part := strings.Split(line, "|") // each comes after those that it imports
		exports[part[0]] = part[1]
		dir, ours := strings.CutPrefix(part[0], module)
		if stores := strings.Contains(part[4], module+"internal/kv") || strings.Contains(part[4], module+"internal/ledger"); !ours ||
			slices.Contains(disposable, dir) || !stores && dir != "cmd/sjnode" && perLog[dir] == "" && savedFiles[dir] == nil && settingsFiles[dir] == nil {
			continue
		}
		p := typedPackage{dir: dir, info: &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}}
		for name := range strings.FieldsSeq(part[3]) {
			file, err := parser.ParseFile(fset, filepath.Join(part[2], name), nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			p.files = append(p.files, file)
		}
		var err error
		if p.Package, err = (&types.Config{Importer: compiled}).Check(part[0], fset, p.files, p.info); err != nil {
			t.Fatal(err)
		}
		all = append(all, p)
	}
	return all
}

// members has a line for each value in a type, under the names that a tag gives them.
func members(t types.Type, tag, path string, within ...types.Type) (lines []string) {
	for _, own := range []string{"MarshalJSON", "UnmarshalText"} {
		if method, _, _ := types.LookupFieldOrMethod(t, true, nil, own); method != nil {
			return []string{path + " encoded"}
		}
	}
	if slices.Contains(within, t) {
		return []string{path + " likewise"}
	}
	switch u := t.Underlying().(type) {
	case *types.Pointer:
		return members(u.Elem(), tag, path, within...)
	case *types.Map:
		return members(u.Elem(), tag, path+"{}", append(within, t)...)
	case interface{ Elem() types.Type }:
		return members(u.Elem(), tag, path+"[]", append(within, t)...)
	case *types.Struct:
		for i := range u.NumFields() {
			f := u.Field(i)
			switch name, _, _ := strings.Cut(reflect.StructTag(u.Tag(i)).Get(tag), ","); {
			case f.Embedded() && name == "":
				lines = append(lines, members(f.Type(), tag, path, append(within, t)...)...)
			case f.Exported() && name != "-":
				lines = append(lines, members(f.Type(), tag, path+"."+cmp.Or(name, f.Name()), append(within, t)...)...)
			}
		}
		return lines
	}
	return []string{path + " " + t.Underlying().String()}
}

// arguments returns what a package passes to some functions, in one position.
func (p typedPackage) arguments(position int, functions ...string) (passed []ast.Expr) {
	for _, file := range p.files {
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok && slices.Contains(functions, types.ExprString(call.Fun)) {
				passed = append(passed, call.Args[position])
			}
		}
	}
	return passed
}

// printedMembers describes what commands print under --json. It stops at the second level, below
// which nearly all is a route's schema.
func (p typedPackage) printedMembers(t *testing.T) (lines []string) {
	for _, result := range p.arguments(0, "c.print", "c.encode") {
		lines = append(lines, members(p.info.TypeOf(result), "json", "")...)
		if literal, ok := result.(*ast.CompositeLit); ok {
			for _, element := range literal.Elts {
				if pair, ok := element.(*ast.KeyValueExpr); ok && p.info.Types[pair.Key].Value != nil {
					lines = append(lines, members(p.info.TypeOf(pair.Value), "json", "."+constant.StringVal(p.info.Types[pair.Key].Value))...)
				}
			}
		}
	}
	for i, line := range lines {
		if path, _, _ := strings.Cut(line, " "); path != strings.ToLower(path) || strings.Contains(path, "-") {
			t.Errorf("a command prints %s, which is not in snake case", path)
		}
		lines[i] = regexp.MustCompile(`^((\.[^.]+){2})\..*`).ReplaceAllString(line, "$1 object")
	}
	return slices.DeleteFunc(lines, func(line string) bool { return !strings.Contains(line, ".") })
}

func (p typedPackage) constants(name *regexp.Regexp) (values []string) {
	for _, each := range p.Scope().Names() {
		if c, ok := p.Scope().Lookup(each).(*types.Const); ok && name.MatchString(each) && c.Val().Kind() == constant.String {
			values = append(values, constant.StringVal(c.Val()))
		}
	}
	return values
}

// apart fails if one feature's sweep or scan would meet another's.
func apart(t *testing.T, prefixes []string) {
	slices.Sort(prefixes)
	for i := 1; i < len(prefixes); i++ {
		if strings.HasPrefix(prefixes[i], prefixes[i-1]) {
			t.Errorf("%q is also a %q", prefixes[i], prefixes[i-1])
		}
	}
}

// A renamed member would be dropped in silence by whatever read an older row or file.
func TestPromisedJSONAndTOML(t *testing.T) {
	t.Parallel()
	var kinds, lines, settings, printed []string
	for _, p := range fromSource(t) {
		if p.Name() == "main" {
			printed = p.printedMembers(t)
			continue
		}
		for _, row := range p.constants(rowName) {
			if p.dir != "internal/ledger" || !slices.Contains([]string{"a/", "audit/", "replayed"}, row) { // the audit's, and a check's scratch
				kinds = append(kinds, "row "+perLog[p.dir]+row)
			}
		}
		for _, holder := range p.constants(regexp.MustCompile(`^Holder[A-Z]`)) {
			kinds = append(kinds, "holder "+holder)
		}
		root := func(name string) types.Type {
			if p.Scope().Lookup(name) == nil {
				t.Fatalf("%s no longer has the type %s", p.dir, name)
			}
			return p.Scope().Lookup(name).Type()
		}
		for _, row := range p.arguments(2, "kv.SetJSON") {
			lines = append(lines, members(p.info.TypeOf(row), "json", "member "+p.Name()+" ")...)
		}
		for _, name := range savedFiles[p.dir] {
			lines = append(lines, members(root(name), "json", "file "+p.Name()+" ")...)
		}
		for _, name := range settingsFiles[p.dir] {
			settings = append(settings, members(root(name), "toml", fmt.Sprint(p.Name(), ".", strings.TrimSuffix(name, "Settings"), " "))...)
		}
	}
	apart(t, kinds)
	for _, entry := range wire.EntryTypes() {
		kinds = append(kinds, "entry "+entry)
	}
	promises.Keep(t, "stored.txt", append(kinds, lines...))
	promises.Keep(t, "settings.txt", settings)
	promises.Keep(t, "printed.txt", printed)
}
