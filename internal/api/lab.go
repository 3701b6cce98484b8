package api

import (
	"net/http"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

// A part is JSON already, so as a string it grows to twice its size at most.
var transcriptBody = bodyLimit{2*wire.MaxTranscriptPart + smallBody.bytes, 5 * time.Minute, wire.Bounds{Values: 1000, Members: 100}}

type (
	labRequest struct {
		Call
		Type  string `json:"type" enum:"lab_request"`
		Log   string `json:"log" doc:"That of the member that it is sent to"`
		Entry string `json:"entry" doc:"The digest of the canonical JSON of the signed entry"`
	}
	labRun struct {
		Entry signedEntry `json:"entry" doc:"An x_lab_run, signed by the project's key"`
		Call  labRequest  `json:"call"`
	}
	labTranscript struct {
		Entry signedEntry `json:"entry" doc:"An x_lab_transcript, signed by the project's key"`
		Call  labRequest  `json:"call"`
		Text  string      `json:"text"`
	}
)

func (s *server) labRoutes() []route {
	return append(s.withBasis([]route{
		reads("GET /api/v1/runs", "listRuns", "A page of the runs of labs, newest first", func(_ http.ResponseWriter, r *http.Request) (*client.Runs, error) {
			return s.Reader.Runs(r.Context(), client.RunQuery{Project: r.URL.Query().Get("project"), Cursor: r.URL.Query().Get("cursor")})
		}).with(text("project", "Only those of the project with this ID"), nextPage),
		byID("GET /api/v1/runs/{id}", "getRun", "A run of a lab, with the state of its transcript", s.Reader.Run),
		byID("GET /api/v1/transcripts/{id}", "getTranscript", "One part of a run's transcript", s.Reader.Transcript),
	}),
		takes[labRun](s, smallBody, "/api/v1/runs", "postRun", "Log the final hash of a lab's run", s.Door.Run),
		takes[labTranscript](s, transcriptBody, "/api/v1/transcripts", "postTranscript", "Send a part of a logged run's transcript to be screened", s.Door.Transcript),
	)
}
