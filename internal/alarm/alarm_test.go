package alarm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sjnode/sjnode/internal/wake"
)

type listener struct {
	mu    sync.Mutex
	heard []string
	down  bool
	hang  bool
}

func (*listener) Name() string { return "listener" }

func (l *listener) Tell(ctx context.Context, e Event) error {
	if l.hang {
		<-ctx.Done()
		return ctx.Err()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		return errors.New("down")
	}
	l.heard = append(l.heard, e.State+" "+e.Subject)
	return nil
}

// after lets virtual time pass, and takes what was heard.
func (l *listener) after(ctx context.Context, d time.Duration) []string {
	wake.Sleep(ctx, d, nil)
	l.mu.Lock()
	defer l.mu.Unlock()
	heard := l.heard
	l.heard, l.down = nil, false
	return heard
}

func running(t *testing.T, receivers ...Receiver) *Board {
	b := NewBoard(slog.New(slog.DiscardHandler))
	b.Notify("north", receivers...)
	go b.Run(t.Context())
	return b
}

func TestEventsArriveOnceAndInOrderThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &listener{down: true}
		b := running(t, &listener{hang: true}, l)
		b.Raise(Disk, "brief", "x")
		b.Clear(Disk, "brief")
		b.Clear(Disk, "never")
		b.Raise(Lag, "lasting", "first")
		b.Raise(Lag, "lasting", "second")
		for _, step := range []struct {
			wait time.Duration
			want []string
		}{
			{time.Hour, nil},
			{time.Hour, []string{"firing brief", "resolved brief", "firing lasting"}},
			{21 * time.Hour, nil},
			{2 * time.Hour, []string{"firing lasting"}},
		} {
			if got := l.after(t.Context(), step.wait); !slices.Equal(got, step.want) {
				t.Errorf("heard %q, want %q", got, step.want)
			}
		}
		if all := b.Active(); len(all) != 1 || all[0].Message != "second" || b.Failures()["listener"] == 0 {
			t.Errorf("%v, with failures %v", all, b.Failures())
		}
	})
}

func TestAFloodIsBoundedAndEndsWithTheNewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(listener)
		b := running(t, l)
		for i := range 1000 {
			b.Raise(Damage, fmt.Sprint(i), "x")
			b.Raise(Lag, "flapping", "x")
			b.Clear(Lag, "flapping")
		}
		b.Raise(Evidence, "last", "x")
		if heard := l.after(t.Context(), time.Hour); len(heard) > maxQueued+2 || heard[len(heard)-1] != "firing last" || len(b.Active()) != maxOfKind+1 {
			t.Errorf("%d were heard, and %d hold", len(heard), len(b.Active()))
		}
	})
}

func TestAPeersWordsStayText(t *testing.T) {
	sh, err := exec.LookPath("sh")
	if err != nil {
		t.Skip("it needs sh")
	}
	b, dir := NewBoard(slog.New(slog.DiscardHandler)), t.TempDir()
	b.Raise(Evidence, "south", "$(touch owned)\nBcc: x\x00\x1b[2J <!channel> @all [a](b)"+strings.Repeat("é", 5000))
	e := b.event(Firing, b.Active()[0])
	if err := (Command{Args: []string{sh, "-c", `printf %s "$ALARM_KIND $ALARM_MESSAGE" >out; cat >>out`}, Dir: dir}).Tell(t.Context(), e); err != nil {
		t.Fatal(err)
	}
	out, _ := os.ReadFile(filepath.Join(dir, "out"))
	if entries, _ := os.ReadDir(dir); len(entries) != 1 || !strings.HasPrefix(string(out), "evidence $(touch owned) Bcc: x  [2J") || !strings.Contains(string(out), `…{"state":"firing"`) {
		t.Errorf("the command left %v, and got %.100s", entries, out)
	}
	if strings.Contains(e.Text, "<!") || strings.Contains(e.Text, "@all") || strings.Contains(e.Text, "](") {
		t.Errorf("the text is %.200s", e.Text)
	}
	err = Command{Args: []string{sh, "-c", "echo no pager; yes | head -c 100000; exit 3"}, Dir: dir}.Tell(t.Context(), e)
	if err == nil || !strings.Contains(err.Error(), "status 3") || !strings.Contains(err.Error(), "no pager") || len(err.Error()) > 2000 {
		t.Errorf("got %.100v", err)
	}
}

func TestWebhookFailuresAreToldWithoutItsSecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/ok" {
			http.Redirect(w, r, "/ok", http.StatusFound)
		}
	}))
	if err := (Webhook{server.URL + "/ok"}).Tell(t.Context(), Event{}); err != nil {
		t.Error(err)
	}
	for _, want := range []string{"302", "refused"} {
		if err := (Webhook{server.URL + "/secret"}).Tell(t.Context(), Event{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("want %s, got %v", want, err)
		}
		server.Close()
	}
}
