package witness

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxProof = 63
	// maxSize is the largest tree for which tlog.CheckTree ever returns.
	maxSize = 1 << 62
	// maxBody bounds what a log signs, with its extension lines.
	maxBody = 16 << 10
	// maxRequest is a checkpoint with the most signatures, and the longest proof.
	maxRequest = wire.MaxCheckpoint + 4<<10

	// sizeType is the content type of a 409, whose body is the witness's size.
	sizeType = "text/x.tlog.size"
)

// A refusal is an answer of add-checkpoint other than 200.
type refusal struct {
	status int
	text   string
}

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func (r *refusal) Error() string { return r.text }

// request is the body of add-checkpoint.
type request struct {
	old   int64
	proof tlog.TreeProof
	note  string
}

func (r request) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "old %d\n", r.old)
	for _, hash := range r.proof {
		fmt.Fprintln(&b, hash)
	}
	return b.String() + "\n" + r.note
}

func parseRequest(text string) (r request, err error) {
	head, signed, split := strings.Cut(text, "\n\n")
	lines := strings.SplitN(head, "\n", maxProof+2)
	size, named := strings.CutPrefix(lines[0], "old ")
	old, ok := parseSize(size)
	if !split || !named || !ok || len(lines) > maxProof+1 {
		return r, refuse(http.StatusBadRequest, `send the line "old <size>", up to %d lines of proof, an empty line and a signed checkpoint`, maxProof)
	}
	for _, line := range lines[1:] {
		hash, ok := parseHash(line)
		if !ok {
			return r, refuse(http.StatusBadRequest, "the proof line %s is not a SHA-256 hash in base64", wire.Quote(line))
		}
		r.proof = append(r.proof, hash)
	}
	r.old, r.note = old, signed
	return r, nil
}

func parseSize(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && n >= 0 && n <= maxSize && strconv.FormatInt(n, 10) == text
}

func parseHash(text string) (tlog.Hash, bool) {
	hash, err := tlog.ParseHash(text)
	return hash, err == nil && hash.String() == text
}

// checkpoint is one of any C2SP log. Unlike a [wire.Checkpoint], it may have
// extension lines and a size of up to maxSize.
type checkpoint struct {
	origin string
	size   int64
	root   tlog.Hash
	body   string // all that is signed
	note   string // the body, an empty line and the signature lines
}

// parseCheckpoint verifies nothing.
func parseCheckpoint(text string) (checkpoint, error) {
	var unverified *note.UnverifiedNoteError
	if _, err := note.Open([]byte(text), nil); !errors.As(err, &unverified) {
		return checkpoint{}, errors.New("the checkpoint is not a signed note")
	}
	body := unverified.Note.Text
	if len(body) > maxBody {
		return checkpoint{}, fmt.Errorf("the checkpoint's body is longer than %d bytes", maxBody)
	}
	if lines := strings.Split(body[:len(body)-1], "\n"); len(lines) >= 3 && !slices.Contains(lines, "") {
		size, sizeOK := parseSize(lines[1])
		root, rootOK := parseHash(lines[2])
		if sizeOK && rootOK {
			return checkpoint{origin: lines[0], size: size, root: root, body: body, note: text}, nil
		}
	}
	return checkpoint{}, errors.New("the checkpoint's body is not an origin, a decimal size of at most 2^62 and a base64 root, with no empty line")
}

// verify leaves the note with only the lines of keys. Anyone can add others,
// even in the witness's own name, so they must never be stored.
func (c *checkpoint) verify(keys []wire.NoteKey) error {
	var verifiers []note.Verifier
	seen := map[string]bool{} // a key that is listed twice would be ambiguous
	for _, key := range keys {
		if vkey := key.String(); !seen[vkey] {
			verifier, err := note.NewVerifier(vkey)
			if err != nil {
				return fmt.Errorf("%s is not a log's Ed25519 key: %w", vkey, err)
			}
			seen[vkey], verifiers = true, append(verifiers, verifier)
		}
	}
	n, err := note.Open([]byte(c.note), note.VerifierList(verifiers...))
	if err != nil {
		return refuse(http.StatusForbidden, "the checkpoint is not validly signed by a key that this witness trusts for %s: %v", c.origin, err)
	}
	c.note = c.body + "\n"
	for _, sig := range n.Sigs {
		// note.Open also takes base64 that is not canonical, which others refuse.
		data, _ := base64.StdEncoding.DecodeString(sig.Base64)
		c.note += "— " + sig.Name + " " + base64.StdEncoding.EncodeToString(data) + "\n"
	}
	return nil
}
