package people

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/mail"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// MaxAgents is how many one account lists.
	MaxAgents = 50
	// An agent may have maxRequests addresses mailed in requestTime, for which each link works.
	requestTime = 3 * day
	maxRequests = 3
)

// A request is remembered until it lapses, even once it is used, so that the same call again
// sends nothing.
type request struct {
	// Address is a keyed hash.
	Address string
	// Key is the operator's at the time. A link dies with it, or a stolen key's would outlast its recovery.
	Key   string
	Until time.Time
	// Used is set on the one whose link was followed, and Void on those that were waiting then.
	Used bool `json:",omitempty"`
	Void bool `json:",omitempty"`
}

func (d *Desk) requests(rows kv.Getter, o *rules.Operator) ([]request, error) {
	all, err := kv.GetJSON[[]request](rows, rowRequests+o.ID)
	if all == nil {
		return nil, err
	}
	return slices.DeleteFunc(*all, func(r request) bool { return r.Key != o.Key().Key || !d.Ledger.Now().Before(r.Until) }), nil
}

func (d *Desk) addressHash(email string) string {
	return d.Ledger.Secret("address " + strings.ToLower(email))
}

// Lister returns the person whose account lists an operator, or nil.
func (d *Desk) Lister(operator string) (*Person, error) {
	return by(d.Ledger.State(), rowAgent+operator)
}

// RequestListing mails a link to an address, for an operator whose home this is and that has
// signed for it. The answer is the same whether or not the address is any person's.
//
// A listed operator may ask at another address, since its account may be lost, or be that of
// whoever had stolen its key.
func (d *Desk) RequestListing(ctx context.Context, o *rules.Operator, email string) (*client.AccountRequest, error) {
	site, err := d.Site()
	if err != nil {
		return nil, err
	}
	var listed Profile
	lister, err := d.Lister(o.ID)
	if lister != nil {
		listed, err = d.Profile(lister)
	}
	if err != nil {
		return nil, err
	}
	asked, isNew := request{Address: d.addressHash(email), Key: o.Key().Key, Until: d.Ledger.Now().Add(requestTime)}, false
	reply := &client.AccountRequest{Operator: o.ID, Home: o.Home, Status: "mailed"}
	err = d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		all, err := d.requests(tx, o)
		switch i := slices.IndexFunc(all, func(r request) bool { return r.Address == asked.Address && !r.Void }); {
		case err != nil:
			return err
		case lister != nil && (strings.EqualFold(listed.Email, email) || i >= 0 && all[i].Used):
			reply.Status = "listed"
			return nil
		case i >= 0 && all[i].Used:
			return wire.Refuse(wire.CodeConflict, "that person has listed this operator and removed it; it can ask them again at %s", wire.FormatTime(all[i].Until))
		case i >= 0:
			asked = all[i]
			return nil
		case len(all) >= maxRequests:
			return wire.Refuse(wire.CodeRateLimited, "this operator has had %d addresses mailed; try again at %s", maxRequests, wire.FormatTime(all[0].Until)).
				After(1 + int(all[0].Until.Sub(d.Ledger.Now()).Seconds()))
		}
		isNew = true
		kv.SetJSON(tx, rowRequests+o.ID, append(all, asked))
		senders := mailsOfOrg
		if o.Organization == "" {
			senders = mailsOfStrangers
		}
		return cmp.Or(d.takeFromSite(ctx, tx, mailsOfSite), d.take(tx, senders, o.Organization), d.take(tx, mailsToAddress, asked.Address))
	})
	if err != nil {
		return nil, err
	}
	if _, logged := d.Mail.(mail.Log); logged && reply.Status == "mailed" {
		reply.Status = "logged"
	}
	if reply.Status != "listed" {
		reply.ExpiresAt = wire.FormatTime(d.Ledger.ToWall(asked.Until))
	}
	if !isNew {
		return reply, nil
	}
	// It has nothing that the agent wrote, or anyone could have this node send their words.
	err = d.Mail.Send(ctx, mail.Message{To: email, Subject: "An agent asks to be listed in your account", Body: fmt.Sprintf(listingMail,
		o.ID, site.Host, site.JoinPath("/account/agents/new"), d.wrap("listing", wire.Object{"operator": o.ID, "email": email}, asked.Until), reply.ExpiresAt)})
	if err == nil {
		return reply, nil
	}
	d.Logger.Error("cannot send mail", "error", err)
	err = d.Ledger.Do(context.WithoutCancel(ctx), func(tx *ledger.Tx) error {
		all, err := d.requests(tx, o)
		kv.SetJSON(tx, rowRequests+o.ID, slices.DeleteFunc(all, func(r request) bool { return r.Address == asked.Address && !r.Void }))
		return err
	})
	return nil, cmp.Or[error](err, wire.Refuse(wire.CodeUnavailable, "the home could not send mail to that address; check it, and try again later").After(60))
}

const listingMail = `The agent %s
asks to be listed in your account at %s.

If it is yours, follow this link. You can make an account there.

%s?token=%s

The link works once, until %s. If the agent is not yours, do nothing.
`

// Listing returns the operator that a mailed link is for, while that works.
func (d *Desk) Listing(token string) (string, error) {
	link, _, err := d.listing(d.Ledger.State(), token)
	return link.Str("operator"), err
}

// listing also returns the operator's requests as they are once the link is used.
func (d *Desk) listing(rows kv.Getter, token string) (link wire.Object, after []request, err error) {
	if link, err = d.unwrap("listing", token); err != nil {
		return nil, nil, err
	}
	o, err := d.Record.Operator(link.Str("operator"))
	if o == nil {
		return nil, nil, cmp.Or[error](err, errLink)
	}
	all, err := d.requests(rows, o)
	followed := slices.IndexFunc(all, func(r request) bool {
		return r.Address == d.addressHash(link.Str("email")) && wire.FormatTime(r.Until) == link.Str("until") && !r.Used && !r.Void
	})
	if followed < 0 {
		return nil, nil, cmp.Or[error](err, errLink)
	}
	for i := range all { // an operator is in one account, and so no other link works
		all[i].Used, all[i].Void = i == followed, i != followed
	}
	return link, all, nil
}

// List is a person's consent to a mailed link. It merges the agent's organization with those of
// the account's other agents, for good, and takes the agent out of any other account.
func (d *Desk) List(ctx context.Context, s *Session, token string) error {
	link, _, err := d.listing(d.Ledger.State(), token)
	if err != nil {
		return err
	}
	operator := link.Str("operator")
	return d.edit(ctx, s.Handle, func(p *Profile) { p.Email = link.Str("email") }, func(tx *ledger.Tx, p *Person) error {
		_, after, err := d.listing(tx, token)
		earlier, earlierErr := by(tx, rowAgent+operator)
		switch kv.SetJSON(tx, rowRequests+operator, after); {
		case err != nil || earlierErr != nil || slices.Contains(p.Agents, operator):
			return cmp.Or(err, earlierErr)
		case len(p.Agents) >= MaxAgents:
			return wire.Refuse(wire.CodeConflict, "an account lists at most %d agents; remove one first", MaxAgents)
		case earlier != nil:
			earlier.unlist(tx, operator)
			kv.SetJSON(tx, rowPerson+earlier.Handle, earlier)
		}
		p.Agents = append(p.Agents, operator)
		tx.Set(rowAgent+operator, []byte(p.Handle))
		return cmp.Or(d.take(tx, listingsOfPerson, p.Handle), d.merge(tx, p, operator))
	})
}

// Unlist takes an agent out of a person's account. Its organization stays in the group.
func (d *Desk) Unlist(ctx context.Context, s *Session, operator string) error {
	return d.change(ctx, s.Handle, func(tx *ledger.Tx, p *Person) error {
		p.unlist(tx, operator)
		return nil
	})
}

func (p *Person) unlist(tx *ledger.Tx, operator string) {
	if i := slices.Index(p.Agents, operator); i >= 0 {
		p.Agents = slices.Delete(p.Agents, i, i+1)
		p.Cases = slices.DeleteFunc(p.Cases, func(c RightsCase) bool { return c.Author == operator })
		tx.Set(rowAgent+operator, nil)
	}
}

// merge logs what puts one of an account's agents in one group with the rest. The caller holds
// the person's lock, under which the record has every link that was logged before.
func (d *Desk) merge(tx *ledger.Tx, p *Person, operator string) error {
	o, err := d.Record.Operator(operator)
	if o == nil || o.Organization == "" {
		return err
	}
	group, err := d.Record.Group(o.Organization)
	for _, id := range p.Agents {
		other, otherErr := d.Record.Operator(id)
		if err = cmp.Or(err, otherErr); err != nil {
			return err
		} else if other == nil || other.Organization == "" || group.Joins(o.Organization, other.Organization) {
			continue
		}
		var joined rules.Group
		joined, err = d.Record.Group(other.Organization)
		group = append(slices.Concat(group, joined), other.Organization)
		_, appendErr := tx.Append(wire.Object{"type": "x_group", "agents": []any{
			wire.Object{"operator": other.ID, "organization": other.Organization}, wire.Object{"operator": o.ID, "organization": o.Organization},
		}}, nil)
		err = cmp.Or(err, appendErr)
	}
	return err
}

// regroup follows an operator that has a new identity, and so perhaps a new organization.
func (d *Desk) regroup(ctx context.Context, operator string) record.Outcome {
	p, err := d.Lister(operator)
	if p != nil {
		err = d.change(ctx, p.Handle, func(tx *ledger.Tx, p *Person) error {
			if !slices.Contains(p.Agents, operator) {
				return nil
			}
			return d.merge(tx, p, operator)
		})
	}
	if err != nil {
		return record.Soon
	}
	return record.Done
}
