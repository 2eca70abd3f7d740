package llamacpp

import (
	"context"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// Lead implements [runner.Leader]. With the cache on, each request evaluates one token.
// The first reads its prompt afresh, since rounding depends on what was read in one batch.
//
// A token that is part of a character has no entry, or fails the request. So a bias
// makes the server sample a plain letter, which the probabilities come before.
func (e *engine) Lead(ctx context.Context, server *runner.Server, path *runner.TokenPath) ([]row.Alternatives, error) {
	letter := path.Identify([]row.Logprob{{Token: "a"}}).IDs
	return path.Each(func(at int) (top row.Alternatives, err error) {
		request := struct {
			sampling
			Prompt    []int32    `json:"prompt"`
			MaxTokens int        `json:"n_predict"`
			Top       int        `json:"n_probs"`
			Bias      [][2]int32 `json:"logit_bias"`
			Fields    []string   `json:"response_fields"`
		}{sampling{Samplers: []string{"top_k"}, TopK: 1, CachePrompt: new(at > path.From)}, path.IDs[:at], 1, row.TopAlternatives, nil, []string{"completion_probabilities"}}
		for _, id := range letter {
			request.Bias = append(request.Bias, [2]int32{id, 1000})
		}
		var reply struct {
			Entries [1]struct {
				Top []struct {
					ID      int32   `json:"id"`
					Logprob float32 `json:"logprob"`
				} `json:"top_logprobs"`
			} `json:"completion_probabilities"`
		}
		err = server.Post(ctx, "/completion", request, &reply)
		for _, t := range reply.Entries[0].Top {
			top.IDs, top.Logprobs = append(top.IDs, t.ID), append(top.Logprobs, t.Logprob)
		}
		return top, err
	})
}
