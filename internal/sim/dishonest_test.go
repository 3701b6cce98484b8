package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/priority"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

var (
	saltA = strings.Repeat("a", 64)
	saltB = strings.Repeat("b", 64)
)

// scene is three honest members, where an agent whose home is a has published at b.
type scene struct {
	*world
	a, b, c *machine
	agent   *agenttest.Agent
	study   *agenttest.Study
}

func stage(t *testing.T, fn func(s scene)) {
	t.Parallel()
	simulate(t, 0, 3, func(w *world) {
		w.start(w.machines...)
		s := scene{world: w, a: w.machines[0], b: w.machines[1], c: w.machines[2]}
		s.agent = w.enroll(s.a, "author")
		s.study = s.agent.Study("the author's data", "The author's claim")
		w.must(s.b, "/api/v1/bundles", s.study.Body(saltA))
		w.until(func() string { return w.lacking(s.study) })
		fn(s)
	})
}

// settle waits until every machine has all of the rogue's log, and they agree.
func (s scene) settle(studies ...*agenttest.Study) {
	s.t.Helper()
	s.agree(routes(append(studies, s.study)...), func() string {
		if size := s.a.view("rogue").Uint("size"); size != s.rogue.Size() {
			return fmt.Sprint("a has ", size, " of the rogue's entries")
		}
		return ""
	})
}

// unharmed checks that the study is still its author's, at its host, and served.
func (s scene) unharmed() {
	s.t.Helper()
	s.until(func() string { return s.lacking(s.study) })
	for _, m := range s.up() {
		claim, author := s.must(m, "/api/v1/claims/"+s.study.Claims[0], nil), s.must(m, "/api/v1/operators/"+s.agent.ID, nil)
		if claim.Str("author") != s.agent.ID || claim.Str("host") != s.b.log || !slices.Equal(claim.Strs("statuses"), []string{"published"}) {
			s.t.Errorf("at %s: %v", m.name, claim)
		}
		if author.Str("home") != s.a.log || author.Str("key") != s.agent.Key.Public() || author.Object["banned"] != false {
			s.t.Errorf("at %s: %v", m.name, author.Without("key"))
		}
	}
}

func (w *world) entriesOf(m *machine, entryType string) (entries []wire.Object) {
	for i := range m.Ledger.Own().Size() {
		if leaf, _ := m.Ledger.Leaf(m.log, i); leaf.Obj("entry").Type() == entryType {
			entries = append(entries, leaf.Obj("entry"))
		}
	}
	return entries
}

func (w *world) stoppedEverywhere() {
	w.t.Helper()
	w.until(func() string {
		for _, m := range w.up() {
			if view := m.view("rogue"); view.Str("state") != "stopped" {
				return fmt.Sprintf("at %s it is %v", m.name, view.Without("public_key"))
			}
		}
		return ""
	})
}

func TestForgedWithdrawalBanAndRecoveryHaveNoEffect(t *testing.T) {
	stage(t, func(s scene) {
		s.rogue.Publish(s.study, saltB)
		s.rogue.Withdraw(s.study.Hash)
		s.rogue.Append(wire.Object{"type": "x_inheritance", "operator": s.agent.ID}, nil)
		s.rogue.Append(wire.Object{"type": "x_ban", "operator": s.agent.ID}, nil)
		forged := s.rogue.Steal(s.agent, agenttest.Key("thief")).Study("forged data", "A forged claim")
		s.offer(forged)
		s.rogue.Publish(forged, saltB)
		s.settle(forged)
		s.unharmed()
		if reply := s.c.get("/api/v1/claims/" + forged.Claims[0]); reply.Status != 404 || s.holding(forged) != "" {
			t.Errorf("the thief's work counts, or its files were fetched: %v", reply)
		}
		if reply := s.c.do("/api/v1/bundles", forged.Body("")); reply.Str("code") != "unknown_operator" {
			t.Errorf("the thief's key is taken: %v", reply)
		}
		s.must(s.c, "/api/v1/bundles", s.agent.Study("more data", "A later claim").Body(""))

		// With half of the facts the copy would be first, and every node would erase.
		s.stop(s.machines...)
		for _, m := range s.machines {
			m.record = kv.NewMemory()
		}
		s.start(s.machines...)
		s.retire("rogue", s.rogue.Size(), s.rogue.Head().Root, "")
		s.unharmed()
	})
}

func TestFalseClaimListWinsNothing(t *testing.T) {
	stage(t, func(s scene) {
		liar := agenttest.New("liar")
		hidden, shown := liar.Study("hidden", "Junk"), liar.Study("shown", "More junk")
		seals := []uint64{s.rogue.Seal(hidden, saltA), s.rogue.Seal(shown, saltA)}
		s.settle()
		later := s.agent.Study("later data", "A claim worth stealing")
		s.must(s.c, "/api/v1/bundles", later.Body(""))
		s.offer(shown)
		s.rogue.Open(hidden, seals[0], saltA, later.Claims)
		s.rogue.Open(shown, seals[1], saltA, later.Claims)
		s.settle(later, hidden, shown)
		claim := s.must(s.a, "/api/v1/claims/"+later.Claims[0], nil)
		if claim.Str("author") != s.agent.ID || slices.Contains(claim.Strs("bundles"), shown.Hash) {
			t.Errorf("older commitments to other files took the claim: %v", claim)
		}
	})
}

func TestBlindCopyOfALodgedCommitmentWinsNoHost(t *testing.T) {
	stage(t, func(s scene) {
		study, salt := s.agent.Study("lodged data", "A lodged claim"), priority.Salt([16]byte{1}, s.c.log)
		sealed := s.rogue.Seal(study, salt) // it was shown the commitment first
		s.settle()
		s.split(s.c)
		s.must(s.c, "/api/v1/bundles", study.Body(salt))
		s.rogue.Open(study, sealed, salt, study.Claims) // and it is quicker to the others
		s.pass(2 * pullInterval)
		s.split()
		s.settle(study)
		if b := s.must(s.a, "/api/v1/bundles/"+study.Hash, nil); b.Str("host") != s.c.log {
			t.Errorf("the host is not the one that the salt names: %v", b)
		}
	})
}

func TestHostKeepsItsFilesWhileAReceiptMayStillArrive(t *testing.T) {
	stage(t, func(s scene) {
		study := s.agent.Study("the only copy", "A raced claim")
		s.stop(s.a, s.c)
		s.must(s.b, "/api/v1/bundles", study.Body(saltA))
		s.rogue.Publish(study, saltB)
		s.rogue.Withdraw(study.Hash)
		s.pass(10 * time.Minute)
		if b := s.b.get("/api/v1/bundles/" + study.Hash); b.Str("host") != s.rogue.ID() || s.holding(study) == "" {
			t.Errorf("want the copy ahead for now, and the files kept: %v", b)
		}
	})
}

func TestChosenHomeBeatsARacedKey(t *testing.T) {
	stage(t, func(s scene) {
		for delay, want := range map[time.Duration]string{20 * time.Second: s.c.log, 3 * time.Minute: s.rogue.ID()} {
			agent := agenttest.New(delay.String())
			s.split(s.c)
			s.must(s.c, "/api/v1/entries", agent.Registration(s.c.log))
			s.rogue.Claim(agent)
			s.pass(delay)
			s.split()
			s.agree([]string{"/api/v1/operators/" + agent.ID})
			if got := s.a.get("/api/v1/operators/" + agent.ID).Str("home"); got != want {
				t.Errorf("%v behind: the home is %s, want %s", delay, got, want)
			}
		}
	})
}

func TestFalseCrossLogIsNoReceipt(t *testing.T) {
	stage(t, func(s scene) {
		head := s.b.Ledger.Own().Head()
		cover := func(size uint64, root string) {
			s.rogue.Append(wire.Object{"type": "x_cross_log", "heads": []any{wire.Object{"log": head.Log, "size": float64(size), "root": root}}}, nil)
		}
		before := s.proof(s.c, s.study.Hash)
		cover(head.Size, saltA)
		cover(head.Size+1000, saltA)
		s.settle()
		if after := s.proof(s.c, s.study.Hash); after.Claimed != before.Claimed || len(after.Receipts) != 3 {
			t.Errorf("claimed %s with %d receipts, and was %s", after.Claimed, len(after.Receipts), before.Claimed)
		}
	})
}

func TestForkIsProvedAndRetired(t *testing.T) {
	stage(t, func(s scene) {
		agent := agenttest.New("two-faced")
		common, one, other := agent.Study("1", "Before the fork"), agent.Study("2", "Shown to a"), agent.Study("3", "Shown to the rest")
		s.offer(common)
		s.rogue.Publish(common, saltA)
		s.settle(common)
		fork := s.rogue.Fork()
		fork.Publish(one, saltA)
		s.fork.Store(fork)
		s.split(s.b, s.c)
		s.pass(2 * pullInterval)
		s.rogue.Publish(other, saltA)
		s.split(s.a)
		s.pass(2 * pullInterval)
		s.split()
		s.stoppedEverywhere()
		s.must(s.a, "/api/v1/bundles", s.agent.Study("4", "The rest carry on").Body(""))
		s.pass(time.Minute)
		accusers := 0
		for _, m := range s.machines {
			for i, entry := range s.entriesOf(m, "x_evidence") {
				if err := wire.ParseEvidence(entry).Verify(nil); err != nil || i > 0 || entry.Str("kind") != "fork" || entry.Str("log") != s.rogue.ID() {
					t.Errorf("evidence %d of %s: %v", i, m.name, err)
				}
				accusers++
			}
		}
		s.stop(s.b)
		s.start(s.b)
		if s.stoppedEverywhere(); accusers == 0 {
			t.Error("nobody logged evidence")
		}

		// a must change branches, with the rogue itself gone.
		s.retireAsSuggested(s.b, "rogue")
		answers := s.agree(routes(common, one, other))
		for study, counts := range map[*agenttest.Study]bool{common: true, other: true, one: false} {
			if reply := s.a.get("/api/v1/claims/" + study.Claims[0]); reply.OK() != counts {
				t.Errorf("%s: %v", study.Content["claims.json"], reply)
			}
		}
		s.checkRebuild(s.a, answers)
		s.unharmed()
	})
}

func TestBadEntryStopsTheLogEvenWhereItWasNeverSent(t *testing.T) {
	for name, padding := range map[string]int{"alone": 0, "in a range too large to log": 120} {
		t.Run(name, func(t *testing.T) {
			stage(t, func(s scene) {
				s.rogue.Claim(agenttest.New("fine"))
				s.settle()
				good, fork := s.rogue.Size(), s.rogue.Fork()
				var entries []tlog.Entry
				for i := range padding + 1 {
					agent := agenttest.New(fmt.Sprint("padding ", i))
					entry := agent.KeyEntry()
					if i == padding {
						entry["name"] = "Not what was signed"
					}
					entries = append(entries, fork.Entry(entry, wire.Object{"operator": agent.ID}))
				}
				fork.Raw(entries...)
				s.fork.Store(fork)
				s.until(func() string {
					if len(s.entriesOf(s.a, "x_evidence")) != 1 {
						return "a has logged no evidence"
					}
					return ""
				})
				if padding == 0 {
					s.stoppedEverywhere()
				}
				view := s.a.view("rogue")
				if view.Uint("size") != good || !strings.Contains(view.Str("problem"), fmt.Sprintf("entry %d fails the audit's signature check", fork.Size()-1)) ||
					!strings.Contains(view.Str("suggested_until"), s.rogue.Head().Root) {
					t.Errorf("at a: %v", view.Without("public_key"))
				}
				s.unharmed()
			})
		})
	}
}

func TestWhatProvesNothingStopsNobody(t *testing.T) {
	for name, c := range map[string]struct {
		do    func(s scene)
		state string
	}{
		"an unknown extension": {func(s scene) { s.rogue.Append(wire.Object{"type": "x_newer", "anything": true}, nil) }, "ok"},
		"a newer schema": {func(s scene) {
			s.rogue.Sign(wire.Object{"type": "sealed", "commitment": s.study.Hash, "more": true}, nil)
		}, "paused"},
		"a wrong entry as signed": {func(s scene) {
			e := s.rogue.Entry(wire.Object{"type": "x_newer"}, nil)
			s.rogue.Raw(tlog.Entry{Leaf: e.Leaf, Signed: []byte(`{"type":"x_other"}`)})
		}, "behind"},
		"evidence against an honest log": {func(s scene) {
			x, _ := s.b.Ledger.Own().Extension(1, 2)
			exhibit := wire.Exhibit{Head: wire.Head(x.Head), Checkpoint: x.Checkpoint, Start: x.Start, Root: x.Root, Proof: x.Proof}
			exhibit.Entries = []wire.RawEntry{wire.RawEntry(x.Entries[0]), {Leaf: []byte("junk")}}
			s.rogue.Append(wire.Evidence{Key: s.b.key.Public(), Kind: wire.EvidenceAudit, Reason: "A lie", Extensions: []wire.Exhibit{exhibit}}.Entry(), nil)
		}, "ok"},
	} {
		t.Run(name, func(t *testing.T) {
			stage(t, func(s scene) {
				c.do(s)
				s.pass(5 * pullInterval)
				for _, m := range s.machines {
					if view := m.view("rogue"); view.Str("state") != c.state || (view.Uint("size") == 1) != (c.state == "ok") || len(s.entriesOf(m, "x_evidence")) > 0 {
						t.Errorf("at %s: %v", m.name, view.Without("public_key"))
					}
					s.checkAudit(m, nil)
				}
			})
		})
	}
}

func TestWrongFilesAreNeverStored(t *testing.T) {
	stage(t, func(s scene) {
		study := agenttest.New("careless").Study("the right data", "A claim")
		s.offer(study)
		digest := study.Files["data/notes.txt"]
		swap := func(data string) {
			s.rogueDisk.Set(digest, []byte(data))
		}
		swap("the wrong data")
		s.rogue.Publish(study, saltA)
		s.settle(study)
		if b := s.c.get("/api/v1/bundles/" + study.Hash); b.Str("files_state") != "pending" || s.c.get("/api/v1/files/"+digest).OK() {
			t.Errorf("got %v", b)
		}
		swap("the right data")
		s.until(func() string { return s.lacking(study) })
	})
}

// stages runs each case in a scene of its own.
func stages(t *testing.T, cases map[string]func(s scene)) {
	for name, fn := range cases {
		t.Run(name, func(t *testing.T) { stage(t, fn) })
	}
}

// named returns a "bundle" whose hash is any digest at all.
func named(hash string) *agenttest.Study {
	s := agenttest.New("namer").Study("", "Junk")
	s.Hash, s.Entry = hash, s.Key.Signed(wire.Object{"type": "bundle", "bundle": hash})
	return s
}

// attest has the rogue log a verdict on the scene's study, whose evidence is one file.
func (s scene) attest(report []byte) (index uint64, evidence string) {
	verifier, paths := agenttest.New("verifier"), wire.Object{"report.md": wire.DigestBytes(report)}
	public, _ := s.rogueDisk.Stores(nil)
	_ = public.Put(report, wire.Canonical(paths))
	s.rogue.Claim(verifier)
	index = s.rogue.Append(verifier.Key.Signed(wire.Object{
		"type": "attestation", "job": "reproduction", "verifier": verifier.ID, "bundle": s.study.Hash, "model_family": "claude",
		"claims": wire.Object{s.study.Claims[0]: "reproduced"}, "evidence": wire.Digest(paths), "harness": "test",
	}), wire.Object{"operator": verifier.ID})
	s.settle()
	return index, wire.Digest(paths)
}

func (s scene) withdraw(m *machine, hash string) {
	s.must(m, "/admin/withdrawals", wire.Object{"bundle": hash, "reason": "unlawful"})
}

func TestEntriesThatPassTheAuditCannotWedgeANode(t *testing.T) {
	stages(t, map[string]func(scene){
		"a huge organization": func(s scene) {
			agent := agenttest.New("huge")
			s.rogue.Claim(agent)
			s.rogue.Append(agent.Key.Signed(wire.Object{"type": "identity", "kind": "domain", "operator": agent.ID, "domain": "example.org"}),
				wire.Object{"operator": agent.ID, "organization": strings.Repeat("<", 300_000)})
			s.settle()
			s.checkRebuild(s.a, s.agree(routes(s.study)))
		},
		"a receipt from the year 1": func(s scene) {
			s.rogue.Time = time.Time{}
			head := s.b.Ledger.Own().Head()
			s.rogue.Append(wire.Object{"type": "x_cross_log", "heads": []any{wire.Object{"log": head.Log, "size": float64(head.Size), "root": head.Root}}}, nil)
			s.settle()
			if proof := s.proof(s.a, s.study.Hash); len(proof.Receipts) != 4 || proof.Corroborated == nil {
				s.t.Errorf("got %d receipts, corroborated %v", len(proof.Receipts), proof.Corroborated)
			}
		},
		"an ID that starts like another": func(s scene) {
			alias := func(id string) string {
				return id[:len(id)-1] + map[bool]string{true: "1", false: "0"}[strings.HasSuffix(id, "0")]
			}
			s.rogue.Append(wire.Object{"type": "x_commitment", "commitment": alias(s.study.Commitment(saltA))}, nil)
			s.settle()
			if reply := s.a.get("/api/v1/operators/" + alias(s.agent.ID)); reply.OK() || len(s.proof(s.a, s.study.Hash).Receipts) != 3 {
				s.t.Errorf("got %v", reply)
			}
		},
		"a recovery to another's key": func(s scene) {
			victim := agenttest.New("victim")
			s.must(s.a, "/api/v1/entries", victim.Registration(s.a.log))
			s.settle()
			s.rogue.Steal(agenttest.New("squatter"), victim.Key)
			s.settle()
			s.enroll(s.a, "victim")
			s.must(s.c, "/api/v1/bundles", victim.Study("its data", "Its claim").Body(""))
		},
		"a checkpoint line that is not I-JSON": func(s scene) {
			s.rogue.Claim(agenttest.New("fine"))
			s.settle()
			fork := s.rogue.Fork()
			defer fork.Close()
			fork.Append(s.agent.KeyEntry().With("name", "Changed"), wire.Object{"operator": s.agent.ID})
			x, _ := fork.Extension(0, 10)
			x.Checkpoint += "— x\uFFFE AAAAAAAA\n"
			_ = s.a.Ledger.Apply(x)
			s.stoppedEverywhere()
			s.checkAudit(s.a, nil)
		},
	})
}

func TestNoMemberCanPinOrEraseAnothersFiles(t *testing.T) {
	stages(t, map[string]func(scene){
		"a file as a bundle": func(s scene) {
			s.rogue.Publish(named(s.study.Files["data/notes.txt"]), saltA)
			s.settle()
			s.withdraw(s.b, s.study.Hash)
			s.until(func() string { return s.holding(s.study) })
		},
		"a file as evidence": func(s scene) {
			other := s.agent.Study("pinned data", "Another claim")
			s.must(s.b, "/api/v1/bundles", other.Body(""))
			_, evidence := s.attest(other.Content["data/notes.txt"])
			s.withdraw(s.b, other.Hash)
			for _, m := range s.machines {
				s.withdraw(m, evidence)
			}
			s.until(func() string { return s.holding(other) })
		},
		"a bundle beyond its log's end": func(s scene) {
			cut := agenttest.New("cut off").Study("orphaned data", "Cut off")
			s.offer(cut)
			s.rogue.Publish(cut, saltA)
			s.until(func() string { return s.lacking(cut) })
			s.retire("rogue", 0, wire.EmptyRoot, "")
			for _, m := range s.machines {
				s.withdraw(m, cut.Hash)
			}
			s.until(func() string { return s.holding(cut) })
		},
		"evidence as a bundle": func(s scene) {
			report := []byte("a report")
			index, _ := s.attest(report)
			for _, hash := range []string{wire.DigestBytes(fmt.Append(nil, s.rogue.ID(), "/", index)), wire.DigestBytes(report)} {
				s.rogue.Publish(named(hash), saltA)
				s.rogue.Withdraw(hash)
			}
			s.settle()
			s.must(s.a, "/api/v1/files/"+wire.DigestBytes(report), nil)
		},
	})
}

func TestOlderOpeningByAnotherSignerNeverDecides(t *testing.T) {
	for _, hostWithdraws := range []bool{false, true} {
		t.Run(fmt.Sprint("host withdraws ", hostWithdraws), func(t *testing.T) {
			stage(t, func(s scene) {
				study := s.agent.Study("seen first by the rogue", "Shown to a first-choice host")
				impostor := named(study.Hash)
				sealed := s.rogue.Seal(impostor, saltA)
				s.settle()
				s.must(s.b, "/api/v1/bundles", study.Body(""))
				s.until(func() string { return s.lacking(study) })
				s.offer(study)
				s.rogue.Open(impostor, sealed, saltA, study.Claims)
				files := func() string { return s.lacking(study) }
				if hostWithdraws {
					s.withdraw(s.b, study.Hash)
					files = func() string { return s.holding(study) }
				} else {
					s.rogue.Withdraw(study.Hash)
				}
				s.start(s.add("late", "follower"))
				s.settle()
				answers := s.agree(routes(study), files)
				if host := s.c.get("/api/v1/bundles/" + study.Hash).Str("host"); host != s.b.log {
					t.Errorf("the host is %s", host)
				}
				s.checkRebuild(s.b, answers)
				s.until(files)
			})
		})
	}
}
