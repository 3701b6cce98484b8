package roster

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

// Entries are what another member sent: its entry, several, or a whole federation file.
type Entries struct {
	Members []federation.Member

	source string
	rules  *federation.Rules // if it has any
}

// Read reads entries, which its errors call source.
func Read(r io.Reader, source string) (*Entries, error) {
	data, err := conf.ReadTextFrom(r, source, conf.MaxFile)
	if err != nil {
		return nil, judged(err)
	}
	c, tables := federation.Config{Rules: federation.DefaultRules()}, map[string]any{}
	if err := conf.Decode(source, data, &c); err != nil {
		return nil, refuse("%w\nAn entry runs from [[member]] to its key, which is one long line. Mail can break that, so have it sent as an attachment.", err)
	}
	if len(c.Members) == 0 {
		return nil, refuse(`%s has no [[member]]; ask for what "sjnode init" or "sjnode member show" prints`, source)
	}
	// A successor may be in the node's own file, so that is checked with the whole.
	alone := federation.Config{Rules: c.Rules, Members: slices.Clone(c.Members)}
	for i := range alone.Members {
		alone.Members[i].Successor = ""
	}
	if err := alone.Validate(); err != nil {
		return nil, refuse("%s: %s", source, strings.ReplaceAll(err.Error(), "\n", "\n"+source+": "))
	}
	e := &Entries{Members: c.Members, source: source}
	if conf.Decode(source, data, &tables) == nil && (conf.Field{Key: "rules"}).In(tables) {
		e.rules = &c.Rules
	}
	return e, nil
}

// What adding does with an entry.
const (
	Added     = "added"
	Replaced  = "replaced"
	Unchanged = "unchanged"
)

// AddOptions say how to add entries.
type AddOptions struct {
	// Replace lets an entry change that of the member with its key.
	Replace bool
	DryRun  bool
}

// Add puts all the entries in the node's federation file, or none. It returns what
// became of each. Adding one again changes nothing.
func Add(ctx context.Context, s *node.Setup, opts AddOptions, sent ...*Entries) (outcomes []string, err error) {
	_, err = edit(ctx, s, opts.DryRun, func(d *draft) error {
		for _, e := range sent {
			if err := d.sameRules(e); err != nil {
				return err
			}
			for _, m := range e.Members {
				outcome, err := d.add(m, opts.Replace)
				if err != nil {
					return err
				}
				outcomes = append(outcomes, outcome)
			}
		}
		return nil
	})
	return outcomes, err
}

func (d *draft) sameRules(e *Entries) error {
	if e.rules == nil {
		return nil
	}
	var lines string
	for _, rule := range d.want.Rules.Differences(e.rules) {
		lines += wire.Printable(fmt.Sprintf("  %s is %s there, and %s here", rule.Key, rule.Theirs, rule.Ours)) + "\n"
	}
	if lines == "" {
		return nil
	}
	return refuse("%s has other [rules] than %s, and members must have the same:\n%sTo take those, write them in your file, and add it again.", e.source, d.path, lines)
}

func (d *draft) add(m federation.Member, replace bool) (outcome string, err error) {
	for _, other := range d.want.Members {
		if other.Key != m.Key && strings.EqualFold(other.Name, m.Name) {
			return "", refuse("another member, with the log %s, is already called %s; change the name in the new entry, at every member. A member never changes its key: retire it, and add a successor", other.LogID(), other.Name)
		}
		if other.Key != m.Key && other.Until == nil && m.Until == nil && m.URL != "" && sameURL(other.URL, m.URL) {
			return "", refuse("%s has the same url as %s, %s; correct it to where clients reach %[1]s, or first retire %[2]s if it is being replaced", m.Name, other.Name, m.URL)
		}
	}
	i := slices.IndexFunc(d.want.Members, func(other federation.Member) bool { return other.Key == m.Key })
	if i < 0 {
		d.text, d.want.Members = d.text.with(m.TOML()), append(d.want.Members, m)
		return Added, nil
	}
	switch old := d.want.Members[i]; {
	case old.TOML() == m.TOML():
		return Unchanged, nil
	case !reflect.DeepEqual(old.Until, m.Until) || old.Successor != m.Successor:
		return "", refuse(`the entry for %s and the one in %s disagree on its retirement; settle that with "sjnode member retire"`, m.Name, d.path)
	case !replace:
		return "", refuse("that key is already listed, with:\n  %s\nand the new entry has:\n  %s\nTo take the new one, use --replace.",
			strings.Join(differing(old, m), "\n  "), strings.Join(differing(m, old), "\n  "))
	}
	d.replace(i, m)
	return Replaced, nil
}

func sameURL(a, b string) bool {
	a, _ = wire.NodeURL(a)
	b, _ = wire.NodeURL(b)
	return strings.EqualFold(a, b)
}
