package admit

import (
	"context"

	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// holds tells another member whether an operator has a job here: "" if not, and
// otherwise the job's [holderProof].
func (d *Door) holds(_ context.Context, body wire.Object) (*string, error) {
	operator := body.Str("operator")
	if !wire.IsID("op", operator) {
		return nil, wire.Refuse(wire.CodeBadRequest, "the operator ID is malformed; send one")
	}
	bundle, _, err := d.held(operator, body.Str("job"))
	if bundle == "" {
		return new(""), err
	}
	return new(holderProof(d.Ledger.Own().ID(), operator, bundle)), err
}

// holderProof shows that a member knows a bundle, without naming it. It names the log,
// so that no other member can pass it off as its own.
func holderProof(log, operator, bundle string) string {
	return wire.Digest(wire.Object{"log": log, "operator": operator, "bundle": bundle})
}

// atHolder sends a call about a job to the member at which its signer holds one. An
// answer names no host, and only a member that knows its bundle may see it. A release
// names no bundle, and may go to any holder.
func atHolder[T any](ctx context.Context, d *Door, s service[T], operator string, body wire.Object) (*T, error) {
	bundle, job := rounds.Subject(body.Obj("entry")), ""
	if bundle == "" { // an attestation's "job" is a kind
		job = body.Obj("entry").Str("job")
	}
	held, _, err := d.held(operator, job)
	if err != nil {
		return nil, err
	}
	if held != "" {
		if result, err := s.take(d, ctx, body); !wire.RefusedAs(err, wire.CodeNoAssignment) {
			return result, err
		}
	}
	proofs, whole := survey(ctx, d, holders, d.members(), func(string) wire.Object { return wire.Object{"operator": operator, "job": job} })
	err = rounds.NoAssignment()
	for log, proof := range proofs {
		if isHost := *proof == holderProof(log, operator, bundle); isHost || bundle == "" && *proof != "" {
			var result *T
			if result, err = s.at(ctx, d, log, body); !wire.RefusedAs(err, wire.CodeNoAssignment) {
				return result, err
			}
			whole = whole || isHost
		}
	}
	if !whole {
		err = wire.Refuse(wire.CodeUnavailable, "the job may be at a member that this node cannot reach; try again later, or at another member").After(30)
	}
	return nil, err
}

// Release takes a "job_release".
func (d *Door) Release(ctx context.Context, call wire.Object) (*wire.Object, error) {
	body := wire.Object{"entry": call}
	_, o, err := d.releaser(ctx, body)
	if err != nil {
		return nil, bare(err)
	}
	return atHolder(ctx, d, releases, o.ID, body)
}

func (d *Door) releaser(ctx context.Context, body wire.Object) (wire.Object, *rules.Operator, error) {
	call, o, err := d.caller(ctx, releaseBody, body)
	if err == nil && call.Has("blocked") == call.Has("conflict") {
		err = wire.RefuseIssues(wire.CodeInvalidEntry, "the call", wire.Issues{{Path: "/entry", Message: "it must give one reason", Remedy: "send either blocked or conflict"}})
	}
	return call, o, err
}

func (d *Door) release(ctx context.Context, body wire.Object) (*wire.Object, error) {
	call, o, err := d.releaser(ctx, body)
	if err != nil {
		return nil, err
	}
	at, _ := wire.ParseTime(call.Str("time"))
	at = d.Ledger.FromWall(at)
	var job, kind string
	_, isItem, err := d.held(o.ID, call.Str("job"))
	if isItem {
		job, kind, err = d.Qualification.Release(ctx, o.ID, call.Str("job"), at)
	} else if err == nil {
		job, kind, err = d.Rounds.Release(ctx, o.ID, call.Str("job"), call.Str("blocked"), at)
	}
	if err != nil {
		return nil, err
	}
	reply := wire.Object{"job": job, "kind": kind, "conflict": true}
	if call.Has("blocked") {
		reply = reply.Without("conflict").With("blocked", call.Str("blocked"))
	}
	return &reply, nil
}
