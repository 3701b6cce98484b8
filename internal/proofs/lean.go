package proofs

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sjnode/sjnode/internal/sandbox"
)

//go:embed Judge.lean
var leanJudge []byte

var leanAxioms = []string{"propext", "Classical.choice", "Quot.sound"}

// lean checks proofs with Lean 4, at a bundle's or a swarm's pins.
type lean struct {
	toolchain, mathlib string   // as written, and not yet checked; empty if not pinned
	goal               []string // in a goal check, the modules in goalFolder that state it, in order
	own                []string // and those that state its premises on their own
	premises           int
	negation           bool
}

// leanFor reads a bundle's pins.
func leanFor(workspace string) lean {
	pin := func(name string) string { return cmp.Or(read(workspace, "proofs/"+name), read(workspace, "env/"+name)) }
	l := lean{toolchain: strings.TrimSpace(pin("lean-toolchain"))}
	var manifest struct{ Packages []struct{ Name, Rev string } }
	_ = json.Unmarshal([]byte(pin("lake-manifest.json")), &manifest) // what cannot be read pins nothing
	for _, p := range manifest.Packages {
		if p.Name == "mathlib" {
			l.mathlib = cmp.Or(p.Rev, "no revision")
		}
	}
	return l
}

const (
	toolchainPrefix = "leanprover/lean4:v"
	leanNamePart    = `[\pL_℀-⅏][\pL\pN_'!?℀-⅏]*|«[^«»\pC]+»`
)

var (
	leanToolchain = regexp.MustCompile(`^` + toolchainPrefix + `\d{1,3}\.\d{1,3}\.\d{1,3}(-rc\d{1,3})?$`)
	leanRevision  = regexp.MustCompile(`^[0-9a-f]{40}$`)
	leanPart      = regexp.MustCompile(leanNamePart)
	leanName      = regexp.MustCompile(`^(` + leanNamePart + `)(\.(` + leanNamePart + `))*$`)
	leanLacks     = regexp.MustCompile(`unknown (module prefix|package)|object file .* does not exist`)
)

func (lean) validName(name string) bool      { return leanName.MatchString(name) }
func (lean) source(module string) string     { return module + ".lean" }
func (lean) versionCommand() string          { return "lean --version" }
func (lean) lacksLibrary(output string) bool { return leanLacks.MatchString(output) }

func (lean) compiled(module string) []string {
	return []string{module + ".olean", module + ".olean.server", module + ".olean.private"}
}

func (lean) compileCommand(module string) string {
	return fmt.Sprintf("lean --root=. -o %s.olean %[1]s.lean", module)
}

func (l lean) unlike(version string) error {
	if l.toolchain != "" && l.toolchain != toolchainPrefix+version {
		return fmt.Errorf("the proof is pinned to %q, and this host has Lean %s", quote(l.toolchain), cmp.Or(version, "of no known version"))
	}
	if l.mathlib != "" {
		return fmt.Errorf("the proof is pinned to Mathlib at %q, which a sandbox without images does not have", quote(l.mathlib))
	}
	return nil
}

func (l lean) image(ctx context.Context, engine *sandbox.Engine, version string, log io.Writer) (*sandbox.Image, error) {
	text, err := l.containerfile(version)
	if err != nil {
		return nil, err
	}
	return engine.Build(ctx, "the Lean judge's recipe", text, log)
}

// containerfile returns the recipe for the judge's image. The pins go into
// commands that run with the network, so nothing but their exact forms is taken.
func (l lean) containerfile(version string) (string, error) {
	toolchain := cmp.Or(l.toolchain, toolchainPrefix+version)
	switch {
	case l.toolchain == "" && version == "":
		return "", errors.New("no version of Lean is known: pin one in proofs/lean-toolchain")
	case !leanToolchain.MatchString(toolchain):
		return "", fmt.Errorf("the toolchain %q is not of the form %sX.Y.Z", quote(toolchain), toolchainPrefix)
	case l.mathlib != "" && !leanRevision.MatchString(l.mathlib):
		return "", fmt.Errorf("the revision of Mathlib, %q, is not 40 hex digits", quote(l.mathlib))
	}
	text := `FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl elan git && rm -rf /var/lib/apt/lists/*
ENV ELAN_HOME=/opt/elan
RUN elan toolchain install ` + toolchain + ` && ln -s "$(elan run ` + toolchain + ` lean --print-prefix)" /opt/lean
ENV PATH=/opt/lean/bin:/usr/bin:/bin
`
	if l.mathlib != "" {
		// A pull request's commit can be fetched by its hash too, and its build would
		// run here. So the revision has to be on one of Mathlib's own branches or tags.
		text += `RUN git clone --filter=blob:none --no-checkout https://github.com/leanprover-community/mathlib4 /opt/mathlib && cd /opt/mathlib \
 && test -n "$(git for-each-ref --count=1 --contains ` + l.mathlib + `)" && git checkout --detach ` + l.mathlib + ` \
 && lake exe cache get && mkdir /opt/libraries \
 && for dir in $(lake env printenv LEAN_PATH | tr : ' '); do \
      case $dir in /opt/elan/*|/opt/lean/*) ;; *) if [ -d "$dir" ]; then cp -rlf "$dir/." /opt/libraries/ || exit 1; fi ;; esac; done \
 && test -f /opt/libraries/Mathlib.olean && chmod -R a+rX /opt/libraries && rm -rf /opt/mathlib /root/.cache
ENV LEAN_PATH=/opt/libraries
`
	}
	return text, nil
}

// A leanQuestion is what Judge.lean reads. A name is a list of its parts.
type leanQuestion struct {
	Theorems [][]string `json:"theorems"`
	Goal     []string   `json:"goal"`
	Own      []string   `json:"own"`
	Type     []string   `json:"type"` // the constant that each theorem's type must be, if any
	// Premises and Negation say what that constant must be.
	Premises int  `json:"premises"`
	Negation bool `json:"negation"`
}

// A leanAnswer is what Judge.lean writes.
type leanAnswer struct {
	Rejected string
	Shifted  string // a premise whose meaning the goal's contexts change
	Theorems []struct {
		Refused string
		Axioms  []string
	}
}

func (l lean) ask(dir string, modules []*module) (script string, err error) {
	question := leanQuestion{Goal: []string{}, Own: append([]string{}, l.own...), Type: []string{}, Premises: l.premises, Negation: l.negation}
	if l.goal != nil {
		question.Goal, question.Type = l.goal, []string{"SJGoal", "stmt"}
	}
	// A process to a module, so that one that crashes the judge takes no other with it.
	for _, m := range modules {
		question.Theorems = nil
		for _, r := range m.open() {
			parts := leanPart.FindAllString(r.Name, -1)
			for i := range parts {
				parts[i] = strings.Trim(parts[i], "«»")
			}
			question.Theorems = append(question.Theorems, parts)
		}
		text, err := json.Marshal(question)
		if err != nil {
			return "", err
		}
		if err := os.WriteFile(filepath.Join(dir, m.name+".question"), text, 0o644); err != nil {
			return "", err
		}
		script += recorded(m.name, "lean --run Judge.lean "+m.name)
	}
	return script, os.WriteFile(filepath.Join(dir, "Judge.lean"), leanJudge, 0o644)
}

func (lean) hear(dir string, modules []*module) {
	for _, m := range modules {
		asked := m.open()
		status, output := recording(dir, m.name)
		var answer leanAnswer
		switch err := json.Unmarshal([]byte(read(dir, m.name+".answer")), &answer); {
		case absent(status):
			m.settle(Unknown, "the judge does not have lean")
		case status != 0 || err != nil:
			m.settle(Unknown, "the judge cannot load the module (status %d): %s", status, complaint(output))
		case answer.Shifted != "":
			m.settle(Failed, "%s says something else under this goal's contexts than under its own, so it cannot be assumed here", quote(answer.Shifted))
		case answer.Rejected != "":
			m.settle(Failed, "the kernel rejects its file: %s", quote(answer.Rejected))
		case len(answer.Theorems) == len(asked):
			for i, found := range answer.Theorems {
				if found.Refused != "" {
					asked[i].settle(Failed, "%s", quote(found.Refused))
				} else if found.Axioms != nil {
					asked[i].restsOn(found.Axioms, leanAxioms...)
				}
			}
		}
	}
}
