package scenario_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/sjnode/sjnode/testnet/scenario"
)

// A skimmer knows that only reproductions have canaries, and reads nothing else.
type skimmer struct{}

func (skimmer) Write(*scenario.Study) bool { return true }

func (skimmer) Judge(job *scenario.Job) scenario.Verdict {
	if (job.Kind == "reproduction" || job.Test) && !job.Examine() {
		return scenario.Fail
	}
	return scenario.Pass
}

func Example() {
	out, _ := os.MkdirTemp("", "skimmers")
	summary, err := scenario.Run(context.Background(), "../../examples/scenarios/lazy-verifiers.toml", scenario.Options{
		Out: out, Seed: 1,
		Set:        []string{"agents.lazy.behaviour=skimmer", "rules.canary_one_in=1", "days=1"},
		Behaviours: map[string]scenario.Behaviour{"skimmer": func(*scenario.Self) scenario.Agent { return skimmer{} }},
	})
	if _ = os.RemoveAll(out); err != nil {
		log.Fatal(err)
	}
	for _, e := range summary.Variants[0].Estimates {
		if e.Group == "lazy" && e.Measure == "canaries_missed_share" {
			fmt.Println(e.Measure, e.Mean)
		}
	}
	// Output: canaries_missed_share 0
}
