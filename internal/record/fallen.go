package record

import (
	"time"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxAncestors is how many of the claims beneath one are examined. One examiner reads
// at most twice as many, for however many claims it is asked about.
const maxAncestors = 1000

// An examiner remembers the claims that it has read, since many rest on the same ones.
type examiner struct {
	*Record
	now    time.Time
	claims map[string]examined
}

type examined struct {
	fallen bool
	// read is false for a claim whose files this node has not read, and whose dependencies
	// it could therefore not know after a rebuild.
	read bool
}

func (r *Record) examiner(now time.Time) *examiner { return &examiner{r, now, map[string]examined{}} }

// Fallen returns the refuted or retracted claims that a claim rests on, nearest
// first, and whether it rests on more than were examined.
func (r *Record) Fallen(id string, bundles []*rules.Bundle, now time.Time) (fallen []string, more bool, err error) {
	return r.examiner(now).beneath(id, bundles)
}

func (e *examiner) beneath(id string, bundles []*rules.Bundle) (fallen []string, more bool, err error) {
	fallen = []string{}
	queue, seen := []string{id}, map[string]bool{id: true}
	claim := examined{read: contentsOfAny(bundles) != nil}
	for i := 0; i < len(queue); i++ {
		if i > 0 {
			var known bool
			if claim, known = e.claims[queue[i]]; !known && len(e.claims) >= 2*maxAncestors {
				return fallen, true, nil
			} else if !known {
				if claim, err = e.examine(queue[i]); err != nil {
					return nil, false, err
				}
			}
		}
		if claim.fallen {
			fallen = append(fallen, queue[i])
		}
		if !claim.read {
			continue
		}
		err := e.store.Scan(rowRests+wire.Scope(queue[i]), "", func(scope string, _ []byte) bool {
			if dependency := "claim:" + unscope(scope); !seen[dependency] {
				if more = len(queue) > maxAncestors; !more {
					queue, seen[dependency] = append(queue, dependency), true
				}
			}
			return !more
		})
		if err != nil {
			return nil, false, err
		}
	}
	return fallen, more, nil
}

func (e *examiner) examine(id string) (claim examined, err error) {
	bundles, err := e.Claim(id)
	if err == nil && len(bundles) > 0 {
		var c *rules.Claim
		if c, err = e.Dossier(id, bundles); err == nil {
			claim = examined{c.StandingAt(e.now).Fallen(), contentsOfAny(bundles) != nil}
		}
	}
	e.claims[id] = claim
	return claim, err
}
