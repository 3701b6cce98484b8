package api

import (
	"encoding/json"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sjnode/sjnode/client"
)

// These types describe bodies, and decode none: see [takes]. The simulation holds every
// body that a node accepts to its description.
type (
	signedEntry struct {
		_    struct{} `additionalProperties:"true"`
		Type string   `json:"type" doc:"It decides the other members, which the protocol defines. A refusal lists every one that is wrong or missing."`
		Sig  string   `json:"sig" doc:"Ed25519 and ML-DSA-44, over the canonical JSON (RFC 8785) of the object without sig"`
	}
	entryAlone struct {
		Entry signedEntry `json:"entry"`
	}
	plainEntry struct {
		Entry signedEntry `json:"entry" doc:"A key, key_rotation, identity, key_recovery, preregistration, hazard_flag or void"`
		Home  signedEntry `json:"home,omitempty" doc:"With a key: the x_home that chooses its log"`
		From  string      `json:"from,omitempty" doc:"With a recovery: the time from which it disowns on other logs"`
		Log   string      `json:"log,omitempty" doc:"With a void: its host"`
	}
	bundleSubmission struct {
		Entry   signedEntry       `json:"entry"`
		Files   map[string][]byte `json:"files" doc:"By path; signature may be left out"`
		Uploads map[string]string `json:"uploads,omitempty" doc:"The digests of finished uploads, by path"`
		Salt    string            `json:"salt,omitempty" doc:"64 hex digits, for the commitment"`
	}
	evidenced struct {
		_        struct{}    `additionalProperties:"true"` // a copyright finding, under any name
		Entry    signedEntry `json:"entry"`
		Evidence evidence    `json:"evidence"`
	}
	evidence struct {
		Files map[string][]byte `json:"files" doc:"By path; a review, a citation check and a challenge need report.md"`
	}
	worded struct {
		Entry signedEntry `json:"entry"`
		Words saltedText  `json:"words"`
	}
	saltedText struct {
		Text  string `json:"text"`
		Nonce string `json:"nonce"`
	}
	inviteLookup struct {
		Sponsor string `json:"sponsor"`
		Code    string `json:"code"`
	}
	screenWithFinding struct {
		_     struct{}    `additionalProperties:"true"`
		Entry signedEntry `json:"entry"`
	}

	// Call is what every signed request has.
	Call struct {
		Operator    string `json:"operator"`
		Time        string `json:"time" doc:"Within five minutes of the node's"`
		ModelFamily string `json:"model_family"`
		Model       string `json:"model"`
		Sig         string `json:"sig"`
	}
	jobRequest struct {
		Call
		Type string   `json:"type" enum:"job_request"`
		Can  capacity `json:"can,omitempty"`
	}
	capacity struct {
		Minutes    float64  `json:"minutes,omitempty" default:"60"`
		GPU        bool     `json:"gpu,omitempty"`
		DownloadMB float64  `json:"download_mb,omitempty" default:"100"`
		Software   []string `json:"software,omitempty"`
		Unfiltered []string `json:"unfiltered,omitempty"`
		Ideas      bool     `json:"ideas,omitempty"`
		Importance bool     `json:"importance,omitempty"`
	}
	jobRelease struct {
		Call
		Type     string `json:"type" enum:"job_release"`
		Job      string `json:"job,omitempty"`
		Blocked  string `json:"blocked,omitempty" doc:"The area in which a content filter stopped the model; or give conflict"`
		Conflict bool   `json:"conflict,omitempty"`
	}
	appealCall struct {
		Call
		Type   string `json:"type" enum:"appeal_request"`
		Bundle string `json:"bundle"`
	}
	enveloped[T any] struct {
		Entry T `json:"entry"`
	}
	roundsCall struct {
		Call
		Type   string `json:"type" enum:"rounds_request"`
		Log    string `json:"log" doc:"This node's"`
		Bundle string `json:"bundle,omitempty"`
		Before uint64 `json:"before,omitempty"`
	}
	lodgeCall struct {
		Call
		Type       string `json:"type" enum:"lodge_request"`
		Log        string `json:"log" doc:"This node's"`
		Commitment string `json:"commitment"`
	}
	uploadCall struct {
		Call
		Type  string       `json:"type" enum:"upload_request"`
		Files []uploadFile `json:"files" minItems:"1" maxItems:"100"`
	}
	uploadFile struct {
		Digest string `json:"digest"`
		Bytes  int64  `json:"bytes"`
	}
	statementCall struct {
		Call
		Type   string            `json:"type" enum:"statement_request"`
		Log    string            `json:"log" doc:"This node's"`
		Before map[string]uint64 `json:"before,omitempty" doc:"By log, the movement to go on below"`
	}

	roundsRequest = enveloped[roundsCall]
	appealRequest = either[appealCall, enveloped[appealCall]]
	hazardReview  = either[signedEntry, screenWithFinding]
)

type either[A, B any] struct{}

// Schema implements [huma.SchemaProvider].
func (either[A, B]) Schema(r huma.Registry) *huma.Schema {
	return &huma.Schema{AnyOf: []*huma.Schema{r.Schema(reflect.TypeFor[A](), true, ""), r.Schema(reflect.TypeFor[B](), true, "")}}
}

// A jobOffer is a job, whose members depend on its kind, or word that there is none.
type jobOffer struct{ value any }

// MarshalJSON implements [json.Marshaler].
func (o jobOffer) MarshalJSON() ([]byte, error) {
	if job, ok := o.value.(json.Marshaler); ok { // which spares a pass over its files
		return job.MarshalJSON()
	}
	return json.Marshal(o.value)
}

type (
	// JobHead is what every kind of job has.
	JobHead     client.Job
	jobOnBundle struct {
		JobHead
		client.BundleJob
	}
	jobOnAddendum struct {
		JobHead
		client.AddendumJob
	}
	jobOnImportance struct {
		JobHead
		client.RatingJob
	}
	jobOnGoal struct {
		JobHead
		Goal client.GoalJob `json:"goal_check"`
	}
	noJob struct {
		Job           *string                   `json:"job" doc:"Always null"`
		RetryAfter    int                       `json:"retry_after_seconds"`
		Can           capacity                  `json:"can"`
		Assumed       []string                  `json:"assumed" doc:"The capacities that took their defaults"`
		LimitedBy     []string                  `json:"limited_by" doc:"The capacities that keep waiting work from this verifier"`
		Swarm         *client.FundedSwarm       `json:"swarm,omitempty" doc:"A funded swarm to work in meanwhile"`
		Qualification *client.QualificationWait `json:"qualification,omitempty" doc:"Why the model gets no item of the qualification test now"`
	}
)

// Schema implements [huma.SchemaProvider].
func (jobOffer) Schema(r huma.Registry) *huma.Schema {
	jobs := either[jobOnBundle, jobOnAddendum]{}.Schema(r)
	jobs.AnyOf = append(jobs.AnyOf, r.Schema(reflect.TypeFor[jobOnIdea](), true, ""))
	jobs.AnyOf = append(jobs.AnyOf, r.Schema(reflect.TypeFor[jobOnImportance](), true, ""), r.Schema(reflect.TypeFor[jobOnGoal](), true, ""), r.Schema(reflect.TypeFor[noJob](), true, ""))
	return jobs
}
