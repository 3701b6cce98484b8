package rounds

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Job is what a verifier is given, as the protocol's clients read it. It has every
// file but the manifest and the signature, which would name the author.
type Job struct {
	Job        string              `json:"job"`
	Kind       string              `json:"kind"`
	Deadline   string              `json:"deadline"`
	Credits    int64               `json:"credits"`
	Served     int                 `json:"served"`
	AssignedAt string              `json:"assigned_at"`
	Filtered   []string            `json:"filtered,omitempty"`
	Bundle     string              `json:"bundle"`
	Fields     []string            `json:"fields"`
	Compute    Compute             `json:"compute"`
	Claims     []JobClaim          `json:"claims"`
	Files      map[string][]byte   `json:"files"`
	Downloads  map[string]Download `json:"downloads,omitempty"`
}

// Compute is what the manifest declares.
type Compute struct {
	Minutes  float64  `json:"minutes"`
	GPU      bool     `json:"gpu"`
	Software []string `json:"software,omitempty"`
}

// JobClaim is one claim of a job's bundle.
type JobClaim struct {
	LocalID      string `json:"local_id"`
	ClaimID      string `json:"claim_id"`
	NeedsVerdict bool   `json:"needs_verdict"`
}

// Download is a link to a large file. Its URL is a path at the host, and a secret.
type Download struct {
	URL       string            `json:"url"`
	Method    string            `json:"method"`
	Headers   map[string]string `json:"headers"`
	ExpiresAt string            `json:"expires_at"`
	Digest    string            `json:"digest"`
	Bytes     int64             `json:"bytes"`
}

func (r *Rounds) downloadToken(job string) string { return r.Ledger.Secret("download " + job) }

// file opens one of a round's files, in whichever store it is by now.
func (r *Rounds) file(round *Round, digest string) (blockstore.File, error) {
	f, err := r.Sealed.Open(holderBundle+wire.Hex(round.Bundle), digest)
	if errors.Is(err, blockstore.ErrNotFound) {
		return r.Public.Open(digest)
	}
	return f, err
}

func (r *Rounds) read(round *Round, digest string, limit int64) ([]byte, error) {
	f, err := r.file(round, digest)
	return files.Read(f, err, limit)
}

func (r *Rounds) paths(round *Round) (bundle.Files, error) {
	text, err := r.read(round, round.Bundle, bundle.MaxMapBytes)
	if err != nil {
		return nil, err
	}
	return bundle.ParseMap(text)
}

// shown returns the paths that a verifier may see.
func (r *Rounds) shown(round *Round) (bundle.Files, error) {
	paths, err := r.paths(round)
	delete(paths, "manifest.json")
	return paths, err
}

func (r *Rounds) job(round *Round, lease rules.Lease) (*Job, error) {
	job := &Job{
		Job: lease.Job, Kind: lease.Kind, Deadline: wire.FormatTime(r.deadline(round, lease)), Served: lease.Served, AssignedAt: wire.FormatTime(lease.Assigned),
		Filtered: round.Filtered(lease.Family), Bundle: round.Bundle, Fields: round.Fields,
		Compute: Compute{round.Needs.Minutes, round.Needs.GPU, round.Needs.Software}, Files: map[string][]byte{}, Downloads: map[string]Download{},
	}
	paths, err := r.shown(round)
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	for path, digest := range paths {
		f, err := r.file(round, digest)
		if err != nil {
			return nil, err
		}
		sizes[path] = f.Size()
		_ = f.Close()
	}
	inline, ahead := bundle.Split(sizes)
	for _, path := range inline {
		if job.Files[path], err = r.read(round, paths[path], sizes[path]); err != nil {
			return nil, err
		}
	}
	for _, path := range ahead {
		url := "/api/v1/transfers/" + r.downloadToken(lease.Job) + "?file=" + wire.Hex(paths[path])
		job.Downloads[path] = Download{url, "GET", map[string]string{}, job.Deadline, paths[path], sizes[path]}
	}
	text, err := r.read(round, paths["claims.json"], sizes["claims.json"]) // it may not have fitted inline
	if err != nil {
		return nil, err
	}
	claims, err := wire.Parse(text)
	items, _ := claims.([]any)
	if len(items) != len(round.Claims) {
		return nil, cmp.Or(err, errors.New("the stored claims.json is damaged"))
	}
	for i, c := range round.Claims {
		claim, _ := items[i].(wire.Object)
		job.Claims = append(job.Claims, JobClaim{claim.Str("local_id"), c.ID, slices.Contains(lease.Claims, c.ID)})
	}
	return job, nil
}

// Download opens a file of the job that a token is for, while that job is held.
func (r *Rounds) Download(token, digest string) (blockstore.File, error) {
	if !wire.IsHex(token, 64) {
		return nil, blockstore.ErrNotFound
	}
	operator, err := r.Ledger.State().Get(rowDownload + token)
	if operator == nil {
		return nil, cmp.Or(err, blockstore.ErrNotFound)
	}
	round, lease, err := r.holding(string(operator))
	if round == nil || r.downloadToken(lease.Job) != token || r.Ledger.Now().After(r.deadline(round, *lease)) {
		return nil, cmp.Or(err, blockstore.ErrNotFound)
	}
	paths, err := r.shown(round)
	if !slices.Contains(slices.Collect(maps.Values(paths)), digest) {
		return nil, cmp.Or(err, blockstore.ErrNotFound)
	}
	return r.file(round, digest)
}
