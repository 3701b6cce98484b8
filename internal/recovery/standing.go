package recovery

import (
	"context"
	"fmt"
	"strings"

	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// Standing is what an administrator needs for the choice.
type Standing struct {
	Waiting bool   `json:"waiting"`
	Reason  string `json:"reason,omitempty"`
	// Name is the node's in the federation file, if it is a member.
	Name string `json:"name,omitempty"`
	// The own log had From entries. It has Size now, under Root, which was signed at SignedAt.
	From     uint64 `json:"from"`
	Size     uint64 `json:"size"`
	Root     string `json:"root"`
	SignedAt string `json:"signed_at,omitempty"`
	// LastSigned is the size of the last head that the node's own disk knows of.
	LastSigned uint64   `json:"last_signed"`
	Members    []Member `json:"members"`
	// Obstacles are why the log may be longer than Size, or a withdrawal be missing.
	Obstacles []string `json:"obstacles"`
	// Barred is why the log cannot resume, even by force.
	Barred string `json:"barred,omitempty"`

	unheard []string // the obstacles to retiring
}

// A Member is another member, and what it holds of the own log.
type Member struct {
	Name  string `json:"name"`
	Heard bool   `json:"heard"`
	// Holds is nil if it was not heard, or is only followed.
	Holds *uint64 `json:"holds"`
}

// Standing asks the peers again.
func (d *Desk) Standing(ctx context.Context) *Standing {
	restored := d.Ledger.Restored()
	if restored != nil {
		ctx, cancel := context.WithTimeout(ctx, maxAsking)
		defer cancel()
		d.Federation.Ahead(ctx) // gives them time to connect
		d.Federation.Sync(ctx)
	}
	own, copies := d.Ledger.Own(), d.Federation.Holdings()
	head := own.Head()
	self, member := d.Federation.Config().MemberByLog(own.ID())
	s := &Standing{Name: self.Name, Size: head.Size, Root: head.Root, SignedAt: head.Timestamp, Members: []Member{}, Obstacles: []string{}}
	if head.Size == 0 {
		s.Root = wire.EmptyRoot
	}
	if restored == nil {
		return s
	}
	s.Waiting, s.Reason, s.From, s.LastSigned = true, restored.Reason, restored.From, restored.Signed.Size
	add := func(format string, args ...any) { s.Obstacles = append(s.Obstacles, fmt.Sprintf(format, args...)) }
	holders := 0
	for _, c := range copies {
		m := Member{Name: c.Member, Heard: c.Heard}
		if member && !c.Followed {
			if holders++; c.Heard {
				m.Holds = &c.Size
			}
		}
		switch s.Members = append(s.Members, m); {
		case !c.Heard:
			add("%s has not answered", c.Member)
		case c.Size > head.Size:
			add("%s holds %d entries of this node's log, and only %d have come back", c.Member, c.Size, head.Size)
		case !c.Level:
			add("this node has not caught up with the other logs that %s holds", c.Member)
		case c.OtherFile && member:
			add("%s holds a different federation file, which may list a member that has not been asked", c.Member)
		}
	}
	s.unheard = s.Obstacles
	switch {
	case !d.Ledger.Holds(restored.Signed):
		add("this node signed a head of size %d, which has not come back; resuming forks the log for whoever saw that head", restored.Signed.Size)
	case holders == 0 && d.Signs && (head.Size == 0 || restored.Signed.Size != head.Size):
		add("no other member holds this log, so nothing shows whether it grew beyond these %d entries", head.Size)
	}
	if wire.Head(head).Time().After(restored.Since.Add(ledger.MaxAhead)) && head.Size > restored.From {
		add("its last head was signed at %s, after the wait began, so another node has run with this key; see that it is stopped for good", head.Timestamp)
	}
	if err := d.Ledger.Err(); err != nil {
		s.Barred = err.Error()
	} else if own.Held() > head.Size {
		s.Barred = fmt.Sprintf("a peer has given entries up to %d under a larger signed head, and not yet the rest", own.Held())
	}
	return s
}

func (s *Standing) allows(retire, force bool) error {
	list := func(obstacles []string) string { return " " + strings.Join(obstacles, ". ") + ". " }
	switch {
	case retire && len(s.unheard) > 0 && !force:
		return wire.Refuse(wire.CodeConflict, "retiring now could cut entries off the log, or serve what has been withdrawn:%sWait and try again, or give --force", list(s.unheard))
	case retire:
		return nil
	case s.Barred != "":
		return wire.Refuse(wire.CodeConflict, `the log cannot resume, even by force: %s; if that lasts, run "sjnode restore retire"`, s.Barred)
	case len(s.Obstacles) > 0 && !force:
		return wire.Refuse(wire.CodeConflict, `resuming now could fork the log, or serve what has been withdrawn:%sWait and try again, run "sjnode restore retire", or take the risk with --force`, list(s.Obstacles))
	}
	return nil
}
