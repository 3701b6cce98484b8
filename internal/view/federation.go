package view

import (
	"cmp"
	"context"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/wire"
)

// Federation returns the members, as this node sees them.
func (r *Reader) Federation(context.Context) (*client.Federation, error) {
	out := &client.Federation{Screens: r.Record.Screens(), Role: r.Role}
	for _, m := range r.Members.Status() {
		log := r.Ledger.Log(m.LogID())
		if log == nil { // dropped by a reload since
			continue
		}
		head := log.Head()
		member := client.Member{
			Name: m.Name, URL: m.URL, Log: log.ID(), PublicKey: m.Key, Size: head.Size, Root: cmp.Or(head.Root, wire.EmptyRoot),
			State: m.State, Problem: m.Problem, Self: m.Self, OtherFile: m.OtherFile, Followed: len(m.Addresses) == 0 && m.Until == nil, Successor: m.Successor, Relayed: m.Relayed,
		}
		// Clients fail over by this list, so it is served even if the record cannot be read.
		member.UnknownEntries, _ = r.Record.Unknown(log.ID())
		switch m.State {
		case federation.StateRetired:
			member.Size, member.Root = m.Until.Size, m.Until.Root
		case federation.StateStopped:
			// All of an ended log counts, cross-logged or not, and those who dropped this one have their line.
			if r.Ledger.Ended(log.ID()) || m.Self && r.Members.Dropped() {
				break
			}
			size, root, err := r.Record.Agreed(log.ID())
			if err != nil {
				return nil, err
			}
			member.SuggestedUntil = federation.Until{Size: size, Root: root}.String()
		}
		out.Members = append(out.Members, member)
	}
	return out, nil
}
