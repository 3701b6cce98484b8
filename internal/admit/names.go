package admit

import (
	"context"
	"time"

	"github.com/sjnode/sjnode/internal/people"
	"github.com/sjnode/sjnode/internal/wire"
)

// A display name is asked of its person's node, and kept only in memory and only briefly, so that
// erasing it there erases it everywhere.
const (
	nameTime     = time.Minute
	namePatience = time.Second
	maxNames     = 4096
)

type knownName struct {
	name string
	at   time.Time
}

var observerNames = service[string]{"names", func(d *Door, _ context.Context, body wire.Object) (*string, error) {
	if !wire.IsID("obs", body.Str("observer")) {
		return nil, wire.Refuse(wire.CodeBadRequest, "the observer's ID is malformed; send one")
	}
	name, err := d.People.Name(body.Str("observer"))
	return &name, err
}}

// Name returns what the member with a log calls an observer, or "" if it does not say in time.
func (d *Door) Name(ctx context.Context, log, observer string) string {
	if d.here(log) == nil {
		name, _ := d.People.Name(observer)
		return name
	}
	for _, key := range []string{log + observer, log} { // the second says that it was out of reach
		if known, ok := d.names.Get(key); ok && d.Ledger.Wall().Sub(known.at) < nameTime {
			return known.name
		}
	}
	asking, cancel := context.WithTimeout(ctx, namePatience)
	defer cancel()
	said, err := observerNames.at(asking, d, log, wire.Object{"observer": observer})
	if err != nil {
		if ctx.Err() == nil {
			d.names.Add(log, knownName{"", d.Ledger.Wall()})
		}
		return ""
	}
	name, _ := people.Line("", *said, people.MaxName) // another member's intake is not ours to rely on
	d.names.Add(log+observer, knownName{name, d.Ledger.Wall()})
	return name
}
