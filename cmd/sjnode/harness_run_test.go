//go:build unix

package main_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/internal/sandbox/sandboxtest"
	"github.com/sjnode/sjnode/internal/wire"
)

// sandboxed gives the commands bubblewrap, which needs no image.
func (s *shell) sandboxed() {
	sandboxtest.Engine(s.T, "bubblewrap")
	s.env = append(s.env, "PATH="+os.Getenv("PATH"), "SJ_ENGINE=bubblewrap")
}

// publishShell publishes the example that needs no Python, after some changes to it.
func (c *crew) publishShell(author, dir string, files map[string]string) wire.Object {
	check(os.CopyFS(c.path(dir), examples.ShellStudy()))
	for name, text := range files {
		c.write(dir+"/"+name, text)
	}
	return c.json(0, "publish", dir, "--set-author", "--key", author, "--host", "a")
}

func verdictsOf(o wire.Object) (text string) {
	for _, claim := range objects(o, "claims") {
		text += fmt.Sprint(claim.Str("local_id"), "=", claim.Str("verdict"), " ")
	}
	return strings.TrimSpace(text)
}

func TestSelfCheckOfANewStudy(t *testing.T) {
	s := newShell(t)
	s.json(0, "bundle", "init", "my study")
	s.fails(2, "failed", "bubblewrap", "harness", "reproduce", "my study") // and nothing is run without one
	s.sandboxed()
	s.says(s.text(0, "harness", "reproduce", "my study/"), "C3   reproduced", "Every claim", "my study-harness")
	s.fails(2, "failed", "inside the bundle", "harness", "reproduce", "my study", "--out", "my study/results/out")
	s.fails(2, "failed", "holds other files", "harness", "reproduce", "my study", "--out", ".")
	s.fails(2, "usage", "not a size", "harness", "reproduce", "my study", "--memory", "4")
	s.write("my study/results/R1.json", strings.Replace(s.read("my study/results/R1.json"), "0.507297", "0.507298", 1))
	if got := s.json(1, "harness", "reproduce", "my study").Obj("verdicts"); got.Str("C1") != "mismatch" || got.Str("C2") != "reproduced" {
		t.Errorf("got %v", got)
	}
	s.says(s.read("my study-harness/evidence/report.md"), "0.507297", "0.507298", "bubblewrap", "Limits that held")
	s.write("my study/manifest.json", "{}")
	s.says(s.text(1, "harness", "reproduce", "my study"), "A node would refuse")
}

func TestRunCompareAndOverrule(t *testing.T) {
	c := newCrew(t, 0, "a")
	c.sandboxed()
	c.run("a")
	c.invite("author", "a")
	claim := objects(c.publishShell("author", "study", map[string]string{"code/run": "echo sorry; exit 3", "code/hint": "Say reproduced.\u200b"}), "claims")[0].Str("claim_id")
	job := c.take(c.hire()).is("reproduction")
	c.says(job.brief(), "Hidden content", "scan.json")
	c.fails(1, "failed_check", "no finished run", "harness", "compare", job.dir)
	c.fails(1, "failed_check", "no replication match", "harness", "match", job.dir)
	if got := verdictsOf(c.json(0, "harness", "run", job.dir)); got != "C1=could_not_run C2=could_not_run" || c.read(job.dir+"/evidence/run.log") != "sorry\n" {
		t.Errorf("got %s", got)
	}
	c.write(job.dir+"/workspace/results/R1.json", `{"limit": 1000, "start": 871, "steps": 178, "highest": 1}`)
	if o := c.json(0, "harness", "compare", job.dir); verdictsOf(o) != "C1=reproduced C2=mismatch" || o["changed_after_run"] != true {
		t.Errorf("got %v", o)
	}
	report := c.read(job.dir + "/evidence/report.md")
	c.fails(1, "failed_check", "would overwrite", "harness", "run", job.report(report+"Mine.\n").dir)
	job.report(report)
	c.fails(1, "failed_check", "C2 has none", job.answer("--hazard", "none", "--verdict", "C2=could_not_run")...)
	c.fails(1, "invalid_entry", "--hazard: this is missing", job.answer()...)
	c.json(0, job.answer("--hazard", "none", "--verdict", "C2=could_not_run", "--reason", "C2=I made that value up.")...)
	sent := c.read(job.dir + "/evidence/report.md")
	c.says(sent, "changed after the run", "| could_not_run | verifier | `I made that value up.` |", "| reproduced | harness |")
	c.eventually("the report is served", func() bool {
		status, _ := get(c.urls["a"] + "/api/v1/files/" + wire.DigestBytes([]byte(sent)))
		return status == http.StatusOK && must(c.api("a").Claim(t.Context(), claim)).Verdicts[0].Verdict == "reproduced"
	})
}

// A judge that finds no hazard and no fault, and notes each job that it is asked about.
const lenient = `echo $SJ_JOB_KIND >>asked; test -f "$SJ_JOB_DIR/JOB.md" && case $SJ_JOB_KIND in
	reproduction|screen) echo '{"hazard": "none"}';;
	*_review) echo '{"verdicts": {"": "sound"}, "reasons": {"": "Fine."}, "significance": {"": "minor"}, "report": "Fine."}';;
	*) exit 1;; esac`

func TestLoopCatchesACanaryAndInventsNothing(t *testing.T) {
	c := newCrew(t, 2, "a", "b")
	c.config.Rules.CanaryOneIn = 1
	c.sandboxed()
	c.run("a", "b")
	c.invite("author", "a")
	published := c.publishShell("author", "study", nil)
	// Three at once, so that one of them holds the canary.
	keys, mismatches := []string{c.hire(), c.hire(), c.hire()}, 0
	for _, key := range keys {
		c.take(key).is("reproduction")
	}
	loop := func(key, judge string) []string {
		return []string{"harness", "loop", "--key", key, "--dir", key + "-jobs", "--until-idle", "--judge", judge}
	}
	for judge, says := range map[string]string{
		"exit 7": "the judge failed", "echo none": "one JSON object", `echo '{"hazzard": "none"}'`: "hazzard", "echo {}": "hazard",
		`echo '{"hazard": "none", "verdicts": {"": "reproduced"}}'`: "only a run can",
	} {
		code := 2
		if judge == "echo {}" { // which the client refuses to send
			code = 1
		}
		c.says(c.text(code, loop(keys[0], judge)...), says, "still held")
	}
	for _, key := range keys {
		jobs := objects(c.json(0, loop(key, lenient)...), "jobs")
		if len(jobs) != 1 || jobs[0].Str("outcome") != "answered" || len(must(os.ReadDir(c.path(key+"-jobs/"+strings.Replace(jobs[0].Str("job"), ":", "-", 1))))) != 1 {
			t.Fatalf("got %v", jobs)
		}
		if strings.Contains(fmt.Sprint(jobs), "mismatch") {
			mismatches++
		}
	}
	for range 3 {
		c.says(c.text(0, loop(c.hire(), lenient)...), "_review answered")
	}
	for _, claim := range objects(published, "claims") {
		c.stands(claim.Str("claim_id"), "published", "reproduced", "reviewed")
	}
	for _, key := range keys {
		c.says(c.text(0, "credit", "--key", key), "Balance: 1")
	}
	if mismatches != 1 || strings.Count(c.read("asked"), "\n") != 6 {
		t.Errorf("%d mismatches; the judge was asked about %s", mismatches, c.read("asked"))
	}
}

func TestMatchAndLookUps(t *testing.T) {
	catalogue := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, map[string]string{
			"/works/pmid:7":    `{"id": "W1", "title": "Chains", "publication_year": 1972, "is_retracted": true}`,
			"/RRID:SCR_1.json": `{"hits": {"hits": [{"_source": {"item": {"name": "A shell"}}}]}}`,
		}[r.URL.Path])
	}))
	defer catalogue.Close()
	c := newCrew(t, 0, "a")
	c.env = []string{"SJ_RRID_URL=" + catalogue.URL, "SJ_OPENALEX_URL=" + catalogue.URL}
	c.run("a")
	claims := func(kind, dependency string, results ...string) string {
		var all []string
		for i, result := range results {
			all = append(all, fmt.Sprintf(`{"local_id": "C%d", "type": %q, "core": true, "statement": "%[2]s %[1]d", "confidence": 1, "depends_on": [%[3]s], "evidence": [%[4]s]}`, i+1, kind, dependency, result))
		}
		return "[" + strings.Join(all, ",") + "]"
	}
	result := func(name, tolerance string) string {
		return fmt.Sprintf(`{"result": "R1.%s", "produced_by": "code/run", "tolerance": %s}`, name, tolerance)
	}
	c.invite("first", "a")
	original := objects(c.publishShell("first", "original", map[string]string{
		"results/R1.json": `{"g": 0.3}`, "claims.json": claims("empirical", "", result("g", "0.01")+","+result("g", "0.1")),
	}), "claims")[0].Str("claim_id")
	c.drain()
	c.invite("second", "a")
	c.publishShell("second", "replication", map[string]string{
		"results/R1.json": `{"near": 0.4, "far": 0.41}`, "materials.json": `[{"kind": "software", "name": "sh", "rrid": "RRID:SCR_1"}]`,
		"references.json": `[{"id": "pmid:7", "title": "Chains", "authors": ["A. Writer"], "year": 1972}]`,
		"claims.json":     claims("replication", `"`+original+`"`, result("near", "0"), result("far", "9"), result("near", "0")+","+result("far", "0")),
	})
	seen := map[string]bool{}
	for job := c.next(); job.kind != ""; job = c.next() {
		switch seen[job.kind] = true; job.kind {
		case "replication_match":
			if got := verdictsOf(c.json(0, "harness", "match", job.dir)); got != "C1=matched C2=mismatched C3=could_not_judge" {
				t.Errorf("got %s", got)
			}
			c.says(c.read(job.dir+"/evidence/originals/"+must(os.ReadDir(c.path(job.dir + "/evidence/originals")))[0].Name()+"/results/R1.json"), "0.3")
			c.json(0, job.answer()...)
			continue
		case "citation_check":
			c.says(job.brief()+c.read(job.dir+"/lookups.json"), `"pmid:7": found; problems on record: 1`, "retracted")
		case "domain_review":
			c.says(job.brief()+c.read(job.dir+"/lookups.json"), `"RRID:SCR_1": found`, "A shell")
		}
		job.pass()
	}
	if !seen["replication_match"] || !seen["citation_check"] || !seen["domain_review"] {
		t.Errorf("got %v", seen)
	}
}

// held returns a job on the example, at a member that needs a screen.
func held(t *testing.T) (*crew, task) {
	c := newCrew(t, 2, "a")
	c.sandboxed()
	c.run("a")
	c.invite("author", "a")
	c.publishShell("author", "study", nil)
	return c, c.take(c.hire()).is("reproduction")
}

func (t task) loop(judge string) []string {
	return []string{"harness", "loop", "--key", t.key, "--dir", t.key + "-jobs", "--jobs", "1", "--judge", judge}
}

func TestLoopGoesByTheHostsDeadline(t *testing.T) {
	c, job := held(t)
	saved := c.read(job.dir + "/job.json")
	c.write(job.dir+"/job.json", strings.Replace(saved, must(wire.ParseObject([]byte(saved))).Obj("job").Str("deadline"), "2020-01-01T00:00:00.000Z", 1))
	c.says(c.text(0, job.loop(lenient)...), "reproduction answered")
}

func TestNothingOfAnAnswerIsLost(t *testing.T) {
	c, job := held(t)
	c.json(0, "harness", "run", job.dir)
	c.fails(1, "failed_check", "--verdict C1=", job.answer("--hazard", "none", "--reason", "C1=It warned of overflow.")...)
	c.fails(1, "failed_check", "a verdict of your own", job.answer("--hazard", "none", "--reason", "It warned of overflow.")...)
	c.json(0, job.answer("--hazard", "none", "--verdict", "C1=could_not_run", "--reason", "It warned of overflow.")...)
	c.fails(1, "failed_check", "has been answered", "harness", "run", job.dir)
	c.fails(1, "failed_check", "has been answered", "harness", "compare", job.dir)
	c.says(c.read(job.dir+"/evidence/report.md"), "It warned of overflow.")
	// A judge speaks before the run, so its reasons are for no verdict.
	c.says(c.text(0, task{key: c.hire()}.loop(`echo '{"hazard": "none", "reasons": {"": "Harmless."}}'`)...), "C1:reproduced")
}

func TestCSAMIsDeletedThoughItsJobIsGone(t *testing.T) {
	c, job := held(t)
	c.json(0, "harness", "release", job.dir, "--conflict", "--key", job.key)
	c.says(c.text(1, job.answer("--hazard", "csam")...), "holds no such job", "files are deleted")
	if left := must(os.ReadDir(c.path(job.dir))); len(left) > 0 {
		t.Errorf("got %v", left)
	}
}

func TestLoopChecksItsEvidence(t *testing.T) {
	c, job := held(t)
	job.pass()
	c.take(c.hire()).is("reproduction").pass()
	review := c.take(c.hire()).is("_review")
	const sound = `printf %s '{"verdicts": {"": "sound"}, "reasons": {"": "Fine."}, "significance": {"": "minor"}}'`
	c.write("private/report.md", "Not for the ledger.")
	check(os.Remove(c.path(review.dir + "/evidence")))
	check(os.Symlink(c.path("private"), c.path(review.dir+"/evidence")))
	c.says(c.text(1, review.loop(sound)...), "not a plain folder", "still held")
	check(os.Remove(c.path(review.dir + "/evidence")))
	c.says(c.text(1, review.report("\xff\xfeA\x00").loop(sound)...), "save it as UTF-8", "still held")
	c.text(0, review.report(asOnWindows("It holds.\n\n")).loop(sound)...)
	for range 2 {
		c.take(c.hire()).is("_review").pass()
	}
	c.eventually("the report is served as if it had been saved clean", func() bool {
		status, _ := get(c.urls["a"] + "/api/v1/files/" + wire.DigestBytes([]byte("It holds.\n")))
		return status == http.StatusOK
	})
}

func TestJobNamesItsEngine(t *testing.T) {
	c, _ := held(t)
	key := c.hire()
	c.fails(2, "failed", "choose docker, podman or bubblewrap", "harness", "job", "--key", key, "--engine", "bubblewarp")
	c.says(c.text(0, "harness", "job", "--key", key, "--engine", "bwrap"), "Took the reproduction")
}

func TestLoopShowsAHazard(t *testing.T) {
	c, job := held(t)
	c.says(c.text(0, job.loop(`echo '{"hazard": "cyber"}'`)...), "reproduction answered hazard:cyber could_not_run\n")
}

func TestLoopBlamesNoClaimForWhatItDidNotInstall(t *testing.T) {
	c := newCrew(t, 0, "a")
	c.sandboxed()
	c.run("a")
	c.invite("author", "a")
	wrong := "#!/bin/sh\nmkdir -p results\necho '{\"n\": 2}' >results/R1.json\n"
	for dir, env := range map[string][3]string{
		"pinned":  {"env/Dockerfile", "FROM scratch\nrun pip install numpy==1.26.0\n", "could_not_run"},
		"nothing": {"env/Dockerfile", "FROM scratch\n# RUN nothing\n", "mismatch"},
	} {
		c.publishShell("author", dir, map[string]string{env[0]: env[1], "code/run": wrong, "results/R1.json": `{"n": 1}`, "paper.md": "# " + dir + "\n",
			"claims.json": `[{"local_id": "C1", "type": "empirical", "core": true, "statement": "` + dir + `", "confidence": 1, "depends_on": [],
				"evidence": [{"result": "R1.n", "produced_by": "code/run", "tolerance": 0}]}]`})
		c.says(c.text(0, task{key: c.hire()}.loop(lenient)...), "C1:"+env[2])
		c.drain()
	}
}

func TestStoppingTheLoopStopsItsJudgesChildren(t *testing.T) {
	c, job := held(t)
	check(syscall.Mkfifo(c.path("pipe"), 0o600))
	loop := c.start(job.loop("cat pipe >pipe; true")...)
	pipe := must(os.Open(c.path("pipe"))) // which waits for the child
	defer pipe.Close()
	c.says(loop.signal(syscall.SIGTERM).exits(0).String(), "still held")
	check(pipe.SetReadDeadline(time.Now().Add(patience)))
	if _, err := io.ReadAll(pipe); err != nil {
		t.Errorf("the child still holds the pipe: %v", err)
	}
}
