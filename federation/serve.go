package federation

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sjnode/sjnode/tlog"
)

// The stream protocols. Anyone may call them: the logs are public.
const (
	statusProtocol = "/sjnode/status/1"
	rangeProtocol  = "/sjnode/range/1"

	maxStatusRequest = sha256.Size
	maxStatusReply   = 256 * maxMembers
	maxRangeRequest  = 256
)

type statusReply struct {
	Federation string    `json:"federation"` // Config.Digest
	Time       time.Time `json:"time"`
	ReadOnly   bool      `json:"read_only"` // it is signing nothing
	Retired    bool      `json:"caller_retired,omitempty"`
	Logs       []logSize `json:"logs"`
	Same       bool      `json:"same,omitempty"` // it holds what the caller does, so Logs is empty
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

// logs returns the members' logs, in the order of their IDs.
func (f *Federation) logs() (logs []*tlog.Log) {
	f.mu.Lock()
	members := f.members
	f.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(members)) {
		if log := f.ledger.Log(id); log != nil {
			logs = append(logs, log)
		}
	}
	return logs
}

// heads returns a digest of every log's head. Nodes that hold the same need not list them, which
// would cost an idle federation the cube of its size.
func (f *Federation) heads() []byte {
	digest := sha256.New()
	for _, log := range f.logs() {
		head := log.Head()
		digest.Write(binary.BigEndian.AppendUint64([]byte(log.ID()+head.Root), head.Size))
	}
	return digest.Sum(nil)
}

func (f *Federation) serveStatus(_ context.Context, from string, theirs []byte) ([]byte, error) {
	f.mu.Lock()
	reply := statusReply{Federation: f.digest, Time: f.opts.Now().UTC(), Retired: f.retired[from]}
	f.mu.Unlock()
	if reply.ReadOnly, reply.Same = f.unwilling() != "", bytes.Equal(theirs, f.heads()); !reply.Same {
		for _, log := range f.logs() {
			if head := log.Head(); head.Size > 0 {
				reply.Logs = append(reply.Logs, logSize{log.ID(), head.Size, head.Root})
			}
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
