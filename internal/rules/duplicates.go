package rules

import "slices"

// A Comparison is one pair of a duplicate check that counts, with the pair's verdict.
type Comparison struct {
	Verdict
	Claim, Earlier string
}

// Restated returns the earlier claims that a claim is confirmed to restate, sorted: those
// for which more organizations say "restates" than "distinct". The comparisons are that
// claim's, in record order.
func Restated(comparisons []Comparison) (confirmed []string) {
	verdicts := map[string][]Verdict{}
	for _, c := range comparisons {
		verdicts[c.Earlier] = append(verdicts[c.Earlier], c.Verdict)
	}
	for earlier, all := range verdicts {
		if votes := Votes(all, "duplicate_check"); count(votes, "restates") > count(votes, "distinct") {
			confirmed = append(confirmed, earlier)
		}
	}
	slices.Sort(confirmed)
	return confirmed
}
