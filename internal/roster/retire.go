package roster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/node"
)

// RetireOptions say whom to retire, and where its log ends.
type RetireOptions struct {
	Name, Successor string
	// Size and Root are the last tree that counts. What is left out comes from the
	// running node's copy of the log.
	Size *uint64
	Root string
	// Force takes a tree that this node contradicts, and changes an earlier retirement.
	Force  bool
	DryRun bool
}

// Retirement is what [Retire] wrote.
type Retirement struct {
	Member  federation.Member
	Changed bool
	// Notes are what the user should know before the others follow.
	Notes []string
}

// Retire gives a member its until line, and perhaps a successor.
func Retire(ctx context.Context, s *node.Setup, opts RetireOptions) (*Retirement, error) {
	seen, err := Seen(ctx, s)
	if err != nil {
		return nil, err
	}
	r := new(Retirement)
	r.Changed, err = edit(ctx, s, opts.DryRun, func(d *draft) error {
		i, err := Find(d.want, opts.Name)
		if err != nil {
			return err
		}
		old := d.want.Members[i]
		r.Member = old
		if opts.Size != nil || old.Until == nil {
			if r.Member.Until, err = r.tree(ctx, s, seen[old.LogID()], opts); err != nil {
				return err
			}
		}
		r.Member.Successor = cmp.Or(opts.Successor, old.Successor)
		switch {
		case opts.Force:
		case old.Until != nil && *old.Until != *r.Member.Until:
			return refuse("%s is already retired, with %s; to correct that, use --force", old.Name, old.Until)
		case old.Successor != "" && old.Successor != r.Member.Successor:
			return refuse("the successor of %s is already %s; to correct that, use --force", old.Name, old.Successor)
		}
		if r.Member.Successor == "" {
			r.Notes = append(r.Notes, "with no --successor, its operators cannot change their keys, and nobody can withdraw its bundles everywhere")
		} else if r.Member.Successor != old.Successor {
			if err := mayInherit(d.want, r.Member); err != nil {
				return err
			}
			heir, _ := d.want.MemberByName(r.Member.Successor)
			if own, _ := s.PublicKey(); own == heir.Key {
				r.Notes = append(r.Notes, lacking(ctx, s, old.Name)...)
			}
		}
		d.replace(i, r.Member)
		return nil
	})
	return r, err
}

// Seen returns the members as the running node sees them, by log. It is empty if none runs.
func Seen(ctx context.Context, s *node.Setup) (map[string]*client.Member, error) {
	seen := map[string]*client.Member{}
	if !s.Running {
		return seen, nil
	}
	api, _ := client.New(local.URL) // a constant, and valid
	api.HTTP = local.Client(s.Dir)
	f, err := api.Federation(ctx)
	if err != nil {
		return nil, err
	}
	for _, m := range f.Members {
		seen[m.Log] = &m
	}
	return seen, nil
}

// lacking warns a successor that may not hold all that it inherits. It is no refusal, since a
// stolen key cannot wait.
func lacking(ctx context.Context, s *node.Setup, name string) []string {
	const risk = `%s, and once %s is retired only a third member can supply what it lacks; if you can, first %swait until "sjnode status" lists no file to be fetched`
	var quota conf.Size
	if _ = quota.UnmarshalText(fmt.Append(nil, s.Value("quota.size"))); quota.Bytes > 0 {
		return []string{fmt.Sprintf(risk, "this node is the successor and has a quota", name, "lift the quota, and ")}
	}
	if s.Running {
		if held, err := node.StorageOf(ctx, s.Dir); err == nil && held.Missing > 0 {
			return []string{fmt.Sprintf(risk, "this node is the successor and has yet to fetch files that a quota left out", name, "")}
		}
	}
	return nil
}

func mayInherit(c *federation.Config, m federation.Member) error {
	i, err := Find(c, m.Successor)
	switch {
	case err != nil:
		return refuse("the successor must be added first: %w", err)
	case m.Successor == m.Name:
		return refuse("%s cannot succeed itself; name another member", m.Name)
	case c.Members[i].Until != nil:
		return refuse("%s is retired too; name a member that is not", m.Successor)
	case len(c.Members[i].Addresses) == 0:
		return refuse("%s is only followed over HTTP, so it can inherit nothing; name another member", m.Successor)
	}
	return nil
}

// tree settles where the log ends. seen is nil if no running node keeps that log.
func (r *Retirement) tree(ctx context.Context, s *node.Setup, seen *client.Member, opts RetireOptions) (*federation.Until, error) {
	note := func(format string, args ...any) { r.Notes = append(r.Notes, fmt.Sprintf(format, args...)) }
	writing := []string{federation.StateOK, federation.StateBehind, federation.StateReadOnly, federation.StatePaused}
	switch {
	case opts.Root != "" && (seen == nil || seen.State != federation.StateRetired && *opts.Size > seen.Size):
		note(`this node cannot check that tree now; "sjnode status" shows %s as retired once it holds it`, opts.Name)
		return &federation.Until{Size: *opts.Size, Root: opts.Root}, nil
	case !s.Running:
		return nil, refuse("no node is running in %s, and the tree comes from its copy of the log; start it, or give --size and --root", s.Dir)
	case seen == nil:
		return nil, refuse(`the running node does not know %s yet; run "sjnode reload" and let it catch up, or give --size and --root`, opts.Name)
	case opts.Size != nil:
	case seen.SuggestedUntil != "":
		var line federation.Member
		if err := conf.Decode("the node's suggestion", []byte(seen.SuggestedUntil), &line); err != nil {
			return nil, err
		}
		note("its log was stopped (%s), so it ends at the largest tree that most other members cross-logged", seen.Problem)
		opts.Size = &line.Until.Size
	case slices.Contains(writing, seen.State):
		return nil, refuse("%s is still running, and whatever it logs next would not count; stop it and run this at another member, or end its log now with --size %d", opts.Name, seen.Size)
	default:
		opts.Size = &seen.Size
	}
	held, err := node.Tree(ctx, s.Dir, seen.Log, *opts.Size)
	switch {
	case err != nil && opts.Root != "" && seen.State == federation.StateRetired:
		note("this node cannot check that tree now")
		return &federation.Until{Size: *opts.Size, Root: opts.Root}, nil
	case err != nil:
		return nil, err
	case opts.Root != "" && opts.Root != held.Root && !opts.Force:
		return nil, refuse("at size %d this node's copy has the root %s; check --size and --root, or if the log forked and the members chose another branch, use --force", held.Size, held.Root)
	case opts.Root != "" && opts.Root != held.Root:
		note("this node holds another branch, and will fetch the chosen one from its peers")
	case seen.Size > held.Size:
		note("%d of the %d entries that this node holds will no longer count", seen.Size-held.Size, seen.Size)
	}
	return &federation.Until{Size: held.Size, Root: cmp.Or(opts.Root, held.Root)}, nil
}
