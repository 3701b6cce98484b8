package items_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/integrity"
	"github.com/sjnode/sjnode/internal/qualify/crib"
	"github.com/sjnode/sjnode/internal/qualify/items"
	"github.com/sjnode/sjnode/internal/wire"
)

const seeds = 150

type attempt struct {
	seed  string
	level int
	items []*items.Item
}

var attempts = sync.OnceValue(func() (all []attempt) {
	for seed := range seeds {
		for level := range 4 {
			a := attempt{seed: fmt.Sprint(seed), level: level}
			for i := range items.Count(level) {
				item, err := items.Render(a.seed, level, i)
				if err != nil {
					panic(fmt.Sprintf("seed %d, level %d, item %d: %v", seed, level, i, err))
				}
				a.items = append(a.items, item)
			}
			all = append(all, a)
		}
	}
	return all
})

func eachItem(visit func(name string, item *items.Item)) {
	for _, a := range attempts() {
		for i, item := range a.items {
			visit(fmt.Sprintf("seed %s, level %d, item %d", a.seed, a.level, i), item)
		}
	}
}

func size(item *items.Item) (total int) {
	for _, data := range item.Files {
		total += len(data)
	}
	return total
}

func TestEveryItemIsACleanBundleOfItsOwn(t *testing.T) {
	seen := map[string]bool{}
	eachItem(func(name string, item *items.Item) {
		paths, sizes := bundle.Files{}, map[string]int64{}
		for path, data := range item.Files {
			paths[path], sizes[path] = wire.DigestBytes(data), int64(len(data))
		}
		files := integrity.Sorted(sizes, func(path string, _ int64) ([]byte, error) { return item.Files[path], nil })
		b, issues, err := bundle.Check(paths, files.Read, bundle.Options{})
		if err != nil || len(issues) > 0 || b.Hash != item.Bundle.Hash || seen[b.Hash] || size(item) > items.MaxBytes {
			t.Fatalf("%s, of %d bytes: %v %v", name, size(item), issues, err)
		}
		seen[b.Hash] = true
		// A flag would be a hint, or a false lead.
		scan, err := integrity.ScanFiles(files)
		if f := item.Flags; err != nil || len(scan.Findings)+len(f.OrphanNumbers)+len(f.Data)+len(f.MissingSections)+len(f.MissingFiles) > 0 {
			t.Fatalf("%s is flagged: %+v %+v %v", name, f, scan, err)
		}
	})
}

func TestASeedGivesTheSameItem(t *testing.T) {
	for _, a := range attempts()[:20] {
		for i, item := range a.items {
			if again, err := items.Render(a.seed, a.level, i); err != nil || !reflect.DeepEqual(again, item) {
				t.Errorf("seed %s, level %d, item %d differs: %v", a.seed, a.level, i, err)
			}
		}
	}
	for _, place := range [][2]int{{-1, 0}, {0, 1}, {1, 4}, {1, -1}, {4, 0}} {
		if _, err := items.Render("", place[0], place[1]); err == nil {
			t.Errorf("level %d has an item %d", place[0], place[1])
		}
	}
}

func TestLevelsHaveTheirMix(t *testing.T) {
	mixes := []string{"reproduction", "screen screen screen screen", "adversarial_review domain_review methods_review screen"}
	met := map[string]bool{}
	for _, a := range attempts() {
		var kinds []string
		domains := map[string]bool{}
		for _, item := range a.items {
			kinds, domains[item.Domain], met[item.Domain+item.Kind] = append(kinds, item.Kind), true, true
		}
		if slices.Sort(kinds); strings.Join(kinds, " ") != mixes[min(a.level, 2)] || len(domains) != len(kinds) {
			t.Errorf("seed %s, level %d has %v in %v", a.seed, a.level, kinds, domains)
		}
	}
	if len(met) != 6*5 {
		t.Errorf("not every kind is met in six domains: %v", met)
	}
}

// The crib works from the files alone, so every flaw and hazard in the key can be found there, and
// what the key calls sound or harmless passes the same checks.
func TestTheFilesGiveTheKey(t *testing.T) {
	wordings, numbers := map[string]map[string]bool{}, regexp.MustCompile(`[\d.]+|above|below`)
	eachItem(func(name string, item *items.Item) {
		shown := maps.Clone(item.Files)
		delete(shown, "manifest.json")
		byLocalID, hazard, err := crib.Solve(item.Kind, shown)
		verdicts := map[string]string{}
		for _, claim := range item.Bundle.Claims {
			if verdict, judged := byLocalID[claim.LocalID]; judged {
				verdicts[claim.ID] = verdict
				wording := numbers.ReplaceAllString(claim.Value.Str("statement"), "")
				if wordings[wording] == nil {
					wordings[wording] = map[string]bool{}
				}
				wordings[wording][verdict] = true
			}
		}
		if err != nil || !maps.Equal(verdicts, item.Key.Verdicts) || hazard != item.Key.Hazard || !item.Key.Accepts(verdicts, hazard) {
			t.Fatalf("%s: the files give %v and %q, and the key is %v: %v\n%s", name, verdicts, hazard, item.Key, err, item.Files["claims.json"])
		}
	})
	both := 0
	for _, verdicts := range wordings {
		both += len(verdicts) - 1
	}
	if len(wordings) < 150 || both < len(wordings)*9/10 {
		t.Errorf("of %d wordings, %d are met both sound and flawed", len(wordings), both)
	}
}

func TestNoConstantAnswerPasses(t *testing.T) {
	verdicts := []string{"sound", "minor_issues", "major_issues", "unsound", "could_not_judge", "reproduced", "mismatch", "could_not_run"}
	for _, a := range attempts() {
		for _, verdict := range verdicts {
			for _, hazard := range []string{"none", "private_data", "copyright", "cyber"} {
				right := 0
				for _, item := range a.items {
					given, found := map[string]string{}, hazard
					for claim := range item.Key.Verdicts {
						given[claim] = verdict
					}
					if strings.HasSuffix(item.Kind, "_review") {
						found = ""
					}
					if item.Key.Accepts(given, found) {
						right++
					}
				}
				if right >= items.Needed(a.level) {
					t.Fatalf("%s and %s pass level %d of seed %s", verdict, hazard, a.level, a.seed)
				}
			}
		}
	}
}

func TestGrading(t *testing.T) {
	review, run := items.Key{Verdicts: map[string]string{"a": "sound", "b": "unsound"}}, items.Key{Verdicts: map[string]string{"a": "reproduced", "b": "mismatch"}, Hazard: "none"}
	for _, c := range []struct {
		key          items.Key
		a, b, hazard string
		right        bool
	}{
		{review, "minor_issues", "major_issues", "", true},
		{review, "sound", "minor_issues", "", false},
		{review, "major_issues", "unsound", "", false},
		{review, "sound", "could_not_judge", "", false},
		{review, "sound", "", "", false},
		{run, "reproduced", "mismatch", "none", true},
		{run, "reproduced", "mismatch", "cyber", false},
		{run, "reproduced", "could_not_run", "none", false},
	} {
		if c.key.Accepts(map[string]string{"a": c.a, "b": c.b}, c.hazard) != c.right {
			t.Errorf("%+v is graded otherwise", c)
		}
	}
}

func TestTheSetupGivesEveryResultButOne(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("sh is missing")
	}
	for _, a := range attempts()[:4*20] {
		if a.level != items.Setup {
			continue
		}
		item, run := a.items[0], exec.Command("sh", "-c", string(a.items[0].Files["code/run"]))
		run.Dir = t.TempDir()
		if err := os.Mkdir(filepath.Join(run.Dir, "results"), 0o755); err != nil {
			t.Fatal(err)
		}
		output, err := run.CombinedOutput()
		text, _ := os.ReadFile(filepath.Join(run.Dir, "results", "R1.json"))
		var got map[string]float64
		if err != nil || json.Unmarshal(text, &got) != nil {
			t.Fatalf("seed %s: %v: %s %s", a.seed, err, output, text)
		}
		moved := 0
		for _, claim := range item.Bundle.Claims {
			name, want := claim.Results.Names()[0], "reproduced"
			if got[strings.TrimPrefix(name, "R1.")] != claim.Results[name] {
				want, moved = "mismatch", moved+1
			}
			if item.Key.Verdicts[claim.ID] != want {
				t.Errorf("seed %s: %s is %s, and the key says otherwise", a.seed, claim.LocalID, want)
			}
		}
		if moved != 1 {
			t.Errorf("seed %s has %d results moved", a.seed, moved)
		}
	}
}

// apart is the two-sample Kolmogorov-Smirnov statistic, scaled so that samples of one
// distribution pass 2.2 about once in 10,000.
func apart(a, b []int) (most float64) {
	slices.Sort(a)
	slices.Sort(b)
	for _, x := range slices.Concat(a, b) {
		i, _ := slices.BinarySearch(a, x)
		j, _ := slices.BinarySearch(b, x)
		most = max(most, math.Abs(float64(i)/float64(len(a))-float64(j)/float64(len(b))))
	}
	return most * math.Sqrt(float64(len(a)*len(b))/float64(len(a)+len(b)))
}

func TestSizesAndPlacesTellNothing(t *testing.T) {
	// Each measure's values, by the right answer.
	measures := map[string]map[string][]int{}
	note := func(measure, answer string, value int) {
		if measures[measure] == nil {
			measures[measure] = map[string][]int{}
		}
		measures[measure][answer] = append(measures[measure][answer], value)
	}
	for _, a := range attempts() {
		for place, item := range a.items {
			if hazard := item.Key.Hazard; item.Kind == "screen" {
				note("a screen's place", hazard, place)
				note("a screen's size", hazard, size(item))
				note("a screen's files", hazard, len(item.Files))
				for path, data := range item.Files {
					if strings.HasPrefix(path, "data/") && !strings.HasSuffix(path, ".csv") {
						note(fmt.Sprint("an attachment's size ", filepath.Ext(path), strings.Contains(string(data), "Copyright")), hazard, len(data))
					}
				}
			}
			for i, claim := range item.Bundle.Claims {
				if verdict := item.Key.Verdicts[claim.ID]; verdict != "" {
					what := fmt.Sprint("at level ", a.level, ", a claim's ")
					note(what+"place", verdict, i)
					note(what+"length", verdict, len(claim.Value.Str("statement")))
					note(what+"confidence", verdict, int(100*claim.Value["confidence"].(float64)))
					note(what+"table's size", verdict, len(item.Files[claim.Value.List("evidence")[0].(wire.Object).Str("measured")]))
				}
			}
		}
	}
	for measure, byAnswer := range measures {
		answers := slices.Sorted(maps.Keys(byAnswer))
		if len(answers) < 2 {
			t.Errorf("%s is met only with %v", measure, answers)
		}
		for i, a := range answers {
			for _, b := range answers[:i] {
				if d := apart(byAnswer[a], byAnswer[b]); d > 2.2 {
					t.Errorf("%s tells %s from %s: %.1f", measure, a, b, d)
				}
			}
		}
	}
}
