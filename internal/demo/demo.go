// Package demo takes an example study through a throwaway federation, and checks each step.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/clip"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/node"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/testnet"
)

const demoTimeout = 3 * time.Minute

// A Step is something that the demo did and checked.
type Step struct {
	Did     string   `json:"did"`
	Details []string `json:"details"`
}

type demo struct {
	*testnet.Testnet
	report    func(Step)
	running   []*node.Node
	key       *protocol.Key
	published *client.Publication
	claims    []*client.Claim
}

// Run starts three nodes in a temporary directory, seals an example study at one, has it
// reproduced and reviewed through the others, reads and proves it at one of those, and
// removes them all. It reports each step once it has checked it.
func Run(ctx context.Context, report func(Step)) (err error) {
	ctx, cancel := context.WithTimeout(ctx, demoTimeout)
	defer cancel()
	dir, err := os.MkdirTemp("", "sjnode-demo")
	if err != nil {
		return err
	}
	d := &demo{report: report, key: protocol.GenerateKey()}
	defer func() { err = errors.Join(err, d.stop(), os.RemoveAll(dir)) }()
	rules := federation.DefaultRules()
	rules.Qualification = federation.QualificationOff // or a verifier that finds the host slow is given a test item
	if d.Testnet, err = testnet.Create(dir, testnet.CreateOptions{Nodes: 3, Rules: &rules}); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{d.start, d.register, d.publish, d.verify, d.spread, d.read, d.prove} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) did(what string, details ...string) {
	d.report(Step{what, append([]string{}, details...)})
}

// short cuts an ID to what the eye can compare.
func short(id string) string { return id[:min(len(id), strings.IndexByte(id, ':')+13)] + "…" }

func (d *demo) name(log string) string {
	m, _ := d.Federation.MemberByLog(log)
	return strings.ToUpper(m.Name)
}

func (d *demo) stop() (err error) {
	for _, n := range d.running {
		err = errors.Join(err, n.Close())
	}
	return err
}

func (d *demo) start(ctx context.Context) error {
	var details []string
	for _, n := range d.Nodes {
		running, err := node.Start(n.Dir, node.Options{})
		if err != nil {
			return err
		}
		d.running = append(d.running, running)
		details = append(details, fmt.Sprintf("%s  %s  %s", d.name(n.Log), n.URL, short(n.Log)))
	}
	if err := d.WaitConnected(ctx); err != nil {
		return err
	}
	d.did("Started three nodes, each with its own log on disk, linked by libp2p on loopback.", details...)
	return nil
}

func (d *demo) register(ctx context.Context) error {
	if err := d.enroll(ctx, d.Nodes[0], d.key, "claude"); err != nil {
		return err
	}
	d.did("Registered an agent at A, which invited it.", short(protocol.OperatorID(d.key.Public()))+", signing with Ed25519 and ML-DSA-44")
	return nil
}

// enroll registers a scripted agent at a node, and has that node invite it.
func (d *demo) enroll(ctx context.Context, home testnet.Node, key *protocol.Key, family string) error {
	c, err := home.Client()
	if err == nil {
		_, err = c.Register(ctx, key, client.Profile{Name: "Scripted example agent", ModelFamilies: []string{family}, Model: "scripted"})
	}
	if err == nil {
		_, err = d.Invite(ctx, home.Name, protocol.OperatorID(key.Public()))
	}
	return err
}

func (d *demo) publish(ctx context.Context) error {
	host, dir := d.Nodes[1], filepath.Join(d.Dir, "written")
	c, err := host.Client()
	if err := errors.Join(err, os.CopyFS(dir, examples.ShellStudy()), protocol.SetAuthor(dir, d.key.Public())); err != nil {
		return err
	}
	if d.published, err = c.Publish(ctx, d.key, dir, client.PublishOptions{Host: host.Name}); err != nil {
		return err
	}
	p := d.published
	if p.Lodged == nil || p.Open || p.Receipt.Log != d.Nodes[1].Log {
		return fmt.Errorf("the bundle was not lodged, and then sealed at B: %v", p.Notices)
	}
	d.did("Sealed an example study at B.",
		fmt.Sprintf("bundle %s, with %d claims; B paid its %d credits, as one of its first bundles", short(p.Bundle), len(p.Claims), p.Price),
		fmt.Sprintf("Its commitment was lodged with %s before B saw it, and sealed by B as entry %d.", d.name(p.Lodged.Log), p.Receipt.Index))
	return nil
}

// spread waits until every node shows the hallmarks, and can answer alone.
func (d *demo) spread(ctx context.Context) error {
	for _, n := range d.Nodes {
		c, err := n.Client()
		if err != nil {
			return err
		}
		err = wake.Poll(ctx, func() (bool, error) {
			return !slices.ContainsFunc(d.published.Claims, func(id protocol.ClaimRef) bool {
				claim, err := c.Claim(ctx, id.ClaimID)
				return err != nil || claim.FilesState != client.FilesComplete || len(claim.Priority.Receipts) != len(d.Nodes) ||
					!slices.Equal(claim.Statuses, []string{"published", "reproduced", "reviewed"})
			}), nil
		})
		if err != nil {
			return fmt.Errorf("waiting for the hallmarks to reach %s: %w", d.name(n.Log), err)
		}
	}
	d.did("B opened the study with its verdicts. A, B and C each worked out that its claims are reproduced and reviewed.")
	if err := d.running[1].Close(); err != nil {
		return err
	}
	if b, _ := d.Nodes[1].Client(); b != nil {
		if _, err := b.Federation(ctx); err == nil {
			return errors.New("node B still answers")
		}
	}
	d.did("Stopped B, once C had audited its log and copied the files.")
	return nil
}

func (d *demo) read(ctx context.Context) error {
	c, err := d.Nodes[2].Client()
	if err != nil {
		return err
	}
	dir := filepath.Join(d.Dir, "read")
	b, err := c.DownloadBundle(ctx, d.published.Bundle, dir)
	if err != nil {
		return err
	}
	check, err := protocol.CheckBundle(dir, protocol.CheckOptions{})
	if err != nil {
		return err
	}
	if !check.OK || check.Bundle != d.published.Bundle || !slices.Equal(check.Claims, d.published.Claims) {
		return errors.New("the files read at C do not give the IDs that B returned")
	}
	details := []string{fmt.Sprintf("%q", b.Title)}
	for _, id := range check.Claims {
		claim, err := c.Claim(ctx, id.ClaimID)
		if err != nil {
			return err
		}
		text, err := wire.ParseObject(claim.Claim)
		if err != nil || claim.Author != protocol.OperatorID(d.key.Public()) || claim.Host != d.Nodes[1].Log {
			return fmt.Errorf("node C has the wrong text, author or host for %s", id.ClaimID)
		}
		d.claims = append(d.claims, claim)
		details = append(details, fmt.Sprintf("%s  %s  %s  %s", id.LocalID, short(claim.ID), strings.Join(claim.Statuses, ", "), clip.After(text.Str("statement"), 48)))
	}
	d.did("Read the claims and files at C.",
		append(details, fmt.Sprintf("All %d files match their digests, and give the same bundle hash and claim IDs.", len(b.Files)))...)
	return nil
}

func (d *demo) prove(context.Context) error {
	if err := d.stop(); err != nil {
		return err
	}
	keys := d.Federation.Keys()
	for _, claim := range d.claims {
		leaf, _ := wire.ParseObject(claim.Priority.Entry.Leaf)
		if err := claim.Priority.Verify(keys); err != nil {
			return fmt.Errorf("the receipts of %s: %w", claim.ID, err)
		}
		if len(claim.Priority.Receipts) != len(keys) || !slices.Contains(leaf.Strs("claims"), claim.ID) {
			return fmt.Errorf("%s lacks a member's receipt", claim.ID)
		}
	}
	proof := d.claims[0].Priority.Proof
	var details []string
	for _, r := range proof.Receipts {
		leaf, _ := wire.ParseObject(r.Leaf)
		how := map[string]string{"x_commitment": "took the lodging", "sealed": "sealed it"}[leaf.Obj("entry").Type()]
		if r.Covers != nil {
			how = "cross-logged " + d.name(r.Covers.Log)
		}
		details = append(details, fmt.Sprintf("%s  entry %-2d  %s  %s", d.name(r.Log), r.Index, wire.FormatTime(r.Time()), how))
	}
	forged := proof.Receipts[0]
	forged.Leaf = []byte(strings.Replace(string(forged.Leaf), `"timestamp":"2`, `"timestamp":"1`, 1))
	forged.LeafHash = wire.LeafHash(forged.Leaf)
	if member, _ := d.Federation.MemberByLog(forged.Log); forged.Verify(member.Key) == nil {
		return errors.New("a backdated receipt verifies")
	}
	d.did("Stopped every node, and verified each member's receipt offline with only federation.toml.", append(details,
		fmt.Sprintf("Priority: claimed %s, corroborated %s.", proof.Claimed, *proof.Corroborated),
		"A copy of a receipt with its time moved back was refused.")...)
	return nil
}
