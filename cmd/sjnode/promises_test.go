package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sjnode/sjnode/internal/api"
	"github.com/sjnode/sjnode/internal/promises"
	"github.com/sjnode/sjnode/internal/web"
)

const module = "github.com/sjnode/sjnode/"

var variable = regexp.MustCompile(`\$SJ[A-Z_]+`)

func TestPromisedCommands(t *testing.T) {
	var lines []string
	var walk func(cmd *cobra.Command)
	walk = func(cmd *cobra.Command) {
		lines = append(lines, cmd.CommandPath())
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			lines = append(lines, fmt.Sprint(cmd.CommandPath(), " --", f.Name, " ", f.Value.Type()))
			lines = append(lines, variable.FindAllString(f.Usage, -1)...)
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprint(cmd.CommandPath(), " -", f.Shorthand, " is --", f.Name))
			}
		})
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
	}
	walk((&cli{stdout: io.Discard, stderr: io.Discard}).root())
	promises.Keep(t, "commands.txt", lines)
}

func TestPromisedRoutes(t *testing.T) {
	lines, doc := api.Routes(), api.Describe()
	for path, item := range doc.Paths {
		for _, op := range []*huma.Operation{item.Get, item.Post, item.Put} {
			if op != nil {
				lines = append(lines, operationLines(op.Method+" "+path, op)...)
			}
		}
	}
	for name, schema := range doc.Components.Schemas.Map() {
		for member, s := range schema.Properties {
			lines = append(lines, fmt.Sprint("schema ", name, ".", member, " ", shape(s)))
		}
	}
	for _, path := range web.Routes() {
		lines = append(lines, "page "+path)
	}
	codes := load(t, "internal/wire")[0].Scope()
	for _, name := range codes.Names() {
		if c, ok := codes.Lookup(name).(*types.Const); ok && c.Type() == codes.Lookup("Code").Type() {
			lines = append(lines, "code "+c.Val().ExactString())
		}
	}
	promises.Keep(t, "routes.txt", lines)
}

func operationLines(route string, op *huma.Operation) (lines []string) {
	for _, p := range op.Parameters {
		if p.In != "path" {
			lines = append(lines, fmt.Sprint(route, " ", p.In, " ", p.Name))
		}
	}
	add := func(verb string, content map[string]*huma.MediaType) {
		for media, of := range content {
			lines = append(lines, strings.TrimSpace(fmt.Sprint(route, " ", verb, " ", media, " ", shape(of.Schema))))
		}
	}
	if op.RequestBody != nil {
		add("takes", op.RequestBody.Content)
	}
	for status, response := range op.Responses {
		if status != "default" {
			add("answers "+status, response.Content)
		}
	}
	return lines
}

func shape(s *huma.Schema) string {
	switch {
	case s == nil:
		return ""
	case s.Ref != "":
		return s.Ref[strings.LastIndex(s.Ref, "/")+1:]
	case s.Items != nil:
		return "[]" + shape(s.Items)
	case len(s.AnyOf)+len(s.OneOf) > 0:
		var shapes []string
		for _, one := range slices.Concat(s.AnyOf, s.OneOf) {
			shapes = append(shapes, shape(one))
		}
		return strings.Join(shapes, "|")
	case s.Type == "":
		return "any"
	}
	return s.Type
}

func goList(t *testing.T, args ...string) []string {
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// load returns some of this module's packages, as the compiler exports them.
func load(t *testing.T, dirs ...string) (packages []*types.Package) {
	args, files := []string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, map[string]string{}
	for _, dir := range dirs {
		args = append(args, module+dir)
	}
	for _, line := range goList(t, args...) {
		path, file, _ := strings.Cut(line, " ")
		files[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
	for _, path := range slices.Sorted(maps.Keys(files)) {
		p, err := compiled.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	return packages
}

func TestPromisedGoAPI(t *testing.T) {
	var public, lines []string
	for _, path := range goList(t, "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, module+"...") {
		if dir := strings.TrimPrefix(path, module); !strings.HasPrefix(dir, "internal/") && !strings.Contains(dir, "node_modules") {
			public = append(public, dir)
		}
	}
	for _, p := range load(t, public...) {
		for _, name := range p.Scope().Names() {
			if o := p.Scope().Lookup(name); o.Exported() {
				for _, line := range objectLines(o) {
					lines = append(lines, strings.TrimPrefix(p.Path(), module)+"."+name+line)
				}
			}
		}
	}
	promises.Keep(t, "go.txt", lines)
}

// objectLines has a line for each part that can be added without breaking a program. A method cannot be added to an interface.
func objectLines(o types.Object) (lines []string) {
	text := func(t types.Type) string {
		return types.TypeString(unnamed(t), func(p *types.Package) string { return p.Name() })
	}
	switch o := o.(type) {
	case *types.Const:
		return []string{" const " + text(o.Type())}
	case *types.Var:
		return []string{" var " + text(o.Type())}
	case *types.Func:
		return []string{" " + text(o.Type())}
	}
	if s, ok := o.Type().Underlying().(*types.Struct); ok {
		lines = append(lines, " struct")
		for i := range s.NumFields() {
			if f := s.Field(i); f.Exported() {
				lines = append(lines, strings.TrimSpace("."+f.Name()+" "+text(f.Type())+" "+s.Tag(i)))
			}
		}
	} else {
		lines = append(lines, " type "+text(o.Type().Underlying()))
	}
	for method := range types.NewMethodSet(types.NewPointer(o.Type())).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, "."+method.Obj().Name()+" "+text(method.Type()))
		}
	}
	return lines
}

// unnamed drops the names of a function's parameters, on which no program can rely.
func unnamed(t types.Type) types.Type {
	f, ok := t.(*types.Signature)
	if !ok || f.TypeParams().Len() > 0 {
		return t
	}
	bare := func(vars *types.Tuple) *types.Tuple {
		var list []*types.Var
		for v := range vars.Variables() {
			list = append(list, types.NewParam(token.NoPos, nil, "", unnamed(v.Type())))
		}
		return types.NewTuple(list...)
	}
	return types.NewSignatureType(nil, nil, nil, bare(f.Params()), bare(f.Results()), f.Variadic())
}
