package harness

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/integrity"
	"github.com/sjnode/sjnode/internal/proofs"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/wire"
)

func theoremsOf(claim bundle.Claim) (theorems []proofs.Theorem) {
	for _, item := range evidenceOf(claim, "proof") {
		theorems = append(theorems, proofs.Theorem{File: item.Str("proof"), Name: item.Str("theorem"), Checker: item.Str("checker")})
	}
	return theorems
}

func (b *bench) prove(ctx context.Context) (*Verdicts, error) {
	r, err := b.prepare(ctx)
	if err != nil {
		return nil, err
	}
	request := proofs.Request{
		Engine: b.Engine, Image: r.Image, Workspace: b.workspace(), Scratch: filepath.Join(b.dir, "judge"), Limits: b.Limits, JudgeImage: b.JudgeImage,
		RunLog: b.log("run.log", keptOfRun), JudgeLog: b.log("judge.log", keptOfRun), BuildLog: b.log("build.log", keptOfBuild),
	}
	for _, claim := range b.claims {
		for _, theorem := range theoremsOf(claim) {
			if !slices.Contains(request.Theorems, theorem) {
				request.Theorems = append(request.Theorems, theorem)
			}
		}
	}
	checked := new(proofs.Report)
	if r.Failure == "" {
		b.report("compiling the proofs, and then judging them")
		if err = errors.Join(sandbox.Remove(request.Scratch), os.Mkdir(request.Scratch, 0o755)); err == nil {
			checked, err = proofs.Check(ctx, request)
		}
		if err = errors.Join(err, sandbox.Remove(request.Scratch)); err != nil {
			return nil, err
		}
		if r.Outcome, r.Checkers, r.Judges = checked.Compile, checked.Versions, checked.Judges; r.Outcome != nil && r.Outcome.Stopped != "" {
			r.Failure = failure(r.Outcome)
		}
	}
	v := &Verdicts{Harness: Name}
	for _, claim := range b.claims {
		v.Claims = append(v.Claims, b.judged(claim, checked.Results, r.Failure))
	}
	return v, b.file(v, r)
}

func (b *bench) judged(claim bundle.Claim, results []proofs.Result, failure string) Verdict {
	v, theorems := proposal(claim), theoremsOf(claim)
	v.Theorems = slices.DeleteFunc(slices.Clone(results), func(r proofs.Result) bool { return !slices.Contains(theorems, r.Theorem) })
	v.Unfinished = map[string][]integrity.Keyword{}
	for _, theorem := range theorems {
		text, _ := b.Read(theorem.File, bundle.MaxInlineFile)
		if gaps := integrity.Unfinished(theorem.Checker, string(text)); len(gaps) > 0 {
			v.Unfinished[theorem.File] = gaps
		}
	}
	failed := slices.IndexFunc(v.Theorems, func(r proofs.Result) bool { return r.Outcome == "failed" })
	unknown := slices.IndexFunc(v.Theorems, func(r proofs.Result) bool { return r.Outcome != "passed" })
	switch {
	case failure != "":
		v.Verdict, v.Reason = "could_not_run", failure
	case failed >= 0:
		v.Verdict, v.Reason = "failed", wire.Quote(v.Theorems[failed].Name)+": "+v.Theorems[failed].Reason
	case unknown >= 0:
		v.Verdict, v.Reason = "could_not_run", wire.Quote(v.Theorems[unknown].Name)+": "+v.Theorems[unknown].Reason
	case len(v.Theorems) == 0:
		v.Verdict, v.Reason = "could_not_run", "the claim has no proof"
	default:
		v.Verdict, v.Reason = "passed", "the judge's kernel accepts each theorem, with no axiom beyond those allowed"
	}
	return v
}
