package bundle

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

// content is a bundle in memory.
type content map[string]string

func (c content) digests() Files {
	files := Files{}
	for path, text := range c {
		files[path] = wire.DigestBytes([]byte(text))
	}
	return files
}

func (c content) read(path string, limit int64) ([]byte, error) {
	return []byte(c[path][:min(int64(len(c[path])), limit+1)]), nil
}

func (c content) with(path, text string) content {
	c[path] = text
	return c
}

func (c content) without(paths ...string) content {
	for _, path := range paths {
		delete(c, path)
	}
	return c
}

func (c content) edit(path, from, to string) content {
	if !strings.Contains(c[path], from) {
		panic(path + " has no " + from)
	}
	return c.with(path, strings.Replace(c[path], from, to, 1))
}

// check also holds Check to what it promises about reading.
func (c content) check(t *testing.T) (*Bundle, wire.Issues) {
	t.Helper()
	seen, total := map[string]bool{}, 0
	b, issues, err := Check(c.digests(), func(path string, limit int64) ([]byte, error) {
		data, err := c.read(path, limit)
		total += len(data)
		if _, ok := c[path]; !ok || seen[path] || !Parsed(path) || limit > MaxResultsBytes || total > MaxParsedBytes+1 {
			t.Errorf("%s should not have been read", path)
		}
		seen[path] = true
		return data, err
	}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return b, issues
}

// wantIssues wants one issue for each of wants, in order. A want is the file,
// "#", the pointer, a space, and some words of the message or remedy.
func wantIssues(t *testing.T, issues wire.Issues, wants ...string) {
	t.Helper()
	if !slices.EqualFunc(issues, wants, func(issue wire.Issue, want string) bool {
		words, ok := strings.CutPrefix(want, issue.File+"#"+string(issue.Path)+" ")
		return ok && strings.Contains(issue.Message+"; "+issue.Remedy, words) && issue.Message != "" && issue.Remedy != ""
	}) {
		t.Errorf("got:\n%v\nwant:\n%s", issues, strings.Join(wants, "\n"))
	}
}

const diceKey = "sha256:08425c09153dda4e503a35837cd0169326ea87263c9948df8ddd08b1fa9402ef"

// dice is the protocol's worked example.
func dice() content {
	return content{
		manifestFile: `{"operator_key_digest":"` + diceKey + `","fields":["statistics"],"license":{"prose":"CC0-1.0"},"compute":{"minutes":1,"gpu":false},"written_by":"person"}` + "\n",
		paperFile: "# Dice\n## Summary\nThe mean of 4 rolls is {{R1.mean}}.\n## Claims\nC1 and C2.\n## Methods\nWe average, as in [Doe](doi:10.5555/1).\n" +
			"## Results\nAs above.\n## Limitations\nFew rolls.\n## Provenance\nInvented.\n",
		claimsFile: `[{"local_id":"C1","type":"empirical","core":true,"statement":"The mean roll is < 4.","evidence":[{"result":"R1.mean","produced_by":"code/run","tolerance":0.10}],"depends_on":[],"confidence":1.0},` + "\n" +
			`{"local_id":"C2","type":"theoretical","core":false,"statement":"Some roll is < 4.","evidence":[],"depends_on":["C1","C1"],"confidence":0.9}]` + "\n",
		referencesFile:    `[{"id":"doi:10.5555/1","title":"Means","authors":["Doe, J."],"year":2020}]` + "\n",
		"code/run":        "#!/bin/sh\n" + `awk 'NR>1{s+=$1;n++}END{print "{\"mean\":" s/n "}"}' data/rolls.csv > results/R1.json` + "\n",
		"env/Dockerfile":  "FROM alpine:3.20\n",
		"data/rolls.csv":  "roll\n2\n6\n2\n4\n",
		"results/R1.json": `{"mean": 3.50}` + "\n",
	}
}

const (
	diceHash = "sha256:b9eabc8675569eceb9be5ff31a70616366424120abd5c4807fefa3c62ae6a4bc"
	diceC1   = "claim:a09d95270df81e627fd6ca012a63c433cc6fd34b2627cfcaafa3d676056447bf"
)

func TestWorkedExample(t *testing.T) {
	b, issues := dice().with(signatureFile, "anything").check(t)
	wantIssues(t, issues)
	for i, pair := range [][2]any{
		{b.Hash, diceHash},
		{b.VerificationInputs, "sha256:7bd35f16f9ec9486312cb5fd75aec805fcea88dad3a5161c450c97864d5759ca"},
		{b.Claims[0].ID, diceC1},
		{b.Claims[0].AssertionDigest, "sha256:584f0ef371b15f39262ffa06ec501e13d914f765bd5ba8b7f234fd1098c90210"},
		{b.Claims[0].Results, wire.Object{"R1.mean": 3.5}},
		{b.Claims[1].ID, "claim:7d8d9a41e1082215e4be5bf375d48845f680b22f6f89fa3f7480d4f1525c5727"},
		{b.Claims[1].DependsOn, []string{diceC1}},
		{b.Claims[1].Value["depends_on"], []any{"C1", "C1"}},
		{b.KeyDigest, diceKey},
		{b.Fields, []string{"statistics"}},
		{b.References, []string{"doi:10.5555/1"}},
		{b.Title, "Dice"},
		{Title([]byte(dice()[paperFile])), "Dice"},
		{Title([]byte(dice()[paperFile] + strings.Repeat(" ", MaxPaperBytes))), ""},
		{b.MissingSections, []string{"Discussion"}},
		{b.MissingFiles, []string{}},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("row %d: got %#v, want %#v", i, pair[0], pair[1])
		}
	}
}

var (
	someClaim  = "claim:" + strings.Repeat("a", 64)
	somePrereg = "prereg:" + strings.Repeat("b", 64)
)

const replication = `"replication":{"needs":[{"kind":"lab","hours":1}],"days":1},"fields"`

func deviation(from string) string {
	return `[{"from":"` + from + `","kind":"changed","detail":"d","claims":["C1"]}]`
}

func pointers(pathsAndURLs ...string) string {
	var items []string
	for pair := range slices.Chunk(pathsAndURLs, 2) {
		items = append(items, fmt.Sprintf(`{"path":%q,"url":%q,"sha256":%q,"bytes":4e12,"license":"CC0"}`, pair[0], pair[1], diceKey))
	}
	return "[" + strings.Join(items, ",") + "]"
}

func TestCheck(t *testing.T) {
	models := func(members string) content { return dice().edit(manifestFile, `"written_by":"person"`, members) }
	for name, c := range map[string]struct {
		files content
		want  []string
	}{
		"nothing": {content{}, []string{"manifest.json# missing", "paper.md# missing", "claims.json# missing"}},
		"everything at once": {
			dice().with("README.md", "").edit(manifestFile, `"gpu":false`, `"gpu":0`).with(paperFile, "a\ncaf\xe9").
				edit(claimsFile, `"core":false`, `"core":1`).edit(claimsFile, "R1.mean", "R1.median").edit(claimsFile, `"C1"]`, `"C9"]`).
				edit(claimsFile, "code/run", "code/Run").with(materialsFile, "[,]"),
			[]string{
				"README.md# move it", "manifest.json#/compute/gpu true or false", "paper.md# line 2 is not UTF-8", "materials.json# not valid JSON",
				"claims.json#/1/core true or false", `claims.json# "C9"`, `claims.json#/0/evidence/0/produced_by "code/Run"`, `claims.json#/0/evidence/0/result no member "median"`,
			},
		},
		"wrong shapes": {
			dice().with(manifestFile, "null").with(claimsFile, "[1]").with(referencesFile, "[null]").with(withheldFile, "{}"),
			[]string{"manifest.json# null", "references.json#/0 null", "data/withheld.json# an object", "claims.json#/0 a number"},
		},
		"files that are not checked": {dice().with("provenance.json", "{").with("embeddings.json", "{").with("results/R2.json", "{").edit(paperFile, "R1.mean", "R9.x"), nil},

		"a person names a model": {models(`"written_by":"person","models":["m"]`), []string{`manifest.json#/models "both"`}},
		"an agent names none":    {models(`"written_by":"agent"`), nil},
		"unlisted families": {
			models(`"model_families":["gpt-6","Claude","eliza","qwen"]`),
			[]string{`manifest.json#/model_families/0 write "gpt"`, `manifest.json#/model_families/1 write "claude"`, "manifest.json#/model_families/2 one of claude, gpt"},
		},
		"spaces in a model": {
			models(`"models":["a b"],"hazard_screen":{"rubric":"` + diceKey + `","model":"a\u00a0b"}`),
			[]string{"manifest.json#/models/0 without spaces", "manifest.json#/hazard_screen/model without spaces"},
		},
		"a measurement and no plan": {dice().edit(claimsFile, `"produced_by":"code/run"`, `"measured":"data/rolls.csv"`), []string{"manifest.json#/replication add it"}},
		"a plan and no measurement": {dice().edit(manifestFile, `"fields"`, replication), []string{"manifest.json#/replication remove"}},
		"a plan and unread claims":  {dice().edit(manifestFile, `"fields"`, replication).with(claimsFile, ""), []string{"claims.json# no JSON value"}},

		"a cycle":         {dice().edit(claimsFile, `"depends_on":[]`, `"depends_on":["C2"]`), []string{`claims.json# "C1" → "C2" → "C1"`}},
		"no results file": {dice().without("results/R1.json"), []string{`claims.json#/0/evidence/0/result no file "results/R1.json"`}},
		"NaN in results":  {dice().edit("results/R1.json", "3.50", "NaN").with(claimsFile, claimsNaming("R1.mean", "R1.mean")), []string{"results/R1.json#/mean NaN", "claims.json#/0/evidence/0/result fix that file"}},
		"twins": {
			dice().edit(claimsFile, "0.9}]", `0.9},{"local_id":"C3","type":"theoretical","core":false,"statement":"Some roll is < 4.","evidence":[],"depends_on":["`+diceC1+`"],"confidence":0.9}]`),
			[]string{`claims.json#/2 same content as "C2"`},
		},

		"a reference to no claim":           {dice().edit(referencesFile, "2020", `2020,"claims":["C2","C3"]`), []string{`references.json#/0/claims/1 "C3"`}},
		"a deviation from a cited plan":     {dice().with(referencesFile, `[{"id":"`+somePrereg+`"}]`).with(deviationsFile, deviation(somePrereg)), nil},
		"a deviation from another plan":     {dice().with(deviationsFile, deviation(somePrereg)), []string{"deviations.json#/0/from does not follow"}},
		"a deviation and unread references": {dice().with(referencesFile, "").with(deviationsFile, deviation(somePrereg)), []string{"references.json# no JSON value"}},
		"a deviation from a dependency": {
			dice().edit(claimsFile, `"C1"]`, `"`+someClaim+`"]`).with(deviationsFile, deviation(someClaim)), []string{"deviations.json#/0/from does not follow"},
		},
		"a deviation from a replicated claim": {
			dice().edit(claimsFile, `"C1"]`, `"`+someClaim+`"]`).edit(claimsFile, "theoretical", "replication").with(deviationsFile, deviation(someClaim)), nil,
		},

		"odd but valid URLs": {dice().with(externalFile, pointers("data/a", "https://u:p@bücher.example/%zz", "data/"+strings.Repeat("b", 1000), "https://[::1]:65535")), nil},
		"invalid URLs": {
			dice().with(externalFile, pointers("data/a", "https://", "data/b", "https://a.example:65536/", "data/c", "https://256.1.1.1/")),
			[]string{"data/external.json#/0/url URL", "data/external.json#/1/url URL", "data/external.json#/2/url URL", "data/external.json# 12000000000000 bytes"},
		},
		"pointed paths": {
			dice().with(externalFile, pointers("data/Withheld/a", "https://a.example", "data/ROLLS.csv/x", "https://a.example")),
			[]string{"data/external.json#/0/path withheld", "data/external.json#/1/path needs a folder"},
		},

		"a long summary":         {dice().edit(paperFile, "The mean", strings.Repeat("a ", 300)), []string{"paper.md# Summary has 312 tokens"}},
		"the largest paper":      {dice().with(paperFile, "\ufeff"+strings.Repeat("a", 80_000)), nil},
		"a paper of one more":    {dice().with(paperFile, strings.Repeat("a", 80_001)), []string{"paper.md# 20001 tokens"}},
		"a paper never parsed":   {dice().with(paperFile, strings.Repeat(">", 1<<20)), []string{"paper.md# 20000 tokens"}},
		"a paper of signs":       {dice().with(paperFile, strings.Repeat("a*_", 26_000)), []string{"paper.md# 78000 tokens"}},
		"a UTF-16 paper":         {dice().with(paperFile, "\xff\xfe#\x00"), []string{"paper.md# UTF-16"}},
		"UTF-16 without a mark":  {dice().with(paperFile, "#\x00 \x00a\x00"), []string{"paper.md# UTF-16"}},
		"an oversized manifest":  {dice().with(manifestFile, dice()[manifestFile]+strings.Repeat(" ", MaxManifestBytes)), []string{"manifest.json# 65536 bytes"}},
		"a great many items":     {dice().with(materialsFile, "["+strings.Repeat("0,", 9999)+"0]"), []string{"materials.json# 10000 items"}},
		"a long dependency list": {dice().edit(claimsFile, `"C1"]`, strings.Repeat(`"C1",`, 50_000)+`"C1"]`), nil},
	} {
		t.Run(name, func(t *testing.T) {
			_, issues := c.files.check(t)
			wantIssues(t, issues, c.want...)
		})
	}
}

func TestRefusedPathsGiveNoDigests(t *testing.T) {
	b, _ := dice().with("notes.txt", "").check(t)
	if b.Hash != "" || b.VerificationInputs != "" || b.Claims[0].ID != "" || b.Claims[1].ID != "" || b.Title != "Dice" || b.KeyDigest != diceKey {
		t.Errorf("got %+v", b)
	}
}

func TestMissingFiles(t *testing.T) {
	files := dice().edit(claimsFile, `"produced_by":"code/run"`, `"measured":"data/rolls.csv"`).
		edit(manifestFile, `"fields"`, replication).with(referencesFile, `[{"id":"`+somePrereg+`"}]`)
	b, issues := files.check(t)
	wantIssues(t, issues)
	if want := []string{materialsFile, deviationsFile}; !slices.Equal(b.MissingFiles, want) {
		t.Errorf("missing %q, want %q", b.MissingFiles, want)
	}
	if b, _ := files.with(materialsFile, "[]").with(deviationsFile, "[]").check(t); len(b.MissingFiles) > 0 {
		t.Errorf("missing %q, want none", b.MissingFiles)
	}
}

func TestANodesOwnFamilies(t *testing.T) {
	files := dice().edit(manifestFile, `"written_by":"person"`, `"model_families":["eliza","claude"]`)
	_, issues, _ := Check(files.digests(), files.read, Options{Families: []string{"eliza"}})
	wantIssues(t, issues, "manifest.json#/model_families/1 one of eliza")
}

func TestOneRuinedFileHidesNoOther(t *testing.T) {
	_, issues := dice().with(materialsFile, "["+strings.Repeat("{},", 400)+"{}]").edit(claimsFile, "0.9", "9").check(t)
	if len(issues) != wire.MaxIssues+1 {
		t.Fatalf("%d issues", len(issues))
	}
	wantIssues(t, issues[wire.MaxIssues-1:], "claims.json#/1/confidence 0 to 1", "materials.json# more problems")
}

// claimsNaming returns one claim for each result name.
func claimsNaming(names ...string) string {
	claims := make([]string, len(names))
	for i, name := range names {
		claims[i] = fmt.Sprintf(`{"local_id":"C%d","type":"empirical","core":true,"statement":"%[1]d","evidence":[{"result":%q,"produced_by":"code/run"}],"depends_on":[],"confidence":1}`, i, name)
	}
	return "[" + strings.Join(claims, ",") + "]"
}

func TestDeclaredValuesAreBounded(t *testing.T) {
	_, issues := dice().with("results/R1.json", `{"v":"`+strings.Repeat("a", MaxDeclaredBytes/4-2)+`"}`).
		with(claimsFile, claimsNaming(slices.Repeat([]string{"R1.v"}, MaxClaims)...)).check(t)
	wantIssues(t, issues, "claims.json#/4/evidence/0/result not whole tables")
}

func TestParsedBytesAreBounded(t *testing.T) {
	files := dice().with(claimsFile, claimsNaming("A.v", "B.v", "C.v", "D.v", "E.v", "F.v"))
	padded := `{"v":1}` + strings.Repeat(" ", MaxResultsBytes-7)
	for _, name := range "ABCDEF" {
		files["results/"+string(name)+".json"] = padded
	}
	_, issues := files.check(t)
	wantIssues(t, issues, "results/E.json# more than 33554432 bytes", "claims.json#/4/evidence/0/result cannot be read", "claims.json#/5/evidence/0/result cannot be read")
}

func TestAFailedReadIsNoVerdict(t *testing.T) {
	files, failure := dice(), errors.New("disk on fire")
	for _, broken := range []string{manifestFile, paperFile, claimsFile, referencesFile, "results/R1.json"} {
		b, issues, err := Check(files.digests(), func(path string, limit int64) ([]byte, error) {
			if path == broken {
				return nil, failure
			}
			return files.read(path, limit)
		}, Options{})
		if b == nil || len(issues) > 0 || !errors.Is(err, failure) {
			t.Errorf("%s: got %v, %v and %v", broken, b, issues, err)
		}
	}
}

func TestWithheldData(t *testing.T) {
	file := func(path string) any { return wire.Object{"path": path, "sha256": diceKey, "bytes": 2.0} }
	opening := wire.Object{"nonce": strings.Repeat("0", 32), "files": []any{file("\U0001F600"), file("\uE000")}}
	set := wire.Object{
		"name": "cohort", "description": "d", "why": "w", "access": "a", "reason": "consent",
		"files": 2.0, "bytes": 4.0, "commitment": wire.Digest(opening),
	}
	_, issues := dice().with(withheldFile, string(wire.Canonical([]any{set, set}))).check(t)
	wantIssues(t, issues, "data/withheld.json#/1/name repeats")

	wantIssues(t, CheckOpening(set, opening))
	wantIssues(t, CheckOpening(set.With("bytes", 5.0), opening), "#/files 2 of 5")
	wantIssues(t, CheckOpening(set, opening.With("nonce", strings.Repeat("1", 32))), "# commitment")
	wantIssues(t, CheckOpening(set, opening.Without("nonce")), "#/nonce missing")
	unsorted := opening.With("files", []any{file("a"), file("A")})
	wantIssues(t, CheckOpening(set.With("commitment", wire.Digest(unsorted)), unsorted), "#/files/1/path sort", "a# only in case")
}
