package items

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

const claimType = "empirical"

// A study is an item while it is being written.
type study struct {
	*domain
	topic
	title, summary   string
	methods, shown   []string // paragraphs of the paper
	claims           []any
	results          wire.Object
	files            map[string][]byte
	measured         bool
	verdicts         []string // the right one for each claim
	hazard, appendix string
}

func newStudy(d dice, in *domain) *study {
	return &study{domain: in, topic: pick(d, in.topics...), results: wire.Object{}, files: map[string][]byte{}}
}

// claim adds a claim that rests on one declared result, and returns its local ID. source is
// the member of its evidence that names the file.
func (s *study) claim(d dice, statement, result, label string, value float64, source, path, verdict string) string {
	id := fmt.Sprint("C", len(s.claims)+1)
	s.claims = append(s.claims, wire.Object{
		"local_id": id, "type": claimType, "core": len(s.claims) == 0, "statement": statement, "depends_on": []any{},
		"evidence": []any{wire.Object{"result": "R1." + result, source: path}}, "confidence": float64(d.between(85, 97)) / 100,
	})
	s.results[result], s.verdicts = value, append(s.verdicts, verdict)
	s.shown = append(s.shown, fmt.Sprintf("For %s, %s is {{R1.%s}}.", id, label, result))
	return id
}

// report makes it a study of measurements, with a claim for each of flawed. The domain's own
// calculation is always among them.
func (s *study) report(d dice, flawed []bool) {
	s.measured = true
	s.title = fmt.Sprintf(pick(d, "Measurements of %s with and without %s", "On %s and %s", "Small experiments on %s and %s"), s.outcome, s.treatment)
	s.summary = fmt.Sprintf("We report separate small experiments from a project on the %s of %ss. Each claim rests on one table, which holds "+
		"everything that was recorded for it. No %s appears in more than one experiment.", s.outcome, s.subject, s.subject)
	own, general := d.IntN(len(flawed)), shuffled(d, findings)
	for i, flaw := range flawed {
		f := general[i](d, s.topic, flaw)
		if i == own {
			f = s.own(d, flaw)
		}
		name := string(rune('a' + i))
		path := "data/table-" + name + ".csv"
		s.files[path] = []byte(strings.Join(f.table, "\n") + "\n")
		id := s.claim(d, f.statement, name, f.label, f.value, "measured", path, either(flaw, "unsound", "sound"))
		s.methods = append(s.methods, fmt.Sprintf("For %s: %s The record is `%s`.", id, f.method, path))
	}
}

// finish returns the files. The manifest's key digest is random and never shown, so the
// bundle's hash tells nothing.
func (s *study) finish(d dice) map[string][]byte {
	manifest := wire.Object{
		"operator_key_digest": "sha256:" + d.text(hexDigits, 64), "fields": []any{s.field},
		"license": wire.Object{"prose": "CC0-1.0"}, "compute": wire.Object{"minutes": float64(Minutes), "gpu": false},
	}
	documents := map[string]any{"manifest.json": manifest, "claims.json": s.claims, "results/R1.json": s.results}
	provenance := "The numbers come from the code alone."
	if s.measured {
		provenance = s.provenance
		documents["materials.json"] = []any{wire.Object{"kind": "instrument", "name": "The project's usual apparatus for measuring " + s.outcome}}
		manifest["replication"] = wire.Object{"needs": []any{wire.Object{"kind": "lab", "hours": 8.0}}, "days": 14.0}
	}
	var paper strings.Builder
	fmt.Fprintf(&paper, "# %s\n", s.title)
	for _, section := range [][2]string{
		{"Summary", s.summary},
		{"Claims", "The claims are in `claims.json`. Each stands or falls by itself."},
		{"Methods", strings.Join(s.methods, "\n\n")},
		{"Results", strings.Join(s.shown, "\n\n")},
		{"Discussion", pick(d, "These figures are meant as a baseline for a larger study.", "We publish these figures so that others can plan their own work.")},
		{"Limitations", "The study is small. Each claim is about the conditions that it names, and no others."},
		{"Provenance", provenance + s.appendix},
	} {
		fmt.Fprintf(&paper, "\n## %s\n\n%s\n", section[0], section[1])
	}
	s.files["paper.md"] = []byte(paper.String())
	for path, value := range documents {
		text, _ := json.MarshalIndent(value, "", "  ")
		s.files[path] = append(text, '\n')
	}
	return s.files
}
