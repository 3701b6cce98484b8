package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

// anthropicSender uses the SDK's service and not its client, which would take addresses, headers
// and credentials from the environment and the home directory. Retries are ours, since each must
// be charged.
func anthropicSender(model Model, key string, client *http.Client) sender {
	options := []option.RequestOption{
		option.WithBaseURL(strings.TrimSuffix(strings.TrimRight(model.BaseURL, "/"), "/v1") + "/"), option.WithHTTPClient(client),
		option.WithMaxRetries(0), option.WithRequestTimeout(model.timeout()), option.WithoutOpenTelemetry(),
	}
	if key != "" {
		options = append(options, option.WithAPIKey(key))
	}
	service := anthropic.NewMessageService(options...)
	return func(ctx context.Context, r Request, maxOutput int) (Reply, error) {
		params := anthropic.MessageNewParams{Model: model.Name, MaxTokens: int64(maxOutput)}
		if r.System != "" {
			params.System = []anthropic.TextBlockParam{{Text: r.System}}
		}
		for _, tool := range r.Tools {
			params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
				Name: tool.Name, Description: anthropic.String(tool.Description),
				InputSchema: anthropic.ToolInputSchemaParam{Properties: tool.schema()["properties"], Required: tool.Required},
			}})
		}
		for _, message := range r.Messages {
			params.Messages = append(params.Messages, toAnthropic(message))
		}
		message, err := service.New(ctx, params)
		if err != nil {
			return Reply{}, err
		}
		return fromAnthropic(message)
	}
}

func toAnthropic(m Message) anthropic.MessageParam {
	var blocks []anthropic.ContentBlockParamUnion
	for _, thought := range m.Thoughts {
		if thought.Redacted != "" {
			blocks = append(blocks, anthropic.NewRedactedThinkingBlock(thought.Redacted))
		} else if thought.Signature != "" {
			blocks = append(blocks, anthropic.NewThinkingBlock(thought.Signature, thought.Text))
		}
	}
	for _, result := range m.Results {
		blocks = append(blocks, anthropic.NewToolResultBlock(result.ID, filled(result.Text), result.Failed))
	}
	if strings.TrimSpace(m.Text) != "" || len(m.Calls)+len(m.Results) == 0 {
		blocks = append(blocks, anthropic.NewTextBlock(filled(m.Text)))
	}
	for _, call := range m.Calls {
		blocks = append(blocks, anthropic.NewToolUseBlock(call.ID, json.RawMessage(call.sendable()), filled(call.Name)))
	}
	if m.FromModel {
		return anthropic.NewAssistantMessage(blocks...)
	}
	return anthropic.NewUserMessage(blocks...)
}

func fromAnthropic(m *anthropic.Message) (Reply, error) {
	if m == nil || m.StopReason == "" {
		return Reply{}, errNoMessage
	}
	reply := Reply{Model: m.Model, Stop: CutOff, Usage: Usage{
		Input:  int(m.Usage.InputTokens + m.Usage.CacheReadInputTokens + m.Usage.CacheCreationInputTokens),
		Output: int(m.Usage.OutputTokens),
	}}
	var text strings.Builder
	for _, block := range m.Content {
		switch block.Type {
		case "text":
			text.WriteString(block.Text)
		case "thinking", "redacted_thinking":
			reply.Thoughts = append(reply.Thoughts, Thought{Text: block.Thinking, Signature: block.Signature, Redacted: block.Data})
		case "tool_use":
			reply.Calls = append(reply.Calls, Call{ID: block.ID, Name: block.Name, Arguments: string(block.Input)})
		}
	}
	reply.Text = text.String()
	switch m.StopReason {
	case anthropic.StopReasonEndTurn, anthropic.StopReasonStopSequence, anthropic.StopReasonToolUse:
		reply.Stop = Done
	case anthropic.StopReasonRefusal:
		reply.Stop, reply.Text = Refused, cmp.Or(reply.Text, m.StopDetails.Explanation)
	}
	return reply, nil
}
