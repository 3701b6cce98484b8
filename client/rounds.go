package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// maxRoundPages bounds what is read of one member, since it could claim to have no end.
const maxRoundPages = 1000

// RoundList is an author's bundles at every member.
type RoundList struct {
	// Rounds are newest first.
	Rounds    []HostedRound `json:"rounds"`
	Unreached []Unreached   `json:"unreached"`
}

// HostedRound is a round, with the name and the log ID of its host.
type HostedRound struct {
	Round
	HostName string `json:"host_name"`
	Host     string `json:"host"`
}

// Unreached is a member that did not give its whole answer.
type Unreached struct {
	Name    string `json:"name"`
	Log     string `json:"log"`
	Problem string `json:"problem"`
}

// Rounds returns the rounds of one of the agent's bundles or, given "", of them all. It
// asks each member itself, since a relay would learn of sealed work. It fails if no
// member answers, or none has the bundle.
func (a *Agent) Rounds(ctx context.Context, bundle string) (*RoundList, error) {
	f, err := a.client.hosts(ctx)
	if err != nil {
		return nil, err
	}
	return a.rounds(ctx, f, bundle)
}

// hosts is Federation, with the URL that is known to work for the node that answered.
func (c *Client) hosts(ctx context.Context) (*Federation, error) {
	f, via, err := c.federation(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(f.Members, func(m Member) bool { return m.Self }); i >= 0 {
		f.Members[i].URL = via
	}
	return f, nil
}

func (a *Agent) rounds(ctx context.Context, f *Federation, bundle string) (*RoundList, error) {
	hosts := slices.DeleteFunc(slices.Clone(f.Members), func(m Member) bool { return !m.takesWork() })
	if len(hosts) == 0 {
		return nil, f.noWriter()
	}
	found, failures := make([][]HostedRound, len(hosts)), make([]error, len(hosts))
	var wg sync.WaitGroup
	for i, host := range hosts {
		wg.Go(func() { found[i], failures[i] = a.roundsAt(ctx, host, bundle) })
	}
	wg.Wait()
	list := &RoundList{Rounds: append([]HostedRound{}, slices.Concat(found...)...), Unreached: []Unreached{}}
	slices.SortStableFunc(list.Rounds, func(x, y HostedRound) int { return cmp.Compare(y.SealedAt, x.SealedAt) })
	var problems []string
	for i, err := range failures {
		if err != nil {
			list.Unreached = append(list.Unreached, Unreached{hosts[i].Name, hosts[i].Log, err.Error()})
			problems = append(problems, wire.Printable(hosts[i].Name+": "+err.Error()))
		}
	}
	switch {
	case len(list.Rounds) > 0:
	case len(problems) == len(hosts):
		return nil, failures[max(0, slices.IndexFunc(failures, final))]
	case bundle != "" && len(problems) > 0:
		return nil, fmt.Errorf("no member that answered has this bundle of yours; try again when these can be reached:\n  %s", strings.Join(problems, "\n  "))
	case bundle != "":
		return nil, &Error{Code: string(wire.CodeNotFound), Message: `no member has this bundle of yours; "sjnode rounds" lists those that they have. ` +
			"If it is public, its round was lost when its host was restored or retired: to have it checked further, publish a correction, with --host and that host if it is still a member"}
	}
	return list, nil
}

// roundsAt picks the bundle out here. To name it in the call would tell every member
// whose it is, and its verifiers know its hash.
func (a *Agent) roundsAt(ctx context.Context, host Member, bundle string) (rounds []HostedRound, err error) {
	base, err := wire.NodeURL(host.URL)
	if err != nil {
		return nil, errors.New("it has no public URL; give its address as the node")
	}
	call := wire.Object{"type": "rounds_request", "log": host.Log}
	for range maxRoundPages {
		var page struct {
			Rounds []Round `json:"rounds"`
			More   bool    `json:"more"`
		}
		if err := a.client.call(ctx, callTimeout, base+"/api/v1/rounds", wire.Object{"entry": a.call(call)}, &page); err != nil {
			return rounds, err
		}
		for _, round := range page.Rounds {
			if bundle == "" || round.Bundle == bundle {
				rounds = append(rounds, HostedRound{round, host.Name, host.Log})
			}
			call["before"] = float64(round.Index)
		}
		if !page.More || len(page.Rounds) == 0 || bundle != "" && len(rounds) > 0 {
			return rounds, nil
		}
	}
	return rounds, fmt.Errorf("it has more than %d pages of rounds", maxRoundPages)
}

// Void gives up a sealed bundle for good, at each reachable host that has it, and returns
// a receipt from each. A void names its author on the log. Jobs not yet done are refunded.
// Voiding again returns the first receipts.
func (a *Agent) Void(ctx context.Context, bundle string) (receipts []*protocol.Receipt, err error) {
	if err := checkID("sha256", "bundle", bundle); err != nil { // "" would match them all
		return nil, err
	}
	f, err := a.client.hosts(ctx)
	if err != nil {
		return nil, err
	}
	list, err := a.rounds(ctx, f, bundle)
	if err != nil {
		return nil, err
	}
	for _, round := range list.Rounds {
		if round.State != "sealed" && round.Reason != "voided" {
			continue
		}
		entry := a.entry("author", wire.Object{"type": "void", "sealed": float64(round.Index)})
		receipt, err := ask[protocol.Receipt](ctx, a.client.only(f.url(round.Host)), entriesRoute, wire.Object{"entry": entry, "log": round.Host})
		if err == nil {
			err = f.verifyEntry(receipt, entry, "author", "sealed")
		}
		if err != nil {
			return receipts, err
		}
		receipts = append(receipts, receipt)
	}
	switch {
	case len(receipts) > 0:
		return receipts, nil
	case slices.ContainsFunc(list.Rounds, func(r HostedRound) bool { return r.State == "open" }):
		return nil, &Error{Code: string(wire.CodeConflict), Message: "the bundle has opened, and only sealed work can be voided; retract it, or publish a correction"}
	}
	return nil, &Error{Code: string(wire.CodeConflict), Message: "the bundle is already withdrawn (" + list.Rounds[0].Reason + "), so there is nothing to void"}
}

// Appeal prepays more reproductions of a bundle whose reproduction has failed.
// Appealing again changes nothing.
func (a *Agent) Appeal(ctx context.Context, bundle string) (*Appeal, error) {
	if err := checkID("sha256", "bundle", bundle); err != nil {
		return nil, err
	}
	appeal := new(Appeal)
	err := a.client.each(ctx, func(base string) error {
		return a.client.call(ctx, callTimeout, base+"/api/v1/appeals", wire.Object{"entry": a.call(wire.Object{"type": "appeal_request", "bundle": bundle})}, appeal)
	})
	if err != nil {
		return nil, err
	}
	return appeal, nil
}

func checkID(prefix, what, id string) error {
	var issues wire.Issues
	wire.ID(prefix)(id, wire.Pointer("").Member(what), &issues)
	return refusalOf(wire.CodeInvalidEntry, "the call", issues)
}
