package bench

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	authors     = 64
	vocabulary  = 30_000 // words, which are drawn by Zipf's law as those of a language are
	fields      = 40
	claimWords  = 14
	studyClaims = 3
)

// word returns a made-up word, which is shorter the commoner it is.
func word(rank uint64) string {
	const consonants, vowels = "bdfgklmnprtvz", "aou"
	text := []byte("k")
	for n := rank + 39; n > 0; n /= 39 {
		text = append(text, vowels[n%3], consonants[n/3%13])
	}
	return string(text)
}

// A writer makes up text. The same seed gives the same.
type writer struct {
	*rand.Rand
	zipf *rand.Zipf
}

func newWriter(seed int) writer {
	r := rand.New(rand.NewPCG(uint64(seed), 1))
	// The offset stands for the stop words, which no index holds.
	return writer{r, rand.NewZipf(r, 1.1, 20, vocabulary)}
}

func (w writer) words(n int) string {
	all := make([]string, n)
	for i := range all {
		all[i] = word(w.zipf.Uint64())
	}
	return strings.Join(all, " ")
}

func (w writer) field() string { return "field-" + word(w.Uint64N(fields)) }

func (w writer) lines(size int, line func() string) string {
	var b strings.Builder
	for b.Len() < size {
		b.WriteString(line())
	}
	return b.String()
}

// A part is a file: a head that is its bundle's own, so that no two bundles share a file, and
// a body that is made once, so that the clients leave the cores to the nodes.
type part struct {
	path, head string
	body       *filler
}

type filler struct {
	text    []byte
	encoded string
}

func fill(text string) *filler {
	return &filler{[]byte(text), base64.StdEncoding.EncodeToString([]byte(text))}
}

var fillers = sync.OnceValue(func() map[string]*filler {
	w := newWriter(-1)
	prose := func(size int) string {
		return w.lines(size, func() string { return w.words(12) + ".\n" + w.words(14) + ".\n\n" })
	}
	table := func(size int) *filler {
		return fill(w.lines(size, func() string {
			return fmt.Sprintf("%d,%s,%.4f,%.3f\n", w.IntN(1e6), w.words(1), w.NormFloat64(), 50*w.ExpFloat64())
		}))
	}
	paper := "## Summary\n\nThe first value is {{R1.v0}}.\n\n"
	for _, section := range []string{"Claims", "Methods", "Results", "Discussion", "Limitations", "Provenance"} {
		paper += "## " + section + "\n\n" + prose(1250)
	}
	return map[string]*filler{
		"": fill(""), "paper": fill(paper), "notes": fill(prose(1500)), "trials": table(20_000), "controls": table(10_000),
		"code": fill(w.lines(7500, func() string { return fmt.Sprintf("%s = %s(%d)\n", w.words(1), w.words(1), w.IntN(100)) })),
	}
})

// studies supplies bundles. Each follows from its number, so only its signature is kept.
type studies struct {
	*network
	by     []*operator
	claims int  // in each
	small  bool // five files, with nothing in them but the claims
	next   int
}

// studies starts some nodes, and enrolls their authors.
func (r *run) studies(ctx context.Context, nodes, screens int) (*studies, error) {
	n, err := r.start(ctx, nodes, screens)
	if err != nil {
		return nil, err
	}
	by, err := n.enroll(ctx, authors/nodes*nodes, authorFamily)
	if err != nil {
		n.down()
	}
	return &studies{network: n, by: by, claims: studyClaims}, err
}

func (s *studies) author(serial int) *operator { return s.by[serial%len(s.by)] }

// parts returns ten files, of 50 KB together.
func (s *studies) parts(serial int) []part {
	w, body := newWriter(serial), fillers()
	var claims, results []string
	for i := range s.claims {
		results = append(results, fmt.Sprintf(`"v%d": %d`, i, serial*s.claims+i+1))
		claims = append(claims, fmt.Sprintf(`{"local_id": "C%d", "type": "empirical", "core": %t, "statement": "The %s.", `+
			`"evidence": [{"result": "R1.v%d", "produced_by": "code/run"}], "depends_on": [], "confidence": 0.9}`, i+1, i == 0, w.words(claimWords), i))
	}
	comment, none := fmt.Sprintf("# Study %d\n", serial), body[""]
	parts := []part{
		{"manifest.json", fmt.Sprintf(`{"operator_key_digest": %q, "fields": [%q], "license": {"prose": "CC0-1.0", "code": "CC0-1.0", "data": "CC0-1.0"}, `+
			`"compute": {"minutes": 1, "gpu": false}, "written_by": "agent", "model_families": [%q], "models": ["%s-%d"]}`,
			s.author(serial).digest, w.field(), authorFamily, benchModel, serial), none},
		{"claims.json", "[\n" + strings.Join(claims, ",\n") + "\n]", none},
		{"results/R1.json", "{" + strings.Join(results, ", ") + "}", none},
		{"code/run", "#!/bin/sh\n" + comment + "python3 code/model.py\n", none},
		{"paper.md", "# On " + w.words(6) + "\n\n", body["paper"]},
	}
	if s.small {
		parts[4].body = none
		return parts
	}
	columns := fmt.Sprintf("trial,group,effect,dose_%d\n", serial)
	return append(parts, part{"code/model.py", comment, body["code"]}, part{"env/requirements.txt", comment, none},
		part{"data/README.md", comment, body["notes"]}, part{"data/trials.csv", columns, body["trials"]}, part{"data/controls.csv", columns, body["controls"]})
}

// padded is the head, at a length that lets base64 be joined.
func (p part) padded() []byte { return []byte(p.head + strings.Repeat("\n", 2*len(p.head)%3)) }

type signedStudy struct {
	serial    int
	hash, sig string
}

func (s *studies) sign(ctx context.Context, count int) ([]signedStudy, error) {
	first := s.next
	s.next += count
	return presign(ctx, s.run, count, func(i int) signedStudy {
		files := bundle.Files{}
		for _, p := range s.parts(first + i) {
			sum := sha256.New()
			sum.Write(p.padded())
			sum.Write(p.body.text)
			files[p.path] = wire.DigestPrefix + hex.EncodeToString(sum.Sum(nil))
		}
		entry := s.author(first + i).sign(wire.Object{"type": "bundle", "bundle": files.Hash()})
		return signedStudy{first + i, entry.Str("bundle"), entry.Str("sig")}
	})
}

func (s *studies) body(study signedStudy) []byte {
	parts, size := s.parts(study.serial), len(study.sig)+256
	for _, p := range parts {
		size += len(p.path) + 2*len(p.head) + len(p.body.encoded) + 16
	}
	b := fmt.Appendf(make([]byte, 0, size), `{"entry":{"type":"bundle","bundle":"%s","sig":"%s"},"files":{`, study.hash, study.sig)
	for _, p := range parts {
		b = base64.StdEncoding.AppendEncode(append(append(append(b, '"'), p.path...), `":"`...), p.padded())
		b = append(append(b, p.body.encoded...), `",`...)
	}
	return append(b[:len(b)-1], "}}"...)
}

// url is at the author's home, so every node hosts its share.
func (s *studies) url(study signedStudy) string {
	return s.author(study.serial).home.URL + "/api/v1/bundles"
}

func (s *studies) publish(ctx context.Context, study signedStudy, reply any) error {
	return insist(ctx, s.url(study), s.body(study), reply)
}

// clients is enough to keep one node's cores busy, though a bundle waits for several syncs in turn.
func (s *studies) clients() int { return max(clients, 3*clients/len(s.Nodes)) }

func (s *studies) supply(ctx context.Context, count int) (load, error) {
	signed, err := s.sign(ctx, count)
	return load{what: "bundles", clients: s.clients(), count: count, do: func(ctx context.Context, i int) error { return s.publish(ctx, signed[i], nil) }}, err
}
