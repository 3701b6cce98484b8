package record

import (
	"encoding/hex"
	"math"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// careerPage is how many of an operator's entries one page covers.
const careerPage = 50

// placeSize is the length of a row's key after its operator.
const placeSize = 8 + wire.ScopeSize + 8

// deed lists a bundle's hash or a pre-registration's ID under its operator, newest first.
func (f *filer) deed(fact rules.Fact, id string) {
	age := kv.Uint(uint64(math.MaxInt64/2 - fact.Time.UnixMilli()))
	f.writes.Set(rowDeed+wire.Scope(fact.Operator)+age+wire.Scope(fact.Log)+kv.Uint(fact.Index), []byte(id))
}

// A Career is one page of what an operator has published and registered, newest first.
type Career struct {
	Bundles []*rules.Bundle
	// Unreported are its pre-registrations whose date has passed with no report, by ID.
	Unreported []Unreported
	Marked     []Marked
	// Next is the cursor of the next page, or "".
	Next string
}

// Unreported is a pre-registration that is overdue.
type Unreported struct {
	ID string
	*rules.Plan
}

// Marked is a claim that rests on refuted or retracted ones, or on more than were examined.
type Marked struct {
	Claim, Bundle string
	Fallen        []string
	Unexamined    bool
}

// Career returns a page of an operator's record, from the start if cursor is "". A page
// ends early once it has examined many claims, so it can be empty and not be the last.
func (r *Record) Career(operator, cursor string, now time.Time) (*Career, error) {
	from, err := hex.DecodeString(cursor)
	if err != nil || cursor != "" && len(from) != placeSize {
		return nil, wire.Refuse(wire.CodeBadRequest, `the cursor is malformed; send the "next" of the page before, or none`)
	}
	return whole(r, func() (*Career, error) {
		var places, ids []string
		err := r.store.Scan(rowDeed+wire.Scope(operator), string(from), func(place string, id []byte) bool {
			places, ids = append(places, place), append(ids, string(id))
			return len(places) <= careerPage
		})
		c, e := new(Career), r.examiner(now)
		for i := 0; i < len(places) && err == nil; i++ {
			if i == careerPage || len(e.claims) >= maxAncestors {
				c.Next = hex.EncodeToString([]byte(places[i]))
				break
			}
			at := rules.Ref{Log: "log:" + unscope(places[i][8:8+wire.ScopeSize]), Index: kv.ParseUint(places[i][8+wire.ScopeSize:])}
			if wire.IsDigest(ids[i]) {
				err = c.addBundle(e, ids[i], at)
			} else {
				err = c.addPlan(e, ids[i], at)
			}
		}
		return c, err
	})
}

// addPlan and addBundle pass over all but the one entry that counts, of several logs'.
func (c *Career) addPlan(e *examiner, id string, at rules.Ref) error {
	plan, err := e.Plan(id)
	if plan != nil && plan.Ref == at && plan.State(e.now) == "unreported" {
		c.Unreported = append(c.Unreported, Unreported{id, plan})
	}
	return err
}

func (c *Career) addBundle(e *examiner, hash string, at rules.Ref) error {
	b, err := e.bundle(hash)
	if err != nil || b == nil || b.Host.Ref != at {
		return err
	}
	c.Bundles = append(c.Bundles, b)
	claims, err := e.Claims(b)
	for _, id := range claims {
		bundles, err := e.claim(id)
		if err != nil {
			return err
		}
		if len(bundles) == 0 || bundles[0].Hash != hash {
			continue // it is listed with its first publication, which may be another operator's
		}
		fallen, more, err := e.beneath(id, bundles)
		if err != nil {
			return err
		}
		if len(fallen) > 0 || more {
			c.Marked = append(c.Marked, Marked{id, hash, fallen, more})
		}
	}
	return err
}
