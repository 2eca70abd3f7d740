package llamacpp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/chat"
)

// sampling makes a request greedy, and uncached unless the user says otherwise, whatever the server's defaults are.
type sampling struct {
	// A sampler that is not listed is off.
	Samplers      []string `json:"samplers"`
	TopK          int      `json:"top_k"`
	Temperature   float64  `json:"temperature"`
	DynatempRange float64  `json:"dynatemp_range"`
	Mirostat      int      `json:"mirostat"`
	CachePrompt   *bool    `json:"cache_prompt,omitempty"` // absent leaves it to the server
	IgnoreEOS     bool     `json:"ignore_eos"`
}

// unfinishedTokens is the most that a reply can end with and send no text for: part of a character.
const unfinishedTokens = 3

// Generate implements [runner.Engine].
//
// The chat endpoint tells reasoning from the answer, but sends token ids only
// with log probabilities, which cost time at every token. /completion sends
// them for nothing, but only raw text. So a request of fixed length goes there
// if no reasoning is asked for, and the model did none in the first reply.
func (e *engine) Generate(ctx context.Context, x *runner.Exchange, request runner.Request) (row.Report, error) {
	leave, err := e.store.enter(ctx, x.Server, request.Reuse)
	if err != nil {
		return row.Report{}, err
	}
	defer leave()
	greedy := sampling{Samplers: []string{"top_k", "temperature"}, TopK: 1, IgnoreEOS: !request.NaturalEnd}
	if !request.Reuse {
		greedy.CachePrompt = new(e.args.On("--cache-prompt"))
	}
	if e.native.Load() && request.Body == nil && !request.Think && !request.NaturalEnd && request.TopLogprobs == 0 {
		return complete(ctx, x, request, greedy)
	}
	result, err := chat.Ask(ctx, x, request, greedy)
	report := result.Report()
	if (err == nil || result != chat.Result{}) && !e.answered.Swap(true) {
		e.native.Store(!e.options.ChatOnly && report.Finish != "" && !result.Reasoned)
	}
	if request.TopLogprobs > 0 || request.Body != nil { // ids may have come, and then every token must be accounted for
		report.HiddenTokens += unfinishedTokens
	}
	report.Finish = request.Finish(report, e.want.context-1)
	return report, err
}

// applyTemplate gives the prompt that the chat endpoint would make of a request.
func applyTemplate(ctx context.Context, server *runner.Server, request runner.Request) (string, error) {
	body, err := chat.Body(request, nil)
	if err != nil {
		return "", err
	}
	var templated struct {
		Prompt string `json:"prompt"`
	}
	err = server.Post(ctx, "/apply-template", json.RawMessage(body), &templated)
	return templated.Prompt, err
}

// complete has the server apply its chat template, before the clock starts, and asks /completion.
func complete(ctx context.Context, x *runner.Exchange, request runner.Request, greedy sampling) (row.Report, error) {
	prompt, err := applyTemplate(ctx, x.Server, request)
	if err != nil {
		return row.Report{}, err
	}
	body, err := json.Marshal(struct {
		sampling
		Prompt    string `json:"prompt"`
		MaxTokens int    `json:"n_predict"`
		Stream    bool   `json:"stream"`
		// Without this list, the last event repeats the whole prompt.
		Fields []string `json:"response_fields"`
	}{greedy, prompt, request.MaxTokens, true, []string{"stop", "stop_type", "truncated", "timings"}})
	if err != nil {
		return row.Report{}, err
	}
	stream, err := x.Stream(ctx, "/completion", body)
	if err != nil {
		return row.Report{}, err
	}
	return readCompletion(stream, x.Emit, request.MaxTokens)
}

type completionEvent struct {
	Content   string          `json:"content"`
	Tokens    []int32         `json:"tokens"`
	Stop      bool            `json:"stop"`
	StopType  string          `json:"stop_type"`
	Truncated bool            `json:"truncated"`
	Timings   chat.Timings    `json:"timings"`
	Error     json.RawMessage `json:"error"`
}

// maxTextless bounds the ids that wait for a token with text.
const maxTextless = 1 << 17

// readCompletion reads the stream of /completion. A token without text, such
// as a control token, stops no clock. Its id is passed on only if it lies
// between two that have text, so that no rate is credited with untimed tokens.
func readCompletion(r io.Reader, emit func(runner.Chunk), maxTokens int) (row.Report, error) {
	var last completionEvent
	var textless []int32
	untimed, begun := 0, false
	_, err := chat.Scan(r, func(data []byte) error {
		var e completionEvent
		if err := json.Unmarshal(data, &e); err != nil {
			return err
		}
		switch {
		case e.Error != nil:
			return chat.ParseError(e.Error)
		case e.Content != "":
			emit(runner.Chunk{Text: e.Content, IDs: append(textless, e.Tokens...)})
			textless, begun = nil, true
		case !begun:
			untimed += len(e.Tokens)
		case len(textless) > maxTextless:
			return fmt.Errorf("more than %d tokens in a row have no text", maxTextless)
		default:
			textless = append(textless, e.Tokens...)
		}
		if e.Stop {
			last = e
		}
		return nil
	})

	report := chat.Result{Timings: last.Timings}.Report()
	report.HiddenTokens = untimed + len(textless) + unfinishedTokens
	switch output := report.OutputTokens; {
	case last.StopType == "eos" || last.StopType == "word":
		report.Finish = row.FinishStop
	case last.StopType != "limit":
	case last.Truncated && output != nil && *output < maxTokens:
		report.Finish = row.FinishContext
	default:
		report.Finish = row.FinishLength
	}
	return report, err
}
