package llm_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/llm/llmtest"
)

// The clock is fixed, so that no test straddles two months.
func january() time.Time { return time.Date(2027, 1, 31, 23, 59, 59, 0, time.UTC) }

func TestCapsAreByRunAndByMonth(t *testing.T) {
	server := llmtest.New(t, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{NoUsage: true} })
	model := server.Model(llm.OpenAI, "m-1")
	model.InputPrice, model.OutputPrice, model.MaxOutput = new(0.0), new(1000.0), 1000 // a dollar a call
	path, now := filepath.Join(t.TempDir(), "new", "spent.json"), january()
	spend := func(run string) (calls int, _ error) {
		client := must(llm.New(model, must(llm.OpenBudget(path, run, llm.Caps{Run: 2, Month: 3.5}, func() time.Time { return now }))))
		for ; ; calls++ {
			if _, err := client.Complete(t.Context(), question); err != nil {
				return calls, err
			}
		}
	}
	for _, step := range []struct {
		run   string
		later time.Duration
		calls int
		says  string
	}{
		{"a", 0, 2, "this run's cap is $2.00; $2.00 is spent, and the next call could cost $1.00"},
		{"a", 0, 0, "this run's cap"},
		{"b", 0, 1, "the cap for 2027-01 is $3.50; $3.00 is spent"},
		{"b", time.Second, 1, "this run's cap"},
		{"c", -time.Second, 0, "the cap for 2027-01"},
	} {
		now = now.Add(step.later).In(time.FixedZone("", 3600))
		if calls, err := spend(step.run); calls != step.calls || !strings.HasPrefix(err.Error(), step.says) {
			t.Errorf("%+v: %d calls, then %v", step, calls, err)
		}
	}
	budget := must(llm.OpenBudget(path, "d", llm.Caps{Run: 2, Month: 3.5}, january))
	if len(server.Requests()) != 4 || budget.Allows(500_000) != nil || budget.Allows(500_001) == nil {
		t.Errorf("%d requests; %v", len(server.Requests()), budget.Allows(500_000))
	}
	for _, damaged := range []string{"", "{}", `{"micro_usd_by_month": {"2027`} {
		if err := os.WriteFile(path, []byte(damaged), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := llm.OpenBudget(path, "d", llm.DefaultCaps, nil); !strings.Contains(fmt.Sprint(err), "is damaged") {
			t.Errorf("%q: %v", damaged, err)
		}
	}
}

const spenderDir = "SJNODE_TEST_SPENDER"

var spenderCaps = llm.Caps{Run: 100, Month: 1}

// spend is a process that calls a model until the month's cap stops it.
func spend(dir string) error {
	var model llm.Model
	if err := conf.Load(filepath.Join(dir, "model.toml"), &model); err != nil {
		return err
	}
	client := must(llm.New(model, must(llm.OpenBudget(filepath.Join(dir, "spent.json"), fmt.Sprint(os.Getpid()), spenderCaps, january))))
	client.OnPause(func(time.Duration) {})
	for range 1000 {
		_, err := client.Complete(context.Background(), question)
		if errors.As(err, new(*llm.CapError)) {
			return nil
		} else if err != nil && !errors.As(err, new(*llm.Error)) {
			return err
		}
	}
	return errors.New("the cap stopped nothing")
}

func TestMain(m *testing.M) {
	if dir := os.Getenv(spenderDir); dir == "" {
		m.Run()
	} else if err := spend(dir); err != nil {
		panic(err)
	}
}

// The server keeps its own bill, through lost replies, retries, a killed process and three that race.
func TestTheCapIsNeverPassed(t *testing.T) {
	var mu sync.Mutex
	random, first, hung := rand.New(rand.NewPCG(1, 2)), true, make(chan bool)
	server := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		mu.Lock()
		defer mu.Unlock()
		reply := llmtest.Reply{Usage: llm.Usage{Input: question.MaxInput(), Output: r.MaxOutput - random.IntN(50)}, Drop: random.IntN(4) == 0}
		if first {
			first, reply.Hang = false, true
			close(hung)
		} else if random.IntN(4) == 0 {
			return llmtest.Fail(429)
		}
		return reply
	})
	dir, model := t.TempDir(), server.Model(llm.Anthropic, "m-1")
	model.MaxOutput = 1000
	if err := os.WriteFile(filepath.Join(dir, "model.toml"), []byte(llmtest.TOML(model)), 0o600); err != nil {
		t.Fatal(err)
	}
	start := func() *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), must(os.Executable()))
		cmd.Env, cmd.Stderr = append(os.Environ(), spenderDir+"="+dir), os.Stderr
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		return cmd
	}
	victim := start()
	ended := make(chan error)
	go func() { ended <- victim.Wait() }()
	select {
	case <-hung:
		_, _ = victim.Process.Kill(), <-ended
	case err := <-ended:
		t.Fatal("it ended before its first call:", err)
	}
	for _, cmd := range []*exec.Cmd{start(), start(), start()} {
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
	}
	_, counted, _ := must(llm.OpenBudget(filepath.Join(dir, "spent.json"), "", spenderCaps, january)).Spent()
	billed := llm.USD(3*server.Billed().Input + 15*server.Billed().Output)
	if billed > counted || counted > 1e6 || billed < 0.85e6 {
		t.Errorf("under a cap of $1, the provider billed %v and the file has %v", billed, counted)
	}
}
