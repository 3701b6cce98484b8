package rules

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/priority"
)

func at(seconds int) time.Time { return time.Unix(1e9+int64(seconds), 0) }

func TestOrganization(t *testing.T) {
	key := Fact{Ref: Ref{Log: "home"}, Type: "key"}
	identity := func(log, kind, organization string, invitation uint64) Fact {
		return Fact{Ref: Ref{Log: log}, Type: "identity", Kind: kind, Organization: organization, Invitation: invitation}
	}
	for want, facts := range map[string][]Fact{
		"":            {identity("other", "domain", "example.org", 0)},
		"op":          {identity("home", "invited", "op", 2)},
		"home":        {identity("home", "invited", "op", 3)},
		"github:1":    {identity("home", "invited", "op", 3), identity("home", "github", "github:1", 0), identity("home", "sponsored", "example.net", 0)},
		"example.org": {identity("home", "domain", "example.org", 0), identity("home", "github", "github:1", 0)},
	} {
		if got := NewOperator("op", []string{"home"}, append([]Fact{key}, facts...), map[string]int{"home": 2}).Organization; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhichWorkCountsAndWhichIsDisowned(t *testing.T) {
	o := &Operator{Keys: []Fact{
		{Key: "lost"},
		{Key: "thief's", Time: at(40 * day)},
		{Key: "new", Ref: Ref{"home", 90}, Time: at(50 * day), Disowns: &Window{Index: 70, From: at(10 * day)}},
	}}
	work := func(key, log string, index uint64, seconds int) Fact {
		return Fact{Key: key, Ref: Ref{log, 1000}, Time: at(99 * day), Seal: &Seal{Index: index, Time: at(seconds)}}
	}
	for name, c := range map[string]struct {
		work             Fact
		counts, disowned bool
	}{
		"before since":              {work("lost", "home", 69, 30*day), true, false},
		"at since":                  {work("lost", "home", 70, 30*day), true, true},
		"thirty days back":          {work("lost", "other", 0, 20*day), true, true},
		"over thirty days back":     {work("lost", "other", 0, 20*day-1), true, false},
		"a minute after retirement": {work("lost", "other", 0, 40*day+60), true, true},
		"over a minute after":       {work("lost", "other", 0, 40*day+61), false, true},
		"a key rotated in since":    {work("thief's", "other", 0, 45*day), true, true},
		"the new key":               {work("new", "home", 95, 51*day), true, false},
		"a key that was never its":  {work("other", "other", 0, 0), false, false},
	} {
		if counts, disowned := o.Counts(c.work), o.Disowned(c.work); counts != c.counts || disowned != c.disowned {
			t.Errorf("%s: counts %v, disowned %v", name, counts, disowned)
		}
	}
}

func TestHostAndHomeDoNotDependOnOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	times := func() priority.Times {
		return priority.Of(map[string]time.Time{"own": at(r.IntN(3) * 40), []string{"own", "other"}[r.IntN(2)]: at(r.IntN(3) * 40)})
	}
	for range 2000 {
		var openings []Opening
		var keys, choices []Timed
		seals := []*Seal{nil, {Commitment: "one", Salt: priority.Salt([16]byte{}, "b")}, {Commitment: "two"}}
		priorities := []priority.Times{times(), times(), times()}
		for _, log := range []string{"a", "b", "c", "d"} {
			i := r.IntN(len(seals))
			timed := Timed{Fact{Ref: Ref{Log: log}, Seal: seals[i]}, times()}
			if openings, keys = append(openings, Opening{timed, priorities[i]}), append(keys, timed); r.IntN(2) == 0 {
				choices = append(choices, Timed{timed.Fact, times()})
			}
		}
		host, home := Host(openings).Log, Home(keys, choices)
		r.Shuffle(len(keys), func(i, j int) {
			openings[i], openings[j], keys[i], keys[j] = openings[j], openings[i], keys[j], keys[i]
		})
		r.Shuffle(len(choices), func(i, j int) { choices[i], choices[j] = choices[j], choices[i] })
		if Host(openings).Log != host || Home(keys, choices) != home {
			t.Fatalf("the order matters in %+v", openings)
		}
	}
}

func TestChecksKeepTheOrganizationThatMadeThem(t *testing.T) {
	at := func(day int) time.Time { return time.Date(2030, 1, day, 0, 0, 0, 0, time.UTC) }
	identity := func(day int, kind, organization string) Fact {
		return Fact{Ref: Ref{Log: "home"}, Type: "identity", Time: at(day), Kind: kind, Organization: organization}
	}
	o := NewOperator("op", []string{"home"}, []Fact{identity(2, "github", "github:1"), identity(4, "domain", "example.org"), identity(6, "vouched", "github:2")}, nil)
	for day, want := range map[int]string{1: "github:1", 3: "github:1", 4: "example.org", 7: "example.org"} {
		if got := o.OrganizationAt(at(day)); got != want {
			t.Errorf("on day %d it is %s, want %s", day, got, want)
		}
	}
	vote := func(organization string) Verdict {
		return Verdict{Fact: Fact{Operator: "op", Job: "reproduction", Verdict: "reproduced"}, Organization: organization}
	}
	if votes := Votes([]Verdict{vote("github:1"), vote("example.org")}, "reproduction"); len(votes) != 1 {
		t.Errorf("one operator has %d votes", len(votes))
	}
}
