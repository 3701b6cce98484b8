package core

import (
	"cmp"

	"github.com/sjnode/sjnode/internal/fieldwork"
	"github.com/sjnode/sjnode/internal/mail"
	"github.com/sjnode/sjnode/internal/moderation"
	"github.com/sjnode/sjnode/internal/people"
)

// joinPeople opens a member's accounts, and its desk for field tasks.
func (c *Core) joinPeople(p Parts) {
	if p.Mail == nil {
		p.Mail = mail.Log{Logger: p.Logger}
	}
	c.People = people.New(people.Parts{
		Ledger: c.Ledger, Record: c.Record, Identity: c.Identity, Rounds: c.Rounds, Sealed: p.Sealed, Mail: p.Mail, GitHub: p.GitHub, Logger: p.Logger,
		Origin: func() string {
			origin, _ := people.OriginOf(cmp.Or(p.Origin, c.member(c.Ledger.Own().ID()).URL, p.Listening))
			return origin
		},
	})
	c.Fieldwork = fieldwork.New(fieldwork.Parts{
		Ledger: c.Ledger, Record: c.Record, Identity: c.Identity, Words: c.Words, Moderation: c.Moderation, Sealed: p.Sealed, Logger: p.Logger,
	})
	c.jobs = append(c.jobs, c.People.Run, c.Fieldwork.Run)
	c.Moderation.Register("idea", c.withRemarks(c.Moderation.Contributions()))
}

// withRemarks has the node's administrator read, below an idea, why its screeners blocked it.
func (c *Core) withRemarks(kind moderation.Kind) moderation.Kind {
	words := kind.Text
	kind.Text = func(id string) (string, error) {
		text, err := words(id)
		said, remarksErr := c.Rounds.Remarks(id)
		for _, remarks := range said {
			if remarks.Has("reason") && text != "" {
				text += "\n\n[A screener blocked it as " + remarks.Str("reason") + ".] " + remarks.Str("note")
			}
		}
		return text, cmp.Or(err, remarksErr)
	}
	return kind
}
