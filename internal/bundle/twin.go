package bundle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxSitesPerResult = 8   // numbers sampled from an array or object
	maxSitesTried     = 256 // numbers tried in all, before the best move so far is taken
)

// A Twin is a bundle with one declared number moved, for use as a canary.
type Twin struct {
	Bundle        *Bundle // as [Check] gives it; it has no signature file
	Path, Pointer string  // the results file, and the JSON Pointer of the number in it
	From, To      float64
	Data          []byte // the altered file
	Moved         []int  // the claims with a computation that reads the number, or what holds it
}

// MakeTwin moves one number that a computation of an eligible claim reads, past
// every tolerance that reads it. It returns nil if none can be moved. b is a bundle
// that [Check] accepted, and read is as for Check, but may be asked for a path again.
//
// A claim that is not eligible keeps its ID, so neither its results nor those of the
// claims that it depends on are moved. Only the number's bytes change: a paper that
// spells it out, or another result that follows from it, can still give the twin away.
func MakeTwin(b *Bundle, read func(path string, limit int64) ([]byte, error), eligible func(claimID string) bool, random *rand.Rand) (*Twin, error) {
	load := func(path string) ([]byte, error) {
		data, err := read(path, MaxResultsBytes)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", wire.Quote(path), err)
		}
		if wire.DigestBytes(data) != b.Files[path] {
			return nil, fmt.Errorf("%s is not the file that the bundle names", wire.Quote(path))
		}
		return data, nil
	}
	finder, files := siteFinder{random: random}, namedResults(b.Claims, eligible)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		data, err := load(path)
		if err != nil {
			return nil, err
		}
		if err := finder.scan(path, data, files[path]); err != nil {
			return nil, fmt.Errorf("parsing %s: %w", wire.Quote(path), err)
		}
	}
	at, to := finder.choose()
	if to.fit == fitNone {
		return nil, nil
	}
	data, err := load(at.path)
	if err != nil {
		return nil, err
	}
	twin := &Twin{
		Path: at.path, Pointer: at.trail.pointer(), From: to.from, To: to.to,
		Data: slices.Concat(data[:at.end-len(at.text)], []byte(to.text), data[at.end:]),
	}
	for i := range b.Claims {
		if at.computed&(1<<i) != 0 {
			twin.Moved = append(twin.Moved, i)
		}
	}
	return twin.check(b, read)
}

// check completes the twin. It is nil if the move took the bundle over a size limit.
func (t *Twin) check(source *Bundle, read func(path string, limit int64) ([]byte, error)) (*Twin, error) {
	files := maps.Clone(source.Files)
	files[t.Path] = wire.DigestBytes(t.Data)
	delete(files, signatureFile)
	b, issues, err := Check(files, func(path string, limit int64) ([]byte, error) {
		if path == t.Path {
			return t.Data, nil
		}
		return read(path, limit)
	}, Options{Families: source.Manifest.Strs("model_families")}) // which were accepted once
	if err != nil || len(issues) > 0 {
		return nil, err
	}
	t.Bundle = b
	return t, nil
}

// readers sums up the evidence that reads a value.
type readers struct {
	computed  uint64  // a bit for each claim that computes it; there are at most MaxClaims
	pinned    bool    // by a claim that must keep its ID
	tolerance float64 // the loosest
}

// and takes in the tolerance of an array or object too. The protocol does not apply
// it to the numbers inside, but a verifier that does must not be caught out.
func (r readers) and(other readers) readers {
	return readers{r.computed | other.computed, r.pinned || other.pinned, max(r.tolerance, other.tolerance)}
}

// A resultNode is one step of the result names that lead into a file.
type resultNode struct {
	readers
	steps map[string]*resultNode

	// sites is a uniform sample of the seen numbers that it is the nearest computed result to.
	sites []site
	seen  int
}

func (n *resultNode) step(name string) *resultNode {
	if n == nil {
		return nil
	}
	return n.steps[name]
}

// namedResults returns the tree of result names for each results file.
func namedResults(claims []Claim, eligible func(claimID string) bool) map[string]*resultNode {
	pinned := map[string]bool{} // by local ID
	var pin func(c Claim)
	pin = func(c Claim) {
		if pinned[c.LocalID] {
			return
		}
		pinned[c.LocalID] = true
		names := c.Value.Strs("depends_on")
		for _, other := range claims {
			if slices.Contains(names, other.LocalID) {
				pin(other)
			}
		}
	}
	for _, c := range claims {
		if !eligible(c.ID) {
			pin(c)
		}
	}
	top := &resultNode{steps: map[string]*resultNode{}}
	for i, c := range claims {
		for _, item := range each[wire.Object](c.Value.List("evidence")) {
			name := item.Str("result")
			if name == "" {
				continue
			}
			node, steps := top, strings.Split(name, ".")
			steps[0] = ResultsFile(name)
			for _, step := range steps {
				if node.steps[step] == nil {
					node.steps[step] = &resultNode{steps: map[string]*resultNode{}}
				}
				node = node.steps[step]
			}
			reader := readers{pinned: pinned[c.LocalID]}
			reader.tolerance, _ = item["tolerance"].(float64)
			if item.Has("produced_by") {
				reader.computed = 1 << i
			}
			node.readers = node.and(reader)
		}
	}
	return top.steps
}

// A site is a number that may be moved.
type site struct {
	readers
	path, text string
	end        int // the offset just past it
	trail      *trail
}

// A trail is the way to a value, last step first. A pointer for every number would
// cost the length of a member's name times the numbers beneath it.
type trail struct {
	parent *trail
	step   string
}

func (t *trail) pointer() string {
	if t == nil {
		return ""
	}
	return string(wire.Pointer(t.parent.pointer()).Member(t.step))
}

type siteFinder struct {
	random  *rand.Rand
	results []*resultNode // those with sites

	// The file being scanned.
	path    string
	start   int
	decoder *json.Decoder
}

// scan samples a file's numbers. wire.Parse has accepted these very bytes, so
// encoding/json, which gives offsets, has nothing to be lenient about.
func (f *siteFinder) scan(path string, data []byte, names *resultNode) error {
	text := bytes.TrimPrefix(data, []byte("\ufeff"))
	f.path, f.start, f.decoder = path, len(data)-len(text), json.NewDecoder(bytes.NewReader(text))
	f.decoder.UseNumber()
	return f.value(names, nil, readers{}, nil)
}

// value reads the next value. node is nil where no result's name leads, and result
// is the nearest computed one that holds the value.
func (f *siteFinder) value(node, result *resultNode, r readers, at *trail) error {
	if node != nil {
		if r = r.and(node.readers); node.computed != 0 {
			result = node
		}
	}
	if r.pinned || node == nil && result == nil {
		return f.decoder.Decode(new(json.RawMessage))
	}
	token, err := f.decoder.Token()
	switch token := token.(type) {
	case json.Number:
		if result != nil && len(token) <= maxNumeralBytes {
			f.sample(result, site{r, f.path, string(token), f.start + int(f.decoder.InputOffset()), at})
		}
	case json.Delim:
		for i := 0; f.decoder.More(); i++ {
			step := strconv.Itoa(i)
			if token == '{' {
				name, err := f.decoder.Token()
				if err != nil {
					return err
				}
				step, _ = name.(string)
			}
			if err := f.value(node.step(step), result, r, &trail{at, step}); err != nil {
				return err
			}
		}
		_, err = f.decoder.Token()
	}
	return err
}

func (f *siteFinder) sample(result *resultNode, s site) {
	if result.seen++; result.seen == 1 {
		f.results = append(f.results, result)
	}
	if result.seen <= maxSitesPerResult {
		result.sites = append(result.sites, s)
	} else if i := f.random.IntN(result.seen); i < maxSitesPerResult {
		result.sites[i] = s
	}
}

// choose returns the first of the best fitting moves, in a random order. It draws
// results and not numbers, or a table would crowd out the headline figures.
func (f *siteFinder) choose() (at site, best move) {
	tried := 0
	for _, i := range f.random.Perm(len(f.results)) {
		sites := f.results[i].sites
		for _, j := range f.random.Perm(len(sites)) {
			if m := moveNumber(sites[j].text, sites[j].tolerance, f.random); m.fit > best.fit {
				at, best = sites[j], m
			}
			if tried++; best.fit == fitExact || tried == maxSitesTried {
				return at, best
			}
		}
	}
	return at, best
}
