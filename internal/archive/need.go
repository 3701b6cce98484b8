package archive

import (
	"errors"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/rules"
)

// A need is why this node has, or may fetch, a large file.
type need struct {
	// unread is set while the record cannot say, as just after it was rebuilt.
	unread bool
	owners []string
	// owner is one for which the file may be served, or "", and log is where that was logged.
	owner, log string
	// kept is set if the file must be here whatever the quota, as it is in any doubt.
	kept bool
}

// A standing is what one owner asks of its files.
type standing struct {
	log     string // "" unless they may be served
	keepAll bool
	keep    []string // what the record reads again and again
}

// standings remembers owners for the length of one sweep over many files.
type standings map[string]standing

func (a *Archive) needOf(digest string, known standings) (n need, err error) {
	if n.owners, err = a.Custody.Owners(digest); err != nil {
		return n, err
	}
	for _, owner := range n.owners {
		s, ok := known[owner]
		if !ok {
			if s, err = a.standingOf(owner); err != nil {
				return n, err
			}
			known[owner] = s
		}
		if n.kept = n.kept || s.keepAll || slices.Contains(s.keep, digest); n.owner == "" && s.log != "" {
			n.owner, n.log = owner, s.log
		}
	}
	n.unread = n.kept && n.owner == ""
	n.kept = n.kept || n.owner == "" // it is for erasure to remove
	return n, nil
}

func (a *Archive) standingOf(owner string) (standing, error) {
	if place, ok := strings.CutPrefix(owner, files.EvidenceOwner("")); ok {
		return a.evidenceStanding(rules.ParseRef(place))
	}
	b, err := a.Record.Bundle(owner)
	switch {
	case b == nil:
		return standing{keepAll: true}, err
	case !b.Readable():
		return standing{keepAll: !b.Down() || b.Doubtful || b.Unsure}, nil
	}
	paths, err := a.fileMap(owner)
	return standing{b.Host.Log, a.keeps(b.Host.Log) || err != nil, []string{owner, paths["manifest.json"], paths["claims.json"], paths["paper.md"]}}, nil
}

func (a *Archive) evidenceStanding(ref rules.Ref) (standing, error) {
	if ref.Index >= a.Ledger.Counted(ref.Log) {
		return standing{keepAll: true}, nil
	}
	leaf, err := a.Ledger.Leaf(ref.Log, ref.Index)
	e, standingErr := a.Record.EvidenceOf(ref, leaf.Obj("entry"))
	if err := errors.Join(err, standingErr); e == nil || err != nil || !e.Allowed {
		return standing{keepAll: e == nil || !e.Down}, err
	}
	return standing{ref.Log, a.keeps(ref.Log), []string{e.Digest}}, nil
}

// keeper returns the log whose node keeps the files of what a log hosted: its own, or its heir's.
func (a *Archive) keeper(log string) string {
	var hosted rules.Bundle
	hosted.Host.Log = log
	return a.Record.Decider(&hosted)
}

// keeps reports whether this node keeps all the files of what a log hosted. Every member keeps
// those of one that left with no successor, or all might drop them at once.
func (a *Archive) keeps(log string) bool {
	keeper := a.keeper(log)
	return keeper == a.Ledger.Own().ID() || a.Quota.Member && a.Retired(keeper)
}

// OnDemand reports whether the store may rightly lack a file that some owner needs, because a
// quota left it out. A check of the store passes over such a file if it is absent.
func (a *Archive) OnDemand(digest string) (bool, error) {
	size, err := a.Custody.Spared(digest)
	return size > 0, err
}
