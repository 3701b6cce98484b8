package monitor

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Witness is a cosigner of checkpoints.
type Witness struct {
	Key wire.NoteKey
	URL string // its monitoring prefix, or ""
}

// ParseWitness reads "<vkey> [<monitoring prefix>]".
func ParseWitness(text string) (w Witness, err error) {
	fields := strings.Fields(text)
	if len(fields) < 1 || len(fields) > 2 {
		return w, fmt.Errorf("%s is not a witness; write its verifier key, and then, if you like, a space and its monitoring prefix", wire.Quote(text))
	}
	if w.Key, err = wire.ParseNoteKey(fields[0], wire.NoteWitness); err == nil && len(fields) == 2 {
		w.URL, err = wire.NodeURL(fields[1])
	}
	return w, err
}

// A Cosignature is a witness's verified word that it saw the log at a size.
type Cosignature struct {
	Witness   string `json:"witness"`
	Size      uint64 `json:"size"`
	Timestamp uint64 `json:"timestamp"` // Unix seconds
}

// Checkpoints are what a node served beside its head.
type Checkpoints struct {
	Keys        any    // nil if it has none
	Head        string // the checkpoint of the head's size
	Default     string // may be ""
	DefaultSize uint64
}

// checkpoints is rules 48 to 52.
func (r *run) checkpoints(ctx context.Context, d *remote.Description) error {
	if !d.HasCheckpointKeys {
		r.Note("the node serves no checkpoint keys, so its checkpoints went unchecked")
	} else if keys, err := wire.ParseCheckpointKeys(nil, d.PublicKey, d.CheckpointKeys); err != nil {
		r.add(Problemf("checkpoint", "%v", err))
	} else if r.Checkpoints.Keys = d.CheckpointKeys; r.Head != nil {
		if err := r.headCheckpoint(ctx, keys); err != nil || !r.clean() {
			return err
		}
		if err := r.defaultCheckpoint(ctx, keys); err != nil {
			return err
		}
	}
	for _, w := range r.opts.Witnesses {
		if w.URL != "" && r.Head != nil && r.clean() {
			if err := r.askWitness(ctx, w); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) badCheckpoint(text, format string, args ...any) {
	r.add(Problemf("checkpoint", format, args...).with(evidence{Heads: []*wire.Head{r.Head}, Checkpoint: text}))
}

func (r *run) open(text string, keys []wire.NoteKey) (wire.Checkpoint, bool) {
	c, err := wire.ParseCheckpoint(text)
	if err == nil {
		err = c.VerifyLog(r.Log, keys)
	}
	if err != nil {
		r.badCheckpoint(text, "%v", err)
	}
	return c, err == nil
}

// headCheckpoint is rule 50.
func (r *run) headCheckpoint(ctx context.Context, keys []wire.NoteKey) error {
	text, err := r.node.Checkpoint(ctx, r.Head.Size)
	if err != nil {
		return err
	}
	if text == "" {
		r.badCheckpoint("", "the node has no checkpoint for its head of size %d", r.Head.Size)
	} else if c, ok := r.open(text, keys); ok && (Tree{c.Size, c.Root}) != treeOf(r.Head) {
		r.badCheckpoint(text, "the checkpoint for the head of size %d and root %s has size %d and root %s", r.Head.Size, r.Head.Root, c.Size, c.Root)
	}
	r.Checkpoints.Head = text
	return nil
}

// defaultCheckpoint is rule 51.
func (r *run) defaultCheckpoint(ctx context.Context, keys []wire.NoteKey) error {
	text, err := r.node.Checkpoint(ctx, 0)
	if err != nil || text == "" {
		return err
	}
	c, ok := r.open(text, keys)
	if !ok {
		return nil
	}
	var cosigned []Cosignature
	for _, w := range r.opts.Witnesses {
		switch cosignature, err := w.cosigned(c); {
		case errors.Is(err, wire.ErrUnsigned):
			r.Note("witness %s has not cosigned the node's checkpoint of size %d", w.Key.Name, c.Size)
		case err != nil:
			r.badCheckpoint(text, "%v", err)
			return nil
		default:
			cosigned = append(cosigned, cosignature)
		}
	}
	r.Checkpoints.Default, r.Checkpoints.DefaultSize = text, c.Size
	return r.agreeWithHead(ctx, c, text, cosigned...)
}

func (w Witness) cosigned(c wire.Checkpoint) (Cosignature, error) {
	sig, err := c.Verify(w.Key)
	if err != nil {
		return Cosignature{}, err
	}
	return Cosignature{w.Key.Name, c.Size, binary.BigEndian.Uint64(sig)}, nil
}

// askWitness is rule 52.
func (r *run) askWitness(ctx context.Context, w Witness) error {
	text, c, err := r.witnessed(ctx, w)
	var cosignature Cosignature
	if err == nil {
		cosignature, err = w.cosigned(c)
	}
	if err != nil {
		r.Note("witness %s gave no checkpoint to compare: %v", w.Key.Name, err)
		return context.Cause(ctx)
	}
	return r.agreeWithHead(ctx, c, text, cosignature)
}

func (r *run) witnessed(ctx context.Context, w Witness) (text string, c wire.Checkpoint, err error) {
	witness, err := r.node.At(w.URL)
	if err != nil {
		return "", c, err
	}
	if text, err = witness.Witnessed(ctx, r.Log); err != nil {
		return "", c, err
	} else if text == "" {
		return "", c, errors.New("it has none of this log")
	}
	if c, err = wire.ParseCheckpoint(text); err != nil {
		return "", c, err
	}
	return text, c, c.VerifyLog(r.Log, nil)
}

func (r *run) agreeWithHead(ctx context.Context, c wire.Checkpoint, text string, cosigned ...Cosignature) error {
	problems, err := agree(ctx, Tree{c.Size, c.Root}, treeOf(r.Head), r.node.Consistency, evidence{Heads: []*wire.Head{r.Head}, Checkpoint: text})
	if r.add(problems...); err == nil && r.clean() {
		r.Cosigned = append(r.Cosigned, cosigned...)
	}
	return err
}
