package openai

import (
	"context"
	"errors"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/chat"
)

// completion is a request for one token after a raw prompt, which is ids or text.
type completion[P []int32 | string] struct {
	Model          string  `json:"model,omitempty"`
	Prompt         P       `json:"prompt"`
	MaxTokens      int     `json:"max_tokens"`
	Temperature    float64 `json:"temperature"`
	Logprobs       int     `json:"logprobs,omitempty"`
	PromptLogprobs int     `json:"prompt_logprobs,omitempty"`
}

// Lead implements [runner.Leader]. vLLM and SGLang score a whole prompt at once; any other server is asked for each next token.
func (e *engine) Lead(ctx context.Context, server *runner.Server, path *runner.TokenPath) (all []row.Alternatives, err error) {
	switch {
	case e.dialect.name == VLLM:
		all, err = e.leadVLLM(ctx, server, path)
	case e.dialect.name == SGLang:
		all, err = leadSGLang(ctx, server, path)
	case !e.dialect.noLogprobs:
		all, err = e.leadByText(ctx, server, path)
	}
	reply := len(path.IDs) - path.From
	_, refused := errors.AsType[*runner.StatusError](err)
	switch {
	case err != nil && !refused:
		return nil, err
	case len(all) < reply:
		return nil, errors.Join(runner.ErrCannotLead, err)
	}
	return all[len(all)-reply:], nil
}

func (e *engine) leadVLLM(ctx context.Context, server *runner.Server, path *runner.TokenPath) (all []row.Alternatives, err error) {
	var reply struct {
		Choices [1]struct {
			Positions []map[int32]struct{ Logprob float32 } `json:"prompt_logprobs"`
		} `json:"choices"`
	}
	err = server.Post(ctx, e.dialect.root+"/completions", completion[[]int32]{Model: e.dialect.model, Prompt: path.IDs, MaxTokens: 1, PromptLogprobs: row.TopAlternatives}, &reply)
	if len(reply.Choices[0].Positions) != len(path.IDs) {
		return nil, err
	}
	for _, position := range reply.Choices[0].Positions {
		var top row.Alternatives
		for id, entry := range position {
			top.IDs, top.Logprobs = append(top.IDs, id), append(top.Logprobs, entry.Logprob)
		}
		all = append(all, top)
	}
	return all, err
}

func leadSGLang(ctx context.Context, server *runner.Server, path *runner.TokenPath) (all []row.Alternatives, err error) {
	var request struct {
		IDs      []int32 `json:"input_ids"`
		Logprobs bool    `json:"return_logprob"`
		Start    int     `json:"logprob_start_len"`
		Top      int     `json:"top_logprobs_num"`
		Sampling struct {
			MaxTokens int `json:"max_new_tokens"`
		} `json:"sampling_params"`
	}
	request.IDs, request.Logprobs, request.Start, request.Top = path.IDs, true, path.From-1, row.TopAlternatives
	var reply struct {
		Meta struct {
			Positions [][][2]float64 `json:"input_top_logprobs"` // a log probability and an id, and then a text that was not asked for
		} `json:"meta_info"`
	}
	err = server.Post(ctx, "/generate", request, &reply)
	for _, position := range reply.Meta.Positions {
		var top row.Alternatives
		for _, entry := range position {
			top.IDs, top.Logprobs = append(top.IDs, int32(entry[1])), append(top.Logprobs, float32(entry[0]))
		}
		all = append(all, top)
	}
	return all, err
}

func (e *engine) leadByText(ctx context.Context, server *runner.Server, path *runner.TokenPath) ([]row.Alternatives, error) {
	return path.Each(func(at int) (row.Alternatives, error) {
		text, ok := path.Text(at)
		if !ok {
			return row.Alternatives{}, nil
		}
		var reply struct {
			Choices [1]struct {
				Logprobs struct {
					Top     [1]map[string]float64 `json:"top_logprobs"`
					Content [1]struct {
						Top []row.Logprob `json:"top_logprobs"`
					} `json:"content"` // as llama-server has it
				} `json:"logprobs"`
			} `json:"choices"`
			Usage chat.Usage `json:"usage"`
		}
		err := server.Post(ctx, e.dialect.root+"/completions", completion[string]{Model: e.dialect.model, Prompt: text, MaxTokens: 1, Logprobs: row.TopAlternatives}, &reply)
		if n := reply.Usage.PromptTokens; err != nil || n == nil || *n != at {
			return row.Alternatives{}, err
		}
		named := reply.Choices[0].Logprobs.Content[0].Top
		for token, logprob := range reply.Choices[0].Logprobs.Top[0] {
			named = append(named, row.Logprob{Token: token, Logprob: logprob})
		}
		return path.Identify(named), nil
	})
}
