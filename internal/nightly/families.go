package nightly

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/admit"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxNames     = 10 // in one run
	maxProposals = 50
	maxWeighed   = 1000
	// A name is weighed again, and a proposal lapses, after this long.
	remembered = 30 * 24 * time.Hour
	// A name on which a model gave no answer waits only so long, which lets others have their turn.
	putOff = 3 * 24 * time.Hour
)

type familySettings struct {
	NodeDir      string        `toml:"node_dir"`
	Consider     []string      `toml:"consider"`
	FirstFamily  string        `toml:"first_family"`
	SecondFamily string        `toml:"second_family"`
	First        llm.Model     `toml:"first"`
	Second       llm.Model     `toml:"second"`
	Budget       llm.Caps      `toml:"budget"`
	Alarms       alarmSettings `toml:"alarms"`
}

func (s *familySettings) common() (llm.Caps, alarmSettings, [2]llm.Model) {
	return s.Budget, s.Alarms, [2]llm.Model{s.First, s.Second}
}

func (s *familySettings) check(need func(bool, string)) error {
	need(s.NodeDir != "", needNodeDir)
	need(len(s.Consider) <= 100 && !slices.ContainsFunc(s.Consider, func(name string) bool { return !admit.FamilyName.MatchString(name) }),
		`consider must list up to 100 short names, each of lowercase letters and digits with at most two dots or hyphens, such as "olmo"`)
	need(s.FirstFamily != "" && s.SecondFamily != "" && bundle.Family(s.FirstFamily) != bundle.Family(s.SecondFamily),
		`first_family and second_family must be the two models' families, such as "claude" and "gpt", and must differ`)
	err := errors.Join(s.First.Check("first"), s.Second.Check("second"))
	need(err != nil || !sameModel(s.First, s.Second), "first and second are the same model; name two, of different families")
	return err
}

// A Weighing is what the models made of a name that a stranger gave.
type Weighing struct {
	Name     string    `json:"name"`
	Opinions []Opinion `json:"opinions"`
	// Proposed is the name on which they agree, or "".
	Proposed string `json:"proposed"`
}

// A Proposal is a family that both models would add. Only the members can add it.
type Proposal struct {
	Family   string    `json:"family"`
	Reasons  []string  `json:"reasons"`
	Proposed time.Time `json:"proposed"`
	// Line would add it to the [rules] of the federation file, as that stood at the last run.
	Line string `json:"line"`
}

// A placing is a model's reply on a name.
type placing struct {
	Verdict string `json:"verdict"`
	Family  string `json:"family"`
	Maker   string `json:"maker"`
	Reason  string `json:"reason"`
}

func (p *placing) valid() bool {
	p.Family = strings.ToLower(wire.Trim(p.Family))
	return p.Verdict == "unknown" || p.Verdict == "listed" || p.Verdict == "add" && admit.FamilyName.MatchString(p.Family)
}

func (p *placing) String() string {
	if p.Verdict == "add" {
		return "add " + p.Family
	}
	return p.Verdict
}

func (s *familySettings) work(ctx context.Context, w *Worker, models [2]*llm.Client, report *Report) (outcome, message string, err error) {
	var known admit.Families
	if err := socket(w.within(s.NodeDir)).call(ctx, "/families", struct{}{}, &known); err != nil {
		return "", "", err
	}
	listed := func(name string) bool { return slices.Contains(known.Listed, bundle.Family(name)) }
	if !listed(s.FirstFamily) || !listed(s.SecondFamily) { // or two spellings of one would pass for two
		return "", "", fmt.Errorf("first_family and second_family must each be one of %s", strings.Join(known.Listed, ", "))
	}
	w.tidyProposals(known.Listed)
	defer w.tidyProposals(known.Listed)
	var answered [2]bool
	var gaps [2]error
	var names []admit.Unlisted
	for _, name := range s.Consider {
		names = append(names, admit.Unlisted{Name: name})
	}
	for _, asked := range append(names, known.Unlisted...) {
		if _, weighed := w.state.Weighed[wire.Digest(asked.Name)]; weighed || listed(asked.Name) || holdsCredential(asked.Name) || len(report.Families) == maxNames {
			continue
		}
		// How often it was asked for is left out: anyone can ask again.
		question := block("listed", known.Listed) + "\n\n" + block("request", wire.Object{"name": asked.Name, "models": wire.Strings(slices.DeleteFunc(asked.Models, holdsCredential))})
		replies, err := askBoth[placing](ctx, w.budget, models, llm.Ask(text("prompts/families.md"), question))
		if err != nil {
			return "", "", err
		}
		weighing, when := Weighing{Name: asked.Name}, w.now().UTC()
		for i, r := range replies {
			switch {
			case r.gap == nil:
				answered[i] = true
			case r.gap.outage:
				return "", "", r.gap
			default:
				gaps[i], when = r.gap, w.now().UTC().Add(putOff-remembered)
			}
			weighing.Opinions = append(weighing.Opinions, opinionOf(r, r.answer.String()))
		}
		if first, second := replies[0].answer, replies[1].answer; first.Verdict == "add" && second.Verdict == "add" && first.Family == second.Family && !listed(first.Family) {
			weighing.Proposed = first.Family
			w.propose(first.Family, replies)
		}
		w.state.Weighed[wire.Digest(asked.Name)], report.Families = when, append(report.Families, weighing)
	}
	if len(report.Families) == 0 {
		return Idle, "No new name has been asked for.", nil
	} else if i := slices.Index(answered[:], false); i >= 0 {
		return "", "", fmt.Errorf("a model answered on none of the names: %w", gaps[i])
	}
	return Done, fmt.Sprintf("Names weighed: %d.", len(report.Families)), nil
}

func (w *Worker) propose(family string, replies [2]reply[placing]) {
	if slices.ContainsFunc(w.state.Proposals, func(p Proposal) bool { return p.Family == family }) {
		return
	}
	p := Proposal{Family: family, Proposed: w.now().UTC().Truncate(time.Second)}
	for _, r := range replies {
		p.Reasons = append(p.Reasons, fmt.Sprintf("%s, which gives its maker as %s: %s", r.model, clip(screened(r.answer.Maker), 100), clip(screened(r.answer.Reason), maxText)))
	}
	w.state.Proposals = append(w.state.Proposals, p)
	w.raise(alarmProposal, family, fmt.Sprintf(`two models would add the model family %s; "sjnode family-review status" gives their reasons, and the line for the federation file`, family))
}

// tidyProposals forgets what is listed or old, and writes each line against the list in force.
func (w *Worker) tidyProposals(listed []string) {
	s, old := &w.state, func(t time.Time) bool { return w.now().Sub(t) >= remembered }
	if s.Weighed == nil {
		s.Weighed = map[string]time.Time{}
	}
	maps.DeleteFunc(s.Weighed, func(_ string, t time.Time) bool { return old(t) })
	byAge := slices.SortedFunc(maps.Keys(s.Weighed), func(a, b string) int { return s.Weighed[a].Compare(s.Weighed[b]) })
	for _, name := range byAge[:max(0, len(byAge)-maxWeighed)] {
		delete(s.Weighed, name)
	}
	s.Proposals = slices.DeleteFunc(s.Proposals, func(p Proposal) bool { return old(p.Proposed) || slices.Contains(listed, p.Family) })
	s.Proposals = s.Proposals[max(0, len(s.Proposals)-maxProposals):]
	for i, p := range s.Proposals {
		s.Proposals[i].Line = "model_families = " + conf.Strings(append(slices.Clone(listed), p.Family))
	}
	w.resolve(alarmProposal, func(family string) bool {
		return !slices.ContainsFunc(s.Proposals, func(p Proposal) bool { return p.Family == family })
	})
}
