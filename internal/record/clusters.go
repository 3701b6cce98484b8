package record

import (
	"cmp"
	"slices"

	"github.com/sjnode/sjnode/internal/priority"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxCluster     = 100 // claims shown; twice as many are examined
	maxComparisons = 64  // read for one claim
)

// duplicateCheck files one under its bundle, and under each claim that it finds restated.
func (f *filer) duplicateCheck(fact rules.Fact, entry wire.Object) {
	fact.Verdict = "could_not_judge" // which is no vote
	for _, item := range entry.List("pairs") {
		pair := item.(wire.Object)
		if pair.Str("verdict") != "could_not_judge" {
			fact.Verdict = ""
		}
		if pair.Str("verdict") == "restates" {
			f.file(ofRestated, pair.Str("earlier"), pointer(fact))
		}
	}
	f.file(ofDuplicates, fact.Bundle, fact)
}

// A Cluster is a claim with those that say the same.
//
// Each claim joins only the earliest that it restates, and only checks of its own author's
// bundles decide that. So a later claim cannot join two clusters, and no log can take
// priority from a claim that it does not host.
type Cluster struct {
	// Claims are in order of priority. More is set if some are left out.
	Claims []string
	More   bool
	// Settled is set when two logs held the first before any other author's was logged.
	Settled bool
	// Restates and Comparisons are those of the claim that was asked about.
	Restates    string
	Comparisons []rules.Comparison
}

// clusterer remembers what one reading of a cluster has examined.
type clusterer struct {
	*Record
	bundles     map[string][]*rules.Bundle    // by claim
	comparisons map[string][]rules.Comparison // by bundle
	parents     map[string]string
}

// Cluster returns a claim's cluster. bundles are those that [Record.Claim] returned for it.
func (r *Record) Cluster(id string, bundles []*rules.Bundle) (*Cluster, error) {
	c := clusterer{r, map[string][]*rules.Bundle{id: bundles}, map[string][]rules.Comparison{}, map[string]string{}}
	return whole(r, func() (*Cluster, error) {
		// Its line comes first, so that a cluster that is cut short still has it.
		cluster := &Cluster{Claims: []string{id}}
		for last := id; len(cluster.Claims) < maxCluster; {
			var err error
			if last, err = c.parent(last); err != nil {
				return nil, err
			} else if last == "" {
				break
			}
			cluster.Claims = append(cluster.Claims, last)
		}
		for i := 0; i < len(cluster.Claims) && !cluster.More; i++ {
			if err := c.gather(cluster, cluster.Claims[i]); err != nil {
				return nil, err
			}
		}
		slices.SortFunc(cluster.Claims, c.compare)
		first := c.bundles[cluster.Claims[0]][0]
		cluster.Settled = !first.Host.Priority.Corroborated.IsZero()
		for _, claim := range cluster.Claims {
			if b := c.bundles[claim][0]; b.Author.ID != first.Author.ID && !priority.Settled(first.Host.Priority, b.Host.Priority) {
				cluster.Settled = false
			}
		}
		var err error
		cluster.Restates = c.parents[id]
		cluster.Comparisons, err = c.ofClaim(id)
		return cluster, err
	})
}

func (c clusterer) compare(a, b string) int {
	return cmp.Or(rules.Precedence(c.bundles[a][0], c.bundles[b][0]), cmp.Compare(a, b))
}

// gather adds the claims that have joined one.
func (c clusterer) gather(cluster *Cluster, earlier string) error {
	facts, err := c.firstFacts(ofRestated, earlier, maxCluster)
	if err != nil {
		return err
	}
	for _, f := range facts {
		if cluster.More = len(cluster.Claims) >= maxCluster || len(c.comparisons) >= 2*maxCluster; cluster.More {
			return nil
		}
		b, err := c.bundle(f.Bundle)
		if err != nil {
			return err
		} else if b == nil {
			continue
		}
		comparisons, err := c.ofBundle(b)
		if err != nil {
			return err
		}
		for _, comparison := range comparisons {
			if comparison.Earlier != earlier || slices.Contains(cluster.Claims, comparison.Claim) {
				continue
			}
			if parent, err := c.parent(comparison.Claim); err != nil {
				return err
			} else if parent != earlier {
				continue
			}
			if cluster.More = len(cluster.Claims) >= maxCluster; cluster.More {
				return nil
			}
			cluster.Claims = append(cluster.Claims, comparison.Claim)
		}
	}
	return nil
}

func (c clusterer) holding(id string) (bundles []*rules.Bundle, err error) {
	bundles, known := c.bundles[id]
	if !known {
		bundles, err = c.claim(id)
		c.bundles[id] = bundles
	}
	return bundles, err
}

// parent returns the earliest claim that one restates, or "". It comes strictly before,
// so there can be no cycle.
func (c clusterer) parent(id string) (string, error) {
	parent, known := c.parents[id]
	if known {
		return parent, nil
	}
	comparisons, err := c.ofClaim(id)
	for _, earlier := range rules.Restated(comparisons) {
		bundles, err := c.holding(earlier)
		if err != nil {
			return "", err
		}
		if len(bundles) > 0 && rules.Precedence(bundles[0], c.bundles[id][0]) < 0 && (parent == "" || c.compare(earlier, parent) < 0) {
			parent = earlier
		}
	}
	c.parents[id] = parent
	return parent, err
}

// ofClaim returns the comparisons of a claim in its author's bundles, in record order.
func (c clusterer) ofClaim(id string) (found []rules.Comparison, err error) {
	bundles, err := c.holding(id)
	for _, b := range bundles {
		if b.Author.ID != bundles[0].Author.ID {
			continue
		}
		comparisons, err := c.ofBundle(b)
		if err != nil {
			return nil, err
		}
		for _, comparison := range comparisons {
			if comparison.Claim == id {
				found = append(found, comparison)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b rules.Comparison) int { return rules.Compare(a.Fact, b.Fact) })
	return found[:min(len(found), maxComparisons)], err
}

func (c clusterer) ofBundle(b *rules.Bundle) ([]rules.Comparison, error) {
	comparisons, known := c.comparisons[b.Hash]
	if known {
		return comparisons, nil
	}
	checks, err := c.checks(ofDuplicates, b)
	for _, check := range checks {
		leaf, err := c.ledger.Leaf(check.Log, check.Index)
		if err != nil {
			return nil, err
		}
		for _, item := range leaf.Obj("entry").List("pairs") {
			pair := item.(wire.Object)
			check.Verdict = pair.Str("verdict")
			comparisons = append(comparisons, rules.Comparison{Verdict: check, Claim: pair.Str("claim"), Earlier: pair.Str("earlier")})
		}
	}
	c.comparisons[b.Hash] = comparisons
	return comparisons, err
}
