package llmtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/sjnode/sjnode/internal/llm"
)

// anthropicAPI is the Messages API.
type anthropicAPI struct{}

func (anthropicAPI) key(header http.Header) string {
	return cmp.Or(header.Get("X-Api-Key"), openAIAPI{}.key(header))
}

type block struct {
	Type, Text, ID, Name, Thinking, Signature string
	Input                                     json.RawMessage
	ToolUseID                                 string `json:"tool_use_id"`
	IsError                                   bool   `json:"is_error"`
	Content                                   []block
}

func (anthropicAPI) decode(header http.Header, body []byte) (r Request, err error) {
	var sent struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		System    []block
		Messages  []struct {
			Role    string
			Content []block
		}
		Tools []struct {
			Name, Description string
			InputSchema       schema `json:"input_schema"`
		}
	}
	if err := json.Unmarshal(body, &sent); err != nil {
		return r, err
	}
	if header.Get("Anthropic-Version") == "" {
		return r, errors.New("anthropic-version: header is required")
	}
	text := func(blocks ...block) (all string) {
		for _, b := range blocks {
			if all += b.Text; strings.TrimSpace(b.Text) == "" {
				err = errors.New("text content blocks must contain non-whitespace text")
			}
		}
		return all
	}
	r.Model, r.MaxOutput, r.System = sent.Model, sent.MaxTokens, text(sent.System...)
	for _, t := range sent.Tools {
		tool, err := t.InputSchema.tool(t.Name, t.Description)
		if err != nil {
			return r, err
		}
		r.Tools = append(r.Tools, tool)
	}
	for i, m := range sent.Messages {
		if len(m.Content) == 0 {
			return r, fmt.Errorf("messages.%d: all messages must have non-empty content", i)
		}
		message := llm.Message{FromModel: m.Role == "assistant"}
		for _, b := range m.Content {
			switch b.Type {
			case "text":
				message.Text += text(b)
			case "thinking":
				message.Thoughts = append(message.Thoughts, llm.Thought{Text: b.Thinking, Signature: b.Signature})
			case "tool_use":
				message.Calls = append(message.Calls, llm.Call{ID: b.ID, Name: b.Name, Arguments: string(b.Input)})
			case "tool_result":
				message.Results = append(message.Results, llm.Result{ID: b.ToolUseID, Text: text(b.Content...), Failed: b.IsError})
			}
		}
		r.Messages = append(r.Messages, message)
	}
	return r, err
}

func (anthropicAPI) message(request Request, reply Reply) any {
	content, stop := []object{}, "end_turn"
	if reply.Thought != "" {
		content = append(content, object{"type": "thinking", "thinking": reply.Thought, "signature": "c2lnbmVk"})
	}
	if reply.Text != "" {
		content = append(content, object{"type": "text", "text": reply.Text})
	}
	for _, call := range reply.Calls {
		input := json.RawMessage(call.Arguments)
		if !json.Valid(input) { // this API always gives JSON
			input = json.RawMessage("{}")
		}
		content, stop = append(content, object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": input}), "tool_use"
	}
	message := object{
		"id": "msg_01", "type": "message", "role": "assistant", "model": request.Model, "content": content, "stop_sequence": nil,
		"stop_reason": cmp.Or(map[llm.Stop]string{llm.CutOff: "max_tokens", llm.Refused: "refusal"}[reply.Stop], stop),
	}
	if !reply.NoUsage {
		message["usage"] = object{"input_tokens": reply.Usage.Input, "output_tokens": reply.Usage.Output, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
	}
	return message
}

func (anthropicAPI) failure(status int, message string) any {
	kinds := map[int]string{
		400: "invalid_request_error", 401: "authentication_error", 403: "permission_error", 404: "not_found_error",
		413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
	}
	return object{"type": "error", "error": object{"type": cmp.Or(kinds[status], "api_error"), "message": message}, "request_id": "req_01"}
}

func (anthropicAPI) tooLong(tokens, limit int) string {
	return fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, limit)
}
