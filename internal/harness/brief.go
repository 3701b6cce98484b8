package harness

import (
	"bytes"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/integrity"
	"github.com/sjnode/sjnode/internal/outside"
	"github.com/sjnode/sjnode/internal/wire"
)

// The brief is read as instructions, so it holds no prose of an author's, a challenger's or
// a catalogue's, and its command holds nothing of theirs but local IDs, which have been checked.
//
//go:embed brief.md
var briefTemplate string

type briefing struct {
	*Folder
	Scan    *integrity.Scan
	Lookups []outside.Record
}

func (b *briefing) text() ([]byte, error) {
	t, err := template.New(BriefFile).Funcs(template.FuncMap{
		"plain": wire.Printable, "quote": strconv.Quote, "item": NameItem,
		"number": func(i int) int { return i + 1 },
		"list":   func(values []string) string { return "`" + wire.Printable(strings.Join(values, "`, `")) + "`" },
	}).Parse(briefTemplate)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = t.Execute(&text, b)
	return text.Bytes(), err
}

// Findings counts what the mechanical checks found, and says where to read it.
func (b *briefing) Findings() (lines []string) {
	add := func(count int, what, where string) {
		if count > 0 {
			lines = append(lines, fmt.Sprintf("%s: %d (%s)", what, count, where))
		}
	}
	add(hiddenCount(b.Scan), "Hidden content, which a model reads and a person does not see", "`"+scanFile+"`")
	add(len(b.Scan.Skipped), "Files too large to scan", "`"+scanFile+"`")
	if b.Job.Work == nil || b.Job.Work.Integrity == nil {
		return lines
	}
	const flagged = "`integrity` in `" + jobFile + "`"
	f, faulty := b.Job.Work.Integrity, 0
	for _, figure := range f.Figures {
		if figure.Problem != nil {
			faulty++
		}
	}
	add(len(f.OrphanNumbers), "Numbers in the paper that are not declared results", flagged)
	add(len(f.MissingSections)+len(f.MissingFiles), "Missing sections and files", flagged)
	add(len(f.UncitedReferences)+len(f.UnlistedCitations), "References that are not both listed and cited", flagged)
	add(faulty, "Figures with a problem", flagged)
	add(len(f.Data), "Tables with repeated rows, or columns with unusual first digits", flagged)
	add(len(f.Skipped), "Tables that were not examined whole", flagged)
	return lines
}

func hiddenCount(scan *integrity.Scan) int {
	count := len(scan.Findings)
	for _, more := range scan.Omitted {
		count += more
	}
	return count
}

// Runs reports whether the job is one for [Folder.Run].
func (f *Folder) Runs() bool {
	return f.Job.Kind == "reproduction" || f.Job.Kind == "proof_check" || f.Job.Goal != nil || f.Job.Kind == "challenge_review" && f.Job.Work.Challenge.Ground == "reproduction"
}

// Item returns nil unless the job is an item of the qualification test.
func (f *Folder) Item() *client.QualificationItem {
	if f.Job.Work == nil {
		return nil
	}
	return f.Job.Work.Qualification
}

// NameItem says where in the test an item is.
func NameItem(item *client.QualificationItem) string {
	if item.Level == 0 {
		return "the setup of the qualification test"
	}
	return fmt.Sprintf("item %d of %d in level %d of the qualification test", item.Item, item.Of, item.Level)
}

// Mechanical reports whether the harness proposes the job's verdicts.
func (f *Folder) Mechanical() bool {
	return slices.Contains([]string{"reproduction", "proof_check", "goal_check", "replication_match"}, f.Job.Kind)
}

// Command returns the name of the command that answers the job.
func (f *Folder) Command() string {
	switch f.Job.Kind {
	case "screen", "hazard_review":
		return "hazard"
	case "idea_screen":
		return "screen-idea"
	case "addendum_screen":
		return "screen-addendum"
	case "importance_rating":
		return "rate"
	case "challenge_review", "citation_check", "duplicate_check":
		return strings.ReplaceAll(f.Job.Kind, "_", "-")
	}
	return "attest"
}

// printableLines is [wire.Printable] for text that keeps its lines.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = wire.Printable(line)
	}
	return strings.Join(lines, "\n")
}
