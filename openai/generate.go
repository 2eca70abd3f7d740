package openai

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/chat"
)

// Generate implements [runner.Engine]. A launched server's trial comes before its first request, whose clock has not started then.
func (e *engine) Generate(ctx context.Context, x *runner.Exchange, request runner.Request) (row.Report, error) {
	if err := e.try(ctx, x.Server); err != nil {
		return row.Report{}, err
	}
	body, err := e.dialect.body(request)
	if err != nil {
		return row.Report{}, err
	}
	stream, err := x.Stream(ctx, e.dialect.route(), body)
	if err != nil {
		return row.Report{}, err
	}
	report, err := e.read(stream, request, x.Emit)
	// Some servers run a prompt of any length, and the model then writes nonsense.
	if prompt := report.PromptTokens; err == nil && e.context > 0 && prompt != nil && *prompt > e.context {
		err = fmt.Errorf("the server ran a prompt of %d tokens, past the context of %d; shorten the prompt, or raise --ctx", *prompt, e.context)
	}
	return report, err
}

// read reads one reply.
func (e *engine) read(stream io.Reader, request runner.Request, emit func(runner.Chunk)) (row.Report, error) {
	var opening string // of the reasoning
	untimed := 0
	result, err := chat.Read(stream, func(c runner.Chunk) {
		if len(opening) < 256 {
			opening += c.Thinking
		}
		if c.Text+c.Thinking == "" && c.Logprobs == nil { // all the reply's ids, at its end
			timed := e.trimTextless(c.IDs)
			untimed, c.IDs = untimed+len(c.IDs)-len(timed), timed
		}
		emit(c)
	})
	result.Reasoned, result.TextlessIDs = result.Reasoned || request.Think, result.TextlessIDs+untimed
	report := result.Report()
	report.Finish = request.Finish(report, e.context-1)
	report.Restarted = e.dialect.reloading != "" && strings.Contains(opening, e.dialect.reloading)
	return report, err
}

// trimTextless drops the tokens without text at both ends, which stopped no clock.
func (e *engine) trimTextless(ids []int32) []int32 {
	textless := func(id int32) bool {
		text, err := e.tokenizer.Decode([]int32{id})
		return text == "" && err == nil
	}
	for e.tokenizer != nil && len(ids) > 0 && textless(ids[0]) {
		ids = ids[1:]
	}
	for e.tokenizer != nil && len(ids) > 0 && textless(ids[len(ids)-1]) {
		ids = ids[:len(ids)-1]
	}
	return ids
}
