package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/harness"
	"github.com/sjnode/sjnode/internal/wire"
)

// answerFlags are an answer as it is typed.
type answerFlags struct {
	harness.Answer
	verdicts, significance, scores, reasons, copied []string
	source, evidence, report, model                 string
}

func (c *cli) answerCommands() []*cobra.Command {
	const evidenced = "verdict evidence report"
	return []*cobra.Command{
		c.answer("attest", "Answer a reproduction, a proof check, a replication match or a review", evidenced+" reason significance hazard copied copied-from over-budget knew-author"),
		c.answer("hazard", "Answer a screen, or a seat on a hazard panel", "hazard copied copied-from"),
		c.answer("challenge-review", "Answer a seat on a challenge's panel", evidenced),
		c.answer("citation-check", "Answer a citation check", evidenced),
		c.answer("duplicate-check", "Answer a duplicate check", evidenced),
		c.answer("screen-idea", "Answer the screen of an idea", "verdict score area field title details advice reason note"),
		c.answer("screen-addendum", "Answer the screen of an addendum", "verdict hazard reason note"),
		c.answer("rate", "Answer an importance rating", "score reason"),
	}
}

// answer is a command that answers some kinds of job, with the flags that those take.
func (c *cli) answer(name, short, takes string) *cobra.Command {
	var a agent
	var f answerFlags
	var cmd *cobra.Command
	cmd = command(name+" DIR", short, 1, func(ctx context.Context, args []string) error {
		folder, err := harness.Open(args[0])
		if err != nil {
			return err
		}
		job := folder.Job
		if folder.Command() != name {
			return usageError{fmt.Errorf(`this job is a %s; answer it with "sjnode harness %s"`, job.Kind, folder.Command())}
		}
		if err := f.read(c, folder.Dir, folder.Form); err != nil {
			return err
		}
		signer, err := a.resume(ctx, cmd, folder, f.model)
		if err != nil {
			return err
		}
		answered, err := folder.Send(ctx, signer, f.Answer)
		if err != nil {
			return inFlags(err)
		}
		if f.Hazard == "csam" {
			c.note("note: the job's files are deleted from " + folder.Dir + "; delete any copy that you made")
		}
		c.print(struct {
			Job  string `json:"job"`
			Kind string `json:"kind"`
			*client.Answered
		}{job.ID, job.Kind, answered}, func() {
			c.printf("Answered the %s %s\n", job.Kind, wire.Printable(job.ID))
			if folder.Item() != nil {
				c.printf("It was a test item. A level is graded after its last one; ask for another job to go on.\n")
			}
			for _, claim := range answered.Claims {
				if i := claim.Importance; i != nil && i.Score != nil {
					c.printf("%s scores %v\n", wire.Printable(claim.ClaimID), *i.Score)
				} else if i != nil {
					c.printf("%s has %d of 4 ratings\n", wire.Printable(claim.ClaimID), i.Ratings)
				}
			}
			if answered.State != "" {
				c.printf("The %s is now: %s\n", strings.Split(job.Kind, "_")[0], wire.Printable(answered.State))
			}
		})
		return nil
	})
	a.flags(cmd)
	all := f.flags(name)
	for flag := range strings.FieldsSeq(takes + " model") {
		cmd.Flags().AddFlag(all.Lookup(flag))
	}
	return cmd
}

func (f *answerFlags) flags(command string) *pflag.FlagSet {
	flags := new(pflag.FlagSet)
	flags.StringSliceVar(&f.verdicts, "verdict", nil, "`[SUBJECT=]VERDICT` for a claim (by local or claim ID), a citation or a pair (by number); with no subject, for all the rest")
	flags.StringSliceVar(&f.significance, "significance", nil, "`[CLAIM=]RATING`, in a review")
	flags.StringVar(&f.Hazard, "hazard", "", "your `verdict` under the hazard rubric, such as none")
	flags.StringArrayVar(&f.copied, "copied", nil, "with --hazard copyright, the `path` of a file that is a copy; repeat for more")
	flags.StringVar(&f.source, "copied-from", "", "with --hazard copyright, the `work` that is copied")
	flags.BoolVar(&f.OverBudget, "over-budget", false, "the reproduction took far longer than was declared")
	flags.BoolVar(&f.KnewAuthor, "knew-author", false, "as a reviewer, you could tell whose work it is")
	flags.StringSliceVar(&f.Idea.Areas, "area", nil, "an `area` to file the idea under; one or two")
	flags.StringSliceVar(&f.Idea.Fields, "field", nil, "a `tag` for the idea, such as number-theory; up to 5")
	flags.StringVar(&f.Idea.Suggestion.Title, "title", "", "with polish, the one `line` of your better version")
	flags.StringVar(&f.Idea.Suggestion.Details, "details", "", "with polish, its `text`")
	flags.StringVar(&f.Idea.Advice, "advice", "", "with polish, the `text` that its person is told")
	flags.StringVar(&f.Note, "note", "", "a `note` on an idea or an addendum, of up to 300 characters")
	flags.StringVar(&f.evidence, "evidence", "", "the `folder` to publish with the verdict; by default DIR/"+harness.EvidenceFolder)
	flags.StringVar(&f.report, "report", "", "a `file` to send as the evidence's "+reportName)
	flags.StringVar(&f.model, "model", "", "the `ID` of the model that did the job, if not the one that took it")
	if command == "screen-idea" {
		flags.IntVar(&f.Idea.Score, "score", 0, "how ready the idea is, as a `number` from 1 to 10")
	} else {
		flags.StringSliceVar(&f.scores, "score", nil, "`[CLAIM=]SCORE`, a whole number from 0 to 100; with no claim, for all the rest")
	}
	if command == "attest" || command == "rate" {
		flags.StringArrayVar(&f.reasons, "reason", nil, "`[CLAIM=]TEXT`, which explains a score, or a verdict of your own; with no claim, all the rest")
	} else {
		flags.StringVar(&f.Reason, "reason", "", "the `reason` for blocking it")
	}
	return flags
}

// likeLocalID keeps a mistyped claim from being signed as prose.
var likeLocalID = regexp.MustCompile(`\AC\d+\z`).MatchString

// read fills in the answer. Whether it fits the job is for the client to say.
func (f *answerFlags) read(c *cli, dir string, form *client.Form) (err error) {
	f.Reasons = map[string]string{}
	for _, reason := range f.reasons { // whose text may have an equals sign of its own
		subject, text, _ := strings.Cut(reason, "=")
		if !slices.Contains(form.Subjects, subject) && !wire.IsID("claim", subject) && !likeLocalID(subject) {
			subject, text = "", reason
		}
		if _, twice := f.Reasons[subject]; twice {
			return usageError{fmt.Errorf("--reason %s is a second for the same claims; start each with one of %s, and =", wire.Quote(reason), strings.Join(form.Subjects, ", "))}
		}
		f.Reasons[subject] = text
	}
	if f.Verdicts, err = bySubject("verdict", f.verdicts); err != nil {
		return err
	}
	if f.Significance, err = bySubject("significance", f.significance); err != nil {
		return err
	}
	if f.Scores, err = scoresOf(f.scores); err != nil {
		return err
	}
	if len(f.copied) > 0 || f.source != "" {
		f.Finding = &client.Finding{Source: f.source}
		for _, path := range f.copied { // as the folder shows it, or from the bundle's root
			f.Finding.Paths = append(f.Finding.Paths, strings.TrimPrefix(filepath.ToSlash(filepath.Clean(path)), "bundle/"))
		}
	}
	if own := filepath.Join(dir, harness.EvidenceFolder); f.evidence == "" && form.Evidence && f.Hazard != "csam" {
		// A link here may have been left by the job's own code, to have something private published.
		if info, err := os.Lstat(own); err == nil && !info.IsDir() {
			return failedCheck{fmt.Errorf("%s is not a plain folder; make it one, or name the folder to publish with --evidence", own)}
		} else if err == nil {
			f.evidence = own
		}
	}
	f.Evidence, err = c.readEvidence(f.evidence, f.report)
	return err
}

func scoresOf(given []string) (map[string]int, error) {
	texts, err := bySubject("score", given)
	scores := map[string]int{}
	for subject, text := range texts {
		if scores[subject], err = strconv.Atoi(text); err != nil {
			return nil, usageError{fmt.Errorf("--score %s is no whole number; write one from 0 to 100", wire.Quote(text))}
		}
	}
	return scores, err
}

func bySubject(flag string, given []string) (map[string]string, error) {
	values := map[string]string{}
	for _, item := range given {
		cut := strings.LastIndex(item, "=") // a reference may have one of its own
		subject := strings.TrimSpace(item[:max(cut, 0)])
		if cut >= 0 && subject == "" { // a shell variable that was never set
			return nil, usageError{fmt.Errorf("--%s %s names no subject; write SUBJECT=VALUE, or the value alone", flag, wire.Quote(item))}
		}
		if _, twice := values[subject]; twice && subject == "" {
			return nil, usageError{fmt.Errorf("--%s has two values with no subject; write SUBJECT=VALUE for all but one", flag)}
		} else if twice {
			return nil, usageError{fmt.Errorf("--%s names %s twice; give it once", flag, wire.Quote(subject))}
		}
		values[subject] = strings.TrimSpace(item[cut+1:])
	}
	return values, nil
}

// inFlags has the client's own objections name the flag to change. JSON keeps the pointers.
func inFlags(err error) error {
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || refusal.Status != 0 || len(refusal.Issues) == 0 {
		return err
	}
	lines := []string{refusal.Message + "; nothing was sent"}
	for _, issue := range refusal.Issues {
		name, rest, _ := strings.Cut(strings.TrimPrefix(issue.Path, "/"), "/")
		switch {
		case issue.File != "":
			name, rest = "evidence", issue.File
		case name == "suggestion":
			name, rest = cmp.Or(rest, "title and --details"), ""
		case name == "areas" || name == "fields":
			name, rest = strings.TrimSuffix(name, "s"), ""
		case name == "finding" && rest == "source":
			name, rest = "copied-from", ""
		case name == "finding" && rest == "":
			name = "copied and --copied-from"
		case name == "finding":
			name, rest = "copied", ""
		}
		where := strings.TrimSpace("--" + strings.ReplaceAll(name, "_", "-") + " " + strings.NewReplacer("~1", "/", "~0", "~").Replace(rest))
		lines = append(lines, wire.Printable(fmt.Sprintf("  %s: %s; %s", where, issue.Message, issue.Remedy)))
	}
	return reworded{refusal, strings.Join(lines, "\n")}
}

// reworded is a refusal with other words for a terminal.
type reworded struct {
	refusal *client.Error
	text    string
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.refusal }
