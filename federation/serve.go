package federation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// The stream protocols. Anyone may call them: the logs are public.
const (
	statusProtocol = "/sjnode/status/1"
	rangeProtocol  = "/sjnode/range/1"

	maxStatusRequest = 0
	maxStatusReply   = 256 * maxMembers
	maxRangeRequest  = 256
)

type statusReply struct {
	Federation string    `json:"federation"` // Config.Digest
	Time       time.Time `json:"time"`
	ReadOnly   bool      `json:"read_only"` // it is signing nothing
	Logs       []logSize `json:"logs"`
}

// logSize is only a hint: nothing is believed without a signed head.
type logSize struct {
	Log  string `json:"log"`
	Size uint64 `json:"size"`
	Root string `json:"root"`
}

type rangeRequest struct {
	Log   string `json:"log"`
	Start uint64 `json:"start"`
	Count int    `json:"count"`
}

func (f *Federation) serveStatus(context.Context, string, []byte) ([]byte, error) {
	f.mu.Lock()
	reply, members := statusReply{Federation: f.digest, Time: f.opts.Now().UTC()}, f.members
	f.mu.Unlock()
	reply.ReadOnly = f.unwilling() != ""
	for id := range members {
		if log := f.ledger.Log(id); log != nil && log.Size() > 0 {
			head := log.Head()
			reply.Logs = append(reply.Logs, logSize{id, head.Size, head.Root})
		}
	}
	return json.Marshal(reply)
}

// serveRange serves any replica, so that a log flows around a broken link and
// outlives its node.
func (f *Federation) serveRange(_ context.Context, _ string, data []byte) ([]byte, error) {
	var request rangeRequest
	if err := json.Unmarshal(data, &request); err != nil {
		return nil, fmt.Errorf("malformed request: %w", err)
	}
	log := f.ledger.Log(request.Log)
	if log == nil {
		return nil, errors.New("not a member's log")
	}
	x, err := log.Extension(request.Start, request.Count)
	if err != nil {
		return nil, err
	}
	return x.MarshalBinary()
}
