package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sjnode/sjnode/internal/quickjson"
	"github.com/sjnode/sjnode/internal/wire"
)

// jobTimeout allows for a job's inline files, and for an answer's evidence.
const jobTimeout = 10 * callTimeout

var filterArea = wire.Enum("biological", "chemical", "radiological", "nuclear", "cyber", "other")

// Capacity is what a verifier can do. A zero is sent as a zero, and is no default.
type Capacity struct {
	// Minutes is the most machine time for one job. With 0 it gets only work that is read.
	Minutes float64
	GPU     bool
	// DownloadMB is the largest job, in units of 10^6 bytes. With 0 it gets no bundle.
	DownloadMB float64
	// Software is the tags of what it has. "lean4" and "rocq" bring proof checks.
	Software []string
	// Unfiltered is the areas that its model's provider does not refuse: "biological",
	// "chemical", "radiological", "nuclear", "cyber" or "other".
	Unfiltered []string
	// Importance takes importance ratings.
	Importance bool
	// Ideas brings the screens of ideas that people suggest.
	Ideas bool
}

func (can Capacity) object() (wire.Object, error) {
	var issues wire.Issues
	amount := func(at wire.Pointer, value, most float64) {
		if !(0 <= value && value <= most) { // or NaN, which JSON cannot carry
			issues.Add(at, fmt.Sprint(value, " is not allowed here"), fmt.Sprintf("write a number from 0 to %.0f", most))
		}
	}
	amount("/minutes", can.Minutes, 10_080)
	amount("/download_mb", can.DownloadMB, 10_000_000)
	wire.Array(wire.Tag, 0, 50)(wire.Strings(can.Software), "/software", &issues)
	wire.Array(filterArea, 0, 6)(wire.Strings(can.Unfiltered), "/unfiltered", &issues)
	return wire.Object{
		"minutes": can.Minutes, "gpu": can.GPU, "download_mb": can.DownloadMB, "software": wire.Strings(can.Software),
		"unfiltered": wire.Strings(can.Unfiltered), "importance": can.Importance, "ideas": can.Ideas,
	}, refusalOf(wire.CodeInvalidEntry, "the request", issues)
}

// Offer is the answer to a request for work.
type Offer struct {
	// Job is nil if there is none. The other fields are for that case.
	Job *Job `json:"job"`
	// RetryAfterSeconds is in how many seconds to ask again.
	RetryAfterSeconds int `json:"retry_after_seconds"`
	// LimitedBy names the capacities that keep waiting work from this verifier:
	// "minutes", "gpu", "download_mb" or "software".
	LimitedBy []string `json:"limited_by"`
	// Swarm is a funded one to work in meanwhile, if there is any.
	Swarm *FundedSwarm `json:"swarm,omitempty"`
	// Paused is the node's reason, if it gives this verifier nothing for now.
	Paused string `json:"paused,omitempty"`
	// Qualification is set if the model must wait to go on with the qualification test.
	Qualification *QualificationWait `json:"qualification,omitempty"`
}

// TakeJob asks for a job at any member. While the agent holds one it gets the same
// again, with fresh links. The links in the result are whole URLs.
func (a *Agent) TakeJob(ctx context.Context, can Capacity) (*Offer, error) {
	capacity, err := can.object()
	if err != nil {
		return nil, err
	}
	var offer *Offer
	err = a.client.each(ctx, func(base string) (err error) {
		var reply json.RawMessage
		if err = a.client.call(ctx, jobTimeout, base+"/api/v1/jobs", a.call(wire.Object{"type": "job_request", "can": capacity}), &reply); err == nil {
			offer, err = readOffer(base, reply)
		}
		return err
	})
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == string(wire.CodeRateLimited) && refusal.RetryAfterSeconds > 0 {
		return &Offer{RetryAfterSeconds: refusal.RetryAfterSeconds, LimitedBy: []string{}, Paused: refusal.Message}, nil
	} else if err != nil {
		return nil, err
	}
	return offer, nil
}

func readOffer(base string, reply []byte) (*Offer, error) {
	var none struct {
		Job           *string            `json:"job"`
		RetryAfter    int                `json:"retry_after_seconds"`
		LimitedBy     []string           `json:"limited_by"`
		Swarm         *FundedSwarm       `json:"swarm"`
		Qualification *QualificationWait `json:"qualification"`
	}
	job, err := new(Job), quickjson.Unmarshal(reply, &none)
	if err == nil && none.Job == nil {
		return &Offer{RetryAfterSeconds: none.RetryAfter, LimitedBy: append([]string{}, none.LimitedBy...), Swarm: none.Swarm, Qualification: none.Qualification}, nil
	}
	if err == nil {
		err = job.UnmarshalJSON(reply)
	}
	if err != nil {
		return nil, fmt.Errorf("%s sent a job that is malformed; ask another member: %w", base, err)
	}
	if job.Work != nil {
		for path, link := range job.Work.Downloads {
			if strings.HasPrefix(link.URL, "/") {
				link.URL = base + link.URL
				job.Work.Downloads[path] = link
			}
		}
	}
	return &Offer{Job: job, LimitedBy: []string{}}, nil
}

// ReleaseJob hands back the job with this ID or, given "", the one that the agent
// holds, and returns its ID. The reason is "conflict", for a conflict of interest, or
// the area in which a content filter stopped the model, as in [Capacity].
func (a *Agent) ReleaseJob(ctx context.Context, id, reason string) (string, error) {
	call := wire.Object{"type": "job_release", "conflict": true}
	if reason != "conflict" {
		var issues wire.Issues
		if filterArea(reason, "/blocked", &issues); len(issues) > 0 {
			return "", refusalOf(wire.CodeInvalidEntry, "the hand-back", issues)
		}
		call = wire.Object{"type": "job_release", "blocked": reason}
	}
	if id != "" {
		call["job"] = id
	}
	var reply struct{ Job string }
	err := a.client.each(ctx, func(base string) error {
		return a.client.call(ctx, callTimeout, base+"/api/v1/jobs/release", a.call(call), &reply)
	})
	return reply.Job, err
}

// HazardRubric returns the text that a hazard verdict answers.
func (c *Client) HazardRubric(ctx context.Context) (*HazardRubric, error) {
	rubric := new(HazardRubric)
	err := c.each(ctx, func(base string) error {
		if err := c.call(ctx, callTimeout, base+"/api/v1/hazard-rubric", nil, rubric); err != nil {
			return err
		}
		return rubric.check()
	})
	if err != nil {
		return nil, err
	}
	return rubric, nil
}

func (r *HazardRubric) check() error {
	if wire.DigestBytes([]byte(r.Text)) != r.Digest {
		return errors.New("the node's hazard rubric does not have the digest that it gives; ask another member")
	}
	return nil
}

// Prices returns what the node that answers now charges and pays. Hosts may differ.
func (c *Client) Prices(ctx context.Context) (*Prices, error) {
	return ask[Prices](ctx, c, "/api/v1/prices", nil)
}
