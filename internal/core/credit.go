package core

import (
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/admit"
	"github.com/sjnode/sjnode/internal/credit"
)

// joinCredit opens a member's book. It needs the door.
func (c *Core) joinCredit(p Parts) {
	c.Credit = credit.New(credit.Parts{
		Ledger: c.Ledger, State: p.State, Peers: books{c.Federation}, Callers: c.Door, Freshness: admit.Freshness, Logger: p.Logger,
		Organization: func(operator string) (string, error) {
			o, err := c.Record.Operator(operator)
			if o == nil {
				return "", err
			}
			return o.Organization, nil
		},
	})
	c.Rounds.Credit, c.Qualification.Credit, c.Swarms.Credit = c.Credit, c.Credit, c.Credit
	c.jobs = append(c.jobs, c.Credit.Run, c.Qualification.Run)
}

// books is the federation as the credit books see it.
type books struct{ *federation.Federation }

func (b books) CreditLine() int64 { return int64(b.Config().Rules.CreditLine) }

func (b books) SeedBundles() int { return b.Config().Rules.SeedBundles }

func (b books) WeeklyJobs() int { return b.Config().Rules.WeeklyJobs }

// Books leaves out the members that are retired or only followed.
func (b books) Books() (all []credit.Member) {
	for _, m := range b.Config().Members {
		if m.Until == nil && len(m.Addresses) > 0 {
			all = append(all, credit.Member{Log: m.LogID(), Name: m.Name, Key: m.Key})
		}
	}
	return all
}
