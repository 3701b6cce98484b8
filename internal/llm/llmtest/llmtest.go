// Package llmtest is a scripted model on loopback. It speaks the Anthropic and OpenAI APIs in
// their own HTTP formats, and refuses the requests that those would.
package llmtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/llm"
)

// Every server wants Key, which [New] puts in the environment as KeyEnv.
const (
	KeyEnv = "SJNODE_TEST_MODEL_KEY"
	Key    = "sk-test-0123456789abcdefghijklmnopqrstuvwxyz"
)

// A Request is what a server was asked, in either API.
type Request struct {
	llm.Request
	Model  string
	Header http.Header
	Body   string
}

// Last returns the text and the results of the last message.
func (r Request) Last() string { return textOf(r.Messages[len(r.Messages)-1]) }

// Text returns all that the model was shown.
func (r Request) Text() string {
	parts := []string{r.System}
	for _, message := range r.Messages {
		parts = append(parts, textOf(message))
	}
	return strings.Join(parts, "\n")
}

func textOf(m llm.Message) string {
	var parts []string
	for _, result := range m.Results {
		parts = append(parts, result.Text)
	}
	parts = append(parts, m.Text)
	for _, call := range m.Calls {
		parts = append(parts, call.Arguments)
	}
	return strings.TrimSpace(strings.Join(parts, "\n"))
}

// A Reply is one step of a script.
type Reply struct {
	Text    string // with a Status, the error's message
	Thought string
	Calls   []llm.Call // the server makes up missing IDs
	Stop    llm.Stop   // only CutOff and Refused need be said
	// Usage defaults to a token for every four bytes. With NoUsage, none is reported.
	Usage   llm.Usage
	NoUsage bool

	// Status makes the reply an error in the API's format, which asks for a retry after a
	// millisecond unless there is a Header.
	Status int
	Header http.Header
	Raw    string // is sent in place of the body
	Hang   bool   // nothing is sent until the caller gives up
	Drop   bool   // the connection breaks in the middle of the body
}

// Say is a reply of text.
func Say(text string) Reply { return Reply{Text: text} }

// JSON is a reply whose text is v.
func JSON(v any) Reply { return Reply{Text: encode(v)} }

// Call is a reply that calls one tool.
func Call(tool string, arguments any) Reply {
	return Reply{Calls: []llm.Call{{Name: tool, Arguments: encode(arguments)}}}
}

// Fail is an error with that HTTP status.
func Fail(status int) Reply { return Reply{Status: status, Text: "scripted failure"} }

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// A Server answers from its queue, then from its script, and fails the test if it has neither.
type Server struct {
	URL string

	t        testing.TB
	closing  chan struct{}
	mu       sync.Mutex
	script   func(Request) Reply
	queue    []Reply
	requests []Request
	contexts map[string]int
	billed   llm.Usage
}

// New starts a server that lasts as long as the test. The script may be nil, and may be called
// concurrently.
func New(t testing.TB, script func(Request) Reply) *Server {
	if err := os.Setenv(KeyEnv, Key); err != nil { // the same for every test, so they may be parallel
		t.Fatal(err)
	}
	s := &Server{t: t, script: script, closing: make(chan struct{}), contexts: map[string]int{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", func(w http.ResponseWriter, r *http.Request) { s.serve(anthropicAPI{}, w, r) })
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) { s.serve(openAIAPI{}, w, r) })
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		close(s.closing)
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Model names a model at this server, at $3 and $15 for a million tokens.
func (s *Server) Model(provider, name string) llm.Model {
	m := llm.Model{Provider: provider, Name: name, BaseURL: s.URL, KeyEnv: KeyEnv, InputPrice: new(3.0), OutputPrice: new(15.0), Context: 200_000}
	if provider != llm.Anthropic {
		m.BaseURL += "/v1"
	}
	return m
}

// TOML returns the keys of a model's table.
func TOML(m llm.Model) string {
	text := fmt.Sprintf("provider = %s\nmodel = %s\nbase_url = %s\nkey_env = %s\ninput_price = %v\noutput_price = %v\ncontext_tokens = %d\n",
		conf.String(m.Provider), conf.String(m.Name), conf.String(m.BaseURL), conf.String(m.KeyEnv), *m.InputPrice, *m.OutputPrice, m.Context)
	if m.MaxOutput != 0 {
		text += fmt.Sprintf("max_output_tokens = %d\n", m.MaxOutput)
	}
	if m.Timeout.Duration != 0 {
		text += fmt.Sprintf("timeout = %q\n", m.Timeout.Duration)
	}
	if m.Retries != nil {
		text += fmt.Sprintf("retries = %d\n", *m.Retries)
	}
	return text
}

// Queue adds replies, which are given once each, in order.
func (s *Server) Queue(replies ...Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, replies...)
}

// Queued counts the replies that nobody has asked for yet.
func (s *Server) Queued() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.queue)
}

// LimitContext has a model refuse requests of more tokens than that.
func (s *Server) LimitContext(model string, tokens int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.contexts[model] = tokens
}

// Requests returns those that were well formed and had the key.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Billed returns the tokens that a provider would charge for: those of every reply but an error,
// whether or not it arrived.
func (s *Server) Billed() llm.Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.billed
}

type api interface {
	key(http.Header) string
	decode(header http.Header, body []byte) (Request, error)
	message(Request, Reply) any
	failure(status int, message string) any
	tooLong(tokens, limit int) string
}

func (s *Server) serve(api api, w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	request, err := api.decode(r.Header, body)
	request.Header, request.Body = r.Header, string(body)
	var reply Reply
	if err = cmp.Or(err, checkTurns(request.Request)); api.key(r.Header) != Key {
		reply = Reply{Status: http.StatusUnauthorized, Text: "Incorrect API key provided: " + api.key(r.Header)}
	} else if err != nil {
		s.t.Errorf("a provider would refuse this request: %v", err)
		reply = Reply{Status: http.StatusBadRequest, Text: err.Error()}
	} else {
		reply = s.next(api, request)
	}
	if reply.Hang {
		select {
		case <-r.Context().Done():
		case <-s.closing:
		}
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	for name, values := range reply.Header {
		w.Header()[name] = values
	}
	text := encode(api.message(request, reply))
	if reply.Status != 0 {
		if reply.Header == nil {
			w.Header().Set("Retry-After-Ms", "1")
		}
		w.WriteHeader(reply.Status)
		text = encode(api.failure(reply.Status, reply.Text))
	}
	if text = cmp.Or(reply.Raw, text); reply.Drop {
		_, _ = io.WriteString(w, text[:len(text)/2])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	_, _ = io.WriteString(w, text)
}

func (s *Server) next(api api, request Request) (reply Reply) {
	tokens := len(request.Text())/4 + 1
	s.mu.Lock()
	s.requests = append(s.requests, request)
	serial, limit := len(s.requests), s.contexts[request.Model]
	scripted := false
	switch {
	case limit > 0 && tokens > limit:
		reply = Reply{Status: http.StatusBadRequest, Text: api.tooLong(tokens, limit)}
	case len(s.queue) > 0:
		reply, s.queue = s.queue[0], s.queue[1:]
	case s.script != nil:
		scripted = true
	default:
		s.t.Errorf("%s has no reply left for: %.500s", request.Model, request.Last())
		reply = Reply{Status: http.StatusBadRequest, Text: "the script has ended"}
	}
	s.mu.Unlock()
	if scripted {
		reply = s.script(request)
	}
	reply.Calls = slices.Clone(reply.Calls)
	for i, call := range reply.Calls {
		reply.Calls[i].ID = cmp.Or(call.ID, fmt.Sprintf("toolu_%d_%d", serial, i))
	}
	if reply.Usage == (llm.Usage{}) {
		reply.Usage = llm.Usage{Input: tokens, Output: min(request.MaxOutput, len(textOf(llm.Message{Text: reply.Text, Calls: reply.Calls}))/4+1)}
	}
	if reply.Status == 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.billed.Input += reply.Usage.Input
		s.billed.Output += reply.Usage.Output
	}
	return reply
}

// checkTurns holds the rules that both APIs have.
func checkTurns(r llm.Request) error {
	if len(r.Messages) == 0 || r.Messages[0].FromModel || r.Messages[len(r.Messages)-1].FromModel {
		return errors.New("messages must start and end with the user's")
	}
	if r.MaxOutput <= 0 {
		return errors.New("the reply has no bound")
	}
	var open []llm.Call
	for i, message := range r.Messages {
		if !slices.EqualFunc(open, message.Results, func(c llm.Call, r llm.Result) bool { return c.ID == r.ID }) {
			return fmt.Errorf("messages.%d: each tool call must have its result in the next message", i)
		}
		open = message.Calls
		for _, call := range open {
			var arguments map[string]any
			if json.Unmarshal([]byte(call.Arguments), &arguments) != nil || arguments == nil || call.ID == "" || call.Name == "" {
				return fmt.Errorf("messages.%d: a tool call needs an ID, a name and an object", i)
			}
		}
	}
	return nil
}

type object = map[string]any

type schema struct {
	Type       string
	Properties map[string]any
	Required   []string
}

func (s schema) tool(name, description string) (llm.Tool, error) {
	if s.Type != "object" || s.Properties == nil {
		return llm.Tool{}, fmt.Errorf("the schema of %s is not an object's", name)
	}
	return llm.Tool{Name: name, Description: description, Properties: s.Properties, Required: s.Required}, nil
}
