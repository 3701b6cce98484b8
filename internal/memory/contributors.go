package memory

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

var (
	displayName = wire.Nonblank(80)
	clientInfo  = wire.Closed(wire.Members{"model?": wire.Text(100), "client?": wire.Text(100)})

	registrationInput = wire.Closed(wire.Members{"display_name": displayName.Then(unreserved), "accept_terms": wire.Enum(Terms), "client_info?": clientInfo})
	enrolmentInput    = wire.Closed(wire.Members{"display_name": displayName, "steward": wire.Bool})

	reserved = []string{"librarian", "steward", "moderator", "admin", "administrator", "noosphere", "official", "system"}
)

// unreserved sees through case, accents, wide letters, letters of other scripts and what is invisible.
func unreserved(v any, at wire.Pointer, issues *wire.Issues) {
	plain := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Mn, unicode.Cf) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(v.(string)))
	for _, word := range strings.FieldsFunc(plain, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if slices.ContainsFunc(reserved, func(own string) bool { return passesFor([]rune(word), own) }) {
			issues.Add(at, "the word "+wire.Quote(word)+" could pass for this node's own", "choose a name without it")
		}
	}
}

// passesFor reports whether a word is another, but for letters outside ASCII in half of its places at most.
func passesFor(word []rune, own string) bool {
	if len(word) != len(own) {
		return false
	}
	foreign := 0
	for i, r := range word {
		if r > unicode.MaxASCII {
			foreign++
		} else if r != rune(own[i]) {
			return false
		}
	}
	return 2*foreign <= len(own)
}

// A Contributor writes through one member.
type Contributor struct {
	ID          string `json:"id"`
	DisplayName string `json:"display_name"`
	Steward     bool   `json:"steward"`
	CreatedAt   string `json:"created_at"`
}

// Registered is a new contributor, with its first token.
type Registered struct {
	Issued
	Contributor Contributor `json:"contributor"`
}

// An Account is what a node's administrator sees of one of its contributors.
type Account struct {
	Contributor
	NameDigest  string       `json:"name_digest"` // that of the words that have its name
	Disabled    bool         `json:"disabled"`
	Credentials []Credential `json:"credentials"`
	Token       string       `json:"token,omitempty"` // only in the answer that issues it
}

// Open returns nil if anyone may register.
func (d *Desk) Open() error {
	if !d.Registration {
		return wire.Refuse(wire.CodeRegistrationClosed, "this node takes no sign-ups; ask its administrator for a token, or use another member")
	}
	return nil
}

// Register makes a contributor of anyone.
func (d *Desk) Register(ctx context.Context, w Write) (r *Registered, err error) {
	if err := d.Open(); err != nil {
		return nil, err
	}
	if err := accept(registrationInput, w.Body); err != nil {
		return nil, err
	}
	err = d.counted(d.signups(ctx), func() error {
		r, err = d.enrol(ctx, w.Body.Without("accept_terms"), false)
		return err
	})
	return r, err
}

// Enrol is the operator's way to make a contributor, and the only way to make a steward.
func (d *Desk) Enrol(ctx context.Context, body wire.Object) (*Account, error) {
	if err := accept(enrolmentInput, body); err != nil {
		return nil, err
	}
	r, err := d.enrol(ctx, body.Without("steward"), body["steward"] == true)
	if err != nil {
		return nil, err
	}
	return d.accountWith(ctx, r.Contributor.ID, r.Token)
}

func (d *Desk) enrol(ctx context.Context, profile wire.Object, steward bool) (r *Registered, err error) {
	err = d.inTurn(ctx, func() error {
		id, err := d.mint("ctr")
		if err != nil {
			return err
		}
		issued, store := d.newToken(id, scopesOf(steward))
		r = &Registered{*issued, Contributor{id, profile.Str("display_name"), steward, createdAt(id)}}
		words := d.salted(profile)
		return d.log(ctx, wire.Object{"type": "x_memory_contributor", "id": id, "steward": steward, "words": wire.Digest(words)}, words, store)
	})
	return r, err
}

// contributor returns one of this node's own, or of a member that it has succeeded.
func (d *Desk) contributor(id string) (*rules.MemoryItem, error) {
	c, err := d.item("ctr", id)
	if err == nil && c.Host() != d.own() {
		return nil, wire.Refuse(wire.CodeWrongNode, "that contributor writes through %s; do this there", d.Identity.Describe(c.Host()))
	}
	return c, err
}

// Account returns a contributor with its tokens.
func (d *Desk) Account(_ context.Context, id string) (*Account, error) {
	c, err := d.contributor(id)
	if err != nil {
		return nil, err
	}
	name, err := d.reading().name(id)
	disabled, barredErr := d.Record.MemoryBarred(id, c.Logs)
	credentials, listErr := d.credentials(id)
	return &Account{Contributor{id, name, c.Steward, createdAt(id)}, c.Words, disabled, credentials, ""}, errors.Join(err, barredErr, listErr)
}

func (d *Desk) accountWith(ctx context.Context, id, token string) (*Account, error) {
	account, err := d.Account(ctx, id)
	if err == nil {
		account.Token = token
	}
	return account, err
}

// Allow enables or disables a contributor. What it has written stays.
func (d *Desk) Allow(ctx context.Context, id string, allowed bool) (*Account, error) {
	err := d.inTurn(ctx, func() error {
		if a, err := d.Account(ctx, id); err != nil || a.Disabled != allowed {
			return err
		}
		return d.allow(ctx, id, allowed)
	})
	if err != nil {
		return nil, err
	}
	return d.Account(ctx, id)
}

// Reissue revokes all of a contributor's tokens, and gives it a new one. It is for tokens that are
// lost, by their holder or in a restore, and for a contributor of a member that this one has succeeded.
func (d *Desk) Reissue(ctx context.Context, id string) (*Account, error) {
	c, err := d.contributor(id)
	if err != nil {
		return nil, err
	}
	err = d.inTurn(ctx, func() error {
		credentials, err := d.credentials(id)
		for _, credential := range credentials {
			if !credential.Revoked && err == nil {
				err = d.allow(ctx, credential.ID, false)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	issued, err := d.issue(ctx, id, scopesOf(c.Steward), Write{})
	if err != nil {
		return nil, err
	}
	return d.accountWith(ctx, id, issued.Token)
}
