package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wire"
)

// Match proposes the verdicts of a replication match. Nothing runs: it compares the two
// sides' declared results.
func (f *Folder) Match(ctx context.Context, api *client.Client) (*Verdicts, error) {
	if f.Job.Kind != "replication_match" {
		return nil, refuse("this %s job is no replication match; its %s says what to do", f.Job.Kind, BriefFile)
	}
	b, err := f.bench(Options{})
	if err == nil {
		err = b.clear()
	}
	if err != nil {
		return nil, err
	}
	v, originals, room := &Verdicts{Harness: Name}, map[string]*original{}, maxOwnEvidence
	for _, claim := range b.claims {
		verdict := proposal(claim)
		for _, r := range f.Job.Work.Replicates {
			if r.ClaimID != claim.ID {
				continue
			}
			if originals[r.OriginalBundle] == nil {
				if originals[r.OriginalBundle], err = fetchOriginal(ctx, api, r.OriginalBundle); err != nil {
					return nil, err
				}
			}
			verdict.Results = append(verdict.Results, originals[r.OriginalBundle].against(r.Original, claim)...)
		}
		verdict.decide("mismatched", "could_not_judge", "matched")
		v.Claims = append(v.Claims, verdict)
	}
	for _, hash := range slices.Sorted(maps.Keys(originals)) {
		for _, path := range slices.Sorted(maps.Keys(originals[hash].results)) {
			data, name := originals[hash].results[path], "originals/"+wire.Hex(hash)[:16]+"/"+path
			if room -= len(data) + maxOwnEvidence/maxOwnResults; room < 0 {
				v.Omitted = append(v.Omitted, name+" "+wire.DigestBytes(data))
			} else if err := writeFile(filepath.Join(b.evidence, filepath.FromSlash(name)), data); err != nil {
				return nil, err
			}
		}
	}
	return v, b.file(v, nil)
}

// An original is a replicated bundle. It has no claims if it is withdrawn.
type original struct {
	claims  []bundle.Claim
	results map[string][]byte
}

// fetchOriginal takes no node's word: the claims, with their IDs, are worked out from the files.
func fetchOriginal(ctx context.Context, api *client.Client, hash string) (*original, error) {
	if !wire.IsDigest(hash) {
		return nil, errors.New("the job names a malformed bundle, so hand it back")
	}
	listed, err := api.Bundle(ctx, hash)
	o := &original{results: map[string][]byte{}}
	if err != nil || listed.Withdrawn != "" || listed.WithdrawnEntry != nil {
		return o, err
	}
	if bundle.Files(listed.Files).Hash() != hash {
		return nil, fmt.Errorf("the node does not have the files of %s; try again later, or at another member", hash)
	}
	b, _, err := bundle.Check(listed.Files, func(path string, limit int64) ([]byte, error) {
		data := &limited{room: limit + 1}
		if err := api.DownloadFile(ctx, listed.Files[path], data); err != nil && data.room > 0 {
			return nil, err
		}
		if strings.HasPrefix(path, "results/") {
			o.results[path] = data.text.Bytes()
		}
		return data.text.Bytes(), nil
	}, bundle.Options{})
	o.claims = b.Claims
	return o, err
}

// limited takes so many bytes, and then fails.
type limited struct {
	text bytes.Buffer
	room int64
}

func (l *limited) Write(p []byte) (int, error) {
	n, _ := l.text.Write(p[:min(int64(len(p)), l.room)])
	if l.room -= int64(n); n < len(p) {
		return n, errors.New("it is too long")
	}
	return n, nil
}

// against pairs a replication's results with those of one of the original's claims.
func (o *original) against(id string, replication bundle.Claim) (results []Compared) {
	unclear := func(why string) []Compared { return []Compared{{Result: id, Expected: shown(nil), Problem: why}} }
	i := slices.IndexFunc(o.claims, func(c bundle.Claim) bool { return c.ID == id })
	if i < 0 {
		return unclear("the original is withdrawn, or cannot be read")
	}
	theirs, ours := o.claims[i].Results.Names(), replication.Results.Names()
	if len(theirs) == 0 || (len(theirs) != 1 || len(ours) != 1) && !slices.Equal(theirs, ours) {
		return unclear("it is not clear which results correspond: the two claims name neither one each nor the same ones")
	}
	for j, name := range theirs {
		tolerance := 0.0
		for _, item := range evidenceOf(o.claims[i], "result") {
			if given, _ := item["tolerance"].(float64); item.Str("result") == name {
				tolerance = max(tolerance, given)
			}
		}
		results = append(results, compared(ours[j], o.claims[i].Results[name], replication.Results[ours[j]], tolerance))
	}
	return results
}
