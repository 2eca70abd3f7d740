package ollama

import (
	"context"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// Lead implements [runner.Leader]. Ollama takes no ids, so it gets raw text, and a position
// at which its count shows other tokens stays empty. So does one where the model would end.
func (e *engine) Lead(ctx context.Context, server *runner.Server, path *runner.TokenPath) ([]row.Alternatives, error) {
	like := e.chat(runner.Request{MaxTokens: 1})
	return path.Each(func(at int) (row.Alternatives, error) {
		text, ok := path.Text(at)
		if !ok {
			return row.Alternatives{}, nil
		}
		var reply line
		err := server.Post(ctx, "/api/generate", struct {
			call
			Prompt   string   `json:"prompt"`
			Raw      bool     `json:"raw"`
			Stream   bool     `json:"stream"`
			Logprobs bool     `json:"logprobs"`
			Top      int      `json:"top_logprobs"`
			Options  sampling `json:"options"`
		}{like.call, text, true, false, true, row.TopAlternatives, like.Options}, &reply)
		if err != nil || len(reply.Logprobs) == 0 || reply.PromptTokens == nil || *reply.PromptTokens != at {
			return row.Alternatives{}, err
		}
		return path.Identify(reply.Logprobs[0].Top), nil
	})
}
