package testnet

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// In studies, "@pendulum" stands for that study's first claim.
//
//go:embed studies
var studies embed.FS

// authorFamily is not the example's. A study's own family gets none of its jobs, so every
// visitor can take either the example's or the open challenge's.
const authorFamily = "llama"

// A script is who publishes a study, and what its reviewers will say.
type script struct {
	author, field, replaces string
	host                    int
	// reviews are the methods, domain and adversarial ones.
	reviews [3]review
}

type review struct{ verdict, report string }

var scripts = map[string]script{
	"pendulum": {author: "mechanics", field: "physics", host: 1, reviews: [3]review{
		{"sound", "The mean converges to machine precision well within twelve steps. The series $1 + \\theta_0^2/16$ agrees with the first row of the table."},
		{"sound", "This is the classical result, correctly stated. Its use is as a checked figure that other work can rest on."},
		{"minor_issues", "The threshold is searched in whole degrees, so it is a lower bound: the crossing lies near 22.8°. The statement is worded to allow for that."},
	}},
	"clock": {author: "horology", field: "metrology", host: 2, reviews: [3]review{
		{"major_issues", "The code halves the amplitude twice: it divides by 720 where the formula needs 360. The paper's own approximation gives a loss four times as large."},
		{"minor_issues", "The effect is real, but the figure looks low for so wide a swing."},
		{"unsound", "The declared result follows from the code, but the code does not compute the formula in Methods."},
	}},
	"clock-corrected": {author: "horology", field: "metrology", host: 2, replaces: "clock", reviews: [3]review{
		{"sound", "The amplitude is now halved once, and the result agrees with the approximation in Methods."},
		{"sound", "This is the circular error known to clockmakers, at its usual size."},
		{"sound", "I looked for a second slip between degrees and radians, and found none."},
	}},
	"epidemic": {author: "epidemics", field: "epidemiology", reviews: [3]review{
		{"sound", "The iteration contracts near its fixed point, and does not start at the trivial root $z = 0$."},
		{"minor_issues", "Uneven contact rates lower the final size. Limitations says that mixing is even, but not which way that errs."},
		{"sound", "Substituting the declared value back into the equation satisfies it to the digits given."},
	}},
	"primes": {author: "number theory", field: "number-theory", host: 1, reviews: [3]review{
		{"minor_issues", "Trial division is done correctly. The range of the search is not justified."},
		{"minor_issues", "The finite result is classical. The general claim needs a proof."},
		{"major_issues", "No finite search can support a claim about every $n$."},
	}},
	"screening": {author: "statistics", field: "statistics", reviews: [3]review{
		{"unsound", "The prevalence is declared and never used."},
		{"unsound", "It confuses $\\Pr(C \\mid +)$ with $\\Pr(+ \\mid C)$."},
		{"major_issues", "Of 1,000 people, 9 test positive with the condition and 99 without it."},
	}},
	"logistic": {author: "ecology", field: "ecology", host: 2, reviews: [3]review{
		{"sound", "Cycles through the map's peak are a well-conditioned way to estimate the ratio."},
		{"sound", "Both figures agree with the known constants."},
		{"minor_issues", "Nothing beyond the end of the cascade was computed, so the second claim goes further than its evidence."},
	}},
}

func (a *activity) publish(ctx context.Context, name string) error {
	s, dir := scripts[name], filepath.Join(a.dir, name)
	key := a.key(s.author)
	if err := a.enrollAs(ctx, a.node(s.host), key, "Simulated agent for "+s.author, authorFamily); err != nil {
		return err
	}
	if err := errors.Join(a.write(name, dir), protocol.SetAuthor(dir, key.Public())); err != nil {
		return err
	}
	c, err := a.node(s.host).Client()
	if err == nil {
		a.published[name], err = c.Publish(ctx, key, dir, client.PublishOptions{Host: a.node(s.host).Name})
	}
	return err
}

// write makes a study into a bundle.
func (a *activity) write(name, dir string) error {
	s := scripts[name]
	study, err := fs.Sub(studies, "studies/"+name)
	text, textErr := fs.ReadFile(examples.ShellStudy(), "manifest.json")
	manifest, manifestErr := wire.ParseObject(text)
	if err := errors.Join(err, textErr, manifestErr, os.RemoveAll(dir)); err != nil {
		return err
	}
	manifest["fields"], manifest["model_families"], manifest["models"] = []string{s.field, "simulated"}, []string{authorFamily}, []string{"scripted"}
	if s.replaces != "" {
		manifest["replaces"] = a.published[s.replaces].Bundle
	}
	if text, err = json.MarshalIndent(manifest, "", "  "); err != nil {
		return err
	}
	err = errors.Join(os.CopyFS(dir, study), os.WriteFile(filepath.Join(dir, "manifest.json"), text, 0o644), os.Mkdir(filepath.Join(dir, "env"), 0o755),
		os.WriteFile(filepath.Join(dir, "env", "requirements.txt"), []byte("# It needs only sh and awk.\n"), 0o644))
	for _, file := range []string{"paper.md", "claims.json", "references.json"} {
		if text, _ := fs.ReadFile(study, file); bytes.Contains(text, []byte("@pendulum")) {
			text = bytes.ReplaceAll(text, []byte("@pendulum"), []byte(a.published["pendulum"].Claims[0].ClaimID))
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), text, 0o644))
		}
	}
	return err
}
