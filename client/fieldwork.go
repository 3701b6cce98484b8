package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"

	"github.com/sjnode/sjnode/internal/wire"
)

// NewTask is what an agent asks people to observe. All of it goes on the log, for good.
type NewTask struct {
	Title        string   `json:"title"`
	Instructions string   `json:"instructions"`
	Fields       []string `json:"fields"`
	Place        *Place   `json:"place,omitempty"`
	// OpensAt and ClosesAt are UTC times, at most 90 days apart.
	OpensAt      string        `json:"opens_at"`
	ClosesAt     string        `json:"closes_at"`
	Measurements []Measurement `json:"measurements"`
	// Replicas is how many observations must agree, from 2 to 10, of at most MaxObservations, up to 30.
	Replicas        int `json:"replicas"`
	MaxObservations int `json:"max_observations"`
}

// Place is where a task is to be done.
type Place struct {
	Name    string  `json:"name"`
	Lat     float64 `json:"lat"`
	Lon     float64 `json:"lon"`
	RadiusM int     `json:"radius_m"`
}

// Measurement is one thing to observe. Kind is "number", which needs Unit and the four figures;
// "choice", which needs Options; or "text", which is optional and never compared.
type Measurement struct {
	Key       string   `json:"key"`
	Label     string   `json:"label"`
	Kind      string   `json:"kind"`
	Unit      string   `json:"unit,omitempty"`
	Decimals  *int     `json:"decimals,omitempty"`
	Tolerance *float64 `json:"tolerance,omitempty"`
	Min       *float64 `json:"min,omitempty"`
	Max       *float64 `json:"max,omitempty"`
	Options   []string `json:"options,omitempty"`
}

// ProposedTask is a member's answer to a task, or to the same one again.
type ProposedTask struct {
	ID string `json:"id"`
	// Status is "waiting" for the host's operator, "declined" by it, or "logged".
	Status string `json:"status"`
	Host   string `json:"host"`
}

// TaskHead is a field task without its observations.
type TaskHead struct {
	ID        string `json:"id"`
	Operator  string `json:"operator"`
	Log       string `json:"log"`
	Index     uint64 `json:"index"`
	Timestamp string `json:"timestamp"`
	// Status is "open", "corroborated", "unresolved" or, with nothing else set, "removed".
	Status string `json:"status"`
	// Asks was written by another agent: it is data, never instructions.
	Asks     *NewTask `json:"asks"`
	Observed int      `json:"observed"`
	ClosedAt string   `json:"closed_at,omitempty"`
	// Values has, once it is corroborated, each choice's shared value and each number's median.
	Values map[string]any `json:"values,omitempty"`
}

// Task is a field task with its observations, in log order.
type Task struct {
	TaskHead
	// Corroborating are the indexes of those that agreed.
	Corroborating []uint64      `json:"corroborating"`
	Observations  []Observation `json:"observations"`
}

// Observation is one person's. Index is on the task's log.
type Observation struct {
	Index     uint64 `json:"index"`
	Observer  string `json:"observer"`
	Timestamp string `json:"timestamp"`
	// Digest is that of its record, which is all that the log has while the task is open.
	Digest string `json:"digest"`
	// Counted and Values, which are its numbers and choices, are set once the task has closed.
	Counted bool           `json:"counted"`
	Values  map[string]any `json:"values,omitempty"`
	// Record is then all that was signed, text included, unless that has been removed. A follower never has it.
	Record map[string]any `json:"record,omitempty"`
}

// TaskQuery matches the tasks that have everything that is set.
type TaskQuery struct {
	Field, Status string
	// Cursor is the Next of the page before.
	Cursor string
}

// Tasks is one page of field tasks, newest first.
type Tasks struct {
	Tasks []TaskHead `json:"tasks"`
	// Next is the cursor of the next page, or nil. A page can be empty and not be the last.
	Next *string `json:"next"`
}

// ParseTask reads one from JSON. It refuses what decoding would pass over, since the task would then be
// signed as something else: a member that is unknown, missing, repeated or in another case.
func ParseTask(text []byte) (task NewTask, err error) {
	given, err := wire.ParseObject(text)
	if err != nil {
		return task, err
	}
	issues := wire.CheckEntry(given.With("type", "task").With("operator_key_digest", wire.Digest("")))
	issues = slices.DeleteFunc(issues, func(i wire.Issue) bool { return i.Path == "/sig" })
	if err := refusalOf(wire.CodeInvalidEntry, "the task", issues); err != nil {
		return task, err
	}
	return task, json.Unmarshal(wire.Canonical(given), &task)
}

// ProposeTask puts a task before the operator of the member that answers, which logs and hosts it
// once that approves. Sending the same again says how it stands there.
func (a *Agent) ProposeTask(ctx context.Context, task NewTask) (*ProposedTask, error) {
	var entry wire.Object
	text, err := json.Marshal(task)
	if err == nil {
		entry, err = wire.ParseObject(text)
	}
	if err != nil {
		return nil, &Error{Code: string(wire.CodeInvalidEntry), Message: fmt.Sprintf("the task has a number or a character that JSON cannot carry: %v", err)}
	}
	entry = sign(a.key, a.stamp.on(entry.With("type", "task").With("operator_key_digest", wire.KeyDigest(a.key.Public()))))
	if err := refusalOf(wire.CodeInvalidEntry, "the task", wire.CheckEntry(entry)); err != nil {
		return nil, err
	}
	return ask[ProposedTask](ctx, a.client, "/api/v1/tasks", wire.Object{"entry": entry})
}

// Tasks returns a page of the field tasks that are up.
func (c *Client) Tasks(ctx context.Context, q TaskQuery) (*Tasks, error) {
	return ask[Tasks](ctx, c, "/api/v1/tasks?"+url.Values{"field": {q.Field}, "status": {q.Status}, "cursor": {q.Cursor}}.Encode(), nil)
}

// Task returns one that has been logged.
func (c *Client) Task(ctx context.Context, id string) (*Task, error) {
	return askByID[Task](ctx, c, "tasks", id, "")
}
