package chat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
)

// impossible stands for the logarithm of zero, which JSON cannot hold.
const impossible = -9999

type event struct {
	Choices [1]struct {
		Index int `json:"index"`
		Delta struct {
			Content          string `json:"content"`
			Reasoning        string `json:"reasoning"`
			ReasoningContent string `json:"reasoning_content"`
			Thinking         string `json:"thinking"`
			ToolCalls        []struct {
				Function workload.Call `json:"function"`
			} `json:"tool_calls"`
		} `json:"delta"`
		Logprobs struct {
			Content []struct {
				logprob
				Top []logprob `json:"top_logprobs"`
			} `json:"content"`
		} `json:"logprobs"`
		TokenIDs     []int32 `json:"token_ids"`
		FinishReason string  `json:"finish_reason"`
	} `json:"choices"`
	Usage   *Usage          `json:"usage"`
	Timings *Timings        `json:"timings"`
	Error   json.RawMessage `json:"error"`
	// Object is "error" if the event is itself one, and has a Message.
	Object  json.RawMessage `json:"object"`
	Message json.RawMessage `json:"message"`
	Metrics json.RawMessage `json:"metrics"`
	Closing struct {
		IDs [1][]int32 `json:"output_ids"`
	} `json:"sglext"`
}

// timingsOf reads vLLM's metrics. Other servers may have anything under that name.
func timingsOf(metrics []byte) (Timings, bool) {
	if metrics == nil {
		return Timings{}, false
	}
	var m struct {
		PromptMS *float64 `json:"time_to_first_token_ms"`
		DecodeMS *float64 `json:"generation_time_ms"`
		Drafts   struct {
			Offered  *int `json:"num_draft_tokens"`
			Accepted *int `json:"num_accepted_draft_tokens"`
		} `json:"speculative_decoding"`
	}
	if json.Unmarshal(metrics, &m) != nil {
		return Timings{}, false
	}
	return Timings{PromptMS: m.PromptMS, PredictedMS: m.DecodeMS, DraftN: m.Drafts.Offered, DraftNAccepted: m.Drafts.Accepted}, m.DecodeMS != nil
}

type logprob struct {
	ID      *int32   `json:"id"`
	Token   string   `json:"token"`
	Logprob *float64 `json:"logprob"`
}

func (l logprob) value() row.Logprob {
	return row.Logprob{Token: l.Token, Logprob: max(*cmp.Or(l.Logprob, new(float64(impossible))), impossible)}
}

// stringOrNonFinite matches what Python and C print for numbers that JSON
// lacks, and whole strings, so that their insides are passed over.
var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?(?:Infinity|inf|NaN|nan)`)

// quickOptions make the quick decoder read an event as the standard one does.
func quickOptions() jsonv2.Options {
	return jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsonv1.UnmarshalArrayFromAnyLength(true),
		jsonv2.MatchCaseInsensitiveNames(true), jsonv1.MatchCaseSensitiveDelimiter(true))
}

// parse replaces e. It runs for every token, so it tries the quick decoder first; the standard one then judges what that refuses.
func (e *event) parse(data []byte, quick jsonv2.Options) error {
	if *e = (event{}); jsonv2.Unmarshal(data, e, quick) == nil {
		return nil
	}
	*e = event{}
	err := json.Unmarshal(data, e)
	if _, syntax := errors.AsType[*json.SyntaxError](err); syntax {
		err = json.Unmarshal(stringOrNonFinite.ReplaceAllFunc(data, func(match []byte) []byte {
			if match[0] == '"' {
				return match
			}
			return []byte("null")
		}), e)
	}
	return err
}

// ParseError makes an error of one that a server sent in its stream: an object with a message, a string or bare text.
func ParseError(data []byte) error {
	var e struct{ Message string }
	if json.Unmarshal(data, &e.Message) != nil && json.Unmarshal(data, &e) != nil || e.Message == "" {
		e.Message = string(data)
	}
	return errors.New("the server broke off its reply: " + plain.Clip(e.Message, 400))
}

// reply is a result in the making.
type reply struct {
	Result
	begun    bool    // text has come
	textless []int32 // ids that wait for a token with text
}

// timedIDs passes on the id of a token without text only if it lies between two
// that have text, so that no rate is credited with tokens that stopped no clock.
func (r *reply) timedIDs(ids []int32, hasText bool) (timed []int32) {
	switch {
	case hasText:
		r.TextlessIDs -= len(r.textless)
		timed, r.textless, r.begun = append(r.textless, ids...), nil, true
		return timed
	case r.begun:
		r.textless = append(r.textless, ids...)
	}
	r.TextlessIDs += len(ids)
	return nil
}

func (r *reply) add(e *event, emit func(runner.Chunk)) error {
	if string(e.Object) == `"error"` {
		return ParseError(e.Message)
	}
	if len(e.Error) > 0 && !bytes.Equal(e.Error, []byte("null")) {
		return ParseError(e.Error)
	}
	choice := &e.Choices[0]
	if choice.Index != 0 {
		return errors.New(`the reply has several choices; leave "n" out of the request`)
	}
	// Some servers send the same reasoning under two names.
	delta := &choice.Delta
	chunk := runner.Chunk{Text: delta.Content, Thinking: cmp.Or(delta.ReasoningContent, delta.Reasoning, delta.Thinking)}
	if len(delta.ToolCalls) > maxToolCalls {
		return fmt.Errorf("an event has more than %d tool calls", maxToolCalls)
	}
	for _, call := range delta.ToolCalls {
		if call.Function.Name != "" {
			r.ToolCalls++
		}
		chunk.Text += call.Function.Name + call.Function.Arguments
		if call.Function != (workload.Call{}) {
			chunk.Calls = append(chunk.Calls, call.Function)
		}
	}
	for _, entry := range choice.Logprobs.Content {
		chunk.Logprobs = append(chunk.Logprobs, row.SampledToken{Logprob: entry.value(), Top: each.Map(entry.Top, logprob.value)})
		if entry.ID != nil {
			chunk.IDs = append(chunk.IDs, *entry.ID)
		}
	}
	hasText := chunk.Text != "" || chunk.Thinking != ""
	if timed := r.timedIDs(choice.TokenIDs, hasText); choice.TokenIDs != nil {
		chunk.IDs = timed
	}
	if r.TextlessIDs > maxTextless {
		return fmt.Errorf("more than %d tokens have no text", maxTextless)
	}
	if chunk.IDs = append(chunk.IDs, e.Closing.IDs[0]...); hasText || len(chunk.Logprobs)+len(chunk.IDs) > 0 {
		emit(chunk)
	}
	r.Reasoned = r.Reasoned || chunk.Thinking != ""
	r.FinishReason = cmp.Or(choice.FinishReason, r.FinishReason)
	if e.Usage != nil {
		r.Usage = *e.Usage
	}
	if e.Timings != nil {
		r.Timings = *e.Timings
	} else if t, ok := timingsOf(e.Metrics); ok {
		r.Timings = t
	}
	return nil
}
