//go:build linux

package main_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

var (
	shellBlock = regexp.MustCompile("(?ms)^ *```sh\n(.*?)\n *```$")
	remark     = regexp.MustCompile(`(?m)(^|\s+)# .*$`)
	continued  = regexp.MustCompile(`\\\n|(\|)\n`)
	optional   = regexp.MustCompile(` \[[^]]+\]`)
	// These need root, Docker or another project's program, or are this project's own checks.
	elsewhere = regexp.MustCompile(`^(sudo|alias|sha256sum|docker|go|cd js|npm|witnessctl) |^(\.ci/|packaging/|GOBIN=|SJ_TOOLS=|TARGETS=)`)
	// learned are what a reader copies from a command's output, in place of a placeholder.
	learned = map[string]*regexp.Regexp{
		"op:…": regexp.MustCompile(`op:\w{64}`), "claim:…": regexp.MustCompile(`claim:\w{64}`), "thread:…": regexp.MustCompile(`thread:\w{64}`),
		"post:…": regexp.MustCompile(`post:\w{64}`), "task:…": regexp.MustCompile(`task:\w{64}`), "prereg:…": regexp.MustCompile(`prereg:\w{64}`),
		"job-…": regexp.MustCompile(`job-\w{8,}`), "ctr_…": regexp.MustCompile(`ctr_\w{26}`), "rev_…": regexp.MustCompile(`rev_\w{26}`),
		"SWARM": regexp.MustCompile(`swarm:\w{64}`), "SUBGOAL": regexp.MustCompile(`goal:\w{64}`),
	}
)

func pagePath(name string) string {
	if name == "README" {
		return "../../README.md"
	}
	return "../../docs/" + name + ".md"
}

// commandsOn returns the lines of a page's shell blocks that can be run here.
func commandsOn(name string) (lines []string) {
	for _, block := range shellBlock.FindAllStringSubmatch(string(must(os.ReadFile(pagePath(name)))), -1) {
		for line := range strings.Lines(continued.ReplaceAllString(remark.ReplaceAllString(block[1], ""), "$1")) {
			if line = strings.TrimSpace(line); line != "" && !elsewhere.MatchString(line) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

// A page is followed in order, by someone whose node is in the folder a.
type page struct {
	*crew
	left   []string
	values map[string]string // of placeholders
	vars   []string          // of the shell
}

// means says what each placeholder stands for, from now on.
func (p *page) means(pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		p.values[pair[0]] = pair[1]
	}
}

// next returns the next line, filled in. It must have this in it, so that a changed page fails at the change.
func (p *page) next(has string) string {
	p.Helper()
	if len(p.left) == 0 || !strings.Contains(p.left[0], has) {
		p.Fatalf("want %q, and the page goes on with %q", has, p.left)
	}
	var pairs []string
	for _, name := range slices.SortedFunc(maps.Keys(p.values), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, name, p.values[name])
	}
	line := strings.NewReplacer(pairs...).Replace(optional.ReplaceAllString(p.left[0], ""))
	p.left = p.left[1:]
	return line
}

// do runs the next line, and returns all that it printed.
func (p *page) do(has string) string {
	p.Helper()
	line := p.next(has)
	if assignment := strings.TrimPrefix(line, "export "); regexp.MustCompile(`^\w+=`).MatchString(assignment) {
		p.vars = append(p.vars, "export "+assignment)
		return ""
	}
	const prelude = "set -eo pipefail; sj() { sjnode \"$@\"; }; curl() { command curl --fail --silent --show-error \"$@\"; }\n"
	env := append([]string{"SJNODE_TEST_AS_MAIN=1", "SJ_NODE=" + p.node, "SJNODE_DIR=a", "SJ_RRID_URL=off", "SJ_OPENALEX_URL=off"}, p.env...)
	stdout, stderr := p.foreign(0, ".", append(env, "PATH="+p.path("bin")+":"+p.searched()), "bash", "-c", prelude+strings.Join(append(p.vars, line), "\n"))
	for name, pattern := range learned {
		if found := pattern.FindString(stdout); found != "" && p.values[name] == "" {
			p.values[name] = found
		}
	}
	return stdout + stderr
}

// searched is the PATH that the shell's commands have, or else the test's own.
func (p *page) searched() string {
	for _, setting := range slices.Backward(p.env) {
		if path, ok := strings.CutPrefix(setting, "PATH="); ok {
			return path
		}
	}
	return os.Getenv("PATH")
}

// upTo runs the lines before the first that has this in it.
func (p *page) upTo(has string) (printed string) {
	p.Helper()
	for len(p.left) == 0 || !strings.Contains(p.left[0], has) {
		printed += p.do("")
	}
	return printed
}

func (p *page) rest() (printed string) {
	p.Helper()
	for len(p.left) > 0 {
		printed += p.do("")
	}
	return printed
}

// serves starts the next line, which stays in the foreground, and waits until it prints something.
func (p *page) serves(has, prints string) *process {
	p.Helper()
	return p.start(strings.Fields(p.next(has))[1:]...).await(prints, 1)
}

func (p *process) stop() { p.signal(syscall.SIGTERM).exits(0) }

func TestTheManualsCommandsWork(t *testing.T) {
	t.Parallel()
	names := []string{"README"}
	for _, path := range must(filepath.Glob("../../docs/*.md")) {
		names = append(names, strings.TrimSuffix(filepath.Base(path), ".md"))
	}
	for _, name := range names {
		lines, follow := commandsOn(name), pages[name]
		if (follow == nil) != (len(lines) == 0) {
			t.Errorf("%s has the commands %q, so pages must follow it if and only if there are any", name, lines)
		} else if follow != nil {
			t.Run(name, func(t *testing.T) {
				need(t, "bash", "curl")
				p := &page{crew: newCrew(t, 0, "a"), left: lines, values: map[string]string{}}
				p.onPath()
				p.means("https://node.example.org", p.node, "/backups/", "")
				if follow(p); len(p.left) > 0 {
					t.Errorf("nothing ran %q", p.left)
				}
			})
		}
	}
}
