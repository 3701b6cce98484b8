package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Sighting is a head that a monitor verified, in the form that monitors
// exchange to find out whether a log shows them different histories.
type Sighting struct {
	Log       string    `json:"log"`
	PublicKey string    `json:"public_key"`
	Head      wire.Head `json:"tree_head"`
	Node      string    `json:"node,omitempty"`
}

var sightingSchema = wire.Closed(wire.Members{
	"log": wire.ID("log"), "public_key": wire.KeyText, "tree_head": wire.HeadSchema, "node?": wire.AnyString,
})

// ReadSighting reads a file that holds a [Sighting], and verifies it.
func ReadSighting(path string) (Sighting, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Sighting{}, err
	}
	o, err := wire.ParseObject(data)
	if err == nil {
		err = sightingSchema.Check(o).Err()
	}
	if err != nil {
		return Sighting{}, fmt.Errorf(`%s is not a file that "monitor check --checkpoint" writes: %w`, path, err)
	}
	head, _ := wire.ParseHead(o["tree_head"])
	s := Sighting{o.Str("log"), o.Str("public_key"), head, o.Str("node")}
	if !(Pin{s.Log, s.PublicKey, &s.Head}).valid() {
		return Sighting{}, fmt.Errorf("the head in %s is not signed by the log that it names; get the file again from whoever made it", path)
	}
	return s, nil
}

// A HeadsReport is the comparison of two sightings.
type HeadsReport struct {
	Outcome
	Log   string   `json:"log,omitempty"`
	Sizes []uint64 `json:"sizes,omitempty"`
}

// Compare applies rules 6 to 8 to two verified sightings. The proof comes from
// node if it is not "", or else from where the larger, then the smaller, was seen.
func Compare(ctx context.Context, a, b Sighting, node string, opts remote.Options) *HeadsReport {
	r := new(HeadsReport)
	r.End(r.compare(ctx, a, b, node, opts))
	r.Unchecked = nil
	return r
}

func (r *HeadsReport) compare(ctx context.Context, a, b Sighting, node string, opts remote.Options) error {
	if a.Log != b.Log {
		return fmt.Errorf("the heads are of different logs, %s and %s; give two of one log", a.Log, b.Log)
	}
	// Files do not say which was read first, so at one size either order of stamps passes.
	if cmp.Or(cmp.Compare(a.Head.Size, b.Head.Size), a.Head.Time().Compare(b.Head.Time())) > 0 {
		a, b = b, a
	}
	r.Log, r.Sizes = a.Log, []uint64{a.Head.Size, b.Head.Size}
	problems, err := joinHeads(ctx, &a.Head, &b.Head, func(ctx context.Context, first, second uint64) ([]string, error) {
		url := cmp.Or(node, b.Node, a.Node)
		if url == "" {
			return nil, errors.New("heads of different sizes need a proof, and neither file names a node; give --node")
		}
		c, err := remote.New(url, opts)
		if err != nil {
			return nil, err
		}
		return c.Consistency(ctx, first, second)
	})
	r.add(problems...)
	return err
}
