package lab

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/outside"
	"github.com/sjnode/sjnode/internal/transcript"
)

// paperOf freezes files, whether or not they are a valid bundle.
func paperOf(t *testing.T, files map[string]string) *frozen {
	dir := t.TempDir()
	for path, text := range files {
		name := filepath.Join(dir, path)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil || os.WriteFile(name, []byte(text), 0o600) != nil {
			t.Fatal("cannot write", name)
		}
	}
	folder, _, err := bundle.LoadFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	b, _, err := folder.Check(bundle.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return &frozen{Folder: folder, bundle: b}
}

func summarize(items []client.AuditItem) (all []string) {
	for _, item := range items {
		all = append(all, fmt.Sprint(item.Check, " ", item.Severity, " ", item.Text))
	}
	return all
}

func expectFindings(t *testing.T, about string, got []client.AuditItem, want ...string) {
	t.Helper()
	all := summarize(got)
	for i := range max(len(all), len(want)) {
		if i >= len(all) || i >= len(want) || !strings.HasPrefix(all[i], want[i]) {
			t.Errorf("%s: found %q, and not %q", about, all, want)
			return
		}
	}
}

func TestNumbersAreTracedToOutput(t *testing.T) {
	h := history{{lines: []transcript.Line{
		{Kind: transcript.Message, Text: "I expect 55.5."},
		{Kind: transcript.Command, Text: "python3 fit.py --seeds 3 --steps 5000"},
		{Kind: transcript.Output, Text: "acc=0.93127 n=12345 p=2.5e-07 diff=-4.75\n3 seeds, 5000 steps\n17,250\nhash a77f"},
		{Kind: transcript.Command, Text: "printf '%.2f' 0.6149; echo 0.93"},
		{Kind: transcript.Output, Text: "0.61 0.93"},
		{Kind: transcript.Command, Text: `printf 'gain\t61.7'`},
		{Kind: transcript.Call, Text: `{"notebook": "Guess:\n83.3"}`},
		{Kind: transcript.Output, Text: "gain\t61.7 Guess:\n83.3"},
	}}}
	for text, want := range map[string][]string{
		"It is 0.93, 0.931, 93.1%, 93 percent or $93\\%$.":                                    nil,
		"Of 12,345, 17 and 250 fell by −4.75 or 4.8, with p = 2.5e-7, over 3 seeds.":          nil,
		"C1, GPT-4, Table 12, [x](doi:10.1/9876) in 2019, on 2027-01-05, with Python 3.11.7.": nil,
		"It is {{R1.acc}}.":                                       nil,
		"It is 0.94, and again 0.94.":                             {"1 major 0.94, in line 4"},
		"It is 0.932 or 93.":                                      {"1 major 0.932,", "1 major 93,"},
		"It is 55.5, `88.8` and $x = 9.99$.":                      {"1 major 55.5,", "1 major 88.8,", "1 major 9.99,"},
		"| a |\n|---|\n| 77 |":                                    {"1 major 77, in line 6"},
		"It is 0.61, after 5000 steps.":                           {"1 moderate 0.61,", "1 moderate 5000,"},
		"It is 61.7, or 83.3.":                                    {"1 moderate 61.7,", "1 moderate 83.3,"},
		`It is $x\approx6.5\pm0.37$.`:                             {"1 major 6.5,", "1 major 0.37,"},
		"It runs 40% faster, they run 12 times, until step 4731.": {"1 major 40,", "1 major 12,", "1 major 4731,"},
		"We found 2048, in 1999 cases.":                           {"1 major 2048,", "1 major 1999,"},
		"As Doe (1990) and Roe 1991 say, in 2019 was Section 3.8, step 14 of run 27.": nil,
		"It is {{R1.made}}.":                 {"1 major 0.4242, in the declared result R1.made"},
		"x\n## Methods\n5000, 64, 2 and 65.": {"1 moderate 65,"},
	} {
		found, _ := traceNumbers(paperOf(t, map[string]string{
			"paper.md": "# T\n## Results\n\n" + text + "\n", "results/R1.json": `{"acc": 0.93127, "made": [0.4242], "unused": 999}`, "code/fit.py": "batch = 64",
		}), h)
		expectFindings(t, text, found, want...)
	}
}

func TestTracingIsBounded(t *testing.T) {
	var text strings.Builder
	for i := range 2 * maxFigures {
		fmt.Fprintf(&text, "7 7 7 %d.5 ", i)
	}
	f := paperOf(t, map[string]string{"paper.md": "# T\n" + text.String()})
	if found, _ := traceNumbers(f, nil); len(figuresOf(f)) != maxFigures+1 || !strings.HasPrefix(found[maxFigures].Text, "Only the first") {
		t.Errorf("%d figures, and %d findings", len(figuresOf(f)), len(found))
	}
}

func TestAnyRoundingOfAPrintedNumberIsTraced(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		value := random.Float64() * []float64{1e-4, 1, 1e3, 1e7}[random.IntN(4)]
		printed := indexOf([]transcript.Line{{Kind: transcript.Output, Text: fmt.Sprint("x ", value)}}, transcript.Output)
		written, _ := parseNumber(fmt.Sprintf("%.*"+[]string{"f", "e"}[random.IntN(2)], random.IntN(6), value))
		off := written
		if off.value += 4 * off.slack; printed.earliest(written) == nil || printed.earliest(off) != nil {
			t.Fatalf("%v as %s", value, written.text)
		}
	}
}

func TestFilesAreNotReferences(t *testing.T) {
	for text, want := range map[string][]string{
		"See [the code](./code/run#L1), `results/R1.json`, [a site](https://example.org/a.csv), www.example.org and [above](#results).": nil,
		"As [Smith](notes/smith.md) and [Jones](file:///work/jones.pdf) show.":                                                          {`5 moderate The paper links to "notes/smith.md"`, `5 moderate The paper links to "file:`},
		"As shown[^1].\n\n[^1]: code/run": {`5 moderate The file "code/run" is listed as a source, in line 4`},
		"## References\n\n1. Lab notes, /work/NOTEBOOK.md\n2. Doe, https://example.org/a.txt\n## Appendix\nSee data/x.csv": {`5 moderate The file "/work/NOTEBOOK.md"`},
	} {
		expectFindings(t, text, checkPaths(paperOf(t, map[string]string{"paper.md": "# T\n" + text, "code/run": ""})), want...)
	}
	found := checkPaths(paperOf(t, map[string]string{"paper.md": "# T", "references.json": `[{"id": "doi:10.5555/1", "title": "results/fit.json"}]`}))
	expectFindings(t, "a title", found, `5 moderate The file "results/fit.json" is given as the title`)
}

func TestCitedWorksAreLookedUp(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.TrimPrefix(r.URL.Path, "/works/doi:10.5555/") {
		case "real", "other":
			fmt.Fprint(w, `{"id": "W1", "title": "real", "publication_year": 2020}`)
		case "down":
			w.WriteHeader(http.StatusBadGateway)
		default:
			http.Error(w, `{"error": "none", "code": "not_found"}`, http.StatusNotFound)
		}
	}))
	defer server.Close()
	references := []string{`{"id": "claim:` + strings.Repeat("0", 64) + `"}`}
	for _, name := range []string{"real", "other", "invented", "down"} {
		references = append(references, fmt.Sprintf(`{"id": "doi:10.5555/%s", "title": %[1]q, "authors": ["A"], "year": 2020}`, name))
	}
	f := paperOf(t, map[string]string{"paper.md": "See [x](doi:10.5555/REAL), and arXiv:2401.00001.", "references.json": "[" + strings.Join(references, ",") + "]"})
	api, err := client.New(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	found, _ := checkWorks(t.Context(), f, outside.Catalogue(server.URL), api)
	expectFindings(t, "on", found, "2 major The cited work claim:", "2 moderate The catalogue has doi:10.5555/other", "2 major The cited work doi:10.5555/invented", "0 moderate 1 of the cited works", "2 moderate The paper cites 2401.00001")
	found, _ = checkWorks(t.Context(), f, outside.Off, api)
	expectFindings(t, "off", found, "2 major", "0 moderate 4 of the cited works", "2 moderate")
}

func TestPackingLosesNothingAndQuotesEverything(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		var pieces []piece
		var want string
		for i := range 1 + random.IntN(8) {
			var text strings.Builder
			for range random.IntN(1500) {
				text.WriteString([]string{"a", "é", "😀", "\n", "\r", "\n[forged]"}[random.IntN(3+i%4)])
			}
			pieces, want = append(pieces, piece{place: "p", text: text.String()}), want+text.String()
		}
		room, got := 100+random.IntN(3000), ""
		for _, part := range pack(pieces, room) {
			text := ""
			for line := range strings.Lines(part.text) {
				if rest, isQuoted := strings.CutPrefix(line, "| "); isQuoted {
					text += rest
				} else if line != "[p]\n" && line != "[p, continued]\n" {
					t.Fatalf("%q passes for the lab's", line)
				}
			}
			if got = text + got; len(part.text) > room || !utf8.ValidString(part.text) {
				t.Fatalf("%d bytes, in a room of %d", len(part.text), room)
			}
		}
		if flat := strings.NewReplacer("\n", "", "\r", ""); flat.Replace(got) != flat.Replace(want) {
			t.Fatal("the parts are not the pieces")
		}
	}
}

// Whatever a host would refuse a bundle for must be gone from the line as it is stored.
func TestTheCensorLeavesNothingThatAHostRefuses(t *testing.T) {
	t.Setenv("HOME", "/home/kim")
	digits := strings.Repeat("ab", 32)
	p := &Project{Dir: "/srv/lab", Settings: new(Settings), state: state{Identifiers: []string{"op:" + digits, "example.org", "octo-lab"}}}
	words := []string{digits, strings.ToUpper(digits), "EXAMPLE.org", "octo-lab", "example", "org", " ", "\n", `\n`, "_", ".", "-", "é", "x", "/", `"`, "\xff"}
	random, censor := rand.New(rand.NewPCG(5, 6)), p.censor()
	for range 5000 {
		var text string
		for range 6 {
			text += words[random.IntN(len(words))]
		}
		clean, _ := censor.apply(text)
		stored, err := transcript.Line{Kind: transcript.Output, Text: clean}.Encode()
		if found, _ := bundle.Mentions(strings.NewReader(string(stored)), p.state.Identifiers); len(found) > 0 || err != nil {
			t.Fatalf("%q became %q: %v", text, clean, err)
		}
	}
	if text, count := censor.apply("counterexample.org, mail.example.org, /srv/lab/home/x:/home/kim/bin"); text != "counterexample.org, mail.[withheld], [withheld]/x:[withheld]/bin" || count != 3 {
		t.Error(text, count)
	}
	p.Dir = "/data/users/kim/primes"
	if text, _ := p.censor().apply("8:1 /kim/primes/home /work rw"); text != "8:1 [withheld] /work rw" {
		t.Error(text)
	}
}

func TestSettingsAreChecked(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "project")
	if _, err := Init(dir); err != nil {
		t.Fatal(err)
	}
	_, err := Open(dir)
	for _, key := range []string{"author.model", "author.base_url", "reviewer.input_price"} {
		if !strings.Contains(fmt.Sprint(err), "\n  "+key+" must") {
			t.Errorf("a new project's settings: %v", err)
		}
	}
	filled := strings.NewReplacer(`model = ""`, `model = "m"`, `base_url = ""`, `base_url = "http://127.0.0.1:1"`, "# input_price", "input_price", "# output_price", "output_price").Replace(string(template))
	for old, bad := range map[string]string{
		"gpu = false": "gpu = true", "commands = 40": "commands = 0", `time = "2h"`: `time = "0s"`, "month_usd = 50": "month_usd = nan", "withhold = []": `withhold = [" "]`,
		`engine = ""`: `engine = "none"`, `package_index = ""`: `package_index = "https://u:p@example.org"`, `memory = "4GiB"`: `memory = "4KiB"`, `code_license = "MIT"`: `code_license = "M I T"`,
	} {
		if err := os.WriteFile(filepath.Join(dir, settingsFile), []byte(strings.Replace(filled, old, bad, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		key, _, _ := strings.Cut(old, " ")
		if _, err := Inspect(dir); (err == nil) != (key == "gpu") || err != nil && !strings.Contains(err.Error(), key+" must") {
			t.Errorf("%s: %v", bad, err)
		}
	}
}

func TestAPaperIsWithdrawnOnlyOnceEveryHostThatMayHaveItHasSaidSo(t *testing.T) {
	members := client.Federation{Members: []client.Member{{Name: "b", Log: "log:b", URL: "http://127.0.0.1:1"}, {Name: "outbound", Log: "log:c"}}}
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(members) }))
	defer node.Close()
	api, _ := client.New(node.URL)
	for _, c := range []struct{ reasons, silent, want string }{
		{"voided", "", "withdrawn voided"},
		{"voided", "log:b", "sealed "},
		{"voided", "log:c", "withdrawn voided"},
		{"voided private_data voided", "log:b", "withdrawn private_data"},
	} {
		paper, list := Paper{State: "sealed"}, new(client.RoundList)
		for reason := range strings.FieldsSeq(c.reasons) {
			list.Rounds = append(list.Rounds, client.HostedRound{Round: client.Round{State: "withdrawn", Reason: reason}})
		}
		if c.silent != "" {
			list.Unreached = []client.Unreached{{Log: c.silent}}
		}
		if err := paper.conclude(t.Context(), Operator{API: api}, list); paper.State+" "+paper.Reason != c.want || (err != nil) != paper.secret() {
			t.Errorf("%+v: got %+v, %v", c, paper, err)
		}
	}
}
