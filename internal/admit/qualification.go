package admit

import (
	"context"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/qualify"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// An operator's home holds its test items as a host holds real jobs. It says in its offer whether
// one is held or due, and the member that took the request decides when to ask for it.

var testItems = service[assignment]{"test-items", (*Door).testItem}

func (d *Door) gated() bool {
	return d.Federation.Config().Rules.Qualification == federation.QualificationOn
}

func (d *Door) testItem(ctx context.Context, body wire.Object) (*assignment, error) {
	return d.give(ctx, body, true)
}

// itemAt asks a home for an item. If the operator has just been given a job there, it is that.
func (d *Door) itemAt(ctx context.Context, home string, body wire.Object) (*client.Job, error) {
	assigned, err := testItems.at(ctx, d, home, body)
	if err != nil || assigned.Job == nil {
		return nil, err
	}
	return d.linked(assigned.Job, home), nil
}

// held returns the subject of the job or the item that an operator holds here, or "".
func (d *Door) held(operator, job string) (subject string, isItem bool, err error) {
	if subject, err = d.Rounds.Held(operator, job); subject != "" || err != nil {
		return subject, false, err
	}
	subject, err = d.Qualification.Held(operator, job)
	return subject, subject != "", err
}

// testComesFirst reports whether to ask for an item before real work. Where the test gates work it
// must, or screens alone could keep a verifier from ever reaching the level that reviews need.
func (d *Door) testComesFirst(test *qualify.Standing, offers map[string]*offer) bool {
	for _, offer := range offers {
		if offer.Held {
			return false
		}
	}
	return test != nil && (test.Held || test.Due && d.gated())
}

// explain adds to a no-job answer what the test has to do with it. test is nil if the home
// did not say.
func (d *Door) explain(none map[string]any, test *qualify.Standing, o *rules.Operator, request wire.Object) error {
	passed, err := d.Qualification.Gate(o, request.Str("model_family"), request.Str("model"))
	if err != nil {
		return err
	}
	shutOut := passed != nil && passed.Level == 0
	switch home, _ := d.Federation.Config().MemberByLog(o.Home); {
	case test != nil && test.Wait != nil:
		none["qualification"] = test.Wait
		if at, ok := wire.ParseTime(test.Wait.RetakeAt); ok && shutOut {
			none["retry_after_seconds"] = int(min(max(at.Sub(d.Ledger.Wall()), noJobPause*time.Second), time.Hour).Seconds())
		}
	case test != nil || !shutOut:
	case home.Until != nil || len(home.Addresses) == 0 && d.here(o.Home) != nil:
		none["qualification"] = client.QualificationWait{Message: "This model has not passed the qualification test, and its operator's home, " +
			d.Identity.Describe(o.Home) + ", is retired or only followed, so it gives none. Register a new key at a member."}
	default:
		return wire.Refuse(wire.CodeUnavailable, "this model must take the qualification test at its operator's home, %s, and this node cannot reach that; try again later, or ask there",
			d.Identity.Describe(o.Home)).After(noJobPause)
	}
	return nil
}
