package memory

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/floor"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// A token works only at the member that issued it. Revoking one is logged, so that no restore
// can bring it back.
const (
	rowToken  = "memory/token/"  // prefix: a token
	rowTokens = "memory/tokens/" // contributor: its prefixes, oldest first

	tokenPattern = `nsp_([a-z0-9]{12})_([\w-]{43})`
	maxActive    = 5
	maxRevoked   = 20 // that are remembered
)

// The scopes of a token.
const (
	Contribute = "contribute"
	Moderate   = "moderate"
)

var (
	bearer = regexp.MustCompile(`\A(?i:Bearer) +` + tokenPattern + `\z`)

	credentialInput = wire.Closed(wire.Members{"label?": wire.Text(100), "scopes?": wire.Set(wire.Enum(Contribute, Moderate), 1, 2)})
	revocationInput = wire.Closed(wire.Members{
		"token_prefix": wire.Pattern(`the 12 characters that follow "nsp_" in the token`, `(nsp_)?[a-z0-9]{12}`), "reason?": wire.Text(maxReason),
	})
)

type token struct {
	ID, Contributor, Hash string
	Scopes                []string
}

// A Caller is a contributor that has shown a token.
type Caller struct {
	ID      string
	Steward bool
	Scopes  []string

	// prefix is its token's. One that another member vouches for has via, that member's log, instead.
	prefix, via string
}

// A Credential is all that can be shown of a token a second time.
type Credential struct {
	ID          string   `json:"id"`
	TokenPrefix string   `json:"token_prefix"`
	Scopes      []string `json:"scopes"`
	Label       string   `json:"label,omitempty"`
	CreatedAt   string   `json:"created_at"`
	Revoked     bool     `json:"revoked"`
	Reason      string   `json:"reason,omitempty" doc:"Why it was revoked"`
}

// Issued is a new token.
type Issued struct {
	Written
	Credential Credential `json:"credential"`
	Token      string     `json:"token" doc:"Shown only this once. It works only at this node."`
}

// Revoked answers a revocation.
type Revoked struct {
	Credential Credential `json:"credential"`
}

// IsNotes reports whether a holder of the sealed store has notes on a token, which can be lost without harm.
func IsNotes(holder string) bool { return strings.HasPrefix(holder, files.HolderTokenNotes) }

var errToken = wire.Refuse(wire.CodeUnauthorized, `send "Authorization: Bearer" and a token that this node issued and has not revoked`)

// Authenticate returns who sent an Authorization header, if its token has a scope.
func (d *Desk) Authenticate(authorization, scope string) (*Caller, error) {
	parts := bearer.FindStringSubmatch(authorization)
	if parts == nil {
		return nil, errToken
	}
	t, _, err := d.token(parts[1])
	if err != nil {
		return nil, err
	}
	if t == nil || subtle.ConstantTimeCompare([]byte(t.Hash), []byte(wire.Hash([]byte(parts[2])))) != 1 {
		return nil, errToken
	}
	by, err := d.holder(parts[1])
	if err == nil && !slices.Contains(by.Scopes, scope) {
		return nil, wire.Refuse(wire.CodeForbidden, "this token lacks the scope %q; use one that has it", scope)
	}
	return by, err
}

// holder returns whose a token is, unless it is revoked or they are disabled.
func (d *Desk) holder(prefix string) (*Caller, error) {
	t, revoked, err := d.token(prefix)
	if err != nil {
		return nil, err
	} else if t == nil || revoked {
		return nil, errToken
	}
	c, err := d.contributor(t.Contributor)
	if err != nil {
		return nil, err
	}
	if disabled, err := d.Record.MemoryBarred(c.ID, c.Logs); err != nil {
		return nil, err
	} else if disabled {
		return nil, wire.Refuse(wire.CodeForbidden, "this contributor is disabled; ask this node's administrator")
	}
	return &Caller{ID: c.ID, Steward: c.Steward, Scopes: t.Scopes, prefix: prefix}, nil
}

// inTurnFor is [Desk.inTurn] for a caller, or given nil for the operator. It asks again whether the token
// works: a thief could otherwise hold a body back until the revocation, and then get a new token with it.
func (d *Desk) inTurnFor(ctx context.Context, by *Caller, write func() error) error {
	return d.inTurn(ctx, func() error {
		if by != nil && by.via == "" {
			if _, err := d.holder(by.prefix); err != nil {
				return err
			}
		}
		return write()
	})
}

func (d *Desk) token(prefix string) (t *token, revoked bool, err error) {
	if t, err = kv.GetJSON[token](d.Ledger.State(), rowToken+prefix); t != nil {
		revoked, err = d.Record.MemoryBarred(t.ID, []string{d.own()})
	}
	return t, revoked, err
}

// newToken draws from the system even in a simulation. store writes its rows.
func (d *Desk) newToken(contributor string, scopes []string) (issued *Issued, store func(*ledger.Tx) error) {
	var secret [32]byte
	var tail [10]byte
	_, _ = rand.Read(secret[:])
	_, _ = rand.Read(tail[:])
	prefix, text := strings.ToLower(rand.Text()[:12]), base64.RawURLEncoding.EncodeToString(secret[:])
	t := token{wire.ULID("cred", d.Ledger.Now(), tail[:]), contributor, wire.Hash([]byte(text)), scopes}
	return &Issued{Credential: t.shown(prefix), Token: "nsp_" + prefix + "_" + text}, func(tx *ledger.Tx) error {
		taken, err := tx.Get(rowToken + prefix)
		prefixes, listErr := prefixesOf(tx, contributor)
		if taken != nil {
			err = errors.New("a token's prefix was drawn twice")
		}
		kv.SetJSON(tx, rowToken+prefix, t)
		kv.SetJSON(tx, rowTokens+contributor, append(prefixes, prefix))
		return errors.Join(err, listErr)
	}
}

func (t *token) shown(prefix string) Credential {
	return Credential{ID: t.ID, TokenPrefix: prefix, Scopes: t.Scopes, CreatedAt: createdAt(t.ID)}
}

func prefixesOf(rows kv.Getter, contributor string) ([]string, error) {
	prefixes, err := kv.GetJSON[[]string](rows, rowTokens+contributor)
	if prefixes == nil {
		return nil, err
	}
	return *prefixes, nil
}

// credentials returns a contributor's, oldest first.
func (d *Desk) credentials(contributor string) ([]Credential, error) {
	prefixes, err := prefixesOf(d.Ledger.State(), contributor)
	all := make([]Credential, len(prefixes))
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = d.credential(prefixes[i])
	}
	return all, err
}

func (d *Desk) credential(prefix string) (c Credential, err error) {
	t, revoked, err := d.token(prefix)
	if t == nil || err != nil {
		return c, err
	}
	c = t.shown(prefix)
	c.Revoked = revoked
	var digests []string
	err = d.Sealed.Digests(files.HolderTokenNotes+prefix, func(digest string) error { digests = append(digests, digest); return nil })
	for _, digest := range digests {
		f, openErr := d.Sealed.Open(files.HolderTokenNotes+prefix, digest)
		data, _ := files.Read(f, openErr, MaxBody) // a damaged note must not keep a token from being revoked
		if note, _ := wire.ParseObject(data); note.Has("label") {
			c.Label = note.Str("label")
		} else if revoked {
			c.Reason = note.Str("reason")
		}
	}
	return c, err
}

// note keeps one member of a request beside a token, if it was given.
func (d *Desk) note(prefix string, body wire.Object, name string) error {
	if !body.Has(name) {
		return nil
	}
	return d.Sealed.Put(files.HolderTokenNotes+prefix, wire.Canonical(wire.Object{name: body[name]}))
}

// Issue gives a contributor another token, with no scope that its present one lacks.
func (d *Desk) Issue(ctx context.Context, w Write) (issued *Issued, err error) {
	if err := accept(credentialInput, w.Body); err != nil {
		return nil, err
	}
	scopes := w.By.Scopes
	if w.Body.Has("scopes") {
		scopes = w.Body.Strs("scopes")
	}
	if slices.ContainsFunc(scopes, func(scope string) bool { return !slices.Contains(w.By.Scopes, scope) }) {
		return nil, wire.Refuse(wire.CodeForbidden, "a new token cannot have a scope that this one lacks; ask for %s", strings.Join(w.By.Scopes, " or "))
	}
	err = d.counted(d.writes(ctx, w.By), func() error {
		issued, err = d.issue(ctx, w.By.ID, scopes, w)
		return err
	})
	return issued, err
}

func (d *Desk) issue(ctx context.Context, contributor string, scopes []string, w Write) (*Issued, error) {
	issued, store := d.newToken(contributor, scopes)
	issued.Credential.Label = w.Body.Str("label")
	return issued, d.inTurnFor(ctx, w.By, func() error {
		held, err := d.credentials(contributor)
		var revoked, kept []string
		for _, c := range held {
			if kept = append(kept, c.TokenPrefix); c.Revoked {
				revoked = append(revoked, c.TokenPrefix)
			}
		}
		if err != nil {
			return err
		} else if len(held)-len(revoked) >= maxActive {
			return wire.Refuse(wire.CodeConflict, "the contributor has %d tokens, which is the most; revoke one first", maxActive)
		}
		forgotten := revoked[:max(0, len(revoked)-maxRevoked)]
		for _, prefix := range forgotten {
			err = errors.Join(err, d.Sealed.Remove(files.HolderTokenNotes+prefix))
		}
		if err := errors.Join(err, d.note(issued.Credential.TokenPrefix, w.Body, "label")); err != nil {
			return err
		}
		return d.Ledger.Do(context.WithoutCancel(ctx), func(tx *ledger.Tx) error {
			for _, prefix := range forgotten {
				tx.Set(rowToken+prefix, nil)
			}
			kv.SetJSON(tx, rowTokens+contributor, slices.DeleteFunc(kept, func(prefix string) bool { return slices.Contains(forgotten, prefix) }))
			return store(tx)
		})
	})
}

// Revoke ends one of the caller's tokens or, for a steward that gives a reason, anyone's. It has no
// limit, since a token that has leaked may have used that up, and each can be revoked only once.
// On a short disk it goes on, without its reason.
func (d *Desk) Revoke(ctx context.Context, w Write) (*Revoked, error) {
	if err := accept(revocationInput, w.Body); err != nil {
		return nil, err
	}
	prefix := strings.TrimPrefix(w.Body.Str("token_prefix"), "nsp_")
	err := d.inTurnFor(ctx, w.By, func() error {
		switch t, revoked, err := d.token(prefix); {
		case err != nil:
			return err
		case t == nil || t.Contributor != w.By.ID && !slices.Contains(w.By.Scopes, Moderate):
			return wire.Refuse(wire.CodeNotFound, "you have no token with that prefix; check it")
		case t.Contributor != w.By.ID && !w.Body.Has("reason"):
			return invalid("/reason", "this is another contributor's token", "say why it is revoked")
		case revoked:
			return nil
		default:
			if err := d.note(prefix, w.Body, "reason"); err != nil && !errors.Is(err, floor.ErrLow) {
				return err
			}
			return d.allow(floor.Urgent(ctx), t.ID, false)
		}
	})
	if err != nil {
		return nil, err
	}
	c, err := d.credential(prefix)
	return &Revoked{c}, err
}

func (d *Desk) allow(ctx context.Context, subject string, allowed bool) error {
	return d.log(ctx, wire.Object{"type": "x_memory_access", "subject": subject, "allowed": allowed}, nil, nil)
}

func scopesOf(steward bool) []string {
	if steward {
		return []string{Contribute, Moderate}
	}
	return []string{Contribute}
}
