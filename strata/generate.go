package strata

import (
	"cmp"
	"context"
	"errors"

	"github.com/benchrow/benchrow/internal/openai"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// spareTokens is what Strata keeps free at the end of the context.
const spareTokens = 8

func (e *engine) Generate(ctx context.Context, x *runner.Exchange, request runner.Request) (row.Report, error) {
	var extra struct {
		Model  string `json:"model"`
		Effort string `json:"reasoning_effort,omitempty"`
	}
	if extra.Model = "strata"; !request.Think {
		extra.Effort = "none"
	}
	request.TopLogprobs = 0 // Strata gives none
	body, err := openai.Body(request, extra)
	if err != nil {
		return row.Report{}, err
	}

	// A dead or unloaded engine is started by the next request, whose times then include the start.
	var h health
	if err := x.Get(ctx, "/health", &h); err != nil {
		if _, answered := errors.AsType[*runner.StatusError](err); !answered {
			return row.Report{}, err
		}
	}
	e.mu.Lock()
	restarts, total := e.restarts(), e.total
	e.sent++
	e.mu.Unlock()

	var result openai.Result
	stream, err := x.Stream(ctx, openai.Path, body)
	if err == nil {
		result, err = openai.Read(stream, x.Emit)
	}
	report := result.Report()
	report.DecodeIncludesFirst = true
	// A server that shortens replies to fit the context also calls that "length".
	if prompt, output := orZero(report.PromptTokens), orZero(report.OutputTokens); report.Finish == row.FinishLength &&
		e.context > 0 && output < request.MaxTokens && prompt+output+spareTokens >= e.context {
		report.Finish = row.FinishContext
	}
	var m *metrics
	if report.Finish != "" {
		m = readMetrics(ctx, x.Server)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	e.poll(x.Server)
	report.Restarted = h.unloaded() || e.restarts() > restarts
	if m != nil {
		e.noteMetrics(m)
	}
	// A record has no id: the newest is this request's only if no other has finished meanwhile.
	if m != nil && total != nil && m.Totals.Requests != nil {
		report.Restarted = report.Restarted || *m.Totals.Requests < *total
		if *m.Totals.Requests == *total+1 && len(m.Requests) > 0 {
			m.Requests[0].complete(&report)
		}
	}
	if report.Finish != "" {
		e.completed++
		if report.DecodeSeconds != nil || report.PromptSeconds != nil {
			e.timed++
		} else {
			e.untimed++
		}
	}
	return report, err
}

// complete adds what the stream left out. Of two accounts of the cache, the greater stands.
func (r record) complete(report *row.Report) {
	if r.PromptTokens == nil || *r.PromptTokens != orZero(report.PromptTokens) {
		return
	}
	if r.Reused != nil && *r.Reused >= orZero(report.CachedTokens) {
		report.CachedTokens = r.Reused
	}
	report.DraftsOffered, report.DraftsAccepted = cmp.Or(report.DraftsOffered, r.DraftsOffered), cmp.Or(report.DraftsAccepted, r.DraftsAccepted)
	if report.PromptSeconds == nil && orZero(r.PromptMS) > 0 {
		report.PromptSeconds = new(*r.PromptMS / 1000)
	}
	if report.DecodeSeconds == nil && orZero(r.DecodeMS) > 0 {
		report.DecodeSeconds = new(*r.DecodeMS / 1000)
	}
}
