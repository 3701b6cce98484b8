package words

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A request is a digest, and its reply is the words or nothing.
const (
	service    = "words"
	maxRequest = len(wire.DigestPrefix) + 64
)

var errUnreachable = errors.New("the member that logged them cannot be reached")

// serve answers alike for words that are hidden, gone or unknown.
func (s *Store) serve(ctx context.Context, _ string, request []byte) []byte {
	digest := string(request)
	if !wire.IsDigest(digest) || s.Record.CatchUp(ctx, s.Ledger.Own()) != nil {
		return nil
	}
	notices, err := s.Record.Notices(digest)
	if err != nil {
		return nil
	}
	data, _ := s.shown(digest, notices)
	return data
}

// fetch asks the members that logged some words, and then the rest.
func (s *Store) fetch(ctx context.Context, digest string) error {
	notices, err := s.Record.Notices(digest)
	if err != nil {
		return err
	}
	if lacks, err := s.lacks(digest, notices); !lacks {
		return cmp.Or(err, undecided(notices))
	}
	var origins, others []string
	for _, m := range s.Federation.Config().Members {
		switch log := m.LogID(); {
		case log == s.Ledger.Own().ID() || len(m.Addresses) == 0 || m.Until != nil:
		case slices.ContainsFunc(notices, func(n rules.Notice) bool { return isUp(n) && n.Log == log }):
			origins = append(origins, log)
		default:
			others = append(others, log)
		}
	}
	failure := errUndecided // an origin that answers without them may never have them
	for i, log := range append(origins, others...) {
		data, err := s.Federation.Relay(ctx, log, service, []byte(digest))
		if err == nil && len(data) > 0 && len(data) <= MaxBytes && wire.DigestBytes(data) == digest {
			return s.put(ctx, digest, data)
		}
		if err != nil && i < len(origins) {
			failure = errUnreachable
		}
	}
	return failure
}

// put stores a copy, unless the words came down while it was on its way.
func (s *Store) put(ctx context.Context, digest string, data []byte) error {
	unlock, err := s.locks.Lock(ctx, digest)
	if err != nil {
		return err
	}
	defer unlock()
	notices, err := s.Record.Notices(digest)
	if err != nil {
		return err
	}
	if lacks, err := s.lacks(digest, notices); !lacks {
		return cmp.Or(err, undecided(notices))
	}
	return s.store(ctx, digest, data, copyMark)
}
