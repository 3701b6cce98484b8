package fsck

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	restoreState = `no peer has the node's rounds or its credit book. Stop the node, move state/ aside, and use "sjnode restore" with its last backup; with none, retire its log and start a successor`
	whileStopped = `stop the node, and run "sjnode fsck --repair"`
	// batchRows is how many rows one scan reads, so that none stays open through a pause.
	batchRows = 1024
)

// Unopened is the outcome for a stopped node that damage keeps from opening.
func Unopened(err error, stateOpens, repair bool) Result {
	f := Fault{Detail: "the node cannot start, and the remaining checks were left out: " + brief(err), Remedy: "mend what is listed above, and check again"}
	if !stateOpens {
		f.Remedy = `a database that does not open cannot be repaired. Move state/ aside, and use "sjnode restore" with the last backup; with none, retire the log and start a successor`
	} else if !repair {
		f.Remedy = `run "sjnode fsck --repair"`
	}
	return Result{Check: startCheck, Found: 1, Faults: []Fault{f}}
}

func (n *Node) tableChecks() (all []check) {
	for _, name := range []string{StateTables, RecordTables, PublicIndex, SealedIndex} {
		if dir := n.Dirs[name]; name == StateTables && dir != "" {
			all = append(all, check{name, (*run).stateTables})
		} else if dir != "" || name == RecordTables {
			all = append(all, check{name, (*run).derived})
		}
	}
	return all
}

// tables returns what is wrong with the tables of the check's database.
func (r *run) tables() (damage []error, err error) {
	dir := r.Dirs[r.result.Check]
	if dir == "" {
		return nil, nil
	}
	paths, err := kv.Tables(dir)
	if errors.Is(err, kv.ErrDamaged) {
		return []error{err}, nil
	}
	var bytes int64
	for i := 0; i < len(paths) && err == nil; i++ {
		if filepath.Base(paths[i]) <= r.from {
			continue
		}
		err = kv.CheckTable(paths[i], func(n int) error {
			bytes += int64(n)
			return r.progress(n, uint64(i), uint64(len(paths)))
		})
		if errors.Is(err, kv.ErrDamaged) {
			damage, err = append(damage, err), nil
		} else if err == nil && len(damage) == 0 {
			r.reached(filepath.Base(paths[i]))
		}
	}
	r.result.Checked = fmt.Sprintf("%s, %s", count(len(paths), "table"), size(bytes))
	return damage, err
}

// brief leaves out the advice that an error has for those who meet it elsewhere.
func brief(err error) string { return strings.ReplaceAll(err.Error(), ": "+kv.ErrDamaged.Error(), "") }

// stateTables only finds. A table is repaired by [Rewrite], once its rows are.
func (r *run) stateTables() error {
	damage, err := r.tables()
	for _, d := range damage {
		f := Fault{Detail: brief(d), Remedy: whileStopped + ", which writes the database afresh"}
		if r.Stopped {
			f.Remedy = r.repairOr("the database is written afresh once nothing in its logs or its rows is left to repair")
		}
		r.fault(f)
	}
	return err
}

// derived checks a database that can be made again.
func (r *run) derived() error {
	damage, err := r.tables()
	if err != nil {
		return err
	}
	isRecord, dir, store := r.result.Check == RecordTables, r.Dirs[r.result.Check], kv.Store(nil)
	if _, statErr := os.Stat(dir); r.Stopped && len(damage) == 0 && statErr == nil {
		options := kv.Options{Size: kv.Small}
		if isRecord {
			options.Size = kv.Large
		}
		if store, err = kv.Open(dir, options); errors.Is(err, kv.ErrFull) || errors.Is(err, os.ErrPermission) {
			return err
		} else if err != nil {
			damage, err = append(damage, err), nil
		}
	} else if isRecord && !r.Stopped {
		store = r.Derived
	}
	tablesSound := len(damage) == 0
	if store != nil {
		r.from, r.mark = "", nil
		err = r.rows(store, func(bad error) {
			if len(damage) < maxFaults {
				damage = append(damage, bad)
			}
		})
		if r.Stopped {
			err = errors.Join(err, store.Close())
		}
	}
	if err != nil {
		return err
	}
	remake := sync.OnceValue(func() error {
		if r.Stopped {
			return os.RemoveAll(dir)
		}
		return r.Rebuild(r.ctx, r.Progress)
	})
	for _, d := range damage {
		switch {
		case !r.Stopped && (!isRecord || !tablesSound):
			r.fault(Fault{Detail: brief(d), Remedy: whileStopped + ", which makes it again"})
		case r.background: // a node answers nothing while it rebuilds, so its administrator chooses when
			r.fault(Fault{Detail: brief(d), Remedy: `run "sjnode rebuild"`})
		default:
			r.mend(brief(d), whileStopped, remake)
		}
	}
	return nil
}

// rows checks each row of a store against its own checksum.
func (r *run) rows(store kv.Store, damaged func(error)) error {
	from, _ := hex.DecodeString(r.from)
	var total uint64
	for more := true; more; {
		rows, bytes := 0, 0
		err := kv.ScanPast(store, "", string(from), func(bad *kv.RowError) { damaged(bad) }, func(key string, value []byte) bool {
			rows, bytes, from = rows+1, bytes+len(key)+len(value), append(append(from[:0], key...), 0)
			return rows < batchRows
		})
		if more, total = rows == batchRows, total+uint64(rows); errors.Is(err, kv.ErrDamaged) {
			damaged(err)
			break
		}
		if err = errors.Join(err, r.progress(bytes, total, 0)); err != nil {
			return err
		}
		r.reached(hex.EncodeToString(from))
	}
	r.result.Checked = strings.TrimPrefix(r.result.Checked+", "+count(total, "row"), ", ")
	return nil
}

func (r *run) stateRows() error {
	return r.rows(r.Stored.Store, func(err error) {
		fix := restoreState
		if bad, ok := errors.AsType[*kv.RowError](err); ok && ledger.Covered(bad.Key) {
			fix = "repair the logs that are listed above. If none is, " + whileStopped
		}
		r.fault(Fault{Detail: brief(err), Remedy: r.repairOr(fix)})
	})
}

// paced is a store whose scans keep to a run's rate.
type paced struct {
	kv.Store
	run  *run
	rows uint64
}

func (p *paced) Scan(prefix, from string, visit func(string, []byte) bool) error {
	var paceErr error
	err := p.Store.Scan(prefix, from, func(key string, value []byte) bool {
		p.rows++
		paceErr = p.run.progress(len(key)+len(value), p.rows, 0)
		return paceErr == nil && visit(key, value)
	})
	return errors.Join(err, paceErr)
}

func (r *run) credit() error {
	book := &paced{Store: r.Stored.Store, run: r}
	totals, err := credit.Audit(map[string]kv.Store{wire.LogID(r.Stored.Key.Public()): book})
	switch {
	case r.ctx.Err() != nil || errors.Is(err, kv.ErrDamaged):
		return cmp.Or(r.ctx.Err(), err)
	case err != nil:
		r.fault(Fault{Detail: err.Error(), Remedy: restoreState})
	}
	r.result.Checked = fmt.Sprintf("%s; %d minted, %d burned", count(book.rows, "row"), totals.Minted, totals.Burned)
	return nil
}
