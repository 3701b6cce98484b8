package proofs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/sjnode/sjnode/internal/sandbox"
)

// rocq checks proofs with Rocq, or with Coq, as it was called before version 9.
//
// Its judge asks twice. The standalone checker runs the kernel over the modules,
// but lists the assumptions of all that it loads, the libraries' among them. So a
// fresh toplevel then says which of those each theorem rests on.
type rocq struct{}

var rocqName = regexp.MustCompile(`^[\pL_][\pL\pN_']*(\.[\pL_][\pL\pN_']*)*$`)

func (rocq) validName(name string) bool      { return rocqName.MatchString(name) }
func (rocq) source(module string) string     { return module + ".v" }
func (rocq) compiled(module string) []string { return []string{module + ".vo"} }
func (rocq) unlike(string) error             { return nil } // a bundle pins no version
func (rocq) versionCommand() string          { return either("rocq", "coqc", "--version") }

func (rocq) compileCommand(module string) string {
	return either("rocq compile", "coqc", "-Q . SJ "+module+".v")
}

// either returns a command that uses Coq's program where Rocq's is absent.
func either(rocq, coq, args string) string {
	return fmt.Sprintf("if command -v %s >/dev/null; then %s %[4]s; else %[3]s %[4]s; fi", strings.Fields(rocq)[0], rocq, coq, args)
}

var (
	rocqLacks = regexp.MustCompile(`Cannot\s+find\s+(a\s+physical\s+path|library)|Unable\s+to\s+locate\s+library`)
	// rocqCannotJudge matches the checker's failures that are not rejections.
	rocqCannotJudge = regexp.MustCompile(`(?i)cannot\s+find|unable\s+to\s+locate|inconsistent\s+assumptions|bad\s+(magic|version)|out\s+of\s+memory|stack\s+overflow`)
)

func (rocq) lacksLibrary(output string) bool { return rocqLacks.MatchString(output) }

func (rocq) image(ctx context.Context, engine *sandbox.Engine, version string, log io.Writer) (*sandbox.Image, error) {
	if version == "" {
		return nil, errors.New("the work's image did not say which version of Rocq it has")
	}
	return engine.Prepare(ctx, "", rocqImage(version), log)
}

func rocqImage(version string) string {
	parts := strings.Split(version, ".")
	if len(parts) == 3 && parts[2] == "0" {
		version = parts[0] + "." + parts[1]
	}
	if major, _ := strconv.Atoi(parts[0]); major >= 9 {
		return "rocq/rocq-prover:" + version
	}
	return "coqorg/coq:" + version
}

func (rocq) ask(dir string, modules []*module) (string, error) {
	// With -norec the modules' imports are not checked again. That is sound here:
	// each is one of the modules named, or is the judge's own and matched by digest.
	args, toplevels := "-silent -o -Q . SJ", ""
	for _, m := range modules {
		args += " -norec SJ." + m.name
		// The answers go to files, apart from anything that loading the module prints.
		questions := fmt.Sprintf("Require SJ.%s.\nSet Printing Width 100000.\nSet Printing Depth 50.\nRedirect \"%[1]s\" Locate Library SJ.%[1]s.\n", m.name)
		for i, r := range m.open() {
			questions += fmt.Sprintf("Redirect \"%s_%d_name\" Locate Term SJ.%[1]s.%[3]s.\nRedirect \"%[1]s_%[2]d_axioms\" Print Assumptions SJ.%[1]s.%[3]s.\n", m.name, i, r.Name)
		}
		if err := os.WriteFile(filepath.Join(dir, m.name+".questions"), []byte(questions), 0o644); err != nil {
			return "", err
		}
		// Unlike the compiler, a toplevel goes on after a name that it does not know.
		toplevels += recorded(m.name, either("rocq repl", "coqtop", "-q -Q . SJ <"+m.name+".questions"))
	}
	// The toplevel does not validate what it loads, so it sees only what the checker has.
	return recorded("kernel", either("rocqchk", "coqchk", args)) + "[ \"$status\" = 0 ] || exit 0\n" + toplevels, nil
}

func (rocq) hear(dir string, modules []*module) {
	status, summary := recording(dir, "kernel")
	switch {
	case absent(status):
		settleAll(modules, Unknown, "the judge has neither rocqchk nor coqchk")
	case status != 0 && (status < 0 || rocqCannotJudge.MatchString(summary)):
		settleAll(modules, Unknown, "the judge cannot load the modules: %s", complaint(summary))
	case status != 0:
		settleAll(modules, Failed, "the kernel rejects a module: %s", complaint(summary))
	case !strings.Contains(summary, "* Axioms:") || len(summary) == maxAnswer:
		settleAll(modules, Unknown, "the checker's summary cannot be read")
	}
	for _, m := range modules {
		asked := m.open()
		if why := uncheckedIn(summary, m.name); why != "" {
			m.settle(Failed, "the kernel's checks were switched off in its file: %s", quote(why))
		}
		if !strings.Contains(quote(read(dir, m.name+".out")), "has been loaded") {
			_, output := recording(dir, m.name)
			m.settle(Unknown, "the judge cannot load the module: %s", complaint(output))
		}
		for i, r := range asked {
			if r.Outcome == "" {
				prefix := fmt.Sprintf("%s_%d_", m.name, i)
				hearRocqTheorem(r, "SJ."+m.name+"."+r.Name, read(dir, prefix+"name.out"), read(dir, prefix+"axioms.out"))
			}
		}
	}
}

// uncheckedIn returns what the checker's summary lists of a module under any
// heading but the axioms: guard, positivity or universe checks that were skipped.
func uncheckedIn(summary, module string) string {
	for section := range strings.SplitSeq(summary, "\n* ") {
		heading, names, _ := strings.Cut(section, ":")
		for name := range strings.FieldsSeq(names) {
			if heading != "Axioms" && !strings.Contains(heading, "\n") && strings.HasPrefix(name, "SJ."+module+".") {
				return heading + ": " + name
			}
		}
	}
	return ""
}

func hearRocqTheorem(r *Result, fullName, located, assumptions string) {
	words := strings.Fields(located)
	switch {
	case len(words) == 0: // no answer
	case len(words) < 2 || words[0] != "Constant" || words[1] != fullName:
		r.settle(Failed, "its file declares no theorem of that name")
	case quote(assumptions) == "Closed under the global context":
		r.restsOn(nil)
	case quote(assumptions) != "":
		// Under each heading, an entry starts at the margin with its name.
		var axioms []string
		for line := range strings.Lines(assumptions) {
			if name, _, _ := strings.Cut(strings.TrimRight(line, "\n"), " "); rocqName.MatchString(name) {
				axioms = append(axioms, name)
			}
		}
		if len(axioms) == 0 {
			axioms = []string{assumptions}
		}
		r.restsOn(axioms)
	}
}
