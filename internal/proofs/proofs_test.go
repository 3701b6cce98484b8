package proofs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/sandbox/sandboxtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// hostWith returns bubblewrap, with a prover on PATH or where .ci/run installs it.
func hostWith(t *testing.T, program string) *sandbox.Engine {
	t.Helper()
	t.Setenv("PATH", sandboxtest.PathWith(t, program))
	engine, _ := sandboxtest.Engine(t, sandbox.Bubblewrap)
	return engine
}

// A want is a theorem, its outcome, and words of the reason.
type want struct{ file, name, outcome, reason string }

func (w want) check(t *testing.T, got Result) {
	t.Helper()
	if got.Name != w.name || got.Outcome != w.outcome || !strings.Contains(got.Reason, w.reason) {
		t.Errorf("%s in %s: %s, since %s; want %s, since %s", got.Name, w.file, got.Outcome, got.Reason, w.outcome, w.reason)
	}
}

// check checks theorems in the files of testdata, and in any more that are given.
func check(t *testing.T, req Request, more map[string]string, wants ...want) *Report {
	t.Helper()
	req.Workspace, req.Scratch = t.TempDir(), t.TempDir()
	must(t, os.CopyFS(filepath.Join(req.Workspace, "proofs"), os.DirFS("testdata")))
	for name, text := range more {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(req.Workspace, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(req.Workspace, name), []byte(text), 0o644))
	}
	for _, w := range wants {
		req.Theorems = append(req.Theorems, Theorem{"proofs/" + w.file, w.name, map[string]string{".v": Rocq, ".lean": Lean}[filepath.Ext(w.file)]})
	}
	log := sandbox.NewLog(8 << 10)
	req.RunLog, req.JudgeLog = log, log
	report, err := Check(t.Context(), req)
	must(t, err)
	for i, w := range wants {
		w.check(t, report.Results[i])
	}
	if t.Failed() {
		t.Logf("%s", log.Bytes())
	}
	return report
}

func TestRocq(t *testing.T) {
	report := check(t, Request{Engine: hostWith(t, "coqc")}, nil,
		want{"mixed.v", "add_zero", Passed, ""},
		want{"mixed.v", "unfinished", Failed, "unfinished"},
		want{"mixed.v", "by_axiom", Failed, "SJProof0.convenient"},
		want{"mixed.v", "by_library_axiom", Failed, "classic"},
		want{"mixed.v", "by_sealed_axiom", Failed, "Sealed.hidden"},
		want{"mixed.v", "absent", Failed, "declares no theorem"},
		want{"mixed.v", "abbreviation", Failed, "declares no theorem"},
		want{"mixed.v", "plus_n_O", Failed, "declares no theorem"}, // the library's
		want{"mixed.v", "add_zero. Quit", Failed, "not the name"},
		want{"mixed.v", "", Failed, "not the name"},
		want{"mixed.v", "Inner.même'", Passed, ""},
		want{"prints.v", "wrong", Failed, "assumed and not proved"},
		want{"guard.v", "wrong", Failed, "switched off"},
		want{"universes.v", "wrong", Failed, "switched off"},
		want{"positivity.v", "wrong", Failed, "switched off"},
		want{"broken.v", "wrong", Failed, "does not compile"},
		want{"library.v", "fine", Unknown, "this host lacks"},
		want{"absent.v", "fine", Failed, "no file"},
		want{"proof.agda", "fine", Unknown, "no checker"},
	)
	if got := report.Results[2].Axioms; !slices.Equal(got, []string{"SJProof0.convenient"}) || report.Versions[Rocq] == "" {
		t.Errorf("axioms %q, versions %v", got, report.Versions)
	}
}

func TestOneRejectionByRocqsKernelFailsEveryTheorem(t *testing.T) {
	check(t, Request{Engine: hostWith(t, "coqc")}, map[string]string{"proofs/small.v": "Theorem fine : True. Proof. exact I. Qed.\n"},
		want{"sealed.v", "wrong", Failed, "kernel rejects"}, want{"small.v", "fine", Failed, "kernel rejects"})
}

func TestLean(t *testing.T) {
	report := check(t, Request{Engine: hostWith(t, "lean")}, nil,
		want{"mixed.lean", "add_zero'", Passed, ""},
		want{"mixed.lean", "Inner.«by cases»", Passed, ""},
		want{"mixed.lean", "unfinished", Failed, "sorryAx"},
		want{"mixed.lean", "by_axiom", Failed, "convenient"},
		want{"mixed.lean", "by_opaque", Failed, "convenient"},
		want{"mixed.lean", "by_constructor", Failed, "size"},
		want{"mixed.lean", "by_compiler", Failed, "assumed and not proved"},
		want{"mixed.lean", "definition", Failed, "not as a theorem"},
		want{"mixed.lean", "absent", Failed, "declares no theorem"},
		want{"mixed.lean", "Nat.add_comm", Failed, "declares no theorem"}, // the library's
		want{"mixed.lean", "add_zero'\n#exit", Failed, "not the name"},
		want{"module.lean", "in_parts", Passed, ""},
		want{"module.lean", "unfinished", Failed, "sorryAx"},
		want{"prints.lean", "wrong", Failed, "declares no theorem"},
		want{"exits.lean", "wrong", Failed, "made no module"},
		want{"unchecked.lean", "wrong", Failed, "kernel rejects"},
		want{"prelude.lean", "wrong", Failed, "kernel rejects"},
		want{"bypath.lean", "reuses", Failed, "not a library"},
		want{"broken.lean", "wrong", Failed, "does not compile"},
		want{"library.lean", "fine", Unknown, "this host lacks"},
	)
	if got := report.Results[1].Axioms; !slices.Equal(got, []string{"Classical.choice", "Quot.sound", "propext"}) || !strings.HasPrefix(report.Versions[Lean], "4.") {
		t.Errorf("axioms %q, versions %v", got, report.Versions)
	}
}

func TestPinsThatTheHostLacksAreUnknown(t *testing.T) {
	req := Request{Engine: hostWith(t, "lean")}
	// Even a file that does not compile here might with its own pins.
	report := check(t, req, map[string]string{"env/lean-toolchain": "leanprover/lean4:v4.1.0\n"}, want{"broken.lean", "wrong", Unknown, "v4.1.0"})
	check(t, req, map[string]string{
		"env/lean-toolchain":     "leanprover/lean4:v4.1.0\n",
		"proofs/lean-toolchain":  toolchainPrefix + report.Versions[Lean] + "\n",
		"env/lake-manifest.json": `{"packages": [{"name": "mathlib", "rev": "` + strings.Repeat("a", 40) + `"}]}`,
	}, want{"broken.lean", "wrong", Unknown, "Mathlib"})
}

func TestCompilingOutOfTimeIsUnknown(t *testing.T) {
	report := check(t, Request{Engine: hostWith(t, "lean"), Limits: sandbox.Limits{Time: 300 * time.Millisecond}},
		map[string]string{"proofs/slow.lean": "#eval IO.sleep 60000"}, want{"slow.lean", "any", Unknown, "limit on time"})
	if report.Compile.Stopped != "time" || len(report.Judges) != 0 {
		t.Errorf("got %+v", report)
	}
}

// The work's image is the author's, so its compiler may be anything.
func TestUnderPodmanTheJudgeHasItsOwnImage(t *testing.T) {
	engine, bare := sandboxtest.Engine(t, sandbox.Podman)
	coq := sandboxtest.Image(t, engine, "/usr/bin/coqc", "/usr/bin/coqtop", "/usr/bin/coqchk", "/etc/ocamlfind.conf",
		"/usr/lib/ocaml/coq/theories/Init", "/usr/lib/ocaml/coq-core/META", "/usr/lib/ocaml/coq-core/plugins/*/*.cmxs", "/usr/lib/ocaml/*/META")
	request := func(work, judge string) Request {
		image, err := engine.Prepare(t.Context(), "", work, nil)
		must(t, err)
		return Request{Engine: engine, Image: image, JudgeImage: judge}
	}
	files := map[string]string{"proofs/small.v": "Theorem fine : True. Proof. exact I. Qed.\nTheorem wrong : False. Admitted.\n"}
	check(t, request(coq, coq), files, want{"small.v", "fine", Passed, ""}, want{"small.v", "wrong", Failed, "assumed"},
		want{"mixed.lean", "add_zero'", Unknown, "does not have the checker"})
	check(t, request(coq, bare), files, want{"small.v", "fine", Unknown, "neither rocqchk nor coqchk"})
}

func TestRocqsKernelRejectsATamperedModule(t *testing.T) {
	engine, dir := hostWith(t, "coqc"), t.TempDir()
	// A module made under other rules than the judge's, as an author's compiler could.
	must(t, os.WriteFile(filepath.Join(dir, "SJProof0.v"), []byte("Definition wrong : Set := forall A : Set, A.\n"), 0o644))
	outcome, err := engine.Run(t.Context(), sandbox.Run{Workspace: dir, Command: "coqc -impredicative-set -Q . SJ SJProof0.v"})
	if must(t, err); outcome.Exit != 0 {
		t.Fatalf("got %+v", outcome)
	}
	result := Result{Theorem: Theorem{Name: "wrong"}}
	_, err = hearing(t.Context(), engine, rocq{}, sandbox.Run{Workspace: dir}, []*module{{name: "SJProof0", results: []*Result{&result}}})
	must(t, err)
	want{"", "wrong", Failed, "kernel rejects"}.check(t, result)
}

func TestOnlyExactPinsReachTheJudgesRecipe(t *testing.T) {
	revision := strings.Repeat("0a", 20)
	text, err := lean{mathlib: revision}.containerfile("4.20.0-rc2")
	if err != nil || !strings.Contains(text, "install leanprover/lean4:v4.20.0-rc2 ") || !strings.Contains(text, "--detach "+revision) {
		t.Errorf("%v\n%s", err, text)
	}
	for _, l := range []lean{
		{},
		{toolchain: "leanprover/lean4:nightly"},
		{toolchain: "someone/lean4:v4.1.0"},
		{toolchain: "leanprover/lean4:v4.1.0\nRUN true"},
		{toolchain: "leanprover/lean4:v4.1.0", mathlib: "master"},
		{toolchain: "leanprover/lean4:v4.1.0", mathlib: revision + "; true"},
	} {
		if _, err := l.containerfile(""); err == nil {
			t.Errorf("%+v was taken", l)
		}
	}
	for said, image := range map[string]string{
		"The Coq Proof Assistant, version 8.16.1\n": "coqorg/coq:8.16.1",
		"The Coq Proof Assistant, version 8.20.0\n": "coqorg/coq:8.20",
		"The Rocq Prover, version 9.0.0\n":          "rocq/rocq-prover:9.0",
	} {
		if got := rocqImage(versionIn(said)); got != image {
			t.Errorf("%q gives %s", said, got)
		}
	}
}
