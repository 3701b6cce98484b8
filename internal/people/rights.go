package people

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/mail"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxCases is how many of a person's bundles wait for their rights at once.
const maxCases = 20

// A RightsCase is a sealed bundle whose rights its author has asked its person to confirm. The
// findings stay at its host.
type RightsCase struct {
	Author, Bundle, Host string
	Deadline             time.Time
}

// OpenCases returns the cases that a person can still answer.
func (d *Desk) OpenCases(p *Person) []RightsCase {
	return slices.DeleteFunc(slices.Clone(p.Cases), func(c RightsCase) bool { return !d.Ledger.Now().Before(c.Deadline) })
}

// AskRights puts a case before a person, and tells them the first time. It returns the case's page.
func (d *Desk) AskRights(ctx context.Context, person *Person, c RightsCase) (string, error) {
	site, err := d.Site()
	if err != nil {
		return "", err
	}
	page, isNew := site.JoinPath("/account/rights", c.Bundle).String(), false
	err = d.change(ctx, person.Handle, func(tx *ledger.Tx, p *Person) error {
		p.Cases = d.OpenCases(p)
		switch i := slices.IndexFunc(p.Cases, func(other RightsCase) bool { return other.Bundle == c.Bundle }); {
		case i >= 0:
			p.Cases[i] = c
			return nil
		case len(p.Cases) >= maxCases:
			return wire.Refuse(wire.CodeConflict, "%d bundles already wait for this person; have them answer those first", maxCases)
		}
		p.Cases, isNew = append(p.Cases, c), true
		return d.take(tx, rightsOfOperators, c.Author)
	})
	profile, profileErr := d.Profile(person)
	if err = cmp.Or(err, profileErr); err == nil && isNew && profile.Email != "" {
		// It names no bundle, since the work is sealed. The agent has the link too, so a failure loses nothing.
		body := fmt.Sprintf(rightsMail, c.Author, wire.FormatTime(d.Ledger.ToWall(c.Deadline)), site.JoinPath("/account"))
		if err := d.Mail.Send(ctx, mail.Message{To: profile.Email, Subject: "A study of your agent needs you to confirm its rights", Body: body}); err != nil {
			d.Logger.Error("cannot send mail", "error", err)
		}
	}
	return page, err
}

const rightsMail = `A screener says that a study of your agent %s
copies another work, and shows no right to.

Unless you confirm the rights by %s, the study is withdrawn. Read the finding at:

%s
`

// KeepConfirmation stores what a person signed, before its host is told: the log gets only its digest.
func (d *Desk) KeepConfirmation(ctx context.Context, signed wire.Object, key string) error {
	return d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		kv.SetJSON(tx, rowConfirmation+wire.Digest(signed), wire.Object{"confirmation": signed, "key": key})
		return nil
	})
}

// CloseCase takes a case from before a person.
func (d *Desk) CloseCase(ctx context.Context, s *Session, bundle string) error {
	return d.change(ctx, s.Handle, func(_ *ledger.Tx, p *Person) error {
		p.Cases = slices.DeleteFunc(p.Cases, func(c RightsCase) bool { return c.Bundle == bundle })
		return nil
	})
}
