package llmtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/sjnode/sjnode/internal/llm"
)

// openAIAPI is Chat Completions.
type openAIAPI struct{}

func (openAIAPI) key(header http.Header) string {
	return strings.TrimPrefix(header.Get("Authorization"), "Bearer ")
}

func (openAIAPI) decode(_ http.Header, body []byte) (r Request, _ error) {
	var sent struct {
		Model               string
		MaxTokens           int `json:"max_tokens"`
		MaxCompletionTokens int `json:"max_completion_tokens"`
		Messages            []struct {
			Role, Content string
			ToolCallID    string `json:"tool_call_id"`
			ToolCalls     []struct {
				ID       string
				Function struct{ Name, Arguments string }
			} `json:"tool_calls"`
		}
		Tools []struct {
			Function struct {
				Name, Description string
				Parameters        schema
			}
		}
	}
	if err := json.Unmarshal(body, &sent); err != nil {
		return r, err
	}
	r.Model, r.MaxOutput = sent.Model, cmp.Or(sent.MaxCompletionTokens, sent.MaxTokens)
	for _, t := range sent.Tools {
		tool, err := t.Function.Parameters.tool(t.Function.Name, t.Function.Description)
		if err != nil {
			return r, err
		}
		r.Tools = append(r.Tools, tool)
	}
	for i, m := range sent.Messages {
		if m.Content == "" && len(m.ToolCalls) == 0 {
			return r, fmt.Errorf("messages.[%d].content: expected a string", i)
		}
		if m.Role == "system" {
			r.System = m.Content
			continue
		}
		// Results, and the user's text after them, are one turn.
		if i == 0 || sent.Messages[i-1].Role != "tool" || m.Role == "assistant" {
			r.Messages = append(r.Messages, llm.Message{FromModel: m.Role == "assistant"})
		}
		message := &r.Messages[len(r.Messages)-1]
		if m.Role == "tool" {
			message.Results = append(message.Results, llm.Result{ID: m.ToolCallID, Text: m.Content})
			continue
		}
		message.Text = m.Content
		for _, call := range m.ToolCalls {
			message.Calls = append(message.Calls, llm.Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
	}
	return r, nil
}

func (openAIAPI) message(request Request, reply Reply) any {
	message, finish := object{"role": "assistant", "content": nil, "refusal": nil}, "stop"
	var calls []object
	for _, call := range reply.Calls {
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
		message["tool_calls"], finish = calls, "tool_calls"
	}
	if reply.Thought != "" {
		message["reasoning_content"] = reply.Thought
	}
	switch {
	case reply.Stop == llm.Refused && reply.Text == "":
		finish = "content_filter"
	case reply.Stop == llm.Refused:
		message["refusal"] = reply.Text
	case reply.Text != "":
		message["content"] = reply.Text
	}
	if reply.Stop == llm.CutOff {
		finish = "length"
	}
	completion := object{
		"id": "chatcmpl-1", "object": "chat.completion", "created": 1790000000, "model": request.Model,
		"choices": []object{{"index": 0, "message": message, "logprobs": nil, "finish_reason": finish}},
	}
	if u := reply.Usage; !reply.NoUsage {
		completion["usage"] = object{"prompt_tokens": u.Input, "completion_tokens": u.Output, "total_tokens": u.Input + u.Output}
	}
	return completion
}

func (openAIAPI) failure(status int, message string) any {
	kind := "invalid_request_error"
	if status >= 500 {
		kind = "server_error"
	} else if status == http.StatusTooManyRequests {
		kind = "requests"
	}
	codes := map[int]any{401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}
	return object{"error": object{"message": message, "type": kind, "param": nil, "code": codes[status]}}
}

func (openAIAPI) tooLong(tokens, limit int) string {
	return fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", limit, tokens)
}
