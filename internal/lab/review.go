package lab

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/clip"
	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wire"
)

//go:embed reviewer.md
var reviewerInstructions string

const (
	// minPart is the least of the record that is worth a call, and framing bounds the lab's own words in one.
	minPart  = 4000
	framing  = 1500
	maxNotes = 8000
	// maxItem leaves room for identifiers to be withheld from a text that then still fits a note.
	maxItem = transcript.MaxItemText - 100
)

// An audit is one round of review.
type audit struct {
	*run
	reviewer model
	paper    *frozen
	round    int
	// head goes with every question: the paper, its claims and references, and the open letter.
	head string
	// items stand, and are known to the reviewer as F1, F2 and so on. Those of check 0 cannot be cleared.
	items  []client.AuditItem
	signer string
}

// review holds the round for the paper that is waiting, records its letter or its note, and says what came of it.
func (r *run) review(ctx context.Context) string {
	started, s := time.Now(), r.history.standing()
	defer func() {
		took := time.Since(started)
		r.deadline, r.reviewed[s.round()-1] = r.deadline.Add(took), r.reviewed[s.round()-1]+took
	}()
	paper, err := r.thaw(s.submitted.Digest)
	if err != nil {
		r.rec.write(transcript.Line{Kind: transcript.Unreviewed, Round: s.round(), Text: "the frozen files were lost"})
		r.fail(ctx, err)
		return "The frozen files were lost, so there was no review."
	}
	r.operator.tell("review, round %d", s.round())
	a := &audit{run: r, reviewer: r.reviewers[s.round()-1], paper: paper, round: s.round(), signer: r.Settings.Reviewer.Name}
	for _, path := range headFiles {
		if text := paper.text(path); text != "" {
			a.head += piece{place: fmt.Sprintf("the file %q", path), text: text}.String()
		}
	}
	if s.letter != "" {
		a.head += "\nThis is the second round, and the paper will be published. List whatever of this first letter is still not fixed, and anything new.\n" + quoted("| ", s.letter)
	}
	bounded, cancel := context.WithTimeout(ctx, r.Settings.Budget.ReviewTime.Duration-r.reviewed[a.round-1])
	defer cancel()
	err = a.conduct(bounded)
	if ctx.Err() != nil { // the next run takes it up
		r.ended = Interrupted
		return "The review was interrupted."
	}
	if err != nil {
		r.problems = append(r.problems, "the reviewer: "+err.Error())
	}
	switch {
	case err != nil && a.round == 1:
		return "The review could not be held, so this submission does not count, and you may submit again in a later run: " +
			r.rec.write(transcript.Line{Kind: transcript.Unreviewed, Round: 1, Text: publicly(err)})
	case err != nil:
		a.add(byLab(0, "major", "The reviewer did not finish the second round, because %s. Nobody has checked this version's methods and conclusions, or that the first round's letter was answered.", publicly(err)))
		a.add(s.unanswered()...)
	case a.round == 1 && slices.ContainsFunc(a.items, func(i client.AuditItem) bool { return i.Check > 0 && i.ClearedBecause == "" }):
		return r.rec.write(transcript.Line{Kind: transcript.Letter, Round: 1, Model: a.signer, Text: a.letter()}) +
			"\nYou may do more work, and submit again. That round ends in publication."
	}
	note := a.note()
	data, err := json.Marshal(note, jsontext.Multiline(true))
	r.rec.err = errors.Join(r.rec.err, err)
	r.rec.write(transcript.Line{Kind: transcript.Note, Round: a.round, Model: a.signer, Text: string(data) + "\n"})
	return "The review is over. The frozen paper will be published when this run ends, with this note above it. Update your notebook.\n\n" + cmp.Or(numbered(note.Items), "A clean audit.")
}

func (a *audit) add(items ...client.AuditItem) {
	for _, item := range items {
		item.Text = a.tidy(item.Text)
		a.items = append(a.items, item)
	}
}

func (a *audit) tidy(text string) string {
	text, _ = a.rec.censor.apply(wire.Collapse(text))
	return clip.Bytes(text, maxItem)
}

// conduct does the checks in code, and then has the reviewer read everything: at once if it can, and
// otherwise in parts, with notes that it carries from one to the next. Whatever it does not read becomes an item.
func (a *audit) conduct(ctx context.Context) error {
	numbers, traces := traceNumbers(a.paper, a.history)
	works, found := checkWorks(ctx, a.paper, a.Settings.Catalogue, a.operator.API)
	files, gaps := filePieces(a.paper)
	a.add(slices.Concat(numbers, works, checkPaths(a.paper), gaps)...)
	pieces := append(transcriptPieces(a.history), files...)
	if facts := strings.Join(append(traces, found...), "\n"); facts != "" {
		pieces = append(pieces, piece{place: "what the lab's checks traced", about: ", which may be by chance", text: facts})
	}
	a.rec.write(transcript.Line{Kind: transcript.Findings, Round: a.round, Text: numbered(a.items)})
	a.rec.write(transcript.Line{Kind: transcript.Instructions, Round: a.round, Text: reviewerInstructions})

	room := a.reviewer.Room(llm.Ask(reviewerInstructions, a.head)) - framing
	if room < 2*minPart {
		return unusablef("the paper is too long for the reviewer's context")
	}
	findings := a.findings(room / 4)
	if whole := pack(pieces, room-len(findings)); len(whole) == 1 {
		return a.conclude(ctx, "the paper, the findings, the whole transcript and the files", findings+"\nThe whole transcript and the paper's files:\n"+whole[0].text)
	}
	noteRoom := min(maxNotes, room/8)
	notes, err := a.readParts(ctx, pack(pieces, room-len(findings)-3*noteRoom/2), findings, noteRoom)
	if err != nil {
		return err
	}
	return a.conclude(ctx, "the paper, the findings, and its notes on the parts", a.findings(room-len(notes))+
		"\nYou have read the transcript and the files in parts. Conclude from your notes, and clear any finding that a later part answered:\n"+notes)
}

// readParts returns the reviewer's last notes, quoted. It fails if not one part was read, or if the reviewer
// fails in the first round, which can be held again.
func (a *audit) readParts(ctx context.Context, parts []part, findings string, noteRoom int) (notes string, _ error) {
	end, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Until(end)*3/4) // the rest is for the conclusion
	defer cancel()
	for i, p := range parts {
		which := fmt.Sprintf("part %d of %d, from %s to %s", i+1, len(parts), p.from, p.to)
		question := fmt.Sprintf("%s\nThe transcript and the files are too long to read at once, so you are reading them in parts, the newest first. This is %s. "+
			"List as items only faults that this part shows, and clear nothing yet. In notes, give all that you will need to conclude, in at most %d bytes: they replace your notes so far, which are:\n%s\n%s",
			findings, clip.Bytes(which, 400), noteRoom, notes, p.text)
		var answer *verdict
		// Enough is held back for the conclusion, which is no larger than a part.
		err := a.reviewer.budget.Allows(a.reviewer.WorstCost(a.request(question)) + a.reviewer.WorstCost(a.request(strings.Repeat(" ", a.reviewer.Room(a.request(""))))))
		if a.rec.size >= 2*fullRecord {
			err = unusablef("the run's transcript was full")
		}
		bounded := err != nil
		if !bounded {
			answer, err = a.ask(ctx, "the paper, the findings, its notes, and "+which, question)
			bounded = ctx.Err() != nil || errors.As(err, new(*llm.CapError))
		}
		if err != nil && (i == 0 || a.round == 1 && !bounded) {
			return "", err
		} else if err != nil {
			a.add(byLab(0, "major", "The reviewer did not read %d of the %d parts of the record, from %s to %s, because %s.", len(parts)-i, len(parts), parts[len(parts)-1].from, p.to, publicly(err)))
			break
		}
		a.add(answer.items()...)
		if notes = quoted("| ", wire.Collapse(answer.Notes)); len(notes) > noteRoom {
			notes = clip.Prefix(notes, noteRoom) + "\n(The rest of your notes was over the limit, and is lost.)\n"
		}
	}
	return notes, nil
}

// findings lists as many items as fit in most bytes.
func (a *audit) findings(most int) string {
	text := "Findings:\n"
	for i, item := range a.items {
		next := fmt.Sprintf("F%d, by the %s, check %d, %s:\n%s", i+1, item.By, item.Check, item.Severity, quoted("| ", item.Text))
		if len(text)+len(next) > most {
			return text + fmt.Sprintf("There are %d more, which do not fit here, and which stand.\n", len(a.items)-i)
		}
		text += next
	}
	if len(a.items) == 0 {
		text += "None.\n"
	}
	return text
}

func (a *audit) conclude(ctx context.Context, about, question string) error {
	answer, err := a.ask(ctx, about, question)
	if err != nil {
		return err
	}
	for i := range a.items {
		for _, c := range answer.Cleared {
			if c.Finding == fmt.Sprint("F", i+1) && a.items[i].Check > 0 {
				a.items[i].ClearedBecause = a.tidy(c.Because)
			}
		}
	}
	a.add(answer.items()...)
	return nil
}

// A verdict is the reviewer's reply.
type verdict struct {
	// Items is nil if it was left out, which must not pass for a clean audit.
	Items []struct {
		Check          int
		Severity, Text string
	}
	Cleared []struct{ Finding, Because string }
	Notes   string
}

func (v *verdict) check() error {
	if v.Items == nil {
		return errors.New(`it has no "items"`)
	}
	if i := slices.IndexFunc(v.items(), malformed); i >= 0 {
		return fmt.Errorf("item %d needs a check from 1 to 6, one of the three severities, and a text", i+1)
	}
	return nil
}

func malformed(item client.AuditItem) bool {
	return item.Check < 1 || item.Check >= len(transcript.Checks) || !slices.Contains(transcript.Severities, item.Severity) || wire.Trim(item.Text) == ""
}

func (v *verdict) items() (items []client.AuditItem) {
	for _, item := range v.Items {
		items = append(items, client.AuditItem{Check: item.Check, Severity: item.Severity, By: "reviewer", Text: item.Text})
	}
	return items
}

func (a *audit) request(question string) llm.Request {
	return llm.Ask(reviewerInstructions, a.head+"\n"+question)
}

// ask puts a question in a fresh context, and once more if the answer is not in the form that was asked for.
// A question is mostly the transcript itself, so it is recorded by what it held and by its digest.
func (a *audit) ask(ctx context.Context, about, question string) (*verdict, error) {
	for retry := ""; ; {
		request, started := a.request(question+retry), time.Now()
		a.rec.write(transcript.Line{Kind: transcript.Question, Round: a.round, Digest: wire.DigestBytes([]byte(request.Messages[0].Text)), Text: "The reviewer is given " + about + "." + retry})
		if a.rec.err != nil {
			return nil, a.rec.err
		}
		reply, err := a.reviewer.Complete(ctx, request)
		if err != nil {
			a.rec.write(transcript.Line{Kind: transcript.Review, Round: a.round, Stop: "failed", Text: publicly(err), Seconds: seconds(started), USD: reply.Cost.Dollars()})
			return nil, err
		}
		a.recordReply(transcript.Review, a.round, reply, started)
		answer := new(verdict)
		if err = reply.Decode(answer); err == nil {
			err = answer.check()
		}
		if err == nil {
			a.signer = reply.Model
			return answer, nil
		}
		a.add(slices.DeleteFunc(answer.items(), malformed)...) // the next answer has a fresh context, and may not find them again
		if retry != "" || reply.Stop == llm.Refused {
			return nil, unusablef("the reviewer's answer could not be used (%s)", clip.Bytes(err.Error(), 200))
		}
		retry = "\nAn earlier answer could not be used: " + clip.Bytes(err.Error(), 200) + ". Answer briefly, with the JSON object alone."
	}
}

// sorted returns the items that stand, gravest first and then in the audit's order, and those that were cleared.
func (a *audit) sorted() (standing, cleared []client.AuditItem) {
	standing, cleared = []client.AuditItem{}, []client.AuditItem{}
	for _, item := range a.items {
		if item.ClearedBecause != "" {
			cleared = append(cleared, item)
		} else if !slices.Contains(standing, item) {
			standing = append(standing, item)
		}
	}
	slices.SortStableFunc(standing, func(x, y client.AuditItem) int {
		return cmp.Or(slices.Index(transcript.Severities, x.Severity)-slices.Index(transcript.Severities, y.Severity), x.Check-y.Check)
	})
	if last := transcript.MaxItems - 1; len(standing) > transcript.MaxItems {
		standing = append(standing[:last], byLab(0, standing[last].Severity, "There are %d more items, none graver than this. They are in the transcript of run %d.", len(standing)-last, a.rec.number))
	}
	return standing, cleared[:min(len(cleared), transcript.MaxItems)]
}

func numbered(items []client.AuditItem) (text string) {
	for i, item := range items {
		text += fmt.Sprintf("%d. (%s) %s: %s\n", i+1, item.Severity, transcript.Checks[item.Check], item.Text)
	}
	return text
}

var numberedItem = regexp.MustCompile(`(?m)^[0-9]+\. \((\w+)\) ([^:]+): (.+)$`)

// unanswered returns the open letter's items, but for those that the code finds again if they still hold.
func (s standing) unanswered() (items []client.AuditItem) {
	for _, item := range numberedItem.FindAllStringSubmatch(s.letter, -1) {
		if check := slices.Index(transcript.Checks, item[2]); check > 0 && !strings.Contains(s.found, item[3]) {
			items = append(items, client.AuditItem{Check: check, Severity: item[1], By: "reviewer", Text: "From the first round, and not known to be fixed: " + item[3]})
		}
	}
	return items
}

func (a *audit) letter() string {
	standing, _ := a.sorted()
	return "To the author, after the first round of review:\n\n" + numbered(standing) + "\nSigned: " + a.tidy(a.signer) + "\n"
}

func (a *audit) note() client.Audit {
	note := client.Audit{Run: a.rec.number, Reviewer: clip.Bytes(a.tidy(a.signer), 100), Rounds: a.round, Audited: a.paper.digest}
	note.Items, note.Cleared = a.sorted()
	return note
}
