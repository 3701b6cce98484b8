package llm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/sjnode/sjnode/internal/durable"
)

// USD is money, in millionths of a US dollar.
type USD int64

// Dollars returns the amount as settings and reports write it.
func (u USD) Dollars() float64 { return float64(u) / 1e6 }

func (u USD) String() string {
	exact := fmt.Sprintf("$%.6f", u.Dollars())
	return exact[:len(exact)-4] + strings.TrimRight(exact[len(exact)-4:], "0")
}

func dollars(amount float64) USD { return USD(math.Round(amount * 1e6)) }

const (
	maxCap   = 1_000_000
	keptRuns = 256
	lockWait = 30 * time.Second
)

// Caps is the TOML table that limits spending, in US dollars. Under a cap of 0, only a free model
// can be called.
type Caps struct {
	Run   float64 `toml:"run_usd"`
	Month float64 `toml:"month_usd"` // of the UTC calendar
}

// DefaultCaps are what a file that names none gets.
var DefaultCaps = Caps{Run: 5, Month: 50}

// Check is like [Model.Check].
func (c Caps) Check(table string) error {
	if c.Run >= 0 && c.Run <= maxCap && c.Month >= 0 && c.Month <= maxCap {
		return nil
	}
	return fmt.Errorf("%s.run_usd and %[1]s.month_usd must each be US dollars, from 0 to %d", table, maxCap)
}

// A CapError is a call that was not made, because it might have passed a cap.
type CapError struct {
	Month            string // such as "2027-01", if it is the month's cap and not the run's
	Cap, Spent, Need USD
}

func (e *CapError) Error() string {
	which := "this run's cap"
	if e.Month != "" {
		which = "the cap for " + e.Month
	}
	return fmt.Sprintf("%s is %s; %s is spent, and the next call could cost %s", which, e.Cap, e.Spent, e.Need)
}

// A Budget is one run's view of a file of spending, which any number of goroutines and processes
// may share. It holds a cap as long as the prices are right and servers count tokens honestly.
type Budget struct {
	path, run string
	caps      Caps
	now       func() time.Time
}

// OpenBudget opens the file at path, which need not exist. Budgets that name the same run share
// its cap, so a run that is started again goes on from what it had spent. A nil now is time.Now.
func OpenBudget(path, run string, caps Caps, now func() time.Time) (*Budget, error) {
	if now == nil {
		now = time.Now
	}
	b := &Budget{path: path, run: run, caps: caps, now: now}
	if err := errors.Join(caps.Check("budget"), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return nil, err
	}
	_, err := b.read()
	return b, err
}

// spending is the file. Calls in flight are in it, at their worst cost.
type spending struct {
	Months map[string]USD `json:"micro_usd_by_month"`
	Runs   []runSpending  `json:"runs"` // the last to spend is last
}

type runSpending struct {
	Run   string `json:"run"`
	Spent USD    `json:"micro_usd"`
}

func (s *spending) ofRun(run string) USD {
	if i := slices.IndexFunc(s.Runs, func(r runSpending) bool { return r.Run == run }); i >= 0 {
		return s.Runs[i].Spent
	}
	return 0
}

func (s *spending) add(month, run string, amount USD) {
	s.Months[month] = max(0, s.Months[month]+amount)
	row := runSpending{run, max(0, s.ofRun(run)+amount)}
	s.Runs = append(slices.DeleteFunc(s.Runs, func(r runSpending) bool { return r.Run == run }), row)
	s.Runs = s.Runs[max(0, len(s.Runs)-keptRuns):]
}

// read needs no lock, since the file is only ever replaced whole.
func (b *Budget) read() (*spending, error) {
	data, err := os.ReadFile(b.path)
	if errors.Is(err, fs.ErrNotExist) {
		return &spending{Months: map[string]USD{}}, nil
	} else if err != nil {
		return nil, err
	}
	var s spending
	if json.Unmarshal(data, &s) != nil || s.Months == nil {
		return nil, fmt.Errorf("%s is damaged, so what has been spent is unknown; restore it, or remove it to count from zero", b.path)
	}
	return &s, nil
}

func (b *Budget) update(ctx context.Context, change func(*spending) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	lock := flock.New(b.path + ".lock")
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return fmt.Errorf("cannot lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	s, err := b.read()
	if err != nil {
		return err
	}
	if err := change(s); err != nil {
		return err
	}
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return durable.Replace(b.path, append(data, '\n'), 0o600)
}

func (b *Budget) month() string { return b.now().UTC().Format("2006-01") }

// Spent returns what this run and this month have been charged.
func (b *Budget) Spent() (run, month USD, err error) {
	s, err := b.read()
	if err != nil {
		return 0, 0, err
	}
	return s.ofRun(b.run), s.Months[b.month()], nil
}

// Allows returns a [*CapError] if spending that much more would pass a cap. It holds nothing back:
// it is for deciding whether to start on work that takes several calls.
func (b *Budget) Allows(amount USD) error {
	s, err := b.read()
	if err != nil {
		return err
	}
	return b.allows(s, b.month(), amount)
}

func (b *Budget) allows(s *spending, month string, amount USD) error {
	if limit := dollars(b.caps.Month); amount > 0 && s.Months[month]+amount > limit {
		return &CapError{Month: month, Cap: limit, Spent: s.Months[month], Need: amount}
	}
	if limit := dollars(b.caps.Run); amount > 0 && s.ofRun(b.run)+amount > limit {
		return &CapError{Cap: limit, Spent: s.ofRun(b.run), Need: amount}
	}
	return nil
}

// A holding is settled in the month in which it was taken.
type holding struct {
	month  string
	amount USD
}

func (b *Budget) hold(ctx context.Context, amount USD) (holding, error) {
	held := holding{b.month(), amount}
	return held, b.update(ctx, func(s *spending) error {
		err := b.allows(s, held.month, amount)
		s.add(held.month, b.run, amount)
		return err
	})
}

func (b *Budget) settle(held holding, charge USD) error {
	if charge == held.amount {
		return nil
	}
	return b.update(context.Background(), func(s *spending) error {
		s.add(held.month, b.run, charge-held.amount)
		return nil
	})
}
