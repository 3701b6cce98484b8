package fsck

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
)

// A table keeps its bad checksum after its rows have been written again, and badger has no way
// to replace one. So the sound rows are copied to a new database, which takes the old one's place:
//
//	state.partial → state.repaired, then state → state.damaged-TIME, then state.repaired → state

// Rewrite writes the closed state database afresh, if a report has faults in its tables or rows
// and its logs are sound. It gives up at a damaged row that the logs' checks do not stand in
// for, and keeps the old database. It notes the outcome in the report.
func (n *Node) Rewrite(report Report) {
	var mended []*Result
	for i, result := range report {
		switch {
		case result.Check == StateTables || result.Check == stateRows:
			if result.Left() > 0 {
				mended = append(mended, &report[i])
			}
		case result.Error != "" || result.Left() > 0 && !slices.Contains([]string{publicFiles, namedFiles, strayFiles, sealedFiles}, result.Check):
			return
		}
	}
	if len(mended) == 0 {
		return
	}
	old, err := rewrite(n.Dirs[StateTables])
	for _, result := range mended {
		if err == nil {
			result.Repaired = result.Found
		}
		for i := range result.Faults {
			if f := &result.Faults[i]; err == nil {
				f.Repaired, f.Remedy = true, fmt.Sprintf("the database was written afresh. The old one is %s; delete it once the node runs well, and never put it back", old)
			} else if f.Remedy = restoreState; !errors.Is(err, kv.ErrDamaged) {
				f.Remedy = fmt.Sprintf("the database could not be written afresh (%v); mend that, and try again", err)
			}
		}
	}
}

func rewrite(dir string) (old string, err error) {
	partial := dir + ".partial"
	defer os.RemoveAll(partial)
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	from, err := kv.Open(dir, kv.Options{Sync: true})
	if err != nil {
		return "", err
	}
	to, err := kv.Open(partial, kv.Options{Sync: true})
	if err != nil {
		return "", errors.Join(err, from.Close())
	}
	var lost error
	err = kv.Copy(to, from, func(bad *kv.RowError) {
		if !ledger.Covered(bad.Key) {
			lost = bad
		}
	})
	if err := errors.Join(err, lost, from.Close(), to.Close()); err != nil {
		return "", err
	}
	old = dir + ".damaged-" + time.Now().UTC().Format("20060102T150405")
	if err := rename(partial, dir+".repaired"); err != nil {
		return "", err
	}
	if err := rename(dir, old); err != nil {
		return "", errors.Join(err, FinishRewrite(dir))
	}
	return old, FinishRewrite(dir)
}

// FinishRewrite completes or undoes a rewrite of the state database that was cut short.
func FinishRewrite(dir string) error {
	if _, err := os.Stat(dir + ".repaired"); err != nil {
		return nil
	}
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		return errors.Join(err, os.RemoveAll(dir+".repaired")) // it is about to be stale
	}
	return rename(dir+".repaired", dir)
}

func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(to))
}
