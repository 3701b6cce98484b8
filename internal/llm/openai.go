package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/shared"
)

// openAISender speaks Chat Completions, which is the API that local servers have. It avoids the
// SDK's client and retries for the reasons that [anthropicSender] does.
func openAISender(model Model, key string, client *http.Client) sender {
	options := []option.RequestOption{option.WithBaseURL(model.BaseURL), option.WithHTTPClient(client), option.WithMaxRetries(0)}
	if key != "" {
		options = append(options, option.WithAPIKey(key))
	}
	service := openai.NewChatCompletionService(options...)
	return func(ctx context.Context, r Request, maxOutput int) (Reply, error) {
		params := openai.ChatCompletionNewParams{Model: model.Name}
		if model.Provider == Compatible {
			params.MaxTokens = openai.Int(int64(maxOutput))
		} else {
			params.MaxCompletionTokens = openai.Int(int64(maxOutput))
		}
		if r.System != "" {
			params.Messages = append(params.Messages, openai.SystemMessage(r.System))
		}
		for _, tool := range r.Tools {
			params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{
				Name: tool.Name, Description: openai.String(tool.Description), Parameters: tool.schema(),
			}))
		}
		for _, message := range r.Messages {
			params.Messages = append(params.Messages, toOpenAI(message)...)
		}
		completion, err := service.New(ctx, params)
		if err != nil {
			return Reply{}, err
		}
		return fromOpenAI(completion)
	}
}

func toOpenAI(m Message) (messages []openai.ChatCompletionMessageParamUnion) {
	if !m.FromModel {
		for _, result := range m.Results {
			messages = append(messages, openai.ToolMessage(filled(result.Text), result.ID))
		}
		if m.Text != "" || len(m.Results) == 0 {
			messages = append(messages, openai.UserMessage(filled(m.Text)))
		}
		return messages
	}
	var assistant openai.ChatCompletionAssistantMessageParam
	if m.Text != "" || len(m.Calls) == 0 {
		assistant.Content.OfString = openai.String(filled(m.Text))
	}
	for _, call := range m.Calls {
		assistant.ToolCalls = append(assistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID: call.ID, Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: filled(call.Name), Arguments: call.sendable()},
			},
		})
	}
	return append(messages, openai.ChatCompletionMessageParamUnion{OfAssistant: &assistant})
}

func fromOpenAI(c *openai.ChatCompletion) (Reply, error) {
	if c == nil || len(c.Choices) == 0 {
		return Reply{}, errNoMessage
	}
	choice := c.Choices[0]
	// Some servers leave reasoning out of the completion's tokens, and count it only in the total.
	output := max(c.Usage.CompletionTokens, c.Usage.TotalTokens-c.Usage.PromptTokens)
	reply := Reply{Model: c.Model, Stop: CutOff, Usage: Usage{Input: int(c.Usage.PromptTokens), Output: int(output)}}
	reply.Text = cmp.Or(choice.Message.Content, choice.Message.Refusal)
	for _, name := range []string{"reasoning_content", "reasoning"} { // as local servers name it
		var thought string
		if json.Unmarshal([]byte(choice.Message.JSON.ExtraFields[name].Raw()), &thought) == nil && thought != "" {
			reply.Thoughts = []Thought{{Text: thought}}
		}
	}
	for _, call := range choice.Message.ToolCalls {
		reply.Calls = append(reply.Calls, Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
	}
	switch {
	case choice.Message.Refusal != "" || choice.FinishReason == "content_filter":
		reply.Stop = Refused
	case choice.FinishReason == "stop" || choice.FinishReason == "tool_calls" || choice.FinishReason == "":
		reply.Stop = Done
	}
	return reply, nil
}
