// Package admit is the door for everything that an agent sends. It checks the
// shape, the signature and the signer, and only then hands the call to its
// feature or relays it to the member that must decide it. What it refuses
// leaves nothing behind.
package admit

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/fieldwork"
	"github.com/sjnode/sjnode/internal/identity"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/moderation"
	"github.com/sjnode/sjnode/internal/people"
	"github.com/sjnode/sjnode/internal/qualify"
	"github.com/sjnode/sjnode/internal/ratelimit"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/swarm"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/internal/words"
)

// Freshness is how far from this node's clock a signed call's time may be.
const Freshness = 5 * time.Minute

// Parts are the features behind the door.
type Parts struct {
	Ledger        *ledger.Ledger
	Record        *record.Record
	Federation    *federation.Federation
	Identity      *identity.Service
	Rounds        *rounds.Rounds
	Qualification *qualify.Desk
	Words         *words.Store
	Moderation    *moderation.Queue
	People        *people.Desk
	Fieldwork     *fieldwork.Desk
	Swarms        *swarm.Desk
	// Suggest describes a funded swarm, or returns nil unless it is open.
	Suggest func(context.Context, swarm.Funded) (*client.FundedSwarm, error)
	Chance  *chance.Source
	Logger  *slog.Logger
}

// A Door is safe for concurrent use.
type Door struct {
	Parts
	checking chan struct{} // bounds the memory that hostile bundles can take
	tickets  tickets
	unlisted unlisted
	asking   wake.Locks                      // by operator, from hearing that it holds no job anywhere to giving it one
	giving   wake.Locks                      // by operator, which holds a job or an item and never both
	names    *lru.Cache[string, knownName]   // by log and observer
	stating  wake.Locks                      // by swarm, from checking a goal or a proof to logging it
	projects wake.Locks                      // by a lab's project, from checking a run to logging it
	records  *lru.Cache[string, trackRecord] // by operator
}

// New returns a node's door, and starts answering other members' relays.
func New(parts Parts) *Door {
	d := &Door{Parts: parts, checking: make(chan struct{}, runtime.GOMAXPROCS(0))}
	d.tickets.by, d.tickets.since = map[string]*lru.Cache[string, struct{}]{}, parts.Ledger.Wall()
	d.records, _ = lru.New[string, trackRecord](maxRecords)
	appeals.serve(d)
	addenda.serve(d)
	entries.serve(d)
	retractions.serve(d)
	forumFlags.serve(d)
	offers.serve(d)
	lookups.serve(d)
	d.serveSwarms()
	d.serveJobs()
	d.serveDownloads()
	d.servePeople()
	return d
}

// entrySchema is any entry as signed, checked by the schema of its type.
func entrySchema(v any, at wire.Pointer, issues *wire.Issues) {
	wire.AnyObject.Then(func(v any, at wire.Pointer, issues *wire.Issues) {
		for _, issue := range wire.CheckEntry(v.(wire.Object)) {
			issue.Path = at + issue.Path
			issues.Append(issue)
		}
	})(v, at, issues)
}

// entryOf is an entry as signed of one type.
func entryOf(entryType string) wire.Schema {
	return wire.AnyObject.Then(func(v any, at wire.Pointer, issues *wire.Issues) {
		wire.Enum(entryType)(v.(wire.Object)["type"], at.Member("type"), issues)
	}).Then(entrySchema)
}

// checkModel applies what intake asks of a model stamp beyond its schema.
func checkModel(issues *wire.Issues, at wire.Pointer, model string) {
	if strings.ContainsFunc(model, wire.IsSpace) {
		issues.Add(at, "the model name "+wire.Quote(model)+" has white space", "write the model's ID, as its API names it")
	}
}

func checkFamily(issues *wire.Issues, at wire.Pointer, family, list string, allowed []string) {
	if !slices.Contains(allowed, family) {
		issues.Add(at, fmt.Sprintf("the model family %s is not %s", wire.Quote(family), list), "write one of "+strings.Join(allowed, ", "))
	}
}

func (d *Door) families() []string { return d.Federation.Config().Rules.ModelFamilies }

func hasIdentity(o *rules.Operator) bool { return o.Identity() != nil }

func (d *Door) requireIdentity(o *rules.Operator) error {
	if hasIdentity(o) || o.Banned {
		return d.Identity.Active(o)
	}
	return wire.Refuse(wire.CodeNoIdentity, `%s has no identity yet; prove one with "sjnode identity", or ask its home, %s, for an invitation`, o.ID, d.Identity.Describe(o.Home))
}

// signedBy reports whether an operator's current key signed an object.
func (d *Door) signedBy(o *rules.Operator, signed wire.Object) bool {
	entry, err := d.Identity.KeyEntry(o.Key())
	return err == nil && d.Ledger.Verifier().VerifyObject(entry.Str("key"), signed)
}

// verified finds the operator whose current key signed an object. It looks again, after hearing
// from the other members, unless that operator is ready.
func (d *Door) verified(ctx context.Context, id string, signed wire.Object, ready func(*rules.Operator) bool) (*rules.Operator, error) {
	var checked *rules.Operator
	o, err := d.Identity.Operator(ctx, id, func(o *rules.Operator) bool {
		if ready(o) && d.signedBy(o, signed) {
			checked = o
		}
		return checked != nil
	})
	if err == nil && o != checked && !d.signedBy(o, signed) {
		return nil, badSignature(o)
	}
	return o, err
}

func badSignature(o *rules.Operator) error {
	return wire.Refuse(wire.CodeBadSignature, "the signature does not verify under the current key of %s, which is %s; "+
		"sign the canonical JSON of the object without sig, with that key", o.ID, o.Key().Key)
}

// callSchema is the body of a signed call that is never logged.
func callSchema(callType string, members wire.Members) wire.Schema {
	for name, schema := range (wire.Members{
		"type": wire.Enum(callType), "operator": wire.ID("op"), "time": wire.Time,
		"model_family": wire.Nonblank(60), "model": wire.Nonblank(100), "sig": wire.SigText,
	}) {
		members[name] = schema
	}
	return wire.Closed(wire.Members{"entry": wire.Closed(members)})
}

// caller checks a signed call, and returns it with the operator that made it,
// which has an identity.
func (d *Door) caller(ctx context.Context, schema wire.Schema, body wire.Object) (wire.Object, *rules.Operator, error) {
	if issues := schema.Check(body); len(issues) > 0 {
		return nil, nil, wire.RefuseIssues(wire.CodeInvalidEntry, "the call", issues)
	}
	call, now := body.Obj("entry"), d.Ledger.Wall()
	if at, _ := wire.ParseTime(call.Str("time")); now.Sub(at).Abs() > Freshness {
		return nil, nil, wire.Refuse(wire.CodeStale, "the call's time is more than %v from this node's, %s; check your clock, and sign it again", Freshness, wire.FormatTime(now))
	}
	o, err := d.verified(ctx, call.Str("operator"), call, hasIdentity)
	if err != nil {
		return nil, nil, err
	}
	return call, o, cmp.Or(ratelimit.Operator(ctx, o.ID), d.checkStamp(o, call), d.requireIdentity(o))
}

// callerHere is [Door.caller] for a call that names the log that it is for, so that no
// member can present it at another.
func (d *Door) callerHere(ctx context.Context, schema wire.Schema, body wire.Object) (wire.Object, *rules.Operator, error) {
	call, o, err := d.caller(ctx, schema, body)
	if own := d.Ledger.Own().ID(); err == nil && call.Str("log") != own {
		err = wire.Refuse(wire.CodeWrongNode, "the call is for another log; send it there, or sign it for %s", own)
	}
	return call, o, err
}

// Caller checks a signed call of some type, with the given further members, for a
// feature that takes such calls from other members itself.
func (d *Door) Caller(ctx context.Context, callType string, members wire.Members, body wire.Object) (wire.Object, error) {
	call, _, err := d.caller(ctx, callSchema(callType, maps.Clone(members)), body)
	return call, err
}

// checkStamp asks for a model, of a family that is listed and that the key registered.
func (d *Door) checkStamp(o *rules.Operator, entry wire.Object) error {
	registration, err := d.Identity.KeyEntry(o.Keys[0])
	if err != nil {
		return err
	}
	var issues wire.Issues
	if checkModel(&issues, "/entry/model", entry.Str("model")); !entry.Has("model") {
		issues.Add("/entry/model", "the model is not named", "add the ID of the model that did this")
	}
	checkFamily(&issues, "/entry/model_family", entry.Str("model_family"), "on this federation's list", d.families())
	checkFamily(&issues, "/entry/model_family", entry.Str("model_family"), "one that this key registered", registration.Strs("model_families"))
	if len(issues) > 0 {
		return wire.RefuseIssues(wire.CodeInvalidEntry, "the call", issues)
	}
	return nil
}
