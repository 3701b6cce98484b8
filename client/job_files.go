package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/stall"
	"github.com/sjnode/sjnode/internal/wire"
)

// jobFolders are the names that DownloadJob may make.
var jobFolders = []string{"bundle", "challenge", "addendum", "reviews", "idea", "goal"}

// DownloadJob writes a job's files, read-only, into new folders in dir, which must
// exist: the work in bundle/, a challenger's evidence in challenge/, an addendum in
// addendum/text.md, an idea in idea/text.md, and the reports that a rater reads in reviews/.
// It returns their digests by path from dir.
//
// It trusts no node: paths must obey the bundle rules, a download must have its size
// and digest, and the files must give the claim IDs that the verifier is to sign. It
// cannot check the bundle's hash, which covers the manifest. If it fails, it leaves nothing.
func (c *Client) DownloadJob(ctx context.Context, job *Job, dir string) (digests map[string]string, err error) {
	inline, links, err := job.files()
	if err != nil {
		return nil, fmt.Errorf("the job is malformed, so hand it back: %w", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, name := range jobFolders {
		if _, err := root.Lstat(name); err == nil {
			return nil, fmt.Errorf("%s exists; name a new folder", filepath.Join(dir, name))
		}
	}
	defer func() {
		for _, name := range jobFolders {
			if err != nil {
				_ = root.RemoveAll(name)
			}
		}
	}()
	digests = map[string]string{}
	for path, data := range inline {
		digests[path] = wire.DigestBytes(data)
		if err := create(root, path, 0o444, func(w io.Writer) error { _, err := w.Write(data); return err }); err != nil {
			return nil, err
		}
	}
	for path, link := range links {
		digests[path] = link.Digest
		if err := create(root, path, 0o444, func(w io.Writer) error { return c.fetch(ctx, link, w) }); err != nil {
			return nil, err
		}
	}
	if job.Work != nil {
		if err := job.Work.checkClaims(root, digests); err != nil {
			return nil, err
		}
	}
	return digests, nil
}

// files returns a job's files by their paths in its folder.
func (j *Job) files() (inline map[string][]byte, links map[string]FileLink, err error) {
	if _, err := j.Form(); err != nil {
		return nil, nil, err
	}
	if _, timed := wire.ParseTime(j.Deadline); !timed || !strings.HasPrefix(j.ID, "job:") || !wire.IsHex(j.ID[len("job:"):], 32) {
		return nil, nil, errors.New("its ID or its deadline is not one")
	}
	inline, links = map[string][]byte{}, map[string]FileLink{}
	if j.Idea != nil {
		return inline, links, j.Idea.Subject.file(inline)
	}
	if s := j.Screen; s != nil {
		for path, text := range map[string]*string{"addendum/text.md": s.Addendum.Text, "bundle/paper.md": s.Study.Paper} {
			if text != nil {
				inline[path] = []byte(*text)
			}
		}
		return inline, links, s.HazardRubric.check()
	}
	if g := j.Goal; g != nil {
		if g.File != nil {
			inline["goal/Proof.lean"] = []byte(*g.File)
		}
		return inline, links, g.check()
	}
	if r := j.Rating; r != nil {
		if r.Paper != nil {
			inline["bundle/paper.md"] = []byte(*r.Paper)
		}
		for i, review := range r.Reviews {
			if review.Report != nil {
				inline[fmt.Sprintf("reviews/%d.md", i+1)] = []byte(*review.Report)
			}
		}
		if slices.ContainsFunc(r.Claims, func(c JobRatedClaim) bool { return !wire.IsID("claim", c.ClaimID) || !bundle.IsLocalID(c.LocalID) }) {
			return nil, nil, errors.New("one of its claims has an ID that is not one")
		}
		return inline, links, nil
	}
	issues, total := bundle.CheckPaths(j.Work.paths()), int64(0)
	for path, data := range j.Work.Files {
		inline["bundle/"+path] = data
	}
	for path, link := range j.Work.Downloads {
		links["bundle/"+path] = link
		// A link is only ever read, so that a node cannot have the verifier post somewhere.
		if total += link.Bytes; !wire.IsDigest(link.Digest) || link.Bytes < 0 || link.Bytes > bundle.MaxFileBytes || link.Method != "" && link.Method != http.MethodGet {
			return nil, nil, fmt.Errorf("the link to %s is not a GET of a file with a digest and an allowed size", wire.Quote(path))
		}
	}
	if total > bundle.MaxUploadBytes {
		return nil, nil, fmt.Errorf("its downloads come to %d bytes, which no bundle does", total)
	}
	if challenge := j.Work.Challenge; challenge != nil {
		issues.Append(checkEvidence(challenge.Evidence)...)
		for path, data := range challenge.Evidence {
			inline["challenge/"+path] = data
		}
	}
	if len(issues) > 0 { // their remedies are for an author
		return nil, nil, errors.New(wire.Printable(issues[0].File + ": " + issues[0].Message))
	}
	return inline, links, nil
}

func (w *BundleJob) paths() []string {
	return slices.Concat(slices.Sorted(maps.Keys(w.Files)), slices.Sorted(maps.Keys(w.Downloads)))
}

func (c *Client) fetch(ctx context.Context, link FileLink, w io.Writer) error {
	ctx, watch := stall.Watch(ctx, callTimeout)
	defer watch.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, link.URL, nil)
	if err != nil {
		return errors.New("its link is not a URL") // err has the link, which is a secret
	}
	for name, value := range link.Headers {
		request.Header.Set(name, value)
	}
	response, err := c.send(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(w, hash), io.LimitReader(watch.Reader(response.Body), link.Bytes+1))
	if err == nil && (size != link.Bytes || hex.EncodeToString(hash.Sum(nil)) != wire.Hex(link.Digest)) {
		err = fmt.Errorf("%s sent other than the %d bytes of %s", request.URL.Host, link.Bytes, link.Digest)
	}
	return err
}

// checkClaims keeps a host from showing one claim and collecting a verdict on another.
func (w *BundleJob) checkClaims(root *os.Root, digests map[string]string) error {
	files := bundle.Files{}
	for _, path := range w.paths() {
		files[path] = digests["bundle/"+path]
	}
	checked, err := checkFiles(root, "bundle", files)
	if err == nil && !slices.EqualFunc(checked.Claims, w.Claims, func(got bundle.Claim, given JobClaim) bool {
		return got.ID != "" && got.ID == given.ClaimID && got.LocalID == given.LocalID
	}) {
		err = errors.New("the job's files do not give the claim IDs that it asks about, so hand it back")
	}
	return err
}
