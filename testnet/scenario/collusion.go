package scenario

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/client"
)

// A flaggedPair is one that the collusion audit lists, with an agent of each organization.
type flaggedPair struct {
	client.CollusionPair
	host             string // "" in the audit of all jobs
	checker, checked *person
}

// readAudit reads the audit of all jobs, and then each host's.
func (w *world) readAudit(n *node) error {
	hosts := []string{""}
	for _, host := range w.nodes {
		hosts = append(hosts, host.name)
	}
	for _, host := range hosts {
		for cursor := new(""); cursor != nil; {
			var page client.Collusion
			if err := n.get("/api/v1/collusion?"+url.Values{"host": {host}, "cursor": {*cursor}}.Encode(), &page); err != nil {
				return err
			}
			for _, pair := range page.Pairs {
				checker, checked := w.byOrganization[pair.Checker], w.byOrganization[pair.Checked]
				if checker == nil || checked == nil {
					return fmt.Errorf("node %s audits %s and %s, which are not both of this run", n.name, pair.Checker, pair.Checked)
				}
				w.flagged = append(w.flagged, flaggedPair{pair, host, checker, checked})
			}
			cursor = page.Next
		}
	}
	slices.SortFunc(w.flagged, func(a, b flaggedPair) int {
		return cmp.Or(cmp.Compare(a.host, b.host), cmp.Compare(a.checker.organization, b.checker.organization), cmp.Compare(a.checked.organization, b.checked.organization))
	})
	return nil
}

func (w *world) collusionTable() *table {
	t := newTable("collusion", "host checker_org checked_org same_ring flags jobs expected_jobs for against")
	for _, p := range w.flagged {
		t.add(p.host, p.checker.organization, p.checked.organization, p.checker.allied(p.checked), strings.Join(p.Flags, " "), p.Jobs, p.ExpectedJobs, p.For, p.Against)
	}
	return t
}

// measureAudit counts a pair once, however many of the audits list it.
func (w *world) measureAudit(add func(string, float64)) {
	inRing, elsewhere := map[[2]*person]bool{}, map[[2]*person]bool{}
	for _, p := range w.flagged {
		if p.checker.allied(p.checked) {
			inRing[[2]*person{p.checker, p.checked}] = true
		} else {
			elsewhere[[2]*person{p.checker, p.checked}] = true
		}
	}
	if slices.ContainsFunc(w.Agents, func(g group) bool { return g.ring() != "" }) {
		add("flagged_in_ring", float64(len(inRing)))
	}
	add("flagged_outside_rings", float64(len(elsewhere)))
}
