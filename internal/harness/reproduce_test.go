package harness

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/outside"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/sandbox/sandboxtest"
	"github.com/sjnode/sjnode/internal/vectors"
	"github.com/sjnode/sjnode/internal/wire"
)

func eachEngine(t *testing.T, fn func(t *testing.T, opts Options)) {
	for _, name := range []string{"bubblewrap", "podman"} {
		t.Run(name, func(t *testing.T) {
			engine, image := sandboxtest.Engine(t, name)
			fn(t, Options{Engine: engine, Image: image})
		})
	}
}

func reproduce(t *testing.T, dir string, opts Options) *SelfCheck {
	t.Helper()
	out := t.TempDir()
	t.Cleanup(func() { _ = sandbox.Remove(out) })
	c, err := Reproduce(t.Context(), dir, out, Catalogues{outside.Off, outside.Off}, func() (Options, error) { return opts, nil })
	if err != nil || len(c.Issues) > 0 {
		t.Fatal(err, c)
	}
	return c
}

// own writes a study whose one claim is that code/run writes 1 as R1.x, with some files
// changed. An empty one is left out.
func own(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, all := t.TempDir(), map[string]string{"claims.json": claimsOn(`{"result": "R1.x", "produced_by": "code/run"}`), "results/R1.json": `{"x": 1}`}
	if err := os.CopyFS(dir, examples.ShellStudy()); err != nil {
		t.Fatal(err)
	}
	maps.Copy(all, files)
	for name, text := range all {
		if err := writeFile(filepath.Join(dir, name), []byte(text)); err != nil || text == "" && os.Remove(filepath.Join(dir, name)) != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func claimsOn(evidence ...string) string {
	var claims []string
	for i, items := range evidence {
		claims = append(claims, fmt.Sprintf(`{"local_id": "C%d", "type": "empirical", "core": true, "statement": "Claim %[1]d", "confidence": 1, "depends_on": [], "evidence": [%s]}`, i+1, items))
	}
	return "[" + strings.Join(claims, ",") + "]"
}

const succeed = "\necho '{\"x\": 1}' >results/R1.json\n"

func TestSharedBundlesGiveTheirVerdicts(t *testing.T) {
	eachEngine(t, func(t *testing.T, opts Options) {
		for _, name := range []string{"prime-counts", "pendulum-fit", "quadrature-chain"} {
			var expected struct{ Reproduction map[string]string }
			vectors.Load(t, "bundles/"+name+".expected.json", &expected)
			if c := reproduce(t, vectors.Path(t, "bundles/"+name), opts); !c.OK || len(c.Verdicts) == 0 || !maps.Equal(c.Verdicts, expected.Reproduction) {
				t.Errorf("%s: got %+v", name, c.Claims)
			}
		}
	})
}

// Each of these writes the declared result only if it gets what it must not.
func TestSandboxStopsAHostileBundle(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	secret := filepath.Join(t.TempDir(), "R1.json")
	if err := writeFile(secret, []byte(`{"x": 1, "key": "the verifier's"}`)); err != nil {
		t.Fatal(err)
	}
	python := func(code string) string { return "set -e\npython3 -c '" + code + "'" + succeed }
	eachEngine(t, func(t *testing.T, opts Options) {
		opts.Limits = sandbox.Limits{Memory: 128 << 20, Processes: 64}
		for name, c := range map[string]struct{ run, verdict, reason string }{
			"nothing hostile":   {python("import socket, subprocess; subprocess.run([\"true\"]); bytearray(8 << 20)"), "reproduced", "agree"},
			"the network":       {python(fmt.Sprintf(`import socket; socket.create_connection(("127.0.0.1", %d), 5)`, listener.Addr().(*net.TCPAddr).Port)), "could_not_run", "status 1"},
			"a process flood":   {python(`import subprocess; [p.wait() for p in [subprocess.Popen(["sleep", "5"]) for _ in range(300)]]`), "could_not_run", "the run"},
			"a memory hog":      {python(`import time; b = b"x" * (512 << 20); time.sleep(5)`), "could_not_run", "the run"},
			"an endless loop":   {succeed + "while :; do :; done", "could_not_run", "limit of time"},
			"a linked result":   {"ln -s " + secret + " results/R1.json", "could_not_run", "not a regular file"},
			"a linked folder":   {"rmdir results; ln -s " + filepath.Dir(secret) + " results", "could_not_run", "not a regular file"},
			"a host's file":     {"cp " + secret + " results/", "could_not_run", "status 1"},
			"the declared file": {"test -z \"$(ls results)\" && test ! -e claims.json && test ! -x code/run || " + succeed[1:], "could_not_run", "wrote no results/R1.json"},
		} {
			t.Run(name, func(t *testing.T) {
				opts := opts
				if name == "an endless loop" {
					opts.Limits.Time = time.Second
				}
				got := reproduce(t, own(t, map[string]string{"code/run": c.run}), opts)
				if claim := got.Claims[0]; claim.Verdict != c.verdict || !strings.Contains(claim.Reason, c.reason) {
					t.Errorf("got %+v", claim)
				}
				if text, _ := os.ReadFile(filepath.Join(got.Out, "evidence/results/R1.json")); strings.Contains(string(text), "verifier's") {
					t.Error("the evidence holds the secret")
				}
			})
		}
	})
}

func TestProposals(t *testing.T) {
	engine, _ := sandboxtest.Engine(t, "bubblewrap")
	by := func(script string) string { return fmt.Sprintf(`{"result": "R1.x", "produced_by": %q}`, script) }
	pointer := `[{"path": "data/big", "url": "https://127.0.0.1:1/big", "sha256": "sha256:` + strings.Repeat("0", 64) + `", "bytes": 1, "license": "CC0-1.0"}]`
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"a failure outranks a result": {map[string]string{"code/run": succeed + "exit 1"}, "could_not_run"},
		"a mismatch outranks a gap": {map[string]string{
			"code/run": `echo '{"x": 2}' >results/R1.json`, "results/R1.json": `{"x": 1, "y": 1}`, "claims.json": claimsOn(`{"result": "R1.y", "produced_by": "code/run"},` + by("code/run")),
		}, "mismatch"},
		"within tolerance": {map[string]string{
			"code/run": `printf '\357\273\277{"x": 1.1}\r\n' >results/R1.json`, "claims.json": claimsOn(`{"result": "R1.x", "produced_by": "code/run", "tolerance": 0.1}`),
		}, "reproduced"},
		"not JSON": {map[string]string{"code/run": `echo '{"x": NaN}' >results/R1.json`}, "could_not_run"},
		"scripts in their order": {map[string]string{
			"code/run": "", "code/it's $(z).SH": "printf 1 >>/tmp/x", "code/b": "#!/usr/bin/env sh\r\necho \"{\\\"x\\\": $(cat /tmp/x)}\" >results/R1.json",
			"claims.json": claimsOn(by("code/it's $(z).SH") + "," + by("code/it's $(z).SH") + "," + by("code/b")),
		}, "reproduced"},
		"no interpreter":    {map[string]string{"code/run": "", "code/b": succeed, "claims.json": claimsOn(by("code/b"))}, "could_not_run"},
		"a private pointer": {map[string]string{"code/run": succeed, "data/external.json": pointer}, "could_not_run"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := reproduce(t, own(t, c.files), Options{Engine: engine}); got.Verdicts["C1"] != c.want || got.OK != (c.want == "reproduced") {
				t.Errorf("got %+v", got.Claims)
			}
		})
	}
}

func TestOverBudgetNeedsTheDeclaredTime(t *testing.T) {
	engine, _ := sandboxtest.Engine(t, "bubblewrap")
	for minutes, want := range map[string]bool{"0.001": true, "1": false} {
		manifest, _ := os.ReadFile("../../examples/collatz-chains/manifest.json")
		dir := own(t, map[string]string{"code/run": "while :; do :; done", "manifest.json": strings.Replace(string(manifest), `"minutes": 1`, `"minutes": `+minutes, 1)})
		v := new(Verdicts)
		if err := readJSON(filepath.Join(reproduce(t, dir, Options{Engine: engine, Limits: sandbox.Limits{Time: 200 * time.Millisecond}}).Out, verdictsFile), v); err != nil || v.OverBudget != want {
			t.Errorf("with %s declared: %+v, %v", minutes, v, err)
		}
	}
}

func TestEvidenceFitsWhateverARunWrites(t *testing.T) {
	engine, _ := sandboxtest.Engine(t, "bubblewrap")
	c := reproduce(t, own(t, map[string]string{"code/run": succeed + `cd results; head -c 9000000 /dev/zero | tee big; touch A a .DS_Store "$(printf 'x\ny')"; mkfifo pipe
		i=0; while [ $i -lt 1000 ]; do : >f$i; i=$((i+1)); done`}), Options{Engine: engine})
	files, notices, issues, err := bundle.LoadEvidence(filepath.Join(c.Out, EvidenceFolder))
	if issues.Append(bundle.CheckPortable(slices.Collect(maps.Keys(files)))...); err != nil || len(issues)+len(notices) > 0 || files["results/R1.json"] == nil || !c.OK {
		t.Fatal(err, issues, notices, c.Claims)
	}
	if report := string(files[ReportFile]); !strings.Contains(report, "results/big") || !strings.Contains(report, "results/pipe") {
		t.Errorf("got %s", report)
	}
}

func TestProofsAreJudged(t *testing.T) {
	cache, _ := os.UserCacheDir()
	t.Setenv("PATH", os.Getenv("PATH")+string(os.PathListSeparator)+filepath.Join(cmp.Or(os.Getenv("SJ_TOOLS"), filepath.Join(cache, "sjnode-ci")), "lean", "bin"))
	for checker, c := range map[string]struct{ program, file, text string }{
		"lean4": {"lean", "proofs/P.lean", "theorem good : 1 + 1 = 2 := rfl\ntheorem gap : 1 = 2 := sorry\n"},
		"rocq":  {"coqc", "proofs/P.v", "Theorem good : 1 + 1 = 2. Proof. reflexivity. Qed.\n"},
	} {
		t.Run(checker, func(t *testing.T) {
			if _, err := exec.LookPath(c.program); err != nil {
				sandboxtest.Missing(t, "%s is needed; .ci/run installs it", c.program)
			}
			engine, _ := sandboxtest.Engine(t, "bubblewrap")
			proof := func(name string) string {
				return fmt.Sprintf(`{"proof": %q, "theorem": %q, "checker": %q}`, c.file, name, checker)
			}
			const computation = `{"result": "R1.x", "produced_by": "code/run"},`
			got := reproduce(t, own(t, map[string]string{
				"code/run": succeed, c.file: c.text, "claims.json": claimsOn(proof("good"), proof("good")+","+proof("gap"), computation+proof("gap")),
			}), Options{Engine: engine})
			if fmt.Sprint(got.Verdicts) != "map[C1:passed C2:failed C3:failed]" || got.OK {
				t.Errorf("got %+v", got.Claims)
			}
			if report, _ := os.ReadFile(filepath.Join(got.Out, "proof-check/evidence/report.md")); strings.Contains(string(report), "`sorry` at line 2") != (checker == "lean4") {
				t.Errorf("got %s", report)
			}
		})
	}
}

// reproduction lays out a job on the study that [own] writes.
func reproduction(t *testing.T, files map[string]string) *Folder {
	t.Helper()
	f := &Folder{Dir: t.TempDir(), Files: map[string]string{}, Job: &client.Job{Kind: "reproduction", Work: &client.BundleJob{
		Claims: []client.JobClaim{{LocalID: "C1", NeedsVerdict: true}}, Compute: client.Compute{Minutes: 1},
	}}}
	source := own(t, files)
	sizes, _, err := sandbox.List(source, ".")
	for name := range sizes {
		data, _ := os.ReadFile(filepath.Join(source, name))
		f.Files["bundle/"+name], err = wire.DigestBytes(data), cmp.Or(err, writeFile(f.path("bundle", name), data))
	}
	if err == nil {
		f.Form, err = f.Job.Form()
	}
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestARunHasEveryFileOfItsJob(t *testing.T) {
	engine, _ := sandboxtest.Engine(t, "bubblewrap")
	f := reproduction(t, map[string]string{"data/._a": "1", "code/__pycache__/b": "2", "code/run": "set -e; cat data/._a code/__pycache__/b; test ! -e data/.DS_Store" + succeed})
	if err := writeFile(f.path("bundle/data/.DS_Store"), []byte("the verifier's")); err != nil {
		t.Fatal(err)
	}
	if v, err := f.Run(t.Context(), Options{Engine: engine}); err != nil || v.Claims[0].Verdict != "reproduced" {
		t.Errorf("got %+v, %v", v, err)
	}
	if err := writeFile(f.path("bundle/data/._a"), []byte("3")); err != nil {
		t.Fatal(err)
	}
	if _, err := f.Run(t.Context(), Options{Engine: engine}); err == nil || !strings.Contains(err.Error(), "no longer those of the job") {
		t.Errorf("after a change: %v", err)
	}
}

func TestSelfCheckMissesAnImage(t *testing.T) {
	engine, _ := sandboxtest.Engine(t, "bubblewrap")
	for text, want := range map[string]bool{"": true, "# nothing": false} {
		c := reproduce(t, own(t, map[string]string{"code/run": succeed, "env/requirements.txt": text}), Options{Engine: engine})
		if !c.OK || strings.Contains(fmt.Sprint(c.Warnings), "no_image") != want {
			t.Errorf("with %q: %+v", text, c)
		}
	}
}

func TestTheLoopFetchesOnlyWhileItCanAnswer(t *testing.T) {
	engine, _ := sandboxtest.Engine(t, "bubblewrap")
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	f := reproduction(t, map[string]string{"code/run": succeed, "data/external.json": fmt.Sprintf(
		`[{"path": "data/big", "url": %q, "sha256": %q, "bytes": 1, "license": "CC0-1.0"}]`, server.URL+"/big", wire.DigestBytes([]byte("1")))})
	l := &Loop{Options: Options{Engine: engine}, Judge: func(context.Context, *Folder) (*Judgment, error) { return &Judgment{Hazard: "none"}, nil }}
	for left, want := range map[time.Duration]string{time.Second: "before the job's deadline", time.Hour: "private address"} {
		f.Job.Deadline = wire.FormatTime(time.Now().Add(left))
		if _, v, err := l.examine(t.Context(), f); err != nil || v.Claims[0].Verdict != "could_not_run" || !strings.Contains(v.Claims[0].Reason, want) {
			t.Errorf("with %v left: %+v, %v", left, v, err)
		}
	}
}

func TestAJudgeMayLeaveAProcessBehind(t *testing.T) {
	f := reproduction(t, nil)
	// The process holds the judge's output open, until that is closed on it.
	judge := CommandJudge(`echo '{"hazard": "none"}'; while echo; do sleep 1; done &`, io.Discard)
	if j, err := judge(t.Context(), f); err != nil || j.Hazard != "none" {
		t.Errorf("got %+v, %v", j, err)
	}
	late, cancel := context.WithDeadline(t.Context(), time.Unix(0, 0))
	defer cancel()
	if _, err := judge(late, f); err == nil || !strings.Contains(err.Error(), "by the job's deadline") {
		t.Errorf("got %v", err)
	}
}
