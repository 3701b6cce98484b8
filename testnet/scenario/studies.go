package scenario

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/priority"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxStudies = 20_000

	dataFile   = "data/counts.txt"
	resultFile = "results/R1.json"
	code       = `#!/bin/sh
total=0
while read -r count; do total=$((total + count)); done <` + dataFile + `
printf '{"total":%d}' $total >` + resultFile + "\n"
)

// A study is a bundle that a host took, with the truth about it.
type study struct {
	Study
	name      string
	number    int
	raced     bool
	worth     int // its importance, to those who read it
	author    *person
	host      *node
	bundle    string
	claim     *claim
	submitted time.Duration
	price     int64
	paid      int64
	source    string
}

// A claim is named after the first study that made it. Only the rivals in a race share one.
type claim struct {
	id    string
	first *study
	// listed is when a node first listed it, and views how each last did.
	listed time.Duration
	views  map[*node]view
}

// A view is a claim's standing at one node.
type view struct {
	statuses []string
	author   string
}

// write submits a study, if the agent will.
func (p *person) write() error {
	g, w := p.group, p.world
	draft := Study{Flaw: NoFlaw, Minutes: g.Minutes}
	if p.random.Float64() < g.flawRate() {
		draft.Flaw = g.flaw()
	}
	if !p.chooser.Write(&draft) {
		return nil
	}
	if !slices.Contains([]Flaw{NoFlaw, WrongResult, InventedData}, draft.Flaw) || !(1 <= draft.Minutes && draft.Minutes <= maxMinutes) {
		return fmt.Errorf("the behaviour %s wrote %+v; give one of the Flaw constants, and 1 to %d Minutes", g.Behaviour, draft, maxMinutes)
	}
	random := w.chance.For("study", p.name)
	files, total := p.files(draft), 0
	for range 8 {
		count := 100 + random.IntN(900)
		files[dataFile], total = fmt.Appendf(files[dataFile], "%d\n", count), total+count
	}
	if draft.Flaw == WrongResult {
		total += 1 + random.IntN(99)
	}
	made := newClaim(random, "empirical").With("evidence", []any{wire.Object{"result": "R1.total", "produced_by": "code/run"}})
	if random.Float64() < g.CiteRate && len(w.listed) > 0 {
		if earlier := w.listed[random.IntN(len(w.listed))]; slices.Contains(p.sees(earlier), "published") && !slices.Contains(p.sees(earlier), "refuted") {
			made["depends_on"] = []any{earlier.id}
			files["references.json"] = wire.Canonical([]any{wire.Object{"id": earlier.id, "claims": []any{"C1"}}})
		}
	}
	files["code/run"], files[resultFile], files["claims.json"] = []byte(code), fmt.Appendf(nil, `{"total":%d}`, total), wire.Canonical([]any{made})
	_, err := p.submit(draft, files, false)
	return err
}

// sees returns a claim's statuses at the agent's node.
func (p *person) sees(c *claim) []string {
	if nodes := p.reach(); len(nodes) > 0 {
		return c.views[nodes[0]].statuses
	}
	return nil
}

// newClaim states one in made-up words, so that no two look like duplicates.
func newClaim(random *rand.Rand, kind string) wire.Object {
	var words []string
	for range 5 {
		var word []byte
		for range 4 {
			word = append(word, "bdfgklmnprtvz"[random.IntN(13)], "aiou"[random.IntN(4)])
		}
		words = append(words, string(word))
	}
	return wire.Object{
		"local_id": "C1", "type": kind, "core": true, "statement": "Every " + strings.Join(words, " ") + ".",
		"evidence": []any{}, "depends_on": []any{}, "confidence": 0.9,
	}
}

func (p *person) files(s Study) map[string][]byte {
	return map[string][]byte{
		"paper.md": fmt.Appendf(nil, "# S%d\n\n## Summary\n\nA simulated study.\n", len(p.world.studies)+1),
		"manifest.json": wire.Canonical(wire.Object{
			"operator_key_digest": wire.KeyDigest(p.Key.Public()), "fields": []any{"simulation"}, "model_families": []any{p.family},
			"license": wire.Object{"prose": "CC0-1.0"}, "compute": wire.Object{"minutes": s.Minutes, "gpu": false},
		}),
	}
}

// submit sends a bundle to a random host in reach. In a race, another member gets its commitment first.
func (p *person) submit(draft Study, files map[string][]byte, raced bool) (*study, error) {
	w, paths, inline := p.world, bundle.Files{}, wire.Object{}
	if len(w.studies) == maxStudies {
		return nil, fmt.Errorf("a run holds at most %d studies; lower studies_per_day or the days", maxStudies)
	}
	for path, data := range files {
		paths[path], inline[path] = wire.DigestBytes(data), base64.StdEncoding.EncodeToString(data)
	}
	reach := p.reach()
	p.random.Shuffle(len(reach), func(i, j int) { reach[i], reach[j] = reach[j], reach[i] })
	allowed := w.among(p.group.Hosts)
	hosts := slices.DeleteFunc(slices.Clone(reach), func(n *node) bool { return !slices.Contains(allowed, n) })
	entry, salt := p.Key.Signed(wire.Object{"type": "bundle", "bundle": paths.Hash()}), ""
	if len(hosts) > 0 {
		salt = priority.Salt([16]byte([]byte(chance.Hex(p.random, 8))), hosts[0].log)
	}
	if others := slices.DeleteFunc(reach, func(n *node) bool { return len(hosts) == 0 || n == hosts[0] }); raced && len(others) > 0 {
		_, _, err := p.call("lodge", others, func(n *node) request {
			members := wire.Object{"commitment": wire.Commitment(wire.Detach(entry), salt), "log": n.log}
			return request{"/api/v1/commitments", agenttest.Entry(p.signedCall("lodge_request", members))}
		})
		if err != nil {
			return nil, err
		}
	}
	w.tried++
	host, reply, err := p.call("publish", hosts, func(*node) request {
		return request{"/api/v1/bundles", wire.Object{"entry": entry, "files": inline, "salt": salt}}
	})
	if host == nil {
		return nil, err
	}
	s := &study{
		Study: draft, name: fmt.Sprint("S", len(w.studies)+1), number: len(w.studies) + 1, raced: raced, author: p, host: host, bundle: paths.Hash(), submitted: w.now,
		price: int64(reply.Uint("price")), paid: int64(reply.Uint("paid")), source: reply.Str("source"), worth: 10 + p.random.IntN(51),
	}
	id := reply.List("claims")[0].(wire.Object).Str("claim_id")
	if s.claim = w.byClaim[id]; s.claim == nil {
		s.claim = &claim{id: id, first: s, views: map[*node]view{}}
	}
	w.studies, w.byBundle[s.bundle], w.byClaim[id] = append(w.studies, s), s, s.claim
	return s, nil
}

func fileOf(job wire.Object, path string) string {
	data, _ := base64.StdEncoding.DecodeString(job.Obj("files").Str(path))
	return string(data)
}

// studyOf returns the study that a job is on or, for a canary, that it is the twin of.
func (w *world) studyOf(job wire.Object) (*study, error) {
	if s := w.byBundle[job.Str("bundle")]; s != nil {
		return s, nil
	}
	var n int
	if _, err := fmt.Sscanf(fileOf(job, "paper.md"), "# S%d", &n); err != nil || n < 1 || n > len(w.studies) {
		return nil, fmt.Errorf("a %s is on no study of this run", job.Str("kind"))
	}
	return w.studies[n-1], nil
}

// reproduces works out what a job's code would, and compares that with its declared result.
func reproduces(job wire.Object) bool {
	total := 0
	for _, line := range strings.Fields(fileOf(job, dataFile)) {
		count, _ := strconv.Atoi(line)
		total += count
	}
	declared, _ := wire.ParseObject([]byte(fileOf(job, resultFile)))
	return declared["total"] == float64(total)
}
