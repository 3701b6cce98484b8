package people

import (
	"context"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// MaxName is the most characters in a display name.
	MaxName    = 60
	maxProfile = 4 << 10
)

// A Profile is what must be erasable of a person. Only the name is ever shown to others.
type Profile struct{ Name, Email string }

func holderOf(handle, digest string) string {
	return files.HolderProfile + handle + "-" + wire.Hex(digest)[:16]
}

// IsProfile reports whether a holder of the sealed store has a person's profile.
func IsProfile(holder string) bool { return strings.HasPrefix(holder, files.HolderProfile) }

// Line returns what somebody typed as one trimmed line, or refuses it.
func Line(what, typed string, most int) (string, error) {
	switch text := wire.Collapse(typed); {
	case text == "" || utf8.RuneCountInString(text) > most:
		return "", wire.Refuse(wire.CodeBadRequest, "%s has %d characters; write 1 to %d", what, utf8.RuneCountInString(text), most)
	case wire.CheckValue(text) != nil || strings.ContainsFunc(text, unicode.IsControl):
		return "", wire.Refuse(wire.CodeBadRequest, "%s has a character that is not text; type it again", what)
	default:
		return text, nil
	}
}

// Profile returns a person's. One whose file is lost is empty, and can be written again.
func (d *Desk) Profile(p *Person) (Profile, error) {
	f, err := d.Sealed.Open(holderOf(p.Handle, p.Profile), p.Profile)
	data, err := files.Read(f, err, maxProfile)
	if errors.Is(err, blockstore.ErrNotFound) || errors.Is(err, blockstore.ErrMismatch) {
		return Profile{}, nil
	}
	o, _ := wire.ParseObject(data)
	return Profile{o.Str("name"), o.Str("email")}, err
}

// Name returns the display name of an observer whose account is here, or "".
func (d *Desk) Name(observer string) (string, error) {
	p, err := by(d.Ledger.State(), rowObserver+observer)
	if p == nil {
		return "", err
	}
	profile, err := d.Profile(p)
	return profile.Name, err
}

// withProfile stores a profile, calls commit with its digest, and then erases whichever of the new
// and the old the row does not name. The caller holds the lock.
func (d *Desk) withProfile(handle, old string, profile Profile, commit func(digest string) error) error {
	// The salt keeps the digest, which a row holds, from confirming a guess.
	data := wire.Canonical(wire.Object{"name": profile.Name, "email": profile.Email, "salt": chance.Secret(16)})
	digest := wire.DigestBytes(data)
	if err := d.Sealed.Put(holderOf(handle, digest), data); err != nil {
		return err
	}
	err := commit(digest)
	if old != "" {
		err = errors.Join(err, d.tidy(handle, holderOf(handle, old)))
	}
	return errors.Join(err, d.tidy(handle, holderOf(handle, digest)))
}

// edit is change for one that also alters the profile.
func (d *Desk) edit(ctx context.Context, handle string, edit func(*Profile), fn func(*ledger.Tx, *Person) error) error {
	return d.locks.With(ctx, handle, func() error {
		before, err := load(d.Ledger.State(), handle)
		if before == nil {
			return errors.Join(err, errGone)
		}
		profile, err := d.Profile(before)
		if err != nil {
			return err
		}
		edit(&profile)
		return d.withProfile(handle, before.Profile, profile, func(digest string) error {
			return d.commit(ctx, handle, func(tx *ledger.Tx, p *Person) error {
				p.Profile = digest
				return fn(tx, p)
			})
		})
	})
}

// Rename changes a person's display name, and erases the old one.
func (d *Desk) Rename(ctx context.Context, s *Session, typed string) error {
	name, err := Line("the name", typed, MaxName)
	if err != nil {
		return err
	}
	return d.edit(ctx, s.Handle, func(p *Profile) { p.Name = name }, func(tx *ledger.Tx, p *Person) error {
		return d.take(tx, profilesOfPerson, p.Handle)
	})
}

// ForgetEmail erases a person's address.
func (d *Desk) ForgetEmail(ctx context.Context, s *Session) error {
	return d.edit(ctx, s.Handle, func(p *Profile) { p.Email = "" }, func(*ledger.Tx, *Person) error { return nil })
}

// tidy erases a holder unless it has its person's profile. The caller holds the lock.
func (d *Desk) tidy(handle, holder string) error {
	p, err := load(d.Ledger.State(), handle)
	// A failed commit may yet prove to have reached the disk.
	if err != nil || d.Ledger.Err() != nil || p != nil && holderOf(handle, p.Profile) == holder {
		return err
	}
	return d.Sealed.Remove(holder)
}

func (d *Desk) sweepProfiles(ctx context.Context) error {
	holders, err := d.Sealed.Holders()
	for _, holder := range holders {
		if rest, ours := strings.CutPrefix(holder, files.HolderProfile); ours {
			handle, _, _ := strings.Cut(rest, "-")
			err = errors.Join(err, d.locks.With(ctx, handle, func() error { return d.tidy(handle, holder) }))
		}
	}
	return err
}
