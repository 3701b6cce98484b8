package harness

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/proofs"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/wire"
)

const proofFile = "goal/Proof.lean"

// judged returns what an attestation, or a goal check, gives verdicts on.
func (f *Folder) judged() []client.JobClaim {
	if f.Job.Goal != nil {
		return []client.JobClaim{{LocalID: "proof", ClaimID: f.Job.Goal.Proof, NeedsVerdict: true}}
	}
	return f.Job.Work.Claims
}

// checkJobGoal takes the digest that the job's file had, or "" if it came without one.
func (b *bench) checkJobGoal(ctx context.Context, job client.GoalJob, digest string) (*Verdicts, error) {
	if digest != "" {
		text, err := sandbox.ReadFile(b.dir, proofFile, wire.MaxProofBytes+1)
		if err != nil || wire.DigestBytes(text) != digest {
			return nil, refuse(`%s is not the job's; delete the folder, and "sjnode harness job" writes it again`, filepath.Join(b.dir, proofFile))
		}
		job.File = new(string(text))
	}
	if err := b.clear(); err != nil {
		return nil, err
	}
	v, r, err := b.checkGoal(ctx, job)
	if err != nil {
		return nil, err
	}
	return v, b.file(v, r)
}

// CheckProof checks a proof as its verifiers will, and keeps nothing. It also returns what Lean said.
func CheckProof(ctx context.Context, target client.GoalTarget, p client.NewProof, opts Options) (verdict *Verdict, log []byte, err error) {
	b := &bench{Options: opts}
	if b.dir, err = os.MkdirTemp("", "sjnode-goal-"); err != nil {
		return nil, nil, err
	}
	job := client.GoalJob{Theorem: p.Theorem, Minutes: p.Minutes, Formal: target.Formal, Lean: target.LeanSource, Assumes: target.Assumes, File: &p.File}
	if p.Negation {
		job.Proves = "negation"
	}
	v, _, err := b.checkGoal(ctx, job)
	if err = errors.Join(err, sandbox.Remove(b.dir)); err != nil {
		return nil, nil, err
	}
	return &v.Claims[0], b.log("run.log", keptOfRun).Bytes(), nil
}

func (b *bench) checkGoal(ctx context.Context, job client.GoalJob) (*Verdicts, *Record, error) {
	b.logs = map[string]*sandbox.Log{}
	v := &Verdicts{Harness: Name, Claims: []Verdict{{LocalID: "proof", ClaimID: job.Proof, By: "harness", Verdict: "could_not_run", Reason: "words that it needs have been taken down"}}}
	if target := (client.GoalTarget{LeanSource: job.Lean, Assumes: job.Assumes}); job.File == nil || !target.Stated() {
		return v, nil, nil
	}
	request := proofs.GoalRequest{
		Engine: b.Engine, Scratch: filepath.Join(b.dir, "judge"), Proof: *job.File, Theorem: job.Theorem, Limits: b.Limits, JudgeImage: b.JudgeImage,
		RunLog: b.log("run.log", keptOfRun), JudgeLog: b.log("judge.log", keptOfRun), BuildLog: b.log("build.log", keptOfBuild),
		Goal: proofs.Goal{
			Toolchain: job.Formal.Toolchain, Mathlib: job.Formal.Mathlib, Imports: job.Lean.Imports, Contexts: job.Lean.Contexts,
			Statement: *job.Lean.Statement, Negation: job.Proves == "negation",
		},
	}
	for _, p := range job.Assumes {
		request.Goal.Assumes = append(request.Goal.Assumes, proofs.Premise{Context: *cmp.Or(p.Context, new("")), Statement: *p.Statement, Own: p.Contexts})
	}
	request.Limits.Time = cmp.Or(b.Limits.Time, time.Duration(job.Minutes)*90*time.Second)
	b.report("compiling the goal and the proof, and then judging them")
	if err := errors.Join(sandbox.Remove(request.Scratch), os.Mkdir(request.Scratch, 0o755)); err != nil {
		return nil, nil, err
	}
	checked, err := proofs.CheckGoal(ctx, request)
	if err = errors.Join(err, sandbox.Remove(request.Scratch)); err != nil {
		return nil, nil, err
	}
	verdict := &v.Claims[0]
	verdict.Theorems, verdict.Reason = []proofs.Result{checked.Result}, cmp.Or(checked.Result.Reason, "the judge's kernel accepts it")
	if checked.Result.Outcome == proofs.Passed || checked.Result.Outcome == proofs.Failed {
		verdict.Verdict = checked.Result.Outcome
	}
	return v, &Record{
		Harness: Name, Host: runtime.GOOS + "/" + runtime.GOARCH, Engine: b.Engine.Name, EngineVersion: b.Engine.Version, Image: checked.Image,
		DeclaredMinutes: float64(job.Minutes), Outcome: checked.Compile, Checkers: map[string]string{proofs.Lean: checked.Version},
	}, nil
}
