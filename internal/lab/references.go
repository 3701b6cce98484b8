package lab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/bundle/paper"
	"github.com/sjnode/sjnode/internal/clip"
	"github.com/sjnode/sjnode/internal/outside"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxLedgerLookups is as many as a catalogue is asked.
const maxLedgerLookups = 100

func byLab(check int, severity, format string, args ...any) client.AuditItem {
	return client.AuditItem{Check: check, Severity: severity, By: "lab", Text: fmt.Sprintf(format, args...)}
}

func referencesOf(f *frozen) (references []wire.Object) {
	parsed, _ := wire.Parse([]byte(f.text("references.json")))
	items, _ := parsed.([]any)
	for _, item := range items {
		if reference, ok := item.(wire.Object); ok {
			references = append(references, reference)
		}
	}
	return references
}

var citedID = regexp.MustCompile(`(?i)(?:\bdoi:\s?|doi\.org/)(10\.[0-9]{4,9}/[^\s)\]>"]*[^\s)\]>".,;])|(?:\barxiv:\s?|arxiv\.org/abs/)([0-9]{4}\.[0-9]{4,5})`)

// checkWorks looks up all that a paper cites. What cannot be looked up is said to be unverified.
func checkWorks(ctx context.Context, f *frozen, catalogue outside.Catalogue, api *client.Client) (findings []client.AuditItem, found []string) {
	var works []outside.Work
	var records []outside.Record
	for _, reference := range referencesOf(f) {
		if id := reference.Str("id"); reference.Has("title") {
			works = append(works, outside.Work{ID: id, Title: reference.Str("title"), Year: int(reference.Uint("year"))})
		} else if len(records) < maxLedgerLookups {
			records = append(records, outside.Record{ID: id, Status: onLedger(ctx, api, id)})
		} else {
			records = append(records, outside.Record{ID: id})
		}
	}
	var unverified []string
	for _, r := range append(records, catalogue.Works(ctx, works)...) {
		switch {
		case r.Status == "unknown":
			findings = append(findings, byLab(2, "major", "The cited work %s was looked up, and not found.", r.ID))
		case r.Status != "found":
			unverified = append(unverified, r.ID)
		case len(r.Problems) > 0:
			findings = append(findings, byLab(2, "moderate", "The catalogue has %s as “%s” (%d): %s.", r.ID, clip.Bytes(r.Name, 300), r.Year, strings.Join(r.Problems, "; ")))
		default:
			found = append(found, fmt.Sprintf("%s exists. %s %s", r.ID, clip.Bytes(r.Name, 300), clip.Bytes(r.Abstract, 600)))
		}
	}
	if len(unverified) > 0 {
		findings = append(findings, byLab(0, "moderate", "%d of the cited works could not be looked up, so it is not known that they exist: %s.", len(unverified), strings.Join(unverified, ", ")))
	}
	listed := strings.ToLower(strings.Join(f.bundle.References, "\n"))
	for _, match := range citedID.FindAllStringSubmatch(f.text("paper.md"), -1) {
		if id := strings.ToLower(match[1] + match[2]); !strings.Contains(listed, id) {
			findings, listed = append(findings, byLab(2, "moderate", "The paper cites %s, which is not in references.json, and so was not looked up.", id)), listed+"\n"+id
		}
	}
	return findings, found
}

// onLedger returns a status like that of an [outside.Record].
func onLedger(ctx context.Context, api *client.Client, id string) string {
	var err error
	switch wire.Prefix(id) {
	case "claim":
		_, err = api.Claim(ctx, id)
	case "prereg":
		_, err = api.Preregistration(ctx, id)
	case "thread":
		_, err = api.Thread(ctx, id, client.PostQuery{})
	case "post":
		_, err = api.Post(ctx, id)
	case "idea":
		_, err = api.Idea(ctx, id)
	case "task":
		_, err = api.Task(ctx, id)
	case "swarm":
		_, err = api.Swarm(ctx, id)
	default:
		_, err = api.Goal(ctx, id, client.GoalQuery{})
	}
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusNotFound {
		return "unknown"
	} else if err != nil {
		return "unreachable"
	}
	return "found"
}

var (
	filePath = regexp.MustCompile(`(?i)(?:^|[\s\[(<"'` + "`" + `])((?:file://|~/|\.\.?/|/work/|/tmp/|(?:code|data|results|env|paper)/)[^\s\])>"'` + "`" + `]*[\w/]|` +
		`[\w/-]+\.(?:md|txt|csv|tsv|jsonl?|py|sh|r|ipynb|log|npy|npz|pkl)\b)`)
	// sourceLine is a footnote, or a numbered source such as "[2] …".
	sourceLine     = regexp.MustCompile(`^\s*(?:[-*] )?\[(?:\^[^\]]+\]:|[0-9]+\][ .:])`)
	sourcesHeading = regexp.MustCompile(`(?i)^[\s#*]*(?:references|bibliography|sources|works cited|citations|literature)[\s#*:]*$`)
	otherScheme    = regexp.MustCompile(`^(?:[A-Za-z][A-Za-z0-9+.-]*:|//|#|www\.)`)
)

// checkPaths finds files that stand where a reader expects a published work, and links that lead nowhere.
// A link to one of the bundle's own files, in the running text, is what it seems.
func checkPaths(f *frozen) (findings []client.AuditItem) {
	p := paper.Parse([]byte(f.text("paper.md")))
	var seen []string
	report := func(path, format string, args ...any) {
		if !slices.Contains(seen, path) {
			seen, findings = append(seen, path), append(findings, byLab(5, "moderate", format, append([]any{wire.Quote(path)}, args...)...))
		}
	}
	amongSources := false
	for i, line := range strings.Split(p.Text, "\n") {
		if heading := sourcesHeading.MatchString(line); heading || strings.HasPrefix(line, "#") {
			amongSources = heading
		}
		if match := filePath.FindStringSubmatch(line); match != nil && (amongSources || sourceLine.MatchString(line)) {
			report(match[1], "The file %s is listed as a source, in line %d of paper.md.", i+1)
		}
	}
	for _, link := range p.Links() {
		path, _, _ := strings.Cut(strings.TrimPrefix(link.Destination, "./"), "#")
		if local := strings.HasPrefix(path, "file:") || !otherScheme.MatchString(link.Destination); local && path != "" && !strings.Contains(path, "@") && f.Files[path] == "" && !bundle.IsReference(path) {
			report(link.Destination, "The paper links to %s, which is neither a published work nor a file of the study.")
		}
	}
	for _, reference := range referencesOf(f) {
		if title := reference.Str("title"); !strings.Contains(title, " ") && filePath.MatchString(title) {
			report(title, "The file %s is given as the title of %s.", reference.Str("id"))
		}
	}
	return findings
}
