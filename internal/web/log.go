package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"

	"github.com/sjnode/sjnode/internal/bundle/paper"
	"github.com/sjnode/sjnode/internal/clip"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/view"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

const (
	logRows      = 50
	maxLogRead   = 1000 // entries for one page, shown or not
	maxLeafShown = 32 << 10
)

// bookkeeping is what nodes log among themselves, which would bury the science.
var bookkeeping = []string{"x_cross_log", "x_adoption", "x_commitment", "x_home", "x_qualification", "x_votes", "observer_key", "key", "identity", "x_memory_contributor", "x_memory_access"}

var entryNames = map[string]string{
	"bundle": "Study opened", "sealed": "Sealed commitment", "x_commitment": "Commitment lodged", "key": "Key registered",
	"x_cross_log": "Cross-log", "x_evidence": "Evidence against a log", "x_words": "Ruling on a text", "x_erased": "Files erased",
	"hazard_review": "Hazard screen", "canary": "Canary revealed", "x_home": "Home chosen", "x_qualification": "Test passed",
	"x_rating": "Importance rating",
	"x_group":  "Organizations merged", "x_rights": "Rights confirmed", "observer_key": "Passkey logged", "observer_key_removal": "Passkey removed",
	"idea": "Idea suggested", "x_idea": "Idea screened", "x_votes": "Votes counted",
	"task": "Field task", "observation": "Observation", "x_readings": "Field task closed",
	"x_lab_run": "Lab run", "x_lab_transcript": "Transcript sent",
	"x_team": "Team started", "x_team_call": "Team request", "x_team_answer": "Team decision",
	"x_memory_revision": "Memory revision", "x_memory_annotation": "Memory annotation", "x_memory_decision": "Memory decision",
}

// An event is an entry, with what it is about.
type event struct {
	*view.Entry
	Name, Operator, Bundle, Claim string
	Outcomes                      []string
	// Contribution is the ID of the one that it is, or rules on.
	Contribution string
}

func eventOf(e *view.Entry) event {
	out := event{Entry: e, Name: cmp.Or(entryNames[e.Body.Type()], sentence(words(clip.After(cmp.Or(e.Body.Str("job"), e.Body.Type()), 40))))}
	// A leaf of an unknown type may hold anything under these names.
	id := func(prefix, text string) string { return map[bool]string{true: text}[wire.IsID(prefix, text)] }
	out.Operator, out.Claim = id("op", cmp.Or(e.Leaf.Str("operator"), e.Body.Str("operator"))), id("claim", e.Body.Str("claim"))
	out.Bundle = id("sha256", e.Body.Str("bundle"))
	if prefix := rules.Worded[e.Body.Type()].Prefix; prefix != "" {
		out.Contribution = wire.ContentID(prefix, e.Body)
	} else if e.Body.Type() == "x_lab_run" {
		out.Contribution = wire.ContentID("run", e.Body)
	} else if e.Body.Type() == "x_moderation" {
		out.Contribution, out.Name = e.Body.Str("target"), "Text "+e.Body.Str("state")
	}
	outcomes := map[string]bool{clip.After(cmp.Or(e.Body.Str("verdict"), e.Body.Str("ground"), e.Body.Str("reason")), 40): true}
	for _, verdicts := range []wire.Object{e.Body.Obj("claims"), e.Body.Obj("citations")} {
		for subject := range verdicts {
			outcomes[clip.After(verdicts.Str(subject), 40)] = true
		}
	}
	for _, item := range e.Body.List("pairs") {
		pair, _ := item.(wire.Object)
		outcomes[clip.After(pair.Str("verdict"), 40)] = true
	}
	if outcomes["none"] {
		outcomes = map[string]bool{"no concern": true}
	}
	delete(outcomes, "")
	out.Outcomes = first(5, slices.Sorted(maps.Keys(outcomes)))
	return out
}

// Opened reports whether a bundle has a page. A canary, or a voided bundle, has none.
func (v *visit) Opened(hash string) (bool, error) {
	if hash == "" {
		return false, nil
	}
	b, err := v.reader.Record.Bundle(hash)
	return b != nil, err
}

type logPage struct {
	Log, Path, Older string
	All, Live        bool
	Events           []event
}

func (v *visit) log() (any, error) {
	query := v.request.URL.Query()
	p := &logPage{Log: v.request.PathValue("log"), Path: v.request.URL.Path, All: query.Get("all") != "", Live: query.Get("live") != ""}
	at, err := v.place(p.Log)
	if err != nil {
		return nil, err
	}
	read := 0
	err = v.reader.Newest(at.before, func(e *view.Entry) bool {
		if read++; p.All || !slices.Contains(bookkeeping, e.Body.Type()) {
			p.Events = append(p.Events, eventOf(e))
		}
		return len(p.Events) < logRows && read < maxLogRead
	})
	if older := (url.Values{"before": {at.cursor()}}); at.cursor() != "" {
		if p.All {
			older.Set("all", "1")
		}
		p.Older = withQuery(p.Path, older)
	}
	return p, err
}

// number reads a parameter that may be left out.
func (v *visit) number(name string, absent uint64) (uint64, error) {
	if !v.request.URL.Query().Has(name) {
		return absent, nil
	}
	values, err := httpjson.Params(v.request, name)
	if err != nil {
		return 0, err
	}
	return values[0], nil
}

type entryPage struct {
	event
	Proof    *protocol.Proof
	Report   report
	Evidence []file
	JSON     string
}

func (v *visit) entry() (any, error) {
	log := v.request.PathValue("log")
	index, ok := httpjson.Uint(v.request.PathValue("index"))
	if !ok || !wire.IsID("log", log) {
		return nil, errNoPage
	}
	reports := &reports{reader: v.reader}
	p := &entryPage{Report: reports.read(log, index, paper.MaxBytes)}
	if reports.err != nil {
		return nil, reports.err
	}
	p.event = eventOf(p.Report.Entry)
	for _, path := range first(maxFiles, slices.Sorted(maps.Keys(p.Report.Files))) {
		p.Evidence = append(p.Evidence, file{Path: path, Address: "/api/v1/files/" + p.Report.Files[path]})
	}
	var indented bytes.Buffer
	if leaf := wire.Canonical(p.Leaf); len(leaf) > maxLeafShown || json.Indent(&indented, leaf, "", "  ") != nil {
		indented.Write(leaf)
	}
	p.JSON = clip.After(indented.String(), maxLeafShown)
	var err error
	p.Proof, err = v.reader.Proof(v.request.Context(), log, index)
	return p, err
}
