package fsck

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/memory"
	"github.com/sjnode/sjnode/internal/news"
	"github.com/sjnode/sjnode/internal/people"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/words"
)

const onlyCopy = `no peer has sealed work. Have its author run "sjnode void", and send it to another host`

// sealedFiles checks each sealed file against its digest, and then that no sealed round lacks one.
// Its marks are holders, so the file of its progress is as private as they are.
func (r *run) sealedFiles() error {
	holders, err := r.Sealed.Holders()
	if err := errors.Join(err, r.Record.Fill(r.ctx)); err != nil {
		return err
	}
	slices.Sort(holders)
	var seen int
	var bytes int64
	left := grace
	for i, holder := range holders {
		if holder <= r.from || holder == files.HolderStrays || rounds.Quarantined(holder) {
			continue
		}
		var damaged []string
		err := r.Sealed.Digests(holder, func(digest string) error {
			f, err := r.Sealed.Open(holder, digest)
			damage, err := r.verify(f, err, digest, &bytes)
			if seen++; damage != nil {
				damaged = append(damaged, digest)
			}
			return err
		})
		overdue, overdueErr := r.lasts(&left, func() (bool, error) { return r.overdue(holder) })
		if err := errors.Join(err, overdueErr, r.progress(0, uint64(i+1), uint64(len(holders)))); err != nil {
			return err
		}
		r.mendHolder(holder, overdue, damaged)
		r.reached(holder)
	}
	sealed, err := r.sealedRounds()
	r.result.Checked = fmt.Sprintf("%s, %s, against their digests; %s", count(seen, "file"), size(bytes), count(sealed, "sealed round"))
	return err
}

// overdue reports whether a holder should have been erased, and has not.
func (r *run) overdue(holder string) (overdue bool, err error) {
	if digest := words.Of(holder); digest != "" {
		overdue, err = r.Words.Overdue(digest)
	} else {
		overdue, err = r.Rounds.Overdue(holder)
	}
	if !overdue || err != nil {
		return false, err
	}
	left := false
	err = r.Sealed.Digests(holder, func(string) error { left = true; return nil })
	return left, err
}

func (r *run) mendHolder(holder string, overdue bool, damaged []string) {
	detail := fmt.Sprintf("%s has damage in %s: %s", holder, count(len(damaged), "file"), some(damaged))
	otherwise := noPeerHasFile
	if overdue {
		detail, otherwise = holder+" has come down, and its files have not been erased", "see that the node can write to its files, and try again"
	}
	switch digest := words.Of(holder); {
	case !overdue && len(damaged) == 0:
	case digest != "":
		r.mend(detail, otherwise, func() error { return r.Words.Mend(r.ctx, digest) })
	case overdue, people.IsProfile(holder), memory.IsNotes(holder), news.IsArticle(holder): // a profile or an article can be written again, and a token needs no label
		r.mend(detail, otherwise, func() error { return r.Sealed.Remove(holder) })
	default:
		r.fault(Fault{Detail: detail, Remedy: onlyCopy})
	}
}

func (r *run) sealedRounds() (n int, err error) {
	for after := ""; ; {
		ids, err := r.Rounds.StillSealed(after, batchRows)
		if err != nil || len(ids) == 0 {
			return n, err
		}
		for _, after = range ids {
			lost, err := r.Rounds.Lost(r.ctx, after)
			if err := errors.Join(err, r.read(fileCost)); err != nil {
				return n, err
			}
			if n++; len(lost) > 0 {
				r.fault(Fault{Detail: fmt.Sprintf("the sealed bundle sha256:%s lacks %s: %s", after, count(len(lost), "file"), some(lost)), Remedy: onlyCopy})
			}
		}
	}
}
