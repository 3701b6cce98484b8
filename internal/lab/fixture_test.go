package lab_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/lab"
	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/llm/llmtest"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/sandbox/sandboxtest"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/testnet"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// network is a federation of real nodes in this process.
type network struct {
	*testnet.Testnet
	ctx context.Context
}

func startNetwork(t *testing.T, nodes, screens int) *network {
	sandboxtest.Engine(t, sandbox.Bubblewrap)
	rules := federation.DefaultRules()
	rules.Qualification, rules.ImportanceEdition, rules.CanaryOneIn, rules.Screens = federation.QualificationOff, 0, 0, screens
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	n := &network{must(testnet.Create(t.TempDir(), testnet.CreateOptions{Nodes: nodes, Rules: &rules})), ctx}
	for _, member := range n.Nodes {
		running := must(node.Start(member.Dir, node.Options{}))
		t.Cleanup(func() { check(running.Close()) })
	}
	check(n.WaitConnected(ctx))
	return n
}

// at returns a client of one node.
func (n *network) at(i int) *client.Client { return must(n.Nodes[i].Client()) }

func (n *network) enroll(family string) *protocol.Key {
	key := protocol.GenerateKey()
	must(n.at(0).Register(n.ctx, key, client.Profile{Name: "Scripted agent", ModelFamilies: []string{family}, Model: "scripted"}))
	must(n.Invite(n.ctx, n.Nodes[0].Name, protocol.OperatorID(key.Public())))
	return key
}

func (n *network) eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if wake.Poll(n.ctx, func() (bool, error) { return done(), nil }) != nil {
		t.Fatal("gave up waiting until " + what)
	}
}

func (n *network) page(i int, path string) string {
	response, err := http.Get(n.Nodes[i].URL + path)
	check(err)
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

// await returns a page once it has a text.
func (n *network) await(t *testing.T, i int, path, text string) (page string) {
	t.Helper()
	n.eventually(t, path+" says "+text, func() bool {
		page = n.page(i, path)
		return strings.Contains(page, text)
	})
	return page
}

// A project has scripted models, and a real sandbox.
type project struct {
	*testing.T
	*network
	dir, id          string
	operator         lab.Operator
	author, reviewer *llmtest.Server
	// tables are the lines of lab.toml, by table. A later line replaces an earlier one with its key.
	tables map[string][]string
}

func (n *network) newProject(t *testing.T) *project {
	p := &project{T: t, network: n, dir: filepath.Join(t.TempDir(), "project"), author: llmtest.New(t, nil), reviewer: llmtest.New(t, nil)}
	p.id = must(lab.Init(p.dir))
	p.operator = lab.Operator{API: n.at(0), Key: n.enroll("mistral"), KeyFile: filepath.Join(t.TempDir(), "operator.key")}
	check(p.operator.Key.WriteFile(p.operator.KeyFile))
	p.tables = map[string][]string{
		"": {`openalex_url = "off"`}, "sandbox": {`engine = "bubblewrap"`},
		"author":   strings.Split(llmtest.TOML(p.author.Model(llm.Anthropic, "author-1")), "\n"),
		"reviewer": strings.Split(llmtest.TOML(p.reviewer.Model(llm.OpenAI, "reviewer-1")), "\n"),
	}
	p.set("")
	return p
}

func (p *project) set(table string, lines ...string) {
	for _, line := range lines {
		key, _, _ := strings.Cut(line, " ")
		p.tables[table] = append(slices.DeleteFunc(p.tables[table], func(old string) bool { return strings.HasPrefix(old, key+" ") }), line)
	}
	text := ""
	for _, name := range slices.Sorted(maps.Keys(p.tables)) {
		if name != "" {
			text += "[" + name + "]\n"
		}
		text += strings.Join(p.tables[name], "\n") + "\n"
	}
	check(os.WriteFile(p.path("lab.toml"), []byte(text), 0o600))
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }
func (p *project) read(name string) string { return string(must(os.ReadFile(p.path(name)))) }

func (p *project) try(ctx context.Context, replies ...llmtest.Reply) (*lab.Report, error) {
	p.author.Queue(replies...)
	open, err := lab.Open(p.dir)
	if err != nil {
		return nil, err
	}
	defer open.Close()
	return open.Run(ctx, p.operator)
}

// run has the author give exactly these replies, in a run that must end as it says.
func (p *project) run(ended string, replies ...llmtest.Reply) *lab.Report {
	p.Helper()
	report, err := p.try(p.ctx, replies...)
	if err != nil {
		p.Fatal(err)
	}
	if report.Run.Ended != ended || report.Run.ID == "" || p.author.Queued()+p.reviewer.Queued() > 0 {
		p.Fatalf("%+v, with %d and %d replies left, and the problems %q; the author was last told:\n%s", report.Run, p.author.Queued(), p.reviewer.Queued(), report.Problems, p.told(1))
	}
	return report
}

func (p *project) sync() *lab.Report {
	open := must(lab.Open(p.dir))
	defer open.Close()
	return open.Sync(p.ctx, p.operator)
}

// told returns the last message of the author's request that was so many from the end.
func (p *project) told(back int) string {
	requests := p.author.Requests()
	if back > len(requests) {
		return ""
	}
	return requests[len(requests)-back].Last()
}

func (p *project) transcript(run int) string { return p.read("transcript/" + transcript.RunFile(run)) }

func (p *project) lines(run int, kind string) (lines []transcript.Line) {
	for text := range strings.Lines(p.transcript(run)) {
		if line := must(transcript.Decode([]byte(text))); line.Kind == kind {
			lines = append(lines, line)
		}
	}
	return lines
}

func (p *project) says(text string, parts ...string) {
	p.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			p.Errorf("%q is not in:\n%.3000s", part, text)
		}
	}
}

func (p *project) omits(text string, parts ...string) {
	p.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			p.Errorf("%q is in:\n%.600s", part, text[max(0, at-300):])
		}
	}
}

// note returns that of the newest paper, once it is open at the last node.
func (p *project) note(report *lab.Report) (b *client.Bundle) {
	p.Helper()
	if len(report.Papers) == 0 || report.Papers[len(report.Papers)-1].State != "open" {
		p.Fatalf("%+v", report)
	}
	p.eventually(p.T, "the study and its run have arrived", func() bool {
		b, _ = p.at(len(p.Nodes)-1).Bundle(p.ctx, report.Papers[len(report.Papers)-1].Bundle)
		return b != nil && b.FilesState == client.FilesComplete && b.EditorialNote != nil && b.EditorialNote.LoggedRun != nil
	})
	return b
}

type object = map[string]any

func sh(format string, args ...any) llmtest.Reply {
	return llmtest.Call("run", object{"command": fmt.Sprintf(format, args...)})
}

func finish(summary string) llmtest.Reply { return llmtest.Call("finish", object{"summary": summary}) }

var (
	submit   = llmtest.Call("submit", object{})
	noFaults = llmtest.JSON(object{"items": []any{}})
)

func faults(check int, severity, text string) llmtest.Reply {
	return llmtest.JSON(object{"items": []any{object{"check": check, "severity": severity, "text": text}}})
}

// experiment counts the 168 primes under a thousand.
var experiment = sh(`mkdir -p paper/code paper/env && cd paper && : > env/requirements.txt && cat > code/run <<'END'
mkdir -p results
count=0 n=2
while [ $n -lt $((10*10*10)) ]; do
  d=2
  while [ $((d*d)) -le $n ] && [ $((n%%d)) -ne 0 ]; do d=$((d+1)); done
  [ $((d*d)) -gt $n ] && count=$((count+1))
  n=$((n+1))
done
echo "{\"primes\": $count, \"limit\": $n}" > results/R1.json
END
sh code/run && cat results/R1.json`)

// writeUp writes a paper on the experiment, with one more sentence among its results.
func writeUp(sentence string) llmtest.Reply {
	return sh(`cd paper && cat > paper.md <<'END'
# Counting small primes
## Summary
There are {{R1.primes}} primes under {{R1.limit}}.
## Claims
C1 gives the count.
## Methods
Trial division, in [a shell script](code/run).
## Results
We found {{R1.primes}}. %s
## Discussion
It is well known.
## Limitations
The range is small.
## Provenance
A scripted model wrote this.
END
echo '{"fields": ["number-theory"], "compute": {"minutes": 1, "gpu": false}, "models": ["somebody-else"], "written_by": "person"}' > manifest.json
echo '[{"local_id": "C1", "type": "empirical", "core": true, "statement": "There are 168 primes under 1000.", "depends_on": [], "confidence": 0.9,
  "evidence": [{"result": "R1.primes", "produced_by": "code/run"}]}]' > claims.json`, sentence)
}
