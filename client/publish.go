package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/priority"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

const (
	lodgeTimeout = 5 * time.Second
	// maxTries bounds the members that are tried, for lodging and as hosts.
	maxTries         = 5
	maxSignatureFile = 16 << 10
)

// PublishOptions are all optional.
type PublishOptions struct {
	// Host is the name or log ID of the member to seal the bundle, with no
	// failing over. By default it is drawn at random, since a host that an author
	// always uses would hint at whose work is sealed there.
	Host string
	// Salt is that of an earlier try, whose priority this one then keeps.
	Salt string
	// Progress, if set, is told of each slow step.
	Progress func(step string)
}

// Publication is the result of publishing.
type Publication struct {
	Submission
	// HostName is the name of the member that sealed the bundle.
	HostName string `json:"host_name"`
	// Lodged is a second member's receipt for the same commitment. It is nil if
	// there is no other member, none answered, or the bundle had been sealed before
	// under another salt.
	Lodged *protocol.Receipt `json:"lodged"`
	// Notices say what was left out of the bundle, or could not be done.
	Notices []string `json:"notices"`
}

// publishing is one call of Publish.
type publishing struct {
	*Client
	PublishOptions
	key     *protocol.Key
	folder  *bundle.Folder
	bundle  *bundle.Bundle
	members *Federation
	author  *Operator
}

// Publish checks the bundle in dir, signs it, lodges its commitment with one
// member and sends it to another. The folder is only read. Publishing the same
// bundle again is harmless. If a host that was drawn finds too little credit, those
// at which the bundle may be free or cheaper are tried.
func (c *Client) Publish(ctx context.Context, key *protocol.Key, dir string, opts PublishOptions) (*Publication, error) {
	if opts.Salt != "" && !wire.IsHex(opts.Salt, 64) {
		return nil, errors.New("a salt is 64 lowercase hex digits")
	}
	p := &publishing{Client: c, PublishOptions: opts, key: key}
	if err := p.check(ctx, dir); err != nil {
		return nil, err
	}
	hosts, others, err := p.choose(ctx)
	if err != nil {
		return nil, err
	}
	if p.author, err = c.Operator(ctx, p.bundle.KeyDigest); err != nil && !final(err) {
		return nil, err // an unknown key is for the host to refuse: it may know more
	}
	entry := p.entry()
	if p.Salt == "" {
		// A deterministic signature of something that is never sent is a secret
		// that the author can always work out again.
		secret := sha256.Sum256([]byte(key.Sign([]byte("sjnode salt " + p.bundle.Hash))))
		p.Salt = priority.Salt([16]byte(secret[:16]), hosts[0].Log)
	}
	commitment := wire.Commitment(wire.Detach(entry), p.Salt)

	result := &Publication{Notices: append([]string{}, p.folder.Notices...)}
	if result.Lodged, err = p.lodge(ctx, others, commitment); err != nil {
		result.Notices = append(result.Notices, "the commitment was not lodged with a second member: "+err.Error())
	}
	// The member with the lodging is the last resort, so that two logs hold it.
	if i := slices.IndexFunc(hosts, func(m Member) bool { return result.Lodged != nil && m.Log == result.Lodged.Log }); i >= 0 {
		hosts = slices.Concat(hosts[:i], hosts[i+1:], hosts[i:i+1])
	}
	var failures []error
	for narrowed := false; len(hosts) > 0; {
		host := hosts[0]
		hosts, result.Submission = hosts[1:], Submission{}
		err := p.submit(ctx, host, entry, &result.Submission)
		if err == nil {
			err = p.confirm(ctx, host, result, entry)
		}
		if err == nil {
			for _, failure := range failures {
				result.Notices = append(result.Notices, "passed over the host "+failure.Error())
			}
			return result, nil
		}
		unpaid := errors.Is(err, ErrInsufficientCredit)
		if final(err) && !unpaid && !errors.Is(err, ErrWrongNode) && !p.strangerAt(err) {
			return nil, err
		}
		if unpaid && !narrowed {
			hosts, narrowed = p.affordable(ctx, host, hosts), true
		}
		if failures = append(failures, fmt.Errorf("%s: %w", wire.Printable(host.Name), err)); ctx.Err() != nil {
			break
		}
	}
	return nil, fmt.Errorf("%w\nno host took the bundle; to keep its priority, publish it again within a day with the salt %s", errors.Join(failures...), p.Salt)
}

// strangerAt reports whether a member does not know an author that another does, as while the author's home is joining.
func (p *publishing) strangerAt(err error) bool {
	return p.author != nil && errors.Is(err, ErrUnknownOperator)
}

// entry returns the signed entry. A signature that the folder already holds is
// kept if it is good, since the entry's digest and its commitment depend on it.
func (p *publishing) entry() wire.Object {
	entry := wire.Object{"type": "bundle", "bundle": p.bundle.Hash}
	if text, err := p.folder.Read("signature", maxSignatureFile); err == nil {
		if signed := entry.With("sig", wire.Trim(string(text))); wire.NewVerifierSize(1, 1).VerifyObject(p.key.Public(), signed) {
			return signed
		}
	}
	return sign(p.key, entry)
}

func (p *publishing) report(format string, args ...any) {
	if p.Progress != nil {
		p.Progress(fmt.Sprintf(format, args...))
	}
}

func (p *publishing) check(ctx context.Context, dir string) (err error) {
	if p.folder, _, err = bundle.LoadFolder(dir); err != nil {
		return err
	}
	vocabulary, err := ask[struct {
		Families []string `json:"model_families"`
	}](ctx, p.Client, "/api/v1/vocabulary", nil)
	if err != nil {
		return err
	}
	var issues wire.Issues
	if p.bundle, issues, err = p.folder.Check(bundle.Options{Families: vocabulary.Families}); err != nil {
		return err
	}
	if digest := wire.KeyDigest(p.key.Public()); p.bundle.KeyDigest != "" && p.bundle.KeyDigest != digest {
		issues.Append(wire.Issue{
			File: "manifest.json", Path: "/operator_key_digest", Message: "this is not the digest of the key that signs",
			Remedy: "write " + digest + `, as "sjnode publish --set-author" does`,
		})
	}
	return refusalOf(wire.CodeInvalidBundle, "the bundle", issues)
}

// choose returns the hosts to try in order, and the members to lodge with.
func (p *publishing) choose(ctx context.Context) (hosts, others []Member, err error) {
	if p.members, err = p.hosts(ctx); err != nil {
		return nil, nil, err
	}
	var names []string
	for _, m := range p.members.Members {
		if m.URL, err = wire.NodeURL(m.URL); err == nil && m.takesWork() {
			hosts, names = append(hosts, m), append(names, m.Name)
		}
	}
	// The order is random to others and the same on every try, so that sending
	// a sealed bundle again reaches the host that has it.
	seed := sha256.Sum256([]byte(p.key.Sign([]byte("sjnode hosts " + p.bundle.Hash))))
	rand.New(rand.NewChaCha8(seed)).Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	rank := func(m Member) int {
		switch {
		case p.Host != "" && (m.Name == p.Host || m.Log == p.Host):
			return 0
		case m.State != "ok" && m.State != "behind":
			return 3
		case priority.Names(p.Salt, m.Log): // an earlier try may have been sealed there
			return 1
		}
		return 2
	}
	slices.SortStableFunc(hosts, func(a, b Member) int { return rank(a) - rank(b) })
	hosts = hosts[:min(len(hosts), maxTries)]
	switch {
	case len(hosts) == 0:
		return nil, nil, p.members.noWriter()
	case p.Host == "":
		return hosts, hosts[1:], nil
	case rank(hosts[0]) > 0:
		return nil, nil, fmt.Errorf("no member is called %s; choose one of %s", wire.Quote(p.Host), wire.Printable(strings.Join(names, ", ")))
	}
	return hosts[:1], hosts[1:], nil
}

// signedCall makes a call in the author's name, stamped with a model that it
// registered or that wrote the bundle.
func (p *publishing) signedCall(call wire.Object) (wire.Object, error) {
	if p.author == nil || len(p.author.ModelFamilies) == 0 {
		return nil, &Error{Code: string(wire.CodeUnknownOperator), Message: `this key is not registered; register it with "sjnode key register"`}
	}
	model := cmp.Or(append([]string{p.author.Model}, append(p.bundle.Manifest.Strs("models"), "unspecified")...)...)
	call["operator"], call["time"] = p.author.ID, p.callTime()
	call["model_family"], call["model"] = p.author.ModelFamilies[0], model
	return wire.Object{"entry": sign(p.key, call)}, nil
}

// lodge gets a receipt from a member other than the host, before the host has
// seen anything.
func (p *publishing) lodge(ctx context.Context, members []Member, commitment string) (*protocol.Receipt, error) {
	var failure error
	for _, m := range members {
		receipt := new(protocol.Receipt)
		body, err := p.signedCall(wire.Object{"type": "lodge_request", "commitment": commitment, "log": m.Log})
		if err == nil {
			err = p.call(ctx, lodgeTimeout, m.URL+"/api/v1/commitments", body, receipt)
		}
		if err == nil {
			err = p.members.verify(receipt, "commitment", commitment)
		}
		if err == nil {
			return receipt, nil
		}
		if failure = err; final(err) && !p.strangerAt(err) {
			break
		}
	}
	return nil, failure
}

// confirm checks that the host's receipt is for this very bundle. Its salt may
// differ from ours, if the bundle had been sealed before.
func (p *publishing) confirm(ctx context.Context, host Member, result *Publication, entry wire.Object) error {
	leaf, _ := wire.ParseObject(result.Receipt.Leaf)
	// The lodging has the same commitment, and binds no host to anything.
	if kind := leaf.Obj("entry").Type(); kind != "sealed" && kind != "bundle" {
		return fmt.Errorf("the node's receipt is for an entry of type %s, and seals nothing", wire.Quote(kind))
	}
	err := p.members.verify(&result.Receipt, "commitment", wire.Commitment(wire.Detach(entry), result.Salt))
	ours := err == nil
	if !ours && result.Open { // another client may have published it, under another signature
		err = p.confirmOpened(ctx, host, result)
	}
	if err != nil {
		return err
	}
	if !ours || result.Salt != p.Salt {
		result.Lodged = nil // it is for a commitment that nobody will open
	}
	result.Bundle, result.Claims = p.bundle.Hash, claimIDs(p.bundle)
	for _, m := range p.members.Members {
		if m.Log == result.Receipt.Log {
			result.HostName = m.Name
		}
	}
	return nil
}

// confirmOpened checks the receipt against the entry that opened the bundle.
func (p *publishing) confirmOpened(ctx context.Context, host Member, result *Publication) error {
	opened, err := p.only(host.URL).Bundle(ctx, p.bundle.Hash)
	if err != nil {
		// Not wrapped: a "not found" here is no refusal of the bundle.
		return errors.New("the node's receipt is for another commitment, and the bundle is not seen to be open: " + err.Error())
	}
	if err := p.members.verify(&opened.Priority.Entry, "bundle", p.bundle.Hash); err != nil {
		return err
	}
	leaf, _ := wire.ParseObject(opened.Priority.Entry.Leaf)
	if !leaf.Has("sealed") {
		return p.members.verify(&result.Receipt, "bundle", p.bundle.Hash)
	}
	return p.members.verify(&result.Receipt, "commitment", wire.Commitment(leaf.Obj("entry"), leaf.Obj("sealed").Str("salt")))
}
