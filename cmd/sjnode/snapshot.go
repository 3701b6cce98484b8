package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/snapshot"
	"github.com/sjnode/sjnode/internal/wire"
)

// snapshotOrder is what "snapshot" is asked for.
type snapshotOrder struct {
	out, at string
	heads   []string
	filter  snapshot.Filter
}

func (c *cli) snapshot() *cobra.Command {
	var urls nodes
	var o snapshotOrder
	cmd := command("snapshot", "Save every claim that is up as JSONL and Parquet, with a data card", 0, func(ctx context.Context, _ []string) error {
		api, err := urls.client()
		if err != nil {
			return err
		}
		card, err := o.take(ctx, api)
		if err != nil {
			return err
		}
		if card.Lacking > 0 {
			c.note(fmt.Sprintf("%d claims are missing or may be wrong, since the node lacks some of their files. Another member may have them.", card.Lacking))
		}
		c.print(card, func() { c.sayf("Saved %d claims, as of %s, in %s", card.Claims, card.Time, o.out) })
		return nil
	})
	urls.flag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.out, "out", "", "a new or empty `folder` for it")
	flags.StringVar(&o.at, "at", "", "as of this `time`, such as 2027-01-31 or 2027-01-31T12:00:00Z; now by default")
	flags.StringArrayVar(&o.heads, "head", nil, "read a log up to `LOG/SIZE`, as a data card gives it; repeat it for each log")
	flags.StringSliceVar(&o.filter.Statuses, "status", nil, "only claims with every one of these `statuses`")
	flags.StringSliceVar(&o.filter.Without, "without", nil, "no claims with any of these `statuses`, such as refuted,retracted")
	flags.BoolVar(&o.filter.OnePerCluster, "one-per-cluster", false, "only the earliest of the claims that say the same")
	flags.IntVar(&o.filter.PerFamily, "max-per-family", 0, "at most so many claims from each model family; 0 is no cap")
	return require(cmd, "out")
}

func (o *snapshotOrder) parse() (at time.Time, sizes map[string]uint64, err error) {
	if o.at != "" {
		if at, err = time.Parse(time.RFC3339, o.at); err != nil {
			at, err = time.Parse(time.DateOnly, o.at)
		}
		if err != nil {
			return at, nil, errors.New("write --at like 2027-01-31, for that day's start in UTC, or like 2027-01-31T12:00:00Z")
		}
	}
	sizes = map[string]uint64{}
	for _, head := range o.heads {
		log, size, _ := strings.Cut(head, "/")
		if sizes[log], err = strconv.ParseUint(size, 10, 53); err != nil || !wire.IsID("log", log) {
			return at, nil, errors.New(`write --head as a log's ID, "/" and its size`)
		}
	}
	for _, statuses := range []*[]string{&o.filter.Statuses, &o.filter.Without} {
		if i := slices.IndexFunc(*statuses, func(s string) bool { return !slices.Contains(rules.Statuses, s) }); i >= 0 {
			return at, nil, fmt.Errorf("%s is no status; use %s", wire.Quote((*statuses)[i]), strings.Join(rules.Statuses, ", "))
		}
		*statuses = slices.Compact(slices.Sorted(slices.Values(*statuses))) // so that the card is the same in any order
	}
	if o.filter.PerFamily < 0 {
		err = errors.New("--max-per-family cannot be negative")
	}
	return at, sizes, err
}

// take works in a folder within, so that no file appears until all are whole.
func (o *snapshotOrder) take(ctx context.Context, api *client.Client) (*snapshot.Card, error) {
	at, sizes, err := o.parse()
	if err != nil {
		return nil, usageError{err}
	}
	out, err := filepath.Abs(o.out)
	if err != nil {
		return nil, err
	}
	if held, err := os.ReadDir(out); len(held) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, usageError{fmt.Errorf("%s is in use; give --out a new or empty folder", o.out)}
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return nil, err
	}
	work, err := os.MkdirTemp(out, ".partial-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(work)
	stream, err := os.Create(filepath.Join(work, "stream"))
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	if err := api.DownloadSnapshot(ctx, client.SnapshotQuery{At: at, Sizes: sizes}, stream); err != nil {
		return nil, err
	}
	card, err := snapshot.Write(work, snapshot.Read(stream), o.filter)
	for _, name := range []string{snapshot.LinesFile, snapshot.ParquetFile, snapshot.ReadmeFile, snapshot.CardFile} {
		if err == nil {
			err = os.Rename(filepath.Join(work, name), filepath.Join(out, name))
		}
	}
	return card, err
}
