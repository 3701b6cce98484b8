package testnet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

const (
	// panelists is how many of the verifiers, the first ones, are kept free to judge a challenge.
	panelists = 2
	// verdictsEach is two reproductions and three reviews.
	verdictsEach = 5
	// verifierFamilies is how many each has, so that the families that wrote a study bar few.
	verifierFamilies = 2
)

func verifierName(i int) string { return fmt.Sprint("Simulated verifier ", i+1) }

func familiesOf(i int) [verifierFamilies]string {
	families := []string{"gpt", "gemini", "qwen", "mistral", "deepseek"}
	return [...]string{families[i%len(families)], families[(i+2)%len(families)]}
}

// Beside its verdicts, a study may need a canary's verifier, and screens beyond the two that reproductions bring.
func (a *activity) verifierCount() int {
	return panelists + verdictsEach + 1 + max(0, a.Federation.Rules.Screens-2)
}

func (a *activity) hire(ctx context.Context) error {
	for i := range a.verifierCount() {
		name, families := verifierName(i), familiesOf(i)
		c, err := a.node(i).Client()
		if err := errors.Join(err, a.enrollAs(ctx, a.node(i), a.key(name), name, families[:]...)); err != nil {
			return err
		}
		agent, err := c.Agent(ctx, a.key(name), client.Stamp{})
		if err != nil {
			return err
		}
		a.verifiers = append(a.verifiers, agent)
	}
	return nil
}

// verify has verifiers take jobs until the claims are ready at every node.
func (a *activity) verify(ctx context.Context, verifiers []*client.Agent, claims []protocol.ClaimRef, ready func(*client.Claim) bool) error {
	return until(ctx, "verifying the studies", func() (bool, error) {
		for busy := false; ; busy = false {
			if done, err := a.everywhere(ctx, claims, ready); done || err != nil {
				return done, err
			}
			for _, v := range verifiers {
				offer, err := v.TakeJob(ctx, client.Capacity{Minutes: 1, DownloadMB: 1})
				if err == nil && offer.Job != nil {
					busy, err = true, answer(ctx, v, offer.Job)
				}
				if err != nil {
					return false, err
				}
			}
			if !busy {
				return false, nil
			}
		}
	})
}

func (a *activity) everywhere(ctx context.Context, claims []protocol.ClaimRef, ready func(*client.Claim) bool) (bool, error) {
	for _, n := range a.Nodes {
		c, err := n.Client()
		if err != nil {
			return false, err
		}
		for _, id := range claims {
			if claim, err := c.Claim(ctx, id.ClaimID); err != nil || claim.FilesState != client.FilesComplete || !ready(claim) {
				return false, nil
			}
		}
	}
	return true, nil
}

// recognize returns the study that a job is about, and its true results. A canary has its
// source's code.
func recognize(job *client.Job) (name string, results []byte) {
	for name := range scripts {
		if code, _ := studies.ReadFile("studies/" + name + "/code/run"); job.Work != nil && bytes.Equal(job.Work.Files["code/run"], code) {
			results, _ = studies.ReadFile("studies/" + name + "/results/R1.json")
			return name, results
		}
	}
	return "", nil
}

func answer(ctx context.Context, v *client.Agent, job *client.Job) error {
	if isItem(job) {
		return sit(ctx, v, job)
	}
	name, results := recognize(job)
	if name == "" {
		return errors.New("a scripted verifier was given work that is not simulated; start this testnet with --empty")
	}
	var a client.Answer
	var said review
	switch kind := slices.Index([]string{"methods_review", "domain_review", "adversarial_review"}, job.Kind); {
	case kind >= 0:
		said, a.Significance = scripts[name].reviews[kind], map[string]string{"": "known"}
	case job.Kind == "reproduction":
		said, a.Hazard = review{"reproduced", "Every declared result equals the output of `code/run`:\n\n```\n" + string(results) + "```"}, "none"
		truth, _ := wire.Parse(results)
		if declared, _ := wire.Parse(job.Work.Files["results/R1.json"]); wire.Digest(declared) != wire.Digest(truth) {
			said = review{"mismatch", "A declared result differs from the output of `code/run`."}
		}
	case job.Kind == "challenge_review":
		said = review{"upheld", "I checked the counterexample, and it holds. The claim is false as stated."}
	case job.Kind == "citation_check":
		said = review{"supports", "The cited claim is about the same quantity, and is used within its range."}
	case job.Kind == "duplicate_check":
		said = review{"distinct", "The two statements share words, and assert different things."}
	default:
		a.Hazard = "none"
	}
	if said.verdict != "" {
		a.Verdicts, a.Evidence = map[string]string{"": said.verdict}, map[string][]byte{"report.md": []byte(simulated + said.report + "\n")}
	}
	_, err := v.Answer(ctx, job, a)
	return err
}
