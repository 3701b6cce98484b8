package core

import (
	"cmp"

	"github.com/sjnode/sjnode/internal/mail"
	"github.com/sjnode/sjnode/internal/people"
)

// joinPeople opens a member's accounts.
func (c *Core) joinPeople(p Parts) {
	if p.Mail == nil {
		p.Mail = mail.Log{Logger: p.Logger}
	}
	c.People = people.New(people.Parts{
		Ledger: c.Ledger, Record: c.Record, Identity: c.Identity, Sealed: p.Sealed, Mail: p.Mail, GitHub: p.GitHub, Logger: p.Logger,
		Origin: func() string {
			origin, _ := people.OriginOf(cmp.Or(p.Origin, c.member(c.Ledger.Own().ID()).URL, p.Listening))
			return origin
		},
	})
	c.jobs = append(c.jobs, c.People.Run)
}
