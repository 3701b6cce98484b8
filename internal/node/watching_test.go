package node_test

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/certtest"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/promises"
	"github.com/sjnode/sjnode/internal/sandbox/sandboxtest"
)

func fetch(client *http.Client, url string) (int, string) {
	response, err := client.Get(url)
	check(err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func (m *member) startWith(settings ...string) {
	m.Node = must(node.Start(m.dir, node.Options{Overrides: node.Overrides{Set: settings}}))
}

func TestProfilesAreOnlyOnTheLocalSocket(t *testing.T) {
	m := newCluster(t, 1, 0).members[0]
	m.startWith("metrics.listen=127.0.0.1:0")
	for path, want := range map[string]string{
		"/metrics":                       `sjnode_log_entries{log="` + m.log,
		"/debug/pprof/":                  "goroutine",
		"/debug/pprof/goroutine?debug=1": "goroutine profile",
	} {
		if status, text := fetch(local.Client(m.dir), local.URL+path); status != http.StatusOK || !strings.Contains(text, want) {
			t.Errorf("the socket answers %s with %d %.200s", path, status, text)
		}
		if status, text := fetch(http.DefaultClient, m.URL()+path); status != http.StatusNotFound {
			t.Errorf("the public port answers %s with %d %.200s", path, status, text)
		}
		if status, text := fetch(http.DefaultClient, strings.TrimSuffix(m.MetricsURL(), "/metrics")+path); (status == http.StatusOK) != (path == "/metrics") {
			t.Errorf("the port for metrics answers %s with %d %.200s", path, status, text)
		}
	}
}

func TestRequestsAreCountedByRouteAndNeverByPath(t *testing.T) {
	m := newCluster(t, 1, 0).members[0]
	m.startWith()
	for _, path := range []string{"/api/v1/log", "/api/v1/log/", "/api/v1/files/made-up", "/claims/made-up", "/made-up", "//made-up"} {
		fetch(http.DefaultClient, m.URL()+path)
	}
	response, err := http.DefaultClient.Do(must(http.NewRequest("MADEUP", m.URL()+"/api/v1/log", nil)))
	check(err)
	check(response.Body.Close())
	var text string
	m.c.until(func() string {
		_, text = fetch(local.Client(m.dir), local.URL+"/metrics")
		for _, want := range []string{
			`{method="GET",route="/api/v1/log",status="200"} 2`, `{method="other",route="/api/v1/log",status="405"} 1`,
			`{method="GET",route="/",status="404"} 2`, `{method="GET",route="/claims/{id}",status="4`,
		} {
			if !strings.Contains(text, "sjnode_http_requests_total"+want) {
				return "no " + want + " in\n" + text
			}
		}
		return ""
	})
	if strings.Contains(text, "made-up") || strings.Contains(text, "MADEUP") {
		t.Error("a caller has named a series")
	}
}

// The rules and the manual may name only figures that a node has, and the manual must name all.
func TestPromisedMetricsAlertsAndManualAgree(t *testing.T) {
	m := newCluster(t, 1, 0).members[0]
	hook := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(hook.Close)
	cert, key := certtest.New(-time.Hour, time.Hour)
	for name, text := range map[string][]byte{"cert": cert, "key": key, "hook": []byte(hook.URL)} {
		check(os.WriteFile(filepath.Join(m.dir, name), text, 0o600))
	}
	m.startWith("http.tls_cert=cert", "http.tls_key=key", "alarms.webhook_file=hook")
	fetch(&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: certtest.Roots(cert)}, DisableKeepAlives: true}}, m.URL()+"/api/health")
	var scraped string
	m.c.until(func() string {
		if _, scraped = fetch(local.Client(m.dir), local.URL+"/metrics"); !strings.Contains(scraped, "sjnode_http_request_seconds") {
			return "no request was counted"
		}
		return ""
	})
	sometimes := []string{"sjnode_anonymous_memory_bytes", "sjnode_scrub_last_pass_timestamp_seconds"}
	manual := string(must(os.ReadFile("../../docs/monitoring.md")))
	for _, name := range regexp.MustCompile(`sjnode_[a-z_]+`).FindAllString(manual+string(must(os.ReadFile("../../configs/alerts.yml"))), -1) {
		if !strings.Contains(scraped, "# TYPE "+name+" ") && !slices.Contains(sometimes, name) {
			t.Errorf("a node has no %s", name)
		}
	}
	for _, match := range regexp.MustCompile(`# TYPE (sjnode_[a-z_]+)`).FindAllStringSubmatch(scraped, -1) {
		if !strings.Contains(manual, "`"+match[1]) {
			t.Errorf("the manual lacks %s", match[1])
		}
	}
	lines := slices.Clone(sometimes)
	for _, series := range regexp.MustCompile(`(?m)^(sjnode_\w+)(\{.*\})? `).FindAllStringSubmatch(scraped, -1) {
		lines = append(lines, series[1])
		for _, label := range regexp.MustCompile(`[{,](\w+)="`).FindAllStringSubmatch(series[2], -1) {
			lines = append(lines, series[1]+" "+label[1])
		}
	}
	promises.Keep(t, "metrics.txt", lines)

	cache, _ := os.UserCacheDir()
	promtool, err := exec.LookPath(filepath.Join(cmp.Or(os.Getenv("SJ_TOOLS"), filepath.Join(cache, "sjnode-ci")), "prometheus/usr/bin/promtool"))
	if err != nil {
		sandboxtest.Missing(t, "promtool is needed in $SJ_TOOLS/prometheus/usr/bin; .ci/run installs it")
	}
	for _, args := range []string{"check metrics", "check rules ../../configs/alerts.yml", "test rules testdata/alerts_test.yml"} {
		cmd := exec.CommandContext(t.Context(), promtool, strings.Fields(args)...)
		cmd.Stdin = strings.NewReader(scraped)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
}

func TestWebhookHearsOfAMemberThatLeavesAndReturns(t *testing.T) {
	c := newCluster(t, 2, 0)
	a, b := c.members[0], c.members[1]
	var mu sync.Mutex
	var events []alarm.Event
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var e alarm.Event
		check(json.NewDecoder(r.Body).Decode(&e))
		mu.Lock()
		defer mu.Unlock()
		events = append(events, e)
	}))
	t.Cleanup(hook.Close)
	hears := func(state string) {
		c.until(func() string {
			mu.Lock()
			defer mu.Unlock()
			for _, e := range events {
				if e.State == state && e.Kind == alarm.Lag && e.Subject == b.name && e.Node == a.name && strings.Contains(e.Text, "unreachable") {
					return ""
				}
			}
			return "the webhook has not heard " + state
		})
	}
	check(os.WriteFile(filepath.Join(a.dir, "hook.url"), []byte("\ufeff"+hook.URL+"/secret\r\n"), 0o600))
	a.startWith("alarms.lag=1s", "alarms.webhook_file=hook.url")
	hears(alarm.Firing)
	if all := must(node.Alarms(t.Context(), a.dir)); len(all) != 1 || all[0].Kind != "lag" {
		t.Errorf("the alarms are %v", all)
	}
	c.start(b)
	hears(alarm.Resolved)
}

func TestReceiversThatCannotWorkStopTheStart(t *testing.T) {
	m := newCluster(t, 1, 0).members[0]
	check(os.WriteFile(filepath.Join(m.dir, "bare"), []byte("hooks.example.org/secret"), 0o600))
	check(os.WriteFile(filepath.Join(m.dir, "noted"), []byte("http://127.0.0.1/secret # on call"), 0o600))
	for setting, want := range map[string]string{
		"alarms.webhook_file=none":                    "alarms.webhook_file",
		"alarms.webhook_file=bare":                    "not a URL",
		`alarms.command=["/bin/true --loud"]`:         "an item of its own",
		"alarms.webhook_file=noted":                   "the URL alone",
		"alarms.webhook_file=http://127.0.0.1/secret": "put that in a file",
		"alarms.lag=0s":                               "alarms.lag",
		"metrics.listen=7450":                         "metrics.listen",
	} {
		n, err := node.Start(m.dir, node.Options{Overrides: node.Overrides{Set: []string{setting}}})
		if err == nil {
			check(n.Close())
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", setting, err)
		}
	}
}
