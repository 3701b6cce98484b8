package doctor

import (
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/ledger"
)

// maxDrift is far more than a synchronised clock strays, and well short of where a node stops.
const maxDrift = 5 * time.Second

const synchronise = "synchronise the clock, as with: timedatectl set-ntp true"

// checkClock compares this machine's clock with the median of the members'. Of two
// middle ones it takes the nearer, so that one wrong peer is not blamed on this node.
func checkClock(r *Report, visits []*visit) {
	visits = slices.DeleteFunc(slices.Clone(visits), func(v *visit) bool { return v.self || v.ahead == nil })
	t := r.on("clock", "")
	if len(visits) == 0 {
		t.skip("no other member answered, so there is nothing to compare it with")
		return
	}
	var all []time.Duration
	for _, v := range visits {
		all = append(all, *v.ahead)
	}
	slices.Sort(all)
	ahead, fix := all[len(all)/2], synchronise
	if other := all[(len(all)-1)/2]; other.Abs() < ahead.Abs() {
		ahead = other
	}
	if len(visits) == 1 {
		fix += "; if it is right, then that of " + visits[0].Name + " is wrong"
	}
	switch {
	case ahead > ledger.MaxAhead:
		t.add(Fail, fix, "it is %s the members'; beyond %v, the node signs nothing", apart(ahead), ledger.MaxAhead)
	case ahead < -ledger.MaxAhead:
		t.add(Fail, fix, "it is %s the members'; beyond %v, their entries wait", apart(ahead), ledger.MaxAhead)
	case ahead.Abs() > maxDrift:
		t.add(Warn, fix, "it is %s the members'", apart(ahead))
	default:
		t.ok("it is within %v of the members'", maxDrift)
	}
	for _, v := range visits {
		if off := ahead - *v.ahead; off.Abs() > maxDrift {
			r.on("clock", v.Name).add(Warn, v.mend("%s", synchronise), "it is %s the other members'", apart(off))
		}
	}
}

func apart(ahead time.Duration) string {
	if ahead < 0 {
		return ahead.Abs().Round(time.Second).String() + " behind"
	}
	return ahead.Round(time.Second).String() + " ahead of"
}
