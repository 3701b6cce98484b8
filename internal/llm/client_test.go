package llm_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/llm/llmtest"
	"github.com/sjnode/sjnode/internal/ports"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func connect(t *testing.T, model llm.Model) (*llm.Client, *llm.Budget) {
	budget := must(llm.OpenBudget(filepath.Join(t.TempDir(), "spent.json"), "run", llm.DefaultCaps, nil))
	client := must(llm.New(model, budget))
	client.OnPause(func(time.Duration) {})
	return client, budget
}

func eachAPI(t *testing.T, test func(t *testing.T, server *llmtest.Server, model llm.Model)) {
	for _, provider := range []string{llm.Anthropic, llm.OpenAI, llm.Compatible} {
		t.Run(provider, func(t *testing.T) {
			server := llmtest.New(t, nil)
			test(t, server, server.Model(provider, "m-1"))
		})
	}
}

var question = llm.Ask("Be brief.", "What is 6 × 7?")

func TestAConversationWithTools(t *testing.T) {
	eachAPI(t, func(t *testing.T, server *llmtest.Server, model llm.Model) {
		client, budget := connect(t, model)
		server.Queue(
			llmtest.Reply{Text: "Working.", Thought: "Multiply.", Usage: llm.Usage{Input: 100, Output: 10}, Calls: []llm.Call{
				{ID: "a", Name: "run", Arguments: `{"command":"expr 6 * 7"}`}, {ID: "a", Name: "run", Arguments: `{"comm`},
			}},
			llmtest.Reply{Text: "42", Usage: llm.Usage{Input: 200, Output: 1}})
		request := question
		request.MaxOutput = 50
		request.Tools = []llm.Tool{{Name: "run", Description: "Runs.", Properties: map[string]any{"command": map[string]any{"type": "string"}}, Required: []string{"command"}}}
		first := must(client.Complete(t.Context(), request))
		if first.Stop != llm.Called || first.Text != "Working." || first.Thoughts[0].Text != "Multiply." || first.Cost != 450 || first.Model != "m-1" ||
			first.Calls[0] != (llm.Call{ID: "a", Name: "run", Arguments: `{"command":"expr 6 * 7"}`}) || first.Calls[1].ID == "a" {
			t.Fatalf("%+v", first)
		}
		request.Messages = append(request.Messages, first.Message,
			llm.Message{Text: "Go on.", Results: []llm.Result{{ID: "a", Text: "42"}, {ID: first.Calls[1].ID, Failed: true}}})
		if second := must(client.Complete(t.Context(), request)); second.Stop != llm.Done || second.Text != "42" {
			t.Fatalf("%+v", second)
		}
		got := server.Requests()[1]
		if got.System != "Be brief." || got.MaxOutput != 50 || !reflect.DeepEqual(got.Tools, request.Tools) || got.Last() != "42\n(empty)\nGo on." || got.Messages[1].Calls[0] != first.Calls[0] {
			t.Errorf("the server got %+v", got.Request)
		}
		if signed := len(got.Messages[1].Thoughts) == 1; signed != (model.Provider == llm.Anthropic) {
			t.Errorf("thoughts sent back: %v", got.Messages[1].Thoughts)
		}
		if strings.Contains(got.Body, "max_completion_tokens") != (model.Provider == llm.OpenAI) {
			t.Errorf("the bound has the wrong name: %s", got.Body)
		}
		if run, month, _ := budget.Spent(); run != 450+615 || month != run {
			t.Errorf("spent %v and %v", run, month)
		}
	})
}

func TestOnlyACompleteReplyDecodes(t *testing.T) {
	eachAPI(t, func(t *testing.T, server *llmtest.Server, model llm.Model) {
		client, _ := connect(t, model)
		for _, c := range []struct {
			reply   llmtest.Reply
			stop    llm.Stop
			problem string
		}{
			{llmtest.Say(`{"n": 1}`), llm.Done, ""},
			{llmtest.Say("```json\n{\"n\": 1}\n```\n"), llm.Done, ""},
			{llmtest.Say(`{"n": 1} {"n": 2}`), llm.Done, "not the JSON"},
			{llmtest.Say("null"), llm.Done, "not a JSON object"},
			{llmtest.Say(""), llm.Done, "not a JSON object"},
			{llmtest.Reply{Text: `{"n": 1}`, Stop: llm.CutOff}, llm.CutOff, "cut off"},
			{llmtest.Reply{Stop: llm.CutOff, Calls: []llm.Call{{Name: "run", Arguments: "{}"}}}, llm.CutOff, "cut off"},
			{llmtest.Reply{Text: "No.", Stop: llm.Refused}, llm.Refused, "refused"},
			{llmtest.Reply{Stop: llm.Refused}, llm.Refused, "refused"},
		} {
			server.Queue(c.reply)
			reply := must(client.Complete(t.Context(), question))
			var v struct{ N int }
			err := reply.Decode(&v)
			if reply.Stop != c.stop || reply.Text != c.reply.Text || (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem) || err == nil && v.N != 1 {
				t.Errorf("%+v gave %+v, %v", c.reply, reply, err)
			}
		}
	})
}

func TestFailures(t *testing.T) {
	elsewhere := llmtest.New(t, nil)
	eachAPI(t, func(t *testing.T, server *llmtest.Server, model llm.Model) {
		model.Retries = new(1)
		for name, c := range map[string]struct {
			reply             llmtest.Reply
			says              string
			attempts, charged int
		}{
			"rate limit":  {llmtest.Fail(429), "HTTP 429: scripted failure (after 2 attempts)", 2, 0},
			"overloaded":  {llmtest.Fail(529), "HTTP 529", 2, 0},
			"gateway":     {llmtest.Reply{Status: 504, Raw: "<html>"}, "HTTP 504: Gateway Timeout", 2, 2},
			"bad request": {llmtest.Reply{Status: 400, Raw: `{"error": "no\u001b[2J\nmodel"}`}, "HTTP 400: no [2J model", 1, 0},
			"no quota":    {llmtest.Reply{Status: 429, Raw: `{"error": {"type": "insufficient_quota", "message": "pay"}}`}, "pay", 1, 0},
			"long wait":   {llmtest.Reply{Status: 429, Header: http.Header{"Retry-After": {"3600"}}}, "HTTP 429", 1, 0},
			"echoed key":  {llmtest.Reply{Status: 403, Text: "not for " + llmtest.Key}, "not for [key]", 1, 0},
			"redirect":    {llmtest.Reply{Status: 307, Header: http.Header{"Location": {elsewhere.URL + "/v1/messages"}}}, "not followed", 1, 0},
			"dropped":     {llmtest.Reply{Text: "lost", Drop: true}, "EOF", 2, 2},
			"not JSON":    {llmtest.Reply{Raw: "<html>"}, "no message", 2, 2},
			"other JSON":  {llmtest.Reply{Raw: "{}"}, "no message", 2, 2},
			"null":        {llmtest.Reply{Raw: "null"}, "no message", 2, 2},
			"flood":       {llmtest.Reply{Raw: llmtest.Key + strings.Repeat(" ", llm.MaxReply)}, "larger than", 1, 1},
		} {
			client, budget := connect(t, model)
			server.Queue(slices.Repeat([]llmtest.Reply{c.reply}, c.attempts)...)
			reply, err := client.Complete(t.Context(), question)
			var failure *llm.Error
			if !errors.As(err, &failure) || !strings.Contains(err.Error(), c.says) || failure.Attempts != c.attempts || failure.TooLong {
				t.Fatalf("%s: %v", name, err)
			}
			if spent, _, _ := budget.Spent(); spent != llm.USD(c.charged)*client.WorstCost(question) || reply.Cost != spent {
				t.Errorf("%s: charged %v, and reported %v", name, spent, reply.Cost)
			}
			if shown := fmt.Sprintf("%v %#v %+v %#v", err, err, client, client); strings.Contains(shown, llmtest.Key) {
				t.Errorf("%s: the key is in %s", name, shown)
			}
		}
	})
	if len(elsewhere.Requests()) > 0 {
		t.Error("a redirect was followed")
	}
}

func TestRetriesWaitAsTheyAreToldOrLongerEachTime(t *testing.T) {
	eachAPI(t, func(t *testing.T, server *llmtest.Server, model llm.Model) {
		client, _ := connect(t, model)
		var waits []time.Duration
		client.OnPause(func(d time.Duration) { waits = append(waits, d) })
		untold := llmtest.Reply{Status: 503, Header: http.Header{}}
		server.Queue(untold, untold, llmtest.Reply{Status: 429, Header: http.Header{"Retry-After": {"7"}}}, llmtest.Say("echo "+llmtest.Key))
		if reply := must(client.Complete(t.Context(), question)); reply.Text != "echo [key]" || waits[0] <= 0 || waits[1] <= waits[0] || waits[2] != 7*time.Second {
			t.Errorf("%q after %v", reply.Text, waits)
		}
	})
}

func TestAHungServer(t *testing.T) {
	for _, provider := range []string{llm.Anthropic, llm.OpenAI} {
		arrived := make(chan bool, 8)
		model := llmtest.New(t, func(llmtest.Request) llmtest.Reply { arrived <- true; return llmtest.Reply{Hang: true} }).Model(provider, "m-1")
		client, budget := connect(t, model)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-arrived; cancel() }()
		_, err := client.Complete(ctx, question)
		if spent, _, _ := budget.Spent(); !errors.Is(err, context.Canceled) || spent != client.WorstCost(question) {
			t.Errorf("cancelled: %v, having spent %v", err, spent)
		}
		model.Timeout, model.Retries = conf.Duration{Duration: 20 * time.Millisecond}, new(1)
		client, _ = connect(t, model)
		if _, err := client.Complete(t.Context(), question); !strings.Contains(fmt.Sprint(err), "after 2 attempts") {
			t.Errorf("timed out: %v", err)
		}
	}
}

func TestNoServerCostsNothing(t *testing.T) {
	model := llmtest.New(t, nil).Model(llm.Compatible, "m-1")
	model.BaseURL = "http://" + must(ports.Address())
	client, _ := connect(t, model)
	if reply, err := client.Complete(t.Context(), question); !strings.Contains(fmt.Sprint(err), "cannot connect") || reply.Cost != 0 {
		t.Errorf("%v, at %v", err, reply.Cost)
	}
}

func TestSizesOfRequests(t *testing.T) {
	eachAPI(t, func(t *testing.T, server *llmtest.Server, model llm.Model) {
		client, _ := connect(t, model)
		if lost := client.Room(llm.Ask("", "")) - client.Room(llm.Ask("ab", "é\xff")); lost != 2+2+3 {
			t.Errorf("text that is sent as 7 bytes took %d of the room", lost)
		}
		server.Queue(llmtest.Reply{Text: "42", NoUsage: true})
		if reply := must(client.Complete(t.Context(), question)); reply.Cost != client.WorstCost(question) {
			t.Errorf("a reply without usage cost %v", reply.Cost)
		}
		server.LimitContext("m-1", 2)
		var failure *llm.Error
		if _, err := client.Complete(t.Context(), question); !errors.As(err, &failure) || !failure.TooLong {
			t.Errorf("%v", err)
		}
	})
}

func TestOnlyTheNamedKeyAndAddressAreUsed(t *testing.T) {
	elsewhere := llmtest.New(t, nil)
	for _, prefix := range []string{"ANTHROPIC", "OPENAI"} {
		t.Setenv(prefix+"_API_KEY", llmtest.Key)
		t.Setenv(prefix+"_BASE_URL", elsewhere.URL)
	}
	eachAPI(t, func(t *testing.T, _ *llmtest.Server, model llm.Model) {
		for _, c := range []struct{ variable, value, says string }{
			{"", "", "the server wants a key"},
			{"OTHER_KEY", "wrong", "the key in OTHER_KEY was refused"},
			{"OTHER_KEY", "", "OTHER_KEY is not set"},
			{"OTHER_KEY", "wrong\nkey", "a character that no key has"},
		} {
			t.Setenv("OTHER_KEY", c.value)
			model.KeyEnv = c.variable
			client, err := llm.New(model, must(llm.OpenBudget(filepath.Join(t.TempDir(), "spent.json"), "run", llm.DefaultCaps, nil)))
			if err == nil {
				_, err = client.Complete(t.Context(), question)
			}
			if text := fmt.Sprint(err); !strings.Contains(text, c.says) || strings.Contains(text, "wrong") {
				t.Errorf("%+v: %v", c, err)
			}
		}
	})
}

func TestAModelsTable(t *testing.T) {
	good := llmtest.TOML(llmtest.New(t, nil).Model(llm.Anthropic, "m-1"))
	check := func(line string) error {
		key, _, _ := strings.Cut(line, " ")
		lines := slices.DeleteFunc(strings.Split(good, "\n"), func(l string) bool { return strings.HasPrefix(l, key+" ") })
		if line != key {
			lines = append(lines, line)
		}
		var model llm.Model
		if err := conf.Decode("lab.toml", []byte(strings.Join(lines, "\n")), &model); err != nil {
			t.Fatal(err)
		}
		return model.Check("author")
	}
	for _, line := range []string{"key_env", "input_price = 0", "retries = 0", `timeout = "90s"`, `base_url = "http://10.0.0.2:8000/v1/"`} {
		if err := check(line); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
	for _, line := range []string{
		"provider", "model", "base_url", "input_price", "output_price", "context_tokens", `provider = "other"`, `key_env = "sk-secret"`,
		`base_url = "https://u:secret@example.org"`, `base_url = "https://example.org/?key=secret"`, `base_url = "http://example.org"`, `base_url = "example.org"`,
		"input_price = -1", "input_price = nan", "output_price = inf", "context_tokens = 4096", "max_output_tokens = -1", "retries = 11", `timeout = "2h"`,
	} {
		key, _, _ := strings.Cut(line, " ")
		if text := fmt.Sprint(check(line)); !strings.HasPrefix(text, "author."+key+" ") || strings.Contains(text, "secret") {
			t.Errorf("%s: %s", line, text)
		}
	}
}

func TestAnUnencryptedKeyGoesThroughNoProxy(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the proxy got a request") }))
	defer proxy.Close()
	defer func(usual http.RoundTripper) { http.DefaultTransport = usual }(http.DefaultTransport)
	http.DefaultTransport = &http.Transport{Proxy: http.ProxyURL(must(url.Parse(proxy.URL)))}
	server := llmtest.New(t, func(llmtest.Request) llmtest.Reply { return llmtest.Say("42") })
	client, _ := connect(t, server.Model(llm.Compatible, "m-1"))
	if reply, err := client.Complete(t.Context(), question); err != nil || reply.Text != "42" {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestAReplyThatCountsOnlyItsInputCostsTheMost(t *testing.T) {
	eachAPI(t, func(t *testing.T, server *llmtest.Server, model llm.Model) {
		client, _ := connect(t, model)
		server.Queue(llmtest.Reply{Text: "A long answer", Usage: llm.Usage{Input: 10}})
		if reply := must(client.Complete(t.Context(), question)); reply.Cost != client.WorstCost(question) {
			t.Errorf("it cost %v", reply.Cost)
		}
	})
}
