package nightly

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/news"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxStudies   = 3 // that one run spends on
	maxDrafts    = 2 // of one study's article
	maxSentences = 20
	leastQuote   = 12 // letters and digits
)

type deskSettings struct {
	NodeDir string        `toml:"node_dir"`
	Writer  llm.Model     `toml:"writer"`
	Checker llm.Model     `toml:"checker"`
	Budget  llm.Caps      `toml:"budget"`
	Alarms  alarmSettings `toml:"alarms"`
}

func (s *deskSettings) common() (llm.Caps, alarmSettings, [2]llm.Model) {
	return s.Budget, s.Alarms, [2]llm.Model{s.Writer, s.Checker}
}

func (s *deskSettings) check(need func(bool, string)) error {
	need(s.NodeDir != "", needNodeDir)
	return errors.Join(s.Writer.Check("writer"), s.Checker.Check("checker"))
}

// An Attempt is a study that got no article.
type Attempt struct {
	Bundle  string `json:"bundle"`
	Problem string `json:"problem"`
}

// unfit is why one study gets no article, where another may.
type unfit struct{ error }

// notYet is an unfit for which no model was called, and which time or other settings may mend.
type notYet struct{ error }

var errTooLong = errors.New("the study is too long for context_tokens, or for a cap of [budget]")

func (s *deskSettings) work(ctx context.Context, w *Worker, models [2]*llm.Client, report *Report) (outcome, message string, err error) {
	dir, bundles := w.within(s.NodeDir), []string{w.Study}
	if w.Study == "" {
		if bundles, err = w.leads(ctx, socket(dir)); len(bundles) == 0 {
			return Idle, "No rated study waits for an article.", err
		}
	}
	tried := 0
	for _, bundle := range bundles {
		article, err := s.cover(ctx, w.budget, dir, bundle, models)
		gap, _ := errors.AsType[*unanswered](err)
		waits := errors.As(err, new(notYet))
		switch {
		case err == nil: // it is remembered too, so that the operator's removal of it stands
			w.remember(bundle)
			report.Article = article
			return Done, "Published /news/" + bundle, nil
		case waits, gap != nil && gap.public == cutOff: // the study is not at fault
		case errors.As(err, new(unfit)), gap != nil && !gap.outage:
			w.remember(bundle)
		default:
			return "", "", err
		}
		if report.Drafts = append(report.Drafts, Attempt{bundle, screened(err.Error())}); waits {
			continue
		}
		if tried++; tried == maxStudies {
			break
		}
	}
	return "", "", fmt.Errorf("no article was published: %s", report.Drafts[len(report.Drafts)-1].Problem)
}

func (w *Worker) remember(bundle string) {
	if !slices.Contains(w.state.Tried, bundle) {
		w.state.Tried = append(w.state.Tried[max(0, len(w.state.Tried)+1-news.MaxSkipped):], bundle)
	}
}

// leads returns the studies that wait for an article, the most important first.
func (w *Worker) leads(ctx context.Context, n node) (bundles []string, _ error) {
	var found news.Leads
	if err := n.call(ctx, "/article-leads", wire.Object{"consider": wire.Strings(w.state.Leads), "skip": wire.Strings(w.state.Tried)}, &found); err != nil {
		return nil, err
	}
	w.state.Leads = nil
	for _, lead := range found.Leads {
		bundles, w.state.Leads = append(bundles, lead.Bundle), append(w.state.Leads, lead.Claim)
	}
	return bundles, nil
}

// cover publishes an article only if every sentence passes. Dropping those that fail could drop a caveat.
func (s *deskSettings) cover(ctx context.Context, budget *llm.Budget, dir, bundle string, models [2]*llm.Client) (*news.Article, error) {
	study, err := readStudy(ctx, dir, bundle)
	if err != nil {
		return nil, err
	}
	source, brief := block("study", study), ""
	checking := func(sentences any) llm.Request {
		return llm.Ask(text("prompts/checker.md"), source+"\n\n"+block("sentences", sentences))
	}
	var objections []objection
	longest := checking(strings.Repeat("x", news.MaxParagraphs*news.MaxParagraph))
	for drafts := range maxDrafts {
		writing := llm.Ask(text("prompts/writer.md"), source+brief)
		// A draft that could not be checked would be money lost.
		worst := models[0].WorstCost(writing) + models[1].WorstCost(longest)
		fits := models[0].Room(writing) >= 0 && models[1].Room(longest) >= 0 && affordable(s.Budget, worst)
		if !fits && drafts == 0 {
			return nil, notYet{errTooLong}
		} else if !fits {
			return nil, unfit{fmt.Errorf("the check did not pass the first draft, and for a second %w", errTooLong)}
		} else if err := budget.Allows(worst); err != nil {
			return nil, err
		}
		var d draft
		writer, err := ask(ctx, models[0], writing, &d)
		if err != nil {
			return nil, err
		}
		var f checks
		checker, err := ask(ctx, models[1], checking(d.numbered()), &f)
		if err != nil {
			return nil, err
		}
		if objections = f.against(d, study); len(objections) == 0 {
			article := new(news.Article)
			if err := socket(dir).call(ctx, "/articles", news.Draft{Bundle: bundle, Headline: d.Headline, Paragraphs: d.paragraphs(), Model: writer, CheckedBy: checker}, article); refusedAs(err, wire.CodeNotFound) {
				return nil, unfit{err}
			} else if err != nil {
				return nil, err
			}
			return article, nil
		}
		brief = "\n\nA check of your draft found sentences that the study does not bear out. Write the whole article again.\n\n" + block("draft", d) + "\n\n" + block("objections", objections)
	}
	return nil, unfit{fmt.Errorf("after %d drafts, the check still did not pass %d of the sentences", maxDrafts, len(objections))}
}

// A draft is the writer's reply. Each paragraph is a list of sentences.
type draft struct {
	Headline   string     `json:"headline"`
	Paragraphs [][]string `json:"paragraphs"`
}

// valid also makes each text one plain line, so that what is checked is what is published.
func (d *draft) valid() bool {
	d.Headline = oneLine(d.Headline)
	for _, paragraph := range d.Paragraphs {
		for i := range paragraph {
			paragraph[i] = oneLine(paragraph[i])
		}
	}
	sentences := d.sentences()
	return len(d.Paragraphs) >= 1 && len(d.Paragraphs) <= news.MaxParagraphs && len(sentences) <= 1+maxSentences && utf8.RuneCountInString(d.Headline) <= news.MaxHeadline &&
		!slices.ContainsFunc(d.paragraphs(), func(p string) bool { return p == "" || utf8.RuneCountInString(p) > news.MaxParagraph }) &&
		!slices.ContainsFunc(sentences, func(s string) bool { return s == "" || strings.Contains(s, "://") || holdsCredential(s) })
}

// sentences has the headline first.
func (d *draft) sentences() []string {
	return append([]string{d.Headline}, slices.Concat(d.Paragraphs...)...)
}

func (d *draft) paragraphs() (all []string) {
	for _, sentences := range d.Paragraphs {
		all = append(all, strings.Join(sentences, " "))
	}
	return all
}

type sentence struct {
	Number int    `json:"number"`
	Text   string `json:"text"`
}

func (d *draft) numbered() (all []sentence) {
	for i, text := range d.sentences() {
		all = append(all, sentence{i + 1, text})
	}
	return all
}

// checks are the checker's reply.
type checks struct {
	Checks []struct {
		Number    int    `json:"number"`
		Supported bool   `json:"supported"`
		Quote     string `json:"quote"`
		Problem   string `json:"problem"`
	} `json:"checks"`
}

func (c *checks) valid() bool { return len(c.Checks) > 0 }

type objection struct {
	Sentence string `json:"sentence"`
	Problem  string `json:"problem"`
}

// against returns the sentences that have not passed. One passes only with a quotation that is really
// in the study, so a checker cannot wave a draft through unread.
func (c *checks) against(d draft, s *study) (objections []objection) {
	source := letters(strings.Join(append([]string{s.Paper}, s.Claims...), " "))
	for _, sentence := range d.numbered() {
		passed, problem := false, "it was not checked"
		for _, check := range c.Checks {
			if check.Number != sentence.Number {
				continue
			}
			quote := letters(check.Quote)
			if passed = check.Supported && utf8.RuneCountInString(quote) >= leastQuote && strings.Contains(source, quote); !passed {
				if problem = clip(oneLine(check.Problem), maxText); check.Supported {
					problem = "no passage of the study was found for it"
				}
				break
			}
		}
		if !passed {
			objections = append(objections, objection{sentence.Text, problem})
		}
	}
	return objections
}

// letters lets a quotation differ in its case, spacing and markup.
func letters(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}
