package proofs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/sandbox"
)

const (
	// folder is where proofs are compiled, in the workspace.
	folder = ".sj-proofs"

	judgeTime = 10 * time.Minute // at the least
	maxFile   = 1 << 30          // a proof, or a compiled one
	maxAnswer = 4 << 20          // anything that is read into memory
)

// recorded returns a script's line that runs a command, and leaves its output and
// status beside it. A kill for want of memory ends the script as it would one command.
func recorded(name, command string) string {
	return fmt.Sprintf(`echo "== %[1]s"; { %[2]s; echo $? >%[1]s.status; } 2>&1 | tee %[1]s.log
read -r status <%[1]s.status; [ "$status" != 137 ] || exit 137
`, name, command)
}

// recording returns what recorded left. The status is -1 if there is none.
func recording(dir, name string) (status int, output string) {
	status, err := strconv.Atoi(strings.TrimSpace(read(dir, name+".status")))
	if err != nil {
		status = -1
	}
	return status, read(dir, name+".log")
}

// read returns the start of a file that a run left, or nothing.
func read(dir, name string) string {
	f, _, err := sandbox.Open(dir, name)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, maxAnswer))
	return string(text)
}

// absent reports whether a status is the shell's for a program that it cannot run.
func absent(status int) bool { return status == 126 || status == 127 }

var (
	versionNumber = regexp.MustCompile(`version (\d{1,3}\.\d{1,3}(?:\.\d{1,3})?(?:-rc\d{1,3})?)[\s,]`)
	firstError    = regexp.MustCompile(`(?m)^(?:.*: error.*|(?:File .*\n)?(?:Fatal )?Error:)`)
)

func versionIn(output string) string {
	if match := versionNumber.FindStringSubmatch(output); match != nil {
		return match[1]
	}
	return ""
}

// complaint returns a prover's output from its first error on.
func complaint(output string) string {
	if at := firstError.FindStringIndex(output); at != nil {
		output = output[at[0]:]
	}
	return quote(output)
}

// ended says why a run did not finish, or nothing if it did.
func ended(outcome *sandbox.Outcome) string {
	switch {
	case outcome.Stopped != "":
		return "went over the limit on " + outcome.Stopped
	case outcome.Exit != 0:
		return fmt.Sprintf("was cut short with status %d", outcome.Exit)
	}
	return ""
}

// compile is the first step. It settles the theorems that need no judge.
func compile(ctx context.Context, req Request, provers map[string]prover, modules []*module, report *Report) error {
	if err := os.Mkdir(filepath.Join(req.Workspace, folder), 0o755); err != nil {
		return fmt.Errorf("the workspace is not a fresh one: %w", err)
	}
	var checkers []string
	var versions, builds string
	for _, m := range modules {
		p := provers[m.checker]
		if !slices.Contains(checkers, m.checker) {
			checkers = append(checkers, m.checker)
			versions += recorded(m.checker, p.versionCommand())
		}
		switch err := carry(req.Workspace, m.file, filepath.Join(req.Workspace, folder, p.source(m.name))); {
		case errors.Is(err, fs.ErrNotExist):
			m.settle(Failed, "the bundle has no file %q", m.file)
		case err != nil:
			return err
		default:
			builds += recorded(m.name, p.compileCommand(m.name))
		}
	}
	// In a file, since there may be more proofs than a command has room for.
	if err := os.WriteFile(filepath.Join(req.Workspace, folder, "compile.sh"), []byte(versions+builds), 0o644); err != nil {
		return err
	}
	var err error
	report.Compile, err = req.Engine.Run(ctx, sandbox.Run{
		Image: req.Image, Workspace: req.Workspace, Command: "cd " + folder + " && sh compile.sh", Limits: req.Limits, Log: req.RunLog,
	})
	if err != nil {
		return err
	}
	for _, checker := range checkers {
		if version := versionIn(read(req.Workspace, path.Join(folder, checker+".log"))); version != "" {
			report.Versions[checker] = version
		}
	}
	for _, m := range modules {
		if why := ended(report.Compile); why != "" {
			m.settle(Unknown, "compiling %s", why)
		}
		p := provers[m.checker]
		for _, r := range m.results {
			if !p.validName(r.Name) {
				r.settle(Failed, "%q is not the name of a theorem", quote(r.Name))
			}
		}
		m.afterCompiling(req.Engine, p, report.Versions[m.checker], req.Workspace, folder)
	}
	return nil
}

// afterCompiling settles a module that did not compile, or not with the right prover.
func (m *module) afterCompiling(engine *sandbox.Engine, p prover, version, workspace, dir string) {
	status, output := recording(workspace, path.Join(dir, m.name))
	// The host is not the bundle's environment, so what it lacks is not the proof's fault.
	onHost := !engine.HasImages()
	switch unlike := p.unlike(version); {
	case absent(status) && onHost:
		m.settle(Unknown, "the checker %s is not on this host's PATH: install it, or use Podman or Docker", m.checker)
	case absent(status):
		m.settle(Unknown, "the image does not have the checker %s", m.checker)
	case onHost && unlike != nil:
		m.settle(Unknown, "%v: use Podman or Docker", unlike)
	case onHost && status != 0 && p.lacksLibrary(output):
		m.settle(Unknown, "it imports a library that this host lacks; use Podman or Docker: %s", complaint(output))
	case status != 0:
		m.settle(Failed, "it does not compile (status %d): %s", status, complaint(output))
	}
	if f, _, err := sandbox.Open(workspace, path.Join(dir, p.compiled(m.name)[0])); err != nil {
		m.settle(Failed, "compiling it made no module: %v", err)
	} else {
		f.Close()
	}
}

// carry copies a regular file out of a workspace.
func carry(workspace, name, to string) error {
	from, size, err := sandbox.Open(workspace, name)
	if err != nil {
		return err
	}
	defer from.Close()
	if size > maxFile {
		return fmt.Errorf("%s has %d bytes, and the limit is %d", name, size, maxFile)
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	f, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.CopyN(f, from, size)
	return errors.Join(err, f.Close())
}

// carryCompiled copies a module's compiled files, and nothing else.
func carryCompiled(p prover, module, workspace, dir, to string) error {
	for i, name := range p.compiled(module) {
		if err := carry(workspace, path.Join(dir, name), filepath.Join(to, name)); err != nil && (i == 0 || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	return nil
}

// judgeImage returns an image that holds nothing from the bundle.
func judgeImage(ctx context.Context, engine *sandbox.Engine, p prover, version, override string, log io.Writer) (*sandbox.Image, error) {
	switch {
	case override != "":
		return engine.Prepare(ctx, "", override, log)
	case !engine.HasImages():
		return &sandbox.Image{Name: "host", Source: "host"}, nil
	}
	return p.image(ctx, engine, version, log)
}

// judge is the second step, for one prover's modules.
func judge(ctx context.Context, req Request, p prover, version, dir string, modules []*module) (Judge, error) {
	image, err := judgeImage(ctx, req.Engine, p, version, req.JudgeImage, req.BuildLog)
	if err != nil {
		return Judge{}, err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return Judge{}, err
	}
	modules = slices.DeleteFunc(slices.Clone(modules), func(m *module) bool {
		if err := carryCompiled(p, m.name, req.Workspace, folder, dir); err != nil {
			m.settle(Unknown, "the judge cannot load the module: %v", err)
		}
		return len(m.open()) == 0
	})
	limits := req.Limits
	limits.Time = max(cmp.Or(limits.Time, sandbox.DefaultTime), judgeTime)
	outcome, err := hearing(ctx, req.Engine, p, sandbox.Run{Image: image, Workspace: dir, Limits: limits, Log: req.JudgeLog}, modules)
	return Judge{image, outcome}, err
}

// hearing runs the judge in a folder that holds the compiled modules, and
// settles all their theorems unless it fails.
func hearing(ctx context.Context, engine *sandbox.Engine, p prover, run sandbox.Run, modules []*module) (*sandbox.Outcome, error) {
	script, err := p.ask(run.Workspace, modules)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(run.Workspace, "judge.sh"), []byte(script), 0o644); err != nil {
		return nil, err
	}
	run.Command = "sh judge.sh"
	outcome, err := engine.Run(ctx, run)
	if err != nil {
		return nil, err
	}
	if why := ended(outcome); why != "" {
		settleAll(modules, Unknown, "the judge %s", why)
	} else {
		p.hear(run.Workspace, modules)
	}
	settleAll(modules, Unknown, "the judge gave no answer")
	return outcome, nil
}
