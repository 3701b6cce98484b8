package api

import (
	"context"

	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// TakedownReasons are those for which an administrator may withdraw a bundle.
var TakedownReasons = []string{"hazard", "copyright", "personal_data", "private_data", "unlawful", "rights"}

// adminRoutes are what the node's administrator may do, through the local socket.
func (s *server) adminRoutes() map[string]httpjson.Handler {
	operator := wire.Members{"operator": wire.AnyString}
	return map[string]httpjson.Handler{
		"pool-grants":   post(s, s.grantToPool),
		"grants":        post(s, s.grant),
		"retractions":   post(s, s.retractAsHost),
		"word-removals": post(s, s.removeWords),

		"moderation-queue": post(s, s.moderationQueue),
		"moderation":       post(s, s.moderate),

		"article-leads":    post(s, s.Reader.News.Leads),
		"articles":         post(s, s.Reader.News.Publish),
		"article-removals": post(s, s.Reader.News.Remove),
		"families":         post(s, s.Door.Families),

		"invitations": s.admin(operator, func(ctx context.Context, body wire.Object) (rules.Ref, error) {
			return s.Identity.Invite(ctx, body.Str("operator"))
		}),
		"bans": s.admin(operator, func(ctx context.Context, body wire.Object) (rules.Ref, error) {
			return s.Identity.Ban(ctx, body.Str("operator"))
		}),
		"recoveries": s.admin(wire.Members{"operator": wire.AnyString, "key": wire.KeyText, "since?": wire.Uint, "from?": wire.Time},
			func(ctx context.Context, body wire.Object) (rules.Ref, error) {
				var since *uint64
				if body.Has("since") {
					since = new(body.Uint("since"))
				}
				return s.Identity.Reinvite(ctx, body.Str("operator"), body.Str("key"), since, body.Str("from"))
			}),
		"withdrawals": s.admin(wire.Members{"bundle": wire.DigestText, "reason": wire.Enum(TakedownReasons...), "if?": wire.Enum("known")},
			func(ctx context.Context, body wire.Object) (rules.Ref, error) {
				if body.Has("if") {
					if err := s.withdrawable(body.Str("bundle")); err != nil {
						return rules.Ref{}, err
					}
				}
				return s.Rounds.Withdraw(ctx, body.Str("bundle"), body.Str("reason"))
			}),
	}
}

// withdrawable refuses a hash whose withdrawal would erase nothing, and so is likely to be a mistake.
func (s *server) withdrawable(hash string) error {
	if known, err := s.Rounds.Knows(hash); known || err != nil {
		return err
	} else if _, err := s.Archive.Evidence(hash); err == nil {
		return nil
	}
	return wire.Refuse(wire.CodeNotFound, "this node knows no such bundle or evidence, and a single file cannot be withdrawn; "+
		"check the hash, or add --force to refuse it for good if it ever comes")
}

// admin answers with the receipt of what act logged.
func (s *server) admin(members wire.Members, act func(context.Context, wire.Object) (rules.Ref, error)) httpjson.Handler {
	schema := wire.Closed(members)
	return post(s, func(ctx context.Context, body wire.Object) (*protocol.Receipt, error) {
		if issues := schema.Check(body); len(issues) > 0 {
			return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
		}
		ref, err := act(ctx, body)
		if err != nil {
			return nil, err
		}
		return s.Ledger.Receipt(ref.Log, ref.Index)
	})
}
