package sim

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"encoding/json"
	"flag"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/sjnode/sjnode/internal/api"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

var sampling = flag.Bool("sample", false, "add to "+samplesFile+" the smallest machines that store the kinds that it lacks")

// keptCandidates is for each kind. Some stories damage their machines, so the smallest may not do.
const keptCandidates = 6

type candidate struct {
	*sample
	size int64
}

var candidates = struct {
	sync.Mutex
	of map[string][]candidate // smallest first, and one from each story
}{of: map[string][]candidate{}}

// A sampledStore offers its machine as a sample after each commit.
type sampledStore struct {
	kv.Store
	w *world
	m *machine
}

func (s sampledStore) Commit(writes map[string][]byte) error {
	if err := s.Store.Commit(writes); err != nil || !*sampling || strings.Contains(s.w.t.Name(), "Sample") {
		return err
	}
	for _, value := range writes {
		s.m.written.Add(int64(len(value)))
	}
	_, sealed := s.m.files.Stores(nil)
	kinds, offer := kindsOf(writes, must(sealed.Holders())), candidate{size: s.m.written.Load()}
	story, _, _ := strings.Cut(s.w.t.Name(), "/")
	candidates.Lock()
	defer candidates.Unlock()
	for kind := range kinds {
		list := candidates.of[kind]
		if slices.ContainsFunc(list, func(c candidate) bool { return c.Story == story }) || len(list) == keptCandidates && list[keptCandidates-1].size <= offer.size {
			continue
		}
		if offer.sample == nil {
			offer.sample = &sample{
				Story: story, Name: s.m.name, Role: s.m.role, Federation: s.w.config.TOML(), Memory: s.m.memory.Enabled,
				Time: s.m.now(), Rows: s.m.rows(""), Files: s.m.files.Snapshot(),
			}
		}
		list = append(list, offer)
		slices.SortFunc(list, func(a, b candidate) int { return cmp.Compare(a.size, b.size) })
		candidates.of[kind] = list[:min(len(list), keptCandidates)]
	}
	return nil
}

var (
	anyID     = regexp.MustCompile(`\b[a-z0-9]+:[0-9a-f]{64}\b|\b[a-z]+_[0-9A-Z]{26}\b`)
	parameter = regexp.MustCompile(`\{\w+\}`)
)

// withoutProse puts null for each sentence that the sample did not store, since we may reword ours.
func withoutProse(v any, stored []byte) any {
	switch v := v.(type) {
	case string:
		if strings.Contains(v, " ") && !bytes.Contains(stored, wire.Canonical(v)) {
			return nil
		}
	case map[string]any:
		for name := range v {
			v[name] = withoutProse(v[name], stored)
		}
	case []any:
		for i := range v {
			v[i] = withoutProse(v[i], stored)
		}
	}
	return v
}

// interview asks every route that reads about every ID that the sample or an answer names.
func (s *sample) interview(m *machine) {
	stored := bytes.Join(slices.Concat(slices.Collect(maps.Values(s.Rows)), slices.Collect(maps.Values(s.Files))), nil)
	s.Answers = map[string][]byte{}
	asked, ids := map[string]bool{}, append(anyID.FindAllString(string(stored), -1), "")
	for ; len(ids) > 0; ids = ids[1:] {
		if asked[ids[0]] {
			continue
		}
		asked[ids[0]] = true
		for _, route := range api.Routes() {
			path, reads := strings.CutPrefix(route, "GET ")
			if !reads || !strings.Contains(path, "/api/v1/") || len(parameter.FindAllString(path, -1)) != min(len(ids[0]), 1) || unpromised.MatchString(path) {
				continue
			}
			path = parameter.ReplaceAllLiteralString(path, ids[0])
			if status, answer := m.said(path); status == http.StatusOK {
				s.Answers[path] = must(json.Marshal(withoutProse(answer, stored)))
				ids = append(ids, anyID.FindAllString(string(s.Answers[path]), -1)...)
			}
		}
	}
}

// unpromised are routes that say what the program is or how it is getting on, or whose order is that of a disposable index.
var unpromised = regexp.MustCompile(`/(openapi|claims$|federation$|vocabulary|rubric|schemas|snapshot|status$|terms|charter)`)

// TestSamplesAreAdded is run by TestMain, once the stories have offered their machines.
func TestSamplesAreAdded(t *testing.T) {
	if !storiesTold {
		t.Skip("it adds to the samples, under -sample")
	}
	samples, held, tried := readSamples(), map[string]bool{}, map[*sample]bool{}
	for _, s := range samples {
		maps.Copy(held, s.kinds())
	}
	largestFirst := func(a, b string) int { return cmp.Compare(candidates.of[b][0].size, candidates.of[a][0].size) } // which hold many of the rest
	for _, kind := range slices.SortedFunc(maps.Keys(candidates.of), largestFirst) {
		if strings.HasPrefix(kind, "undeclared") {
			t.Errorf("%s stored the %s", candidates.of[kind][0].Story, kind)
			continue
		}
		for _, c := range candidates.of[kind] {
			if held[kind] || tried[c.sample] {
				continue
			}
			tried[c.sample] = true
			c.open(t, func(_ *world, m *machine) { c.interview(m) })
			c.open(t, func(w *world, m *machine) {
				if reason := c.unsound(w, m); reason != "" {
					t.Logf("passing over %s for a %s: %s", c.Story, kind, reason)
					return
				}
				t.Logf("a %s from %s, with %d answers", kind, c.Story, len(c.Answers))
				samples = append(samples, c.sample)
				maps.Copy(held, c.kinds())
			})
		}
	}
	var data bytes.Buffer
	must(0, gob.NewEncoder(&data).Encode(samples))
	packer := must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithWindowSize(64<<20)))
	must(0, os.MkdirAll(filepath.Dir(samplesFile), 0o755))
	must(0, os.WriteFile(samplesFile, packer.EncodeAll(data.Bytes(), nil), 0o644))
}
