package llm

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// A Request is a whole conversation: the providers keep none.
type Request struct {
	System   string
	Messages []Message
	Tools    []Tool
	// MaxOutput lowers the model's bound on the tokens of the reply, and so the worst cost.
	MaxOutput int
}

// Ask returns the request for one question.
func Ask(system, question string) Request {
	return Request{System: system, Messages: []Message{{Text: question}}}
}

// A Message is one turn. The turn after one with Calls must have a Result for each.
type Message struct {
	FromModel bool
	Text      string
	Thoughts  []Thought // the model's
	Calls     []Call    // the model's
	Results   []Result  // ours
}

// A Thought is reasoning that came with a reply. Anthropic signs it, and wants it back unchanged.
type Thought struct{ Text, Signature, Redacted string }

// A Tool takes one JSON object, whose members are each described by a JSON Schema.
type Tool struct {
	Name, Description string
	Properties        map[string]any
	Required          []string
}

func (t Tool) schema() map[string]any {
	schema := map[string]any{"type": "object", "properties": map[string]any{}}
	if t.Properties != nil {
		schema["properties"] = t.Properties
	}
	if len(t.Required) > 0 {
		schema["required"] = t.Required
	}
	return schema
}

// A Call asks for a tool. Its ID is unique in its message. The rest is as the model wrote it, so
// there may be no such tool, and Arguments may not be JSON.
type Call struct{ ID, Name, Arguments string }

// sendable returns arguments that a server accepts in a conversation's history.
func (c Call) sendable() string {
	if json.Valid([]byte(c.Arguments)) && strings.HasPrefix(strings.TrimSpace(c.Arguments), "{") {
		return c.Arguments
	}
	return "{}"
}

// A Result answers the Call with that ID.
type Result struct {
	ID, Text string
	Failed   bool
}

// Stop says why a reply ended.
type Stop string

const (
	Done    Stop = "done"
	Called  Stop = "called"  // the model waits for the results of its calls
	CutOff  Stop = "cut_off" // its text or its last call may be incomplete: run none
	Refused Stop = "refused" // by the model, or by its provider's filter
)

// Usage counts tokens. Those that a provider had cached count as any others.
type Usage struct {
	Input  int `json:"input_tokens"`
	Output int `json:"output_tokens"`
}

// A Reply is what a model answered. Its Message goes into the next request as it is.
type Reply struct {
	Message
	Stop  Stop
	Model string // as the provider names the one that answered
	Usage Usage  // zero if the server reports none
	Cost  USD    // of every attempt
}

// Decode reads the one JSON object that a complete reply should be, in a code fence or not.
func (r Reply) Decode(v any) error {
	switch r.Stop {
	case Refused:
		return errors.New("the model refused")
	case CutOff:
		return errors.New("the reply was cut off")
	}
	text := strings.TrimSpace(r.Text)
	if inner, fenced := strings.CutPrefix(text, "```"); fenced {
		text = strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(inner, "json"), "```"))
	}
	if !strings.HasPrefix(text, "{") {
		return errors.New("the reply is not a JSON object")
	}
	if err := json.Unmarshal([]byte(text), v); err != nil {
		return fmt.Errorf("the reply is not the JSON that was asked for: %w", err)
	}
	return nil
}

// What a provider may add around our text, in tokens: its own instructions for using tools, and
// the marks of each message, call and result.
const (
	requestOverhead = 256
	toolsOverhead   = 1024
	partOverhead    = 32
)

// MaxInput bounds the tokens of a request under any tokenizer, since a token covers at least one
// byte. English prose takes about a quarter of it.
func (r Request) MaxInput() int {
	n := requestOverhead + len(r.System)
	if len(r.Tools) > 0 {
		n += toolsOverhead
	}
	for _, tool := range r.Tools {
		schema, _ := json.Marshal(tool.schema())
		n += partOverhead + len(tool.Name) + len(tool.Description) + len(schema)
	}
	for _, message := range r.Messages {
		n += message.MaxTokens()
	}
	return n
}

// MaxTokens is the message's share of [Request.MaxInput].
func (m Message) MaxTokens() int {
	n := partOverhead + sentLen(m.Text)
	for _, thought := range m.Thoughts {
		n += partOverhead + len(thought.Text) + len(thought.Signature) + len(thought.Redacted)
	}
	for _, call := range m.Calls {
		n += partOverhead + len(call.ID) + len(call.Name) + sentLen(call.Arguments)
	}
	for _, result := range m.Results {
		n += partOverhead + len(result.ID) + sentLen(result.Text)
	}
	return n
}

// sentLen allows for JSON sending each byte that is not UTF-8 as a character of three.
func sentLen(text string) int { return len(text) + 2*(len(text)-len(strings.ToValidUTF8(text, ""))) }

// filled stands in for empty text, which the APIs refuse.
func filled(text string) string {
	if strings.TrimSpace(text) == "" {
		return "(empty)"
	}
	return text
}
