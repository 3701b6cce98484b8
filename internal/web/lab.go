package web

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/transcript"
)

func (s *site) labRoutes() map[string]http.Handler {
	return map[string]http.Handler{
		"/runs":             s.page("runs", (*visit).runs),
		"/runs/{id}":        s.page("run", (*visit).run),
		"/transcripts/{id}": s.page("run", (*visit).transcript),
	}
}

type runsPage struct {
	Runs           []client.Run
	Project, Older string
}

func (v *visit) runs() (any, error) {
	query := v.request.URL.Query()
	page, err := v.reader.Runs(v.request.Context(), client.RunQuery{Project: query.Get("project"), Cursor: query.Get("cursor")})
	if err != nil {
		return nil, err
	}
	p := runsPage{Runs: page.Runs, Project: query.Get("project")}
	if page.Next != nil {
		p.Older = withQuery("/runs", url.Values{"project": {p.Project}, "cursor": {*page.Next}})
	}
	return p, nil
}

// A runPage shows one part of a run's transcript, if any has been sent.
type runPage struct {
	*client.Run
	Shown *client.Transcript
	Lines []transcript.Line
}

func (v *visit) run() (any, error) {
	run, err := v.reader.Run(v.request.Context(), v.request.PathValue("id"))
	if err != nil {
		return nil, err
	}
	p := runPage{Run: run}
	if i := slices.IndexFunc(run.Parts, func(part client.RunPart) bool { return part.Transcript != "" }); i >= 0 {
		p.Shown, p.Lines, err = v.reader.TranscriptLines(run.Parts[i].Transcript)
	}
	return p, err
}

func (v *visit) transcript() (any, error) {
	shown, lines, err := v.reader.TranscriptLines(v.request.PathValue("id"))
	if err != nil {
		return nil, err
	}
	run, err := v.reader.Run(v.request.Context(), shown.Run)
	return runPage{run, shown, lines}, err
}

// Check names a step of a lab's audit.
func (v *visit) Check(step int) string { return transcript.Checks[step] }

// CarriesNote reports whether a study has the file of an editorial note, readable here or not.
func (p *studyPage) CarriesNote() bool { return p.Bundle.Files[transcript.NoteFile] != "" }

// NotedVersion returns the first version of a corrected study, if that has an editorial note, so that no
// correction can shed one. A lab's study is always a first version.
func (v *visit) NotedVersion(b *client.Bundle) (string, error) {
	if len(b.Versions) == 0 || b.Versions[0] == b.Hash {
		return "", nil
	}
	if noted, err := v.reader.CarriesNote(b.Versions[0]); !noted {
		return "", err
	}
	return b.Versions[0], nil
}
