package chat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
)

type streamOptions struct {
	IncludeUsage bool `json:"include_usage"`
}

type chatRequest struct {
	Messages         []workload.Message `json:"messages"`
	MaxTokens        int                `json:"max_tokens,omitempty"`
	Stream           bool               `json:"stream"`
	StreamOptions    streamOptions      `json:"stream_options"`
	Temperature      float64            `json:"temperature"`
	TopP             float64            `json:"top_p"`
	PresencePenalty  float64            `json:"presence_penalty"`
	FrequencyPenalty float64            `json:"frequency_penalty"`
	Logprobs         bool               `json:"logprobs,omitempty"`
	TopLogprobs      int                `json:"top_logprobs,omitempty"`
	ReasoningEffort  row.ThinkLevel     `json:"reasoning_effort,omitempty"`
	TemplateArgs     struct {
		EnableThinking  bool           `json:"enable_thinking"`
		ReasoningEffort row.ThinkLevel `json:"reasoning_effort,omitempty"`
	} `json:"chat_template_kwargs"`
}

// Body makes the greedy, streaming request for Path. It sets messages,
// max_tokens, stream, stream_options, temperature, top_p, both penalties,
// chat_template_kwargs.enable_thinking and, if asked, reasoning_effort (there
// too), logprobs and top_logprobs. extra is nil, or a struct of the engine's own fields, which
// are laid over these.
//
// A request with a Body of the user's gets no extra. It is sent byte for byte
// if it streams and limits its output. Otherwise only stream, stream_options
// or max_tokens are set, since the row records that limit.
func Body(request runner.Request, extra any) ([]byte, error) {
	if request.Body != nil {
		return replay(request)
	}
	chat := chatRequest{
		Messages: request.Messages, MaxTokens: request.MaxTokens,
		Stream: true, StreamOptions: streamOptions{IncludeUsage: true}, TopP: 1,
		Logprobs: request.TopLogprobs > 0, TopLogprobs: request.TopLogprobs,
	}
	chat.TemplateArgs.EnableThinking = request.Think
	// Some servers read the level themselves, and others leave it to the template.
	chat.ReasoningEffort, chat.TemplateArgs.ReasoningEffort = request.ThinkLevel, request.ThinkLevel
	body, err := json.Marshal(chat)
	if err != nil || extra == nil {
		return body, err
	}
	return overlay(body, extra)
}

func replay(request runner.Request) ([]byte, error) {
	var has struct {
		Stream              bool     `json:"stream"`
		MaxTokens           *float64 `json:"max_tokens"`
		MaxCompletionTokens *float64 `json:"max_completion_tokens"`
	}
	if err := json.Unmarshal(request.Body, &has); err != nil {
		return nil, fmt.Errorf("the request body: %w", err)
	}
	var set struct {
		Stream              bool          `json:"stream,omitempty"`
		StreamOptions       streamOptions `json:"stream_options,omitzero"`
		MaxTokens           int           `json:"max_tokens,omitempty"`
		MaxCompletionTokens int           `json:"max_completion_tokens,omitempty"`
	}
	if !has.Stream {
		set.Stream, set.StreamOptions.IncludeUsage = true, true
	}
	// Zero and -1 mean no limit, and the newer name wins over the older.
	switch {
	case has.MaxCompletionTokens != nil && *has.MaxCompletionTokens <= 0:
		set.MaxCompletionTokens = request.MaxTokens
	case has.MaxCompletionTokens == nil && (has.MaxTokens == nil || *has.MaxTokens <= 0):
		set.MaxTokens = request.MaxTokens
	}
	if has.Stream && set.MaxTokens+set.MaxCompletionTokens == 0 {
		return request.Body, nil
	}
	return overlay(request.Body, set)
}

// overlay sets the fields of a struct in a JSON object. The other values keep
// their bytes: the order of a tool's keys, for one, reaches the prompt.
func overlay(object []byte, fields any) ([]byte, error) {
	over, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	members := map[string]json.RawMessage{}
	if err := errors.Join(json.Unmarshal(object, &members), json.Unmarshal(over, &members)); err != nil {
		return nil, fmt.Errorf("the request body: %w", err)
	}
	var parts [][]byte
	for _, key := range slices.Sorted(maps.Keys(members)) {
		name, _ := json.Marshal(key) // a string cannot fail
		parts = append(parts, slices.Concat(name, []byte(":"), members[key]))
	}
	return slices.Concat([]byte("{"), bytes.Join(parts, []byte(",")), []byte("}")), nil
}
