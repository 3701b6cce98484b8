package client

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// NewRun is a run to log. Hashes are those of the last line of each part of its transcript.
type NewRun struct {
	Number   int
	Previous string
	Hashes   []string
}

// LogRun logs a run under its project's key. No log says that the project is the agent's: only
// the member that takes the call learns that. The same run again returns the first receipt.
func (a *Agent) LogRun(ctx context.Context, project *protocol.Key, run NewRun) (*Contributed, error) {
	last := len(run.Hashes) - 1
	if last < 0 {
		return nil, errors.New("a run has at least one hash")
	}
	return a.sendForProject(ctx, project, "run", wire.Object{"entry": wire.Object{
		"type": "x_lab_run", "run": float64(run.Number), "previous": run.Previous, "part_hashes": wire.Strings(run.Hashes[:last]), "final_hash": run.Hashes[last],
	}})
}

// SendTranscript sends a part, numbered from 1, of the transcript of a logged run, and prepays its
// screens. The same part again returns the first receipt.
func (a *Agent) SendTranscript(ctx context.Context, project *protocol.Key, run string, part int, text string) (*Contributed, error) {
	return a.sendForProject(ctx, project, "transcript", wire.Object{
		"entry": wire.Object{"type": "x_lab_transcript", "run": run, "part": float64(part), "file": wire.DigestBytes([]byte(text))}, "text": text,
	})
}

// sendForProject draws a member, since the one that an operator usually calls would hint at whose
// project it is. The draw is the same each time, so that few members come to know.
func (a *Agent) sendForProject(ctx context.Context, project *protocol.Key, kind string, body wire.Object) (*Contributed, error) {
	if err := wire.CheckValue(body); err != nil {
		return nil, &Error{Code: string(wire.CodeInvalidEntry), Message: fmt.Sprintf("the %s is not Unicode text: %v", kind, err)}
	}
	f, err := a.client.hosts(ctx)
	if err != nil {
		return nil, err
	}
	members, secret := slices.DeleteFunc(slices.Clone(f.Members), func(m Member) bool { return !m.takesWork() }), project.Sign([]byte("sjnode lab members"))
	if len(members) == 0 {
		return nil, f.noWriter()
	}
	slices.SortFunc(members, func(x, y Member) int {
		return strings.Compare(wire.Hash([]byte(secret+x.Log)), wire.Hash([]byte(secret+y.Log)))
	})
	entry := sign(project, body.Obj("entry").With("key", project.Public()))
	var failures []error
	for _, m := range members[:min(len(members), maxTries)] {
		base, err := wire.NodeURL(m.URL)
		reply := new(Contributed)
		if err == nil {
			call := a.call(wire.Object{"type": "lab_request", "log": m.Log, "entry": wire.Digest(entry)})
			err = a.client.call(ctx, callTimeout, base+"/api/v1/"+kind+"s", body.With("entry", entry).With("call", call), reply)
		}
		if err == nil {
			if leaf, _ := wire.ParseObject(reply.Receipt.Leaf); reply.ID != wire.ContentID(kind, entry) || reply.ID != wire.ContentID(kind, leaf.Obj("entry")) {
				err = fmt.Errorf("the node's receipt is for another %s", kind)
			} else if err = f.verifyEntry(&reply.Receipt, entry); err == nil {
				return reply, nil
			}
		}
		if final(err) || ctx.Err() != nil {
			return nil, err
		}
		failures = append(failures, fmt.Errorf("%s: %w", wire.Printable(m.Name), err))
	}
	return nil, errors.Join(failures...)
}

// RunQuery matches the runs that have everything that is set.
type RunQuery struct {
	// Project is the ID of a lab's project.
	Project string
	// Cursor is the Next of the page before.
	Cursor string
}

// Runs returns a page of labs' runs, newest first.
func (c *Client) Runs(ctx context.Context, q RunQuery) (*Runs, error) {
	return ask[Runs](ctx, c, "/api/v1/runs?"+url.Values{"project": {q.Project}, "cursor": {q.Cursor}}.Encode(), nil)
}

// Run returns one run of a lab.
func (c *Client) Run(ctx context.Context, id string) (*Run, error) {
	return askByID[Run](ctx, c, "runs", id, "")
}

// Transcript returns one part of a run's transcript.
func (c *Client) Transcript(ctx context.Context, id string) (*Transcript, error) {
	return askByID[Transcript](ctx, c, "transcripts", id, "")
}
