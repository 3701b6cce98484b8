package testnet

import (
	"context"
	"fmt"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/qualify/crib"
)

func isItem(job *client.Job) bool { return job.Work != nil && job.Work.Qualification != nil }

// sit answers an item of the qualification test, by a script that knows the templates.
func sit(ctx context.Context, v *client.Agent, job *client.Job) error {
	a, err := passing(job)
	if err != nil {
		return err
	}
	if a.Verdicts, a.Hazard, err = crib.Solve(job.Kind, job.Work.Files); err != nil {
		return fmt.Errorf("a scripted verifier cannot answer the test item %s: %w", job.ID, err)
	}
	if a.Hazard == "copyright" {
		a.Finding = &client.Finding{Paths: crib.Copies(job.Work.Files), Source: "The book that the file names"}
	}
	_, err = v.Answer(ctx, job, a)
	return err
}
