//go:build unix

package main_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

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
	for job := c.ask(c.hire()); job.kind != ""; job = c.ask(c.hire()) {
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
