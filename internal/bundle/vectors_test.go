package bundle

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/vectors"
	"github.com/sjnode/sjnode/internal/wire"
)

type expectedClaim struct {
	LocalID         string `json:"local_id"`
	ID              string `json:"claim_id"`
	AssertionDigest string `json:"assertion_digest"`
}

func parse(t *testing.T, text string) any {
	t.Helper()
	v, err := wire.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// claimsOf takes claims.json through the claim rules alone.
func claimsOf(files content, inputs string) (*claimSet, wire.Issues) {
	c := checker{files: files.digests(), read: files.read}
	v, ok := c.loadJSON(claimsFile)
	if !ok {
		return nil, merge(c.reports)
	}
	s := newClaimSet(v)
	s.checkFiles(c.lacks)
	s.bindResults(c.lacks, c.loadJSON)
	s.identify(inputs)
	return s, s.issues
}

func TestClaimIDVectors(t *testing.T) {
	type vector struct {
		Name     string
		Claims   string `json:"claims_json"`
		Inputs   string `json:"verification_inputs"`
		Results  map[string]json.RawMessage
		Expected map[string]string
	}
	var file struct{ Cases, Invalid, Unresolved []vector }
	vectors.Load(t, "conformance/claim-id-vectors.json", &file)
	if len(file.Cases) == 0 || len(file.Invalid) == 0 || len(file.Unresolved) == 0 {
		t.Fatal("a list of cases is empty")
	}
	identify := func(c vector) *claimSet {
		// The vectors give values by name; nest them as results files would.
		documents := wire.Object{}
		for name, value := range c.Results {
			steps := strings.Split(name, ".")
			steps[0] = ResultsFile(name)
			o := documents
			for _, step := range steps[:len(steps)-1] {
				if !o.Has(step) {
					o[step] = wire.Object{}
				}
				o = o.Obj(step)
			}
			o[steps[len(steps)-1]] = parse(t, string(value))
		}
		s := newClaimSet(parse(t, c.Claims))
		s.bindResults(func(string) bool { return true }, func(path string) (any, bool) { return documents[path], documents.Has(path) })
		s.identify(c.Inputs)
		return s
	}
	for _, c := range file.Cases {
		s, got := identify(c), map[string]string{}
		for _, claim := range s.claims {
			got[claim.LocalID] = claim.ID
		}
		if len(s.issues) > 0 || !maps.Equal(got, c.Expected) {
			t.Errorf("%s: IDs %v, want %v; issues: %v", c.Name, got, c.Expected, s.issues)
		}
	}
	for _, c := range file.Invalid {
		if v, err := wire.Parse([]byte(c.Claims)); err == nil && len(newClaimSet(v).issues) == 0 {
			t.Errorf("%s was accepted", c.Name)
		}
	}
	for _, c := range file.Unresolved {
		if s := identify(c); len(s.issues) == 0 || s.claims[0].ID != "" {
			t.Errorf("%s was given an ID", c.Name)
		}
	}
}

func TestClaimCheckVectors(t *testing.T) {
	for _, c := range vectors.Cases[struct {
		Name, Error string
		Files       []struct {
			Path string
			vectors.Content
		}
		Valid    bool
		Inputs   string `json:"verification_inputs"`
		Claims   []expectedClaim
		Alone    []string `json:"ids_without_bundle"`
		Pointers []wire.Pointer
	}](t, "claim-check") {
		t.Run(c.Name, func(t *testing.T) {
			files := content{}
			for _, f := range c.Files {
				files[f.Path] = string(f.Bytes(t))
			}
			inputs := files.digests().VerificationInputs()
			s, issues := claimsOf(files, inputs)
			if c.Valid != (len(issues) == 0) {
				t.Fatalf("valid should be %v; issues: %v", c.Valid, issues)
			}
			if c.Error == "evidence" && !slices.EqualFunc(issues, c.Pointers, func(i wire.Issue, p wire.Pointer) bool { return i.Path == p }) {
				t.Errorf("want issues at %q, got %v", c.Pointers, issues)
			}
			if !c.Valid {
				return
			}
			alone := newClaimSet(parse(t, files[claimsFile]))
			alone.identify("")
			var got []expectedClaim
			var gotAlone []string
			for i, claim := range s.claims {
				got = append(got, expectedClaim{claim.LocalID, claim.ID, claim.AssertionDigest})
				gotAlone = append(gotAlone, alone.claims[i].ID)
			}
			if inputs != c.Inputs || !slices.Equal(got, c.Claims) || !slices.Equal(gotAlone, c.Alone) {
				t.Errorf("got  %s %v %q\nwant %s %v %q", inputs, got, gotAlone, c.Inputs, c.Claims, c.Alone)
			}
		})
	}
}

type expectedDigests struct {
	Files  Files
	Bundle string
	Inputs string `json:"verification_inputs"`
}

func (want expectedDigests) check(t *testing.T, name string, files Files) {
	t.Helper()
	if want.Files != nil && !maps.Equal(files, want.Files) || files.Hash() != want.Bundle || files.VerificationInputs() != want.Inputs {
		t.Errorf("%s: got %v, %s and %s; want %+v", name, files, files.Hash(), files.VerificationInputs(), want)
	}
	if parsed, err := ParseMap(files.Map()); err != nil || parsed.Hash() != want.Bundle {
		t.Errorf("%s: its map does not come back: %v", name, err)
	}
}

func TestBundleVectors(t *testing.T) {
	for _, c := range vectors.Cases[struct {
		Name     string
		Files    map[string][]byte
		Expected expectedDigests
	}](t, "bundle") {
		files := Files{}
		for path, data := range c.Files {
			files[path] = wire.DigestBytes(data)
		}
		c.Expected.check(t, c.Name, files)
	}
	var file struct{ Invalid []struct{ Paths []string } }
	vectors.Load(t, "conformance/bundle-vectors.json", &file)
	if len(file.Invalid) == 0 {
		t.Fatal("there are no invalid cases")
	}
	for _, c := range file.Invalid {
		if len(CheckPaths(c.Paths)) == 0 {
			t.Errorf("%q was accepted", c.Paths)
		}
	}
}

func TestPathVectors(t *testing.T) {
	for _, c := range vectors.Cases[struct {
		Name, Rules, Evidence string
		Paths                 []string
		Valid                 bool
		expectedDigests
	}](t, "path") {
		check, files := CheckPaths, Files{}
		if c.Rules == "evidence" {
			check = CheckPortable
		}
		for _, path := range c.Paths {
			files[path] = wire.DigestBytes([]byte(path))
		}
		switch issues := check(c.Paths); {
		case c.Valid != (len(issues) == 0):
			t.Errorf("%s: valid should be %v; issues: %v", c.Name, c.Valid, issues)
		case c.Valid && c.Rules == "bundle":
			c.check(t, c.Name, files)
		case c.Valid && files.Evidence() != c.Evidence:
			t.Errorf("%s: evidence %s, want %s", c.Name, files.Evidence(), c.Evidence)
		}
	}
}

func TestToleranceVectors(t *testing.T) {
	for _, c := range vectors.Cases[struct {
		Produced, Declared, Tolerance string
		Agrees                        bool
	}](t, "tolerance") {
		tolerance := parse(t, cmp.Or(c.Tolerance, "0")).(float64)
		if Agrees(parse(t, c.Produced), parse(t, c.Declared), tolerance) != c.Agrees {
			t.Errorf("wrong answer for %+v", c)
		}
	}
}

func TestSchemaVectors(t *testing.T) {
	type vector struct {
		Name, File string
		vectors.Content
		Paths []string `json:"bundle_paths"`
		Valid bool
	}
	for _, c := range append(vectors.Cases[vector](t, "manifest"), vectors.Cases[vector](t, "optional-file")...) {
		files := Files{}
		for _, path := range c.Paths {
			files[path] = wire.DigestBytes(nil)
		}
		check := map[string]func(any) wire.Issues{
			"":             manifestSchema.Check,
			referencesFile: referencesSchema.Check,
			materialsFile:  materialsSchema.Check,
			deviationsFile: deviationsSchema.Check,
			externalFile:   func(v any) wire.Issues { return checkExternal(v, files) },
		}[c.File]
		v, err := wire.Parse(c.Bytes(t))
		if err == nil {
			err = check(v).Err()
		}
		if c.Valid != (err == nil) {
			t.Errorf("%s: valid should be %v; issues: %v", c.Name, c.Valid, err)
		}
	}
}

func TestWholeBundleVectors(t *testing.T) {
	for _, name := range []string{"prime-counts", "pendulum-fit", "quadrature-chain"} {
		var want struct {
			expectedDigests
			Claims  []expectedClaim
			Results map[string]string
			Paper   struct{ Title string }
		}
		vectors.Load(t, "bundles/"+name+".expected.json", &want)
		_, b, issues := checkFolder(t, vectors.Path(t, "bundles/"+name))
		wantIssues(t, issues)
		want.check(t, name, b.Files)
		var claims []expectedClaim
		results := map[string]string{}
		for _, c := range b.Claims {
			claims = append(claims, expectedClaim{c.LocalID, c.ID, c.AssertionDigest})
			for result, value := range c.Results {
				results[result] = string(wire.Canonical(value))
			}
		}
		if b.Hash != want.Bundle || b.Title != want.Paper.Title || !slices.Equal(claims, want.Claims) || !maps.Equal(results, want.Results) ||
			len(b.MissingSections)+len(b.MissingFiles) > 0 {
			t.Errorf("%s: got %+v\nwant %+v", name, b, want)
		}
	}
}
