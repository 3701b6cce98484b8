package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/internal/harness"
	"github.com/sjnode/sjnode/internal/outside"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/testnet"
)

const (
	// maxVerifiers is enough for two reproductions, three reviews and a canary.
	maxVerifiers = 6
	// maxPull is how long a container engine may take to get its image.
	maxPull = 45 * time.Second
)

// hidden checks that no node, the host included, shows the sealed study.
func (d *demo) hidden(ctx context.Context) error {
	for _, n := range d.Nodes {
		c, err := n.Client()
		if err != nil {
			return err
		}
		_, err = c.Bundle(ctx, d.published.Bundle)
		if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != "not_found" {
			return errors.Join(fmt.Errorf("node %s does not deny knowing the sealed bundle", d.name(n.Log)), err)
		}
	}
	return nil
}

// sandbox returns what re-runs the example. It prefers what needs no download, and runs
// the example directly only if nothing else works: that code is our own.
func (d *demo) sandbox(ctx context.Context) (engine *sandbox.Engine, how string) {
	engine, err := sandbox.Find(ctx, "bubblewrap")
	if err != nil {
		ctx, cancel := context.WithTimeout(ctx, maxPull)
		defer cancel()
		trial := filepath.Join(d.Dir, "trial")
		if engine, err = sandbox.Find(ctx, ""); err == nil {
			if err = os.CopyFS(trial, examples.ShellStudy()); err == nil {
				_, err = engine.Prepare(ctx, trial, "", io.Discard)
			}
		}
	}
	if err != nil {
		return sandbox.Unconfined(), "This machine has no sandbox that works, so the example's own code was run directly."
	}
	return engine, "Each reproduction ran the study's code in " + engine.Name + ", with no network."
}

// scripted stands in for the model that a real verifier would ask.
func scripted(_ context.Context, f *harness.Folder) (*harness.Judgment, error) {
	if len(f.Form.Significance) == 0 {
		return &harness.Judgment{Hazard: "none"}, nil
	}
	const why = "This review is scripted, for a demonstration. No model read the study."
	return &harness.Judgment{Verdicts: map[string]string{"": "sound"}, Reasons: map[string]string{"": why}, Significance: map[string]string{"": "known"}, Report: why}, nil
}

// verify has one new organization after another do a job, away from the host.
func (d *demo) verify(ctx context.Context) error {
	engine, how := d.sandbox(ctx)
	var details []string
	for i, reviews := 0, 0; reviews < 3; i++ {
		if i == maxVerifiers {
			return errors.New("the round is not over after all its jobs")
		}
		if err := d.hidden(ctx); err != nil {
			return err
		}
		at, family := d.Nodes[i%2*2], []string{"gpt", "qwen"}[i%2]
		did, canary, err := d.work(ctx, at, family, engine)
		if err != nil {
			return err
		}
		verdicts, want := slices.Compact(slices.Sorted(maps.Values(did.Verdicts))), "reproduced"
		switch {
		case canary:
			did.Kind, want = "reproduction, of a canary", "mismatch"
		case did.Kind != "reproduction":
			reviews, want = reviews+1, "sound"
		}
		if did.Outcome != "answered" || !slices.Contains(verdicts, want) || !canary && len(verdicts) > 1 {
			return fmt.Errorf("a %s gave %v, and not %s", did.Kind, verdicts, want)
		}
		details = append(details, fmt.Sprintf("through %s, by %-4s  %s: %s", d.name(at.Log), family, strings.ReplaceAll(did.Kind, "_", " "), want))
	}
	d.did("Verifiers of other organizations took its jobs through A and C, while every node denied knowing it.",
		append(details, how, "The hazard screens and the reviews are scripted: no model read the study.")...)
	return nil
}

// maxAsks is how often a verifier asks for its job, since a host that is slow to answer is passed over.
const maxAsks = 5

func (d *demo) work(ctx context.Context, at testnet.Node, family string, engine *sandbox.Engine) (did harness.Done, canary bool, err error) {
	key := protocol.GenerateKey()
	if err := d.enroll(ctx, at, key, family); err != nil {
		return did, false, err
	}
	v := &harness.Verifier{Catalogues: harness.Catalogues{Materials: outside.Off, Works: outside.Off}}
	if v.API, err = at.Client(); err == nil {
		v.Agent, err = v.API.Agent(ctx, key, client.Stamp{})
	}
	if err != nil {
		return did, false, err
	}
	loop := &harness.Loop{
		Verifier: v, Can: client.Capacity{Minutes: 1, DownloadMB: 1}, Dir: filepath.Join(d.Dir, "jobs"), Options: harness.Options{Engine: engine},
		Jobs: 1, UntilIdle: true, Did: func(done harness.Done) { did = done },
		Judge: func(ctx context.Context, f *harness.Folder) (*harness.Judgment, error) {
			canary = f.Job.Work.Bundle != d.published.Bundle // which only the author could tell
			return scripted(ctx, f)
		},
	}
	for tries := 0; tries < maxAsks && err == nil && did.Job == ""; tries++ {
		err = loop.Run(ctx)
	}
	if err == nil && did.Job == "" {
		err = errors.New("a verifier was given no job")
	}
	return did, canary, err
}
