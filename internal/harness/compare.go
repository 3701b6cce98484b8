package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/integrity"
	"github.com/sjnode/sjnode/internal/proofs"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxResultsFile = 64 << 20
	// maxShownValue bounds a value as verdicts.json and the report show it.
	maxShownValue = 1000
	maxCompared   = 200 // of one claim's results, that they show
)

// Verdicts is verdicts.json: what the harness proposes, and what its user decides.
type Verdicts struct {
	Harness    string    `json:"harness"`
	Claims     []Verdict `json:"claims"`
	OverBudget bool      `json:"over_budget,omitempty"`
	// ChangedAfterRun is set if the results that were compared are not those that the run left.
	ChangedAfterRun bool `json:"changed_after_run,omitempty"`
	// Hidden is how many findings the scan had, and Omitted the results that the evidence lacks.
	Hidden  int      `json:"hidden_content,omitempty"`
	Omitted []string `json:"omitted,omitempty"`
	// Report is the digest of the report as the harness wrote it.
	Report string `json:"report,omitempty"`
}

// A Verdict is on one claim.
type Verdict struct {
	LocalID string `json:"local_id"`
	ClaimID string `json:"claim_id,omitempty"`
	Verdict string `json:"verdict"`
	Reason  string `json:"reason"`
	// By is "harness" or "verifier".
	By         string                         `json:"by"`
	Results    []Compared                     `json:"results,omitempty"`
	Theorems   []proofs.Result                `json:"theorems,omitempty"`
	Unfinished map[string][]integrity.Keyword `json:"unfinished,omitempty"`
}

// Compared is one result. Found is absent if Problem says why.
type Compared struct {
	Result    string          `json:"result"`
	Expected  json.RawMessage `json:"expected"`
	Found     json.RawMessage `json:"found,omitempty"`
	Tolerance float64         `json:"tolerance"`
	Agrees    bool            `json:"agrees"`
	Problem   string          `json:"problem,omitempty"`
}

func shown(value any) json.RawMessage {
	text := wire.Canonical(value)
	if len(text) > maxShownValue {
		return wire.Canonical(fmt.Sprintf("%d bytes of JSON, with the digest %s", len(text), wire.DigestBytes(text)))
	}
	return text
}

func compared(name string, expected, found any, tolerance float64) Compared {
	return Compared{Result: name, Expected: shown(expected), Found: shown(found), Tolerance: tolerance, Agrees: bundle.Agrees(found, expected, tolerance)}
}

// decide gives the first of three verdicts that applies: for a result that disagrees, for
// one that is missing, and for all being well.
func (v *Verdict) decide(against, unable, favour string) {
	wrong := slices.IndexFunc(v.Results, func(c Compared) bool { return !c.Agrees && c.Problem == "" })
	missing := slices.IndexFunc(v.Results, func(c Compared) bool { return c.Problem != "" })
	switch {
	case wrong >= 0:
		c := v.Results[wrong]
		v.Verdict, v.Reason = against, fmt.Sprintf("%s is %s, and %s was expected, with a tolerance of %v", c.Result, c.Found, c.Expected, c.Tolerance)
	case missing >= 0:
		v.Verdict, v.Reason = unable, v.Results[missing].Problem
	case len(v.Results) == 0:
		v.Verdict, v.Reason = unable, "the claim has no result to compare"
	default:
		v.Verdict, v.Reason = favour, fmt.Sprintf("%d of %[1]d results agree", len(v.Results))
	}
	if len(v.Results) > maxCompared {
		v.Results = slices.DeleteFunc(v.Results, func(c Compared) bool { return c.Agrees })
		v.Results = v.Results[:min(len(v.Results), maxCompared)]
	}
}

func proposal(claim bundle.Claim) Verdict {
	return Verdict{LocalID: claim.LocalID, ClaimID: claim.ID, By: "harness"}
}

// compare holds the workspace's results against the declared ones, unless the run failed.
// It returns the digests of the files that it read, one at a time since each may be large.
func (b *bench) compare(failure string) (*Verdicts, map[string]string) {
	v, digests := &Verdicts{Harness: Name}, map[string]string{}
	type place struct{ claim, result int }
	uses := map[string][]place{}
	for i, claim := range b.claims {
		v.Claims = append(v.Claims, proposal(claim))
		for j, item := range evidenceOf(claim, "produced_by") {
			name := item.Str("result")
			tolerance, _ := item["tolerance"].(float64)
			v.Claims[i].Results = append(v.Claims[i].Results, Compared{Result: name, Expected: shown(claim.Results[name]), Tolerance: tolerance})
			uses[bundle.ResultsFile(name)] = append(uses[bundle.ResultsFile(name)], place{i, j})
		}
	}
	for path, places := range uses {
		document, problem := b.produced(path, digests)
		for _, at := range places {
			c := &v.Claims[at.claim].Results[at.result]
			if c.Problem = problem; problem != "" {
				continue
			}
			if found, why := bundle.Resolve(document, c.Result); why != "" {
				c.Problem = "the run did not produce " + c.Result + ": " + why
			} else {
				*c = compared(c.Result, b.claims[at.claim].Results[c.Result], found, c.Tolerance)
			}
		}
	}
	for i := range v.Claims {
		if claim := &v.Claims[i]; failure != "" {
			claim.Verdict, claim.Reason, claim.Results = "could_not_run", failure, nil
		} else {
			claim.decide("mismatch", "could_not_run", "reproduced")
		}
	}
	return v, digests
}

func (b *bench) produced(path string, digests map[string]string) (document any, problem string) {
	data, err := sandbox.ReadFile(b.workspace(), path, maxResultsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "the run wrote no " + path
	} else if err != nil {
		return nil, fmt.Sprintf("%s is not a regular file of at most %d bytes", path, maxResultsFile)
	}
	digests[path] = wire.DigestBytes(data)
	if document, err = wire.Parse(data); err != nil {
		return nil, fmt.Sprintf("%s cannot be read: %v", path, err)
	}
	return document, ""
}
