package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

const maxReceiptFile = 64 << 20

// receiptFile is what "receipt get" saves. A claim or a bundle, as the API gives
// it, has the same members.
type receiptFile struct {
	Claim    string         `json:"claim_id,omitempty"`
	Bundle   string         `json:"bundle,omitempty"`
	Priority protocol.Proof `json:"priority"`

	unchecked []string // the file's other members, which no receipt vouches for
}

func (c *cli) receipt() *cobra.Command {
	return group("receipt", "Fetch every member's receipt, and verify them offline", c.receiptGet(), c.receiptVerify())
}

func (c *cli) receiptGet() *cobra.Command {
	var urls nodes
	var out string
	cmd := command("get ID", "Fetch the receipts of a claim ID, a bundle hash, or an entry given as LOG/INDEX", 1, func(ctx context.Context, args []string) error {
		api, err := urls.client()
		if err != nil {
			return err
		}
		file, err := fetchReceipts(ctx, api, args[0])
		if err != nil {
			return err
		}
		if out == "" {
			c.encode(file)
			return nil
		}
		text, _ := json.MarshalIndent(file, "", "  ")
		if info, err := os.Stat(out); err == nil && !info.Mode().IsRegular() {
			return usageError{fmt.Errorf("%s is not a plain file; give --out a file's name, or leave it out to print the receipts", out)}
		}
		if err := durable.Replace(out, append(text, '\n'), 0o644); err != nil {
			return err
		}
		count := len(file.Priority.Receipts)
		c.print(map[string]any{"file": out, "receipts": count}, func() { c.printf("Saved the receipts of %d of the members in %s\n", count, out) })
		return nil
	})
	urls.flag(cmd)
	cmd.Flags().StringVar(&out, "out", "", "save them in this `file`, and not to standard output")
	return cmd
}

func fetchReceipts(ctx context.Context, api *client.Client, id string) (*receiptFile, error) {
	log, place, _ := strings.Cut(id, "/")
	index, err := strconv.ParseUint(place, 10, 53)
	switch {
	case wire.IsID("claim", id):
		claim, err := api.Claim(ctx, id)
		if err != nil {
			return nil, err
		}
		return &receiptFile{Claim: id, Bundle: claim.Bundle, Priority: claim.Priority.Proof}, nil
	case wire.IsDigest(id):
		b, err := api.Bundle(ctx, id)
		if err != nil {
			return nil, err
		}
		return &receiptFile{Bundle: id, Priority: b.Priority}, nil
	case wire.IsID("log", log) && err == nil:
		proof, err := api.Proof(ctx, log, index)
		if err != nil {
			return nil, err
		}
		return &receiptFile{Priority: *proof}, nil
	}
	return nil, usageError{fmt.Errorf("%s is none of claim:…, sha256:… and log:…/INDEX, each with its 64 hex digits", wire.Quote(id))}
}

func (c *cli) receiptVerify() *cobra.Command {
	var federationFile string
	cmd := command("verify FILE", "Verify saved receipts offline, against the members' keys", 1, func(_ context.Context, args []string) error {
		config, err := readMembers(federationFile)
		if err != nil {
			return err
		}
		if len(config.Members) == 0 {
			return fmt.Errorf("%s lists no members; give the federation file that the members share", federationFile)
		}
		file, err := readReceipts(args[0])
		if err != nil {
			return err
		}
		if err := file.verify(config); err != nil {
			return failedCheck{fmt.Errorf("%s is not valid: %w", args[0], err)}
		}
		c.printVerified(config, file)
		if len(file.unchecked) > 0 {
			c.note("note: only the receipts were checked, and not the file's " + wire.Printable(strings.Join(file.unchecked, ", ")))
		}
		return nil
	})
	cmd.Flags().StringVar(&federationFile, "federation", "", "the federation `file`, or a saved copy of /api/v1/federation from a node that you trust")
	return require(cmd, "federation")
}

// readMembers also takes a node's JSON, since an outsider has no federation file.
func readMembers(path string) (*federation.Config, error) {
	text, err := conf.ReadText(path, conf.MaxFile)
	if err != nil || !strings.HasPrefix(wire.Trim(string(text)), "{") {
		return federation.Load(path)
	}
	o, err := wire.ParseObject(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	config := new(federation.Config)
	for i, item := range o.List("members") {
		m, _ := item.(wire.Object)
		if !wire.IsKey(m.Str("public_key")) {
			return nil, fmt.Errorf("%s: member %d has no public_key; save /api/v1/federation whole", path, i+1)
		}
		config.Members = append(config.Members, federation.Member{Name: wire.Printable(m.Str("name")), Key: m.Str("public_key")})
	}
	return config, nil
}

// readReceipts takes whatever a command or a route gives that holds receipts.
func readReceipts(path string) (*receiptFile, error) {
	text, err := conf.ReadText(path, maxReceiptFile)
	if err != nil {
		return nil, err
	}
	o, err := wire.ParseObject(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	file := new(receiptFile)
	if o.Obj("receipt") != nil {
		file.unchecked = o.Without("receipt").Names()
		o = o.Obj("receipt") // it shows a commitment, and nothing of what that hides
	}
	switch {
	case o.Has("tree_head"):
		o = wire.Object{"priority": wire.Object{"claimed": o.Obj("leaf")["timestamp"], "entry": o, "receipts": []any{o}}}
	case o.Has("receipts"):
		o = wire.Object{"priority": o}
	case !o.Has("priority"):
		return nil, fmt.Errorf(`%s holds no receipt; save some with "sjnode receipt get"`, path)
	default:
		file.unchecked = append(file.unchecked, o.Without("priority").Without("claim_id").Without("bundle").Names()...)
	}
	if err := file.decode(o); err != nil {
		return nil, failedCheck{fmt.Errorf("%s is not valid: %w", path, err)}
	}
	// A lone receipt states no time but its leaf's, which may have any precision.
	if p := &file.Priority; len(p.Receipts) == 1 {
		if claimed, ok := wire.ParseTime(p.Claimed); ok {
			p.Claimed = wire.FormatTime(claimed)
		}
	}
	return file, nil
}

// decode matches names exactly, unlike encoding/json, so that what is verified
// is what any other reader of the file sees.
func (f *receiptFile) decode(o wire.Object) error {
	closedHeads := jsonv2.UnmarshalFunc(func(text []byte, head *protocol.TreeHead) error {
		return jsonv2.Unmarshal(text, (*wire.Head)(head), jsonv2.RejectUnknownMembers(true))
	})
	err := jsonv2.Unmarshal(wire.Canonical(o), f, jsonv2.WithUnmarshalers(closedHeads))
	if wrong, ok := errors.AsType[*jsonv2.SemanticError](err); ok {
		return fmt.Errorf("at %s: no node writes such a value; fetch the receipts again", wire.Printable(string(wrong.JSONPointer)))
	}
	return err
}

func (f *receiptFile) verify(config *federation.Config) error {
	if err := f.Priority.Verify(config.Keys()); err != nil {
		return err
	}
	leaf, _ := wire.ParseObject(f.Priority.Entry.Leaf)
	switch entry := leaf.Obj("entry"); {
	case f.Bundle != "" && (entry.Type() != "bundle" || entry.Str("bundle") != f.Bundle):
		return errors.New("the receipts are not for the bundle that the file names")
	case f.Claim != "" && (entry.Type() != "bundle" || !slices.Contains(leaf.Strs("claims"), f.Claim)):
		return errors.New("the receipts are not for the claim that the file names")
	}
	return nil
}

func (c *cli) printVerified(config *federation.Config, f *receiptFile) {
	type held struct {
		Member string `json:"member"`
		Log    string `json:"log"`
		Index  uint64 `json:"index"`
		Time   string `json:"time"`
		Type   string `json:"type"`
	}
	describe := func(r protocol.Receipt) held {
		m, _ := config.MemberByLog(r.Log)
		leaf, _ := wire.ParseObject(r.Leaf)
		return held{m.Name, r.Log, r.Index, wire.FormatTime(r.Time()), leaf.Obj("entry").Type()}
	}
	p := f.Priority
	entry, receipts := describe(p.Entry), []held{}
	for _, r := range p.Receipts {
		receipts = append(receipts, describe(r))
	}
	leaf, _ := wire.ParseObject(p.Entry.Leaf)
	result := map[string]any{"ok": true, "entry": entry, "receipts": receipts, "claimed": p.Claimed, "corroborated": p.Corroborated}
	about := [][2]string{{"claim_id", f.Claim}, {"bundle", f.Bundle}, {"operator", leaf.Str("operator")}}
	about = slices.DeleteFunc(about, func(item [2]string) bool { return item[1] == "" })
	for _, item := range about {
		result[item[0]] = item[1]
	}
	c.print(result, func() {
		c.printf("Valid: entry %d of %s, of type %s, with receipts from %d of %d members.\n",
			entry.Index, entry.Member, wire.Printable(entry.Type), len(receipts), len(config.Members))
		for _, item := range about {
			c.printf("  %-12s  %s\n", item[0], wire.Printable(item[1]))
		}
		for _, r := range receipts {
			c.printf("  %-12s  %s  at %s, entry %d\n", wire.Printable(r.Type), r.Time, r.Member, r.Index)
		}
		corroborated := "not yet: only one log vouches for the time"
		if p.Corroborated != nil {
			corroborated = *p.Corroborated
		}
		c.printf("  %-12s  %s\n  %-12s  %s\n", "claimed", p.Claimed, "corroborated", corroborated)
	})
}
