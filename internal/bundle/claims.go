package bundle

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

// Claim is one claim of a bundle. In a refused bundle, what could not be worked
// out is empty.
type Claim struct {
	LocalID, ID, AssertionDigest string

	DependsOn []string    // claim IDs, sorted
	Value     wire.Object // as in claims.json
	Results   wire.Object // the declared value of each result that it names
}

// ClaimTypes are the values of a claim's "type".
var ClaimTypes = []string{"empirical", "theoretical", "methodological", "replication", "negative_result", "resource"}

var (
	// IsLocalID reports whether a text has the form of a claim's local ID.
	IsLocalID    = regexp.MustCompile(`\A[A-Za-z][A-Za-z0-9_-]*\z`).MatchString
	isResultName = regexp.MustCompile(`\A[^./]+(\.[^.]+)+\z`).MatchString

	localID    = wire.Value(`a local ID such as "C1": a letter, then letters, digits, "_" or "-"`, IsLocalID)
	resultName = wire.Value(`a result name such as "R1.mean", for the member "mean" of results/R1.json`, isResultName)
	tolerance  = wire.Value("a number of 0 or more", func(f float64) bool { return f >= 0 })
)

// evidenceKinds are told apart by the member that names a file.
var evidenceKinds = []struct {
	member, folder string
	schema         wire.Schema
}{
	{"produced_by", "code/", wire.Closed(wire.Members{"result": resultName, "produced_by": under("code/"), "tolerance?": tolerance})},
	{"measured", "data/", wire.Closed(wire.Members{"result": resultName, "measured": under("data/"), "tolerance?": tolerance})},
	{"proof", "proofs/", wire.Closed(wire.Members{"proof": under("proofs/"), "theorem": wire.Text(500), "checker": wire.Enum("lean4", "rocq")})},
}

func evidenceSchema(v any, at wire.Pointer, issues *wire.Issues) {
	item, _ := v.(wire.Object)
	for _, kind := range evidenceKinds {
		if item.Has(kind.member) {
			kind.schema(v, at, issues)
			return
		}
	}
	issues.Add(at, "this is not a computation, a measurement or a proof",
		`write an object with "result" and "produced_by", with "result" and "measured", or with "proof", "theorem" and "checker"`)
}

var claimSchema = wire.Closed(wire.Members{
	"local_id":  localID,
	"type":      wire.Enum(ClaimTypes...),
	"core":      wire.Bool,
	"statement": wire.Text(wire.Unbounded),
	"evidence":  wire.Array(evidenceSchema, 0, wire.Unbounded),
	"depends_on": wire.Array(wire.Value(`the local ID of a claim in this file, or "claim:" and 64 lowercase hex digits`, func(s string) bool {
		return wire.IsID("claim", s) || IsLocalID(s)
	}), 0, wire.Unbounded),
	"falsified_if?": wire.Text(wire.Unbounded),
	"confidence":    wire.Value("a number from 0 to 1", func(f float64) bool { return 0 <= f && f <= 1 }),
})

// claimSet is a claims file on its way to claim IDs. Each step judges as much
// of each claim as is well formed, so that one problem hides no other.
type claimSet struct {
	claims     []*draft
	byLocalID  map[string]*draft
	order      []*draft // each after those it depends on
	wellFormed bool     // the whole file passed its schema
	issues     wire.Issues
}

type draft struct {
	Claim
	at      wire.Pointer
	broken  bool // it can have no ID
	visited bool
}

func (s *claimSet) refuse(c *draft, at wire.Pointer, message, remedy string) {
	c.broken = true
	s.issues.Add(at, message, remedy)
}

// newClaimSet applies the rules that need only claims.json.
func newClaimSet(v any) *claimSet {
	s := &claimSet{byLocalID: map[string]*draft{}}
	s.issues = list(wire.Any, 1, MaxClaims).Check(v)
	for i, item := range examined(v, MaxClaims) {
		c := &draft{at: root.Index(i)}
		var found wire.Issues
		claimSchema(item, c.at, &found)
		s.issues.Append(found...)
		c.broken = len(found) > 0
		if c.Value, _ = item.(wire.Object); c.Value == nil {
			continue
		}
		if evidence := c.Value.List("evidence"); c.Value.Type() == "empirical" && evidence != nil && len(evidence) == 0 {
			s.refuse(c, c.at.Member("evidence"), "an empirical claim has no evidence", "add a computation or a measurement, or change the claim's type")
		}
		c.LocalID, c.Results = c.Value.Str("local_id"), wire.Object{}
		if !c.broken {
			c.AssertionDigest = wire.Digest(wire.Object{"type": c.Value["type"], "statement": c.Value["statement"]})
		}
		s.claims = append(s.claims, c)
	}
	s.wellFormed = len(s.issues) == 0
	s.link()
	return s
}

// link orders the claims by their dependencies. The protocol reports the
// graph's errors at the root, so their messages say where they are.
func (s *claimSet) link() {
	for _, c := range s.claims {
		if first := s.byLocalID[c.LocalID]; first != nil {
			s.refuse(c, root, fmt.Sprintf("the claims at %s and %s have the same local_id, %s", first.at, c.at, wire.Quote(c.LocalID)),
				"give each claim its own")
		} else if c.LocalID != "" {
			s.byLocalID[c.LocalID] = c
		}
	}
	for _, c := range s.claims {
		s.visit(c, nil)
	}
}

func (s *claimSet) visit(c *draft, trail []*draft) {
	if i := slices.Index(trail, c); i >= 0 {
		s.refuse(c, root, "the claims depend on one another in a circle: "+describeCycle(trail[i:]), "remove one of these from depends_on")
	}
	if c.visited {
		return
	}
	c.visited = true
	trail = append(trail, c)
	for _, name := range sortedSet(c.Value.Strs("depends_on")) {
		if !IsLocalID(name) {
			continue
		}
		if dependency := s.byLocalID[name]; dependency != nil {
			s.visit(dependency, trail)
		} else {
			s.refuse(c, root, fmt.Sprintf("the claim at %s depends on %s, which is no claim's local_id", c.at, wire.Quote(name)),
				`correct it in depends_on; a claim of another bundle is named by its full "claim:" ID`)
		}
	}
	s.order = append(s.order, c)
}

func describeCycle(cycle []*draft) string {
	var b strings.Builder
	for _, c := range cycle[:min(len(cycle), MaxClaims)] {
		b.WriteString(wire.Quote(c.LocalID) + " → ")
	}
	return b.String() + wire.Quote(cycle[0].LocalID)
}

func sortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}

// identify gives an ID to every claim that can have one. Without the
// verification inputs, those that rest on evidence get none.
func (s *claimSet) identify(inputs string) {
	for _, c := range s.order {
		hasEvidence := len(c.Value.List("evidence")) > 0
		if c.broken || hasEvidence && inputs == "" {
			continue
		}
		ids := c.Value.Strs("depends_on")
		for i, name := range ids {
			if IsLocalID(name) {
				ids[i] = s.byLocalID[name].ID
			}
		}
		if slices.Contains(ids, "") {
			continue
		}
		c.DependsOn = append([]string{}, sortedSet(ids)...)
		preimage := c.Value.Without("local_id")
		preimage["depends_on"] = wire.Strings(c.DependsOn)
		if hasEvidence {
			preimage["verification_inputs"] = inputs
		}
		if len(c.Results) > 0 {
			preimage["results"] = c.Results
		}
		c.ID = "claim:" + wire.Hash(wire.Canonical(preimage))
	}
}

// refuseTwins refuses claims that differ only in their local IDs.
func (s *claimSet) refuseTwins() {
	byID := map[string]*draft{}
	for _, c := range s.claims {
		if first := byID[c.ID]; first != nil {
			s.issues.Add(c.at, "this claim has the same content as "+wire.Quote(first.LocalID)+", and so the same ID", "remove one of the two")
		} else if c.ID != "" {
			byID[c.ID] = c
		}
	}
}

// measured reports whether any claim has a measurement.
func (s *claimSet) measured() bool {
	for _, c := range s.claims {
		for _, item := range each[wire.Object](c.Value.List("evidence")) {
			if item.Has("measured") {
				return true
			}
		}
	}
	return false
}

// followed returns the ledger's work that the bundle follows: the claims that
// it replicates and the plans that it cites.
func (s *claimSet) followed(references []string) map[string]bool {
	set := map[string]bool{}
	for _, c := range s.claims {
		for _, id := range c.Value.Strs("depends_on") {
			if c.Value.Type() == "replication" && wire.IsID("claim", id) {
				set[id] = true
			}
		}
	}
	for _, id := range references {
		if wire.IsID("prereg", id) {
			set[id] = true
		}
	}
	return set
}
