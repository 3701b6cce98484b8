package sim

import (
	"bytes"
	"encoding/base64"
	"slices"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wire"
)

// withCanary has two verifiers hold the study's reproductions, and a third its canary.
func withCanary(t *testing.T, fn func(r *round, genuine []*worker, canary *worker)) {
	sealedUnder(t, func(rules *federation.Rules) { rules.CanaryOneIn = 1 }, computed, func(r *round) {
		var genuine []*worker
		var canary *worker
		for range 3 {
			if v := r.hire("gpt").gets("reproduction"); v.job.Str("bundle") == r.study.Hash {
				genuine = append(genuine, v)
			} else {
				canary = v
			}
		}
		if len(genuine) != 2 {
			t.Fatalf("%d jobs are genuine", len(genuine))
		}
		fn(r, genuine, canary)
		r.agree(nil)
		r.checkAudit(r.b, nil)
	})
}

func (r *round) finish(genuine []*worker) {
	for _, v := range genuine {
		v.says("reproduced", "none")
	}
	r.reviewed("sound")
	r.opened(r.study)
}

func TestCanaryLooksLikeRealWork(t *testing.T) {
	withCanary(t, func(r *round, genuine []*worker, canary *worker) {
		twin, source := canary.job.Object, genuine[0].job.Object
		if !slices.Equal(twin.Names(), source.Names()) || len(canary.job.Body) != len(genuine[0].job.Body) {
			t.Errorf("the jobs differ in shape:\n%v\n%v", canary.job, genuine[0].job)
		}
		for _, name := range []string{"kind", "credits", "compute", "fields", "served"} {
			if wire.Digest(twin[name]) != wire.Digest(source[name]) {
				t.Errorf("%s gives it away", name)
			}
		}
		// The protocol's clients work out every claim ID from the files.
		paths, content := bundle.Files{}, map[string][]byte{"manifest.json": r.study.Content["manifest.json"]}
		for path := range twin.Obj("files") {
			content[path], _ = base64.StdEncoding.DecodeString(twin.Obj("files").Str(path))
		}
		for path, data := range content {
			if paths[path] = wire.DigestBytes(data); bytes.Equal(data, r.study.Content[path]) == (path == "results/R1.json") {
				t.Errorf("%s is %q", path, data)
			}
		}
		b, issues, _ := bundle.Check(paths, func(path string, _ int64) ([]byte, error) { return content[path], nil }, bundle.Options{})
		if len(issues) > 0 || b.Hash != twin.Str("bundle") || b.Claims[0].ID != twin.List("claims")[0].(wire.Object).Str("claim_id") {
			t.Errorf("the files give %+v: %v", b, issues)
		}
		if view := wire.Canonical(r.progress(r.study)); bytes.Contains(view, []byte("canary")) || !bytes.Contains(view, []byte(`"held":2`)) {
			t.Errorf("the author sees %s", view)
		}
	})
}

func TestMissedCanaryCostsOnlyOnceItIsRevealed(t *testing.T) {
	for verdict, want := range map[string]float64{"reproduced": 1 - 20, "mismatch": 1} {
		t.Run(verdict, func(t *testing.T) {
			withCanary(t, func(r *round, genuine []*worker, canary *worker) {
				canary.says(verdict, "none").gets("")
				r.has(canary.Agent, 1)
				r.hidden()
				r.finish(genuine)
				r.has(canary.Agent, want)
				if entries := r.entriesOf(r.b, "canary"); len(entries) != 1 || entries[0].Str("source") != r.study.Hash || len(r.entriesOf(r.b, "attestation")) != 6 {
					t.Errorf("got %v", entries)
				}
				if verdicts := r.shows(r.study, "published reproduced reviewed").List("verdicts"); len(verdicts) != 5 {
					t.Errorf("got %v", verdicts)
				}
				r.must(r.b, "/api/v1/files?start=0&end="+string(wire.Canonical(float64(r.b.Ledger.Own().Size()))), nil)
				for name := range r.b.files.Snapshot() {
					if bytes.Contains([]byte(name), []byte("/")) {
						t.Errorf("%s is still sealed", name)
					}
				}
			})
		})
	}
}

func TestHeldCanaryIsRevealedWhenItsJobEnds(t *testing.T) {
	for name, end := range map[string]func(*round, *worker){
		"answered": func(_ *round, v *worker) { v.gets("reproduction").says("mismatch", "none") },
		"lapsed":   func(r *round, _ *worker) { r.pass(75 * time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			withCanary(t, func(r *round, genuine []*worker, canary *worker) {
				if r.finish(genuine); len(r.entriesOf(r.b, "canary")) > 0 {
					t.Error("it was revealed to its verifier")
				}
				if end(r, canary); len(r.entriesOf(r.b, "canary")) != 1 {
					t.Error("it was not revealed")
				}
			})
		})
	}
}

func TestConcernAboutACanaryHoldsItsSource(t *testing.T) {
	withCanary(t, func(r *round, _ []*worker, canary *worker) {
		canary.says("mismatch", "cyber")
		r.panel("cyber")
		if r.withdrawnOnce(); len(r.b.files.Snapshot()) > 0 || len(r.entriesOf(r.b, "hazard_review")) != 2 {
			t.Errorf("b holds %d files, and logged %v", len(r.b.files.Snapshot()), r.entriesOf(r.b, "hazard_review"))
		}
		r.escrow(0)
	})
}
