//go:build unix

package main_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// acknowledged is what a node has promised, over all its lives.
type acknowledged struct {
	mu       sync.Mutex
	receipts []protocol.Receipt
	bundles  []client.Submission
}

func TestNoReceiptIsLostToSIGKILL(t *testing.T) {
	const kills, writers = 5, 3
	s := newShell(t)
	s.node = s.initNode("a").Str("url")
	config := must(federation.Load(s.path("a/federation.toml")))
	config.Rules.SeedBundles, config.Rules.DailyBundles = 10_000, 10_000
	s.write("a/federation.toml", config.TOML())
	node := s.runNode("a")
	s.json(0, "admin", "invite", "--dir", "a", s.register())
	key := must(protocol.ReadKeyFile(s.path(".config/sciencejournal/operator.key")))
	api := must(client.New(s.node))

	var acks acknowledged
	for life := range kills {
		var killed atomic.Bool
		var running sync.WaitGroup
		enough := len(acks.bundles) + 3 + life
		// The kill follows an answer at once, while the other writers are in mid-request.
		work := func(write func(n int) error) {
			running.Go(func() {
				for n := 0; !killed.Load(); n++ {
					err := write(n)
					acks.mu.Lock()
					if (err != nil || len(acks.bundles) >= enough) && !killed.Swap(true) {
						if node.signal(syscall.SIGKILL); err != nil {
							t.Errorf("before the kill: %v", err)
						}
					}
					acks.mu.Unlock()
				}
			})
		}
		for writer := range writers {
			work(func(int) error {
				receipt, err := api.Register(t.Context(), protocol.GenerateKey(), client.Profile{Name: "Tester", ModelFamilies: []string{"claude"}})
				if receipt != nil { // even if the node died before its key could be looked up
					acks.add(*receipt, nil)
				}
				return err
			})
			dir := s.path(fmt.Sprint("study ", life, writer))
			check(errors.Join(os.CopyFS(dir, examples.Study()), protocol.SetAuthor(dir, key.Public())))
			work(func(n int) error {
				check(os.WriteFile(filepath.Join(dir, "code", "seed"), fmt.Append(nil, life, writer, n), 0o644))
				p, err := api.Publish(t.Context(), key, dir, client.PublishOptions{})
				if err == nil {
					acks.add(p.Receipt, &p.Submission)
				}
				return err
			})
		}
		running.Wait()
		node.exits(-1)
		node = s.runNode("a")
		acks.verify(s, api)
	}
	t.Logf("%d receipts and %d bundles outlived %d kills", len(acks.receipts), len(acks.bundles), kills)
}

func (a *acknowledged) add(receipt protocol.Receipt, bundle *client.Submission) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.receipts = append(a.receipts, receipt); bundle != nil {
		a.bundles = append(a.bundles, *bundle)
	}
}

func (a *acknowledged) verify(s *shell, api *client.Client) {
	log := s.getJSON(s.node + "/api/v1/log")
	head := must(wire.ParseHead(log["tree_head"]))
	check(head.Verify(nil, log.Str("public_key")))
	for _, r := range a.receipts {
		if now := s.getJSON(fmt.Sprint(s.node, "/api/v1/log/entries/", r.Index)); wire.LeafHash(wire.Canonical(now["leaf"])) != r.LeafHash {
			s.Fatalf("entry %d is no longer the one in its receipt", r.Index)
		}
		old := r.TreeHead
		proof := s.getJSON(fmt.Sprintf("%s/api/v1/log/proofs/consistency?first=%d&second=%d", s.node, old.Size, head.Size)).Strs("proof")
		if !wire.VerifyConsistency(old.Size, head.Size, old.Root, head.Root, proof) {
			s.Fatalf("the head of size %d does not extend that of size %d", head.Size, old.Size)
		}
	}
	for _, b := range a.bundles {
		s.eventually("the record has filed again what the kill took from it", func() bool {
			now, err := api.Bundle(s.Context(), b.Bundle)
			return err == nil && now.FilesState == client.FilesComplete
		})
		if _, err := api.DownloadBundle(s.Context(), b.Bundle, filepath.Join(s.TempDir(), "got")); err != nil {
			s.Fatalf("%s: %v", b.Bundle, err)
		}
		for _, id := range b.Claims {
			if claim := s.getJSON(s.node + "/api/v1/claims/" + id.ClaimID); claim.Obj("claim").Str("local_id") != id.LocalID {
				s.Fatalf("%s is served as %v", id.ClaimID, claim["claim"])
			}
		}
	}
}
