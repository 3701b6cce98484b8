package rounds

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/integrity"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wire"
)

func (r *Rounds) downloadToken(job string) string { return r.Ledger.Secret("download " + job) }

// file opens one of a round's files, in whichever store it is by now.
func (r *Rounds) file(round *Round, digest string) (blockstore.File, error) {
	if round.Canary != nil && digest == round.Canary.File {
		if f, err := r.Sealed.Open(files.HolderCanary+round.ID, digest); err == nil {
			return f, nil
		}
	}
	f, err := r.Sealed.Open(files.HolderBundle+wire.Hex(round.Bundle), digest)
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

// maxReadAhead is how much of a job's files is kept from measuring them.
const maxReadAhead = 256 << 10

// measure returns the sizes of files, and the contents of those that fit in so many bytes.
func (r *Rounds) measure(round *Round, paths bundle.Files, room int64) (sizes map[string]int64, contents map[string][]byte, err error) {
	sizes, contents = map[string]int64{}, map[string][]byte{}
	for path, digest := range paths {
		f, err := r.file(round, digest)
		if err != nil {
			return nil, nil, err
		}
		if sizes[path] = f.Size(); f.Size() > room {
			_ = f.Close()
			continue
		}
		room -= f.Size()
		if contents[path], err = files.Read(f, nil, f.Size()); err != nil {
			return nil, nil, err
		}
	}
	return sizes, contents, nil
}

// shown returns the paths that the holder of a kind of job sees: all but the manifest
// and the signature, which would name the author. So can a lab's transcript: it must be
// screened, but a blind review does without it.
func (r *Rounds) shown(round *Round, kind string) (bundle.Files, error) {
	paths, err := r.paths(round)
	if rules.IsReview(kind) && !round.Open() {
		maps.DeleteFunc(paths, func(path, _ string) bool { return transcript.NamesProject(path) })
	}
	if delete(paths, "manifest.json"); err != nil || kind != "canary" {
		return paths, err
	}
	entry, err := r.canaryEntry(round)
	paths[entry.Obj("mutation").Str("path")] = round.Canary.File
	return paths, err
}

// claimsOf returns a round's claims.json.
func (r *Rounds) claimsOf(round *Round) ([]wire.Object, error) {
	text, err := r.readPath(round, "claims.json", bundle.MaxClaimsBytes)
	claims := objects(text)
	if len(claims) != len(round.Claims) {
		return nil, cmp.Or(err, errors.New("the stored claims.json is damaged"))
	}
	return claims, nil
}

func (r *Rounds) readPath(round *Round, path string, limit int64) ([]byte, error) {
	paths, err := r.paths(round)
	if paths[path] == "" {
		return nil, cmp.Or(err, blockstore.ErrNotFound)
	}
	return r.read(round, paths[path], limit)
}

// job is what a verifier is given.
func (r *Rounds) job(round *Round, lease rules.Lease) (job *client.Job, err error) {
	job = &client.Job{
		ID: lease.Job, Kind: shownKind(lease.Kind), Deadline: wire.FormatTime(r.deadline(round, lease)), Credits: lease.Credits,
		Served: lease.Served, AssignedAt: wire.FormatTime(lease.Assigned), Filtered: round.Filtered(lease.Family),
	}
	if round.Idea != nil {
		job.Idea, err = r.ideaJob(round)
		return job, err
	}
	if round.IsTranscript() {
		job.Screen, err = r.transcriptJob(round)
		return job, err
	}
	if round.Addendum != nil {
		job.Screen, err = r.addendumJob(round)
		return job, err
	}
	if round.Proof != nil {
		job.Goal, err = r.goalJob(round)
		return job, err
	}
	if lease.Kind == rules.Rating {
		job.Rating, err = r.ratingJob(round, lease)
		return job, err
	}
	if job.Work, err = r.bundleJob(round, lease, job.Deadline); err != nil {
		return nil, err
	}
	// A canary has its source's, since no flag reads a declared result.
	report, err := r.Flags.Report(round.Bundle, func(digest string) (integrity.File, error) { return r.file(round, digest) })
	if err != nil {
		return nil, err
	}
	job.Work.Integrity = &report.Flags
	switch lease.Kind {
	case "replication_match":
		for _, p := range lease.Pairs {
			job.Work.Replicates = append(job.Work.Replicates, client.Replication{ClaimID: p.Claim, Original: p.Earlier, OriginalBundle: p.Bundle})
		}
	case "challenge_review":
		job.Work.Challenge, err = r.challengeOf(round)
	case "citation_check":
		job.Work.Citations, err = r.citations(round)
		for i, c := range job.Work.Citations {
			job.Work.Citations[i].CitedAt = report.Places[c.Reference]
		}
		err = errors.Join(err, r.describeGoals(job.Work.Citations))
	case "reproduction", "canary", "screen", "hazard_review":
		job.Work.Goals, err = r.citedGoals(round)
	case "duplicate_check":
		job.Work.Pairs, err = r.pairs(round, lease.Pairs)
	}
	return job, err
}

func (r *Rounds) bundleJob(round *Round, lease rules.Lease, expires string) (*client.BundleJob, error) {
	job := &client.BundleJob{
		Bundle: round.subject(lease.Kind), Fields: append([]string{}, round.Fields...), Files: map[string][]byte{}, Downloads: map[string]client.FileLink{},
		Compute: client.Compute{Minutes: round.Needs.Minutes, GPU: round.Needs.GPU, Software: round.Needs.Software},
	}
	paths, err := r.shown(round, lease.Kind)
	if err != nil {
		return nil, err
	}
	sizes, small, err := r.measure(round, paths, maxReadAhead)
	if err != nil {
		return nil, err
	}
	inline, ahead := bundle.Split(sizes)
	for _, path := range inline {
		if job.Files[path] = small[path]; small[path] != nil {
			continue
		}
		if job.Files[path], err = r.read(round, paths[path], sizes[path]); err != nil {
			return nil, err
		}
	}
	for _, path := range ahead {
		job.Downloads[path] = client.FileLink{
			URL: "/api/v1/transfers/" + r.downloadToken(lease.Job) + "?file=" + wire.Hex(paths[path]), Method: "GET", Headers: map[string]string{},
			ExpiresAt: expires, Digest: paths[path], Bytes: sizes[path],
		}
	}
	claims, err := r.claimsOf(round)
	for i, claim := range claims {
		id := round.Claims[i].ID
		if lease.Kind == "canary" {
			id = round.Canary.Claims[i]
		}
		job.Claims = append(job.Claims, client.JobClaim{LocalID: claim.Str("local_id"), ClaimID: id, NeedsVerdict: slices.Contains(lease.Claims, id)})
	}
	return job, err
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
	paths, err := r.shown(round, lease.Kind)
	if !slices.Contains(slices.Collect(maps.Values(paths)), digest) {
		return nil, cmp.Or(err, blockstore.ErrNotFound)
	}
	return r.file(round, digest)
}
