package strata

import (
	"cmp"
	"context"
	"errors"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/chat"
)

// spareTokens is what Strata keeps free at the end of the context.
const spareTokens = 8

// closingTokens is room for the sentence with which the server ends reasoning at its budget.
const closingTokens = 24

func (e *engine) Generate(ctx context.Context, x *runner.Exchange, request runner.Request) (row.Report, error) {
	// The config of a server that already runs fills in whatever a request leaves open.
	extra := struct {
		Model   string `json:"model"`
		Effort  string `json:"reasoning_effort,omitempty"`
		Budget  int    `json:"reasoning_budget_tokens"`
		Penalty int    `json:"repetition_penalty"`
	}{Model: "strata", Effort: "none", Penalty: 1}
	if request.Think {
		extra.Effort, request.ThinkLevel = "", cmp.Or(request.ThinkLevel, e.asked.level)
		extra.Budget = max(request.ThinkBudget-closingTokens, (request.ThinkBudget+1)/2)
	}
	request.TopLogprobs = 0 // Strata gives none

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
	e.inFlight++
	e.concurrent = e.concurrent || e.inFlight > 1
	e.mu.Unlock()

	result, err := chat.Ask(ctx, x, request, extra)
	report := result.Report()
	report.DecodeIncludesFirst = true
	report.Finish = request.Finish(report, e.context-spareTokens)
	if report.Finish != "" && err == nil {
		x.Complete()
	}
	if report.Finish != "" {
		e.fromMetrics(&report, readMetrics(ctx, x.Server), total)
		e.fromLog(ctx, &report, x.Server)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	e.poll(x.Server)
	e.inFlight--
	e.concurrent = e.concurrent && e.inFlight > 0
	report.Restarted = report.Restarted || h.unloaded() || e.restarts() > restarts
	switch {
	case report.DecodeSeconds != nil || report.PromptSeconds != nil:
		e.timed++
	case report.Finish != "":
		e.untimed++
	}
	if request.Think && request.Body == nil && report.Finish != "" {
		e.answeredAt = request.ThinkLevel
	}
	// A cache always leaves a token to read. So these are the figures of a request's last leg, whose
	// prompt held its own output: older servers report them for one that moved into a batch slot.
	if prompt := orZero(report.PromptTokens); prompt > 0 && orZero(report.CachedTokens) >= prompt {
		report.CachedTokens, report.PromptSeconds, report.DecodeSeconds, report.DraftsOffered, report.DraftsAccepted = nil, nil, nil, nil, nil
	}
	return report, err
}

// fromMetrics completes a report from its record. before is the server's count of requests before this one.
func (e *engine) fromMetrics(report *row.Report, m *metrics, before *int) {
	if m == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.noteMetrics(m)
	if before == nil || m.Totals.Requests == nil {
		return
	}
	report.Restarted = *m.Totals.Requests < *before
	// A record has no id: the newest is this request's only if no other has finished meanwhile.
	if *m.Totals.Requests == *before+1 && len(m.Requests) > 0 {
		m.Requests[0].request().complete(report)
	}
}

// fromLog completes a report from its summary line. It waits for the line only
// if it needs it, since the wait would lie inside an energy window.
func (e *engine) fromLog(ctx context.Context, report *row.Report, server *runner.Server) {
	e.mu.Lock()
	e.completed++
	needed := report.CachedTokens == nil || (report.DraftsAccepted == nil && orZero(report.OutputTokens) > widestWindow)
	wait := needed && !e.logLags
	e.mu.Unlock()
	lags := wait && !e.awaitSummaries(ctx, server)

	e.mu.Lock()
	defer e.mu.Unlock()
	e.logLags = e.logLags || lags
	e.poll(server)
	if n, q := e.logged(); n == e.completed && !e.concurrent && q.Generated == orZero(report.OutputTokens) {
		q.complete(report)
	}
}

// complete adds what the stream left out. Of two accounts of the cache, the greater stands.
func (q Request) complete(report *row.Report) {
	if q.PromptTokens == nil || *q.PromptTokens != orZero(report.PromptTokens) {
		return
	}
	if q.Reused != nil && *q.Reused >= orZero(report.CachedTokens) {
		report.CachedTokens = q.Reused
	}
	report.DraftsOffered, report.DraftsAccepted = cmp.Or(report.DraftsOffered, q.DraftsOffered), cmp.Or(report.DraftsAccepted, q.DraftsAccepted)
	if report.PromptSeconds == nil && orZero(q.PromptMilliseconds) > 0 {
		report.PromptSeconds = new(*q.PromptMilliseconds / 1000)
	}
	if report.DecodeSeconds == nil && orZero(q.DecodeMilliseconds) > 0 {
		report.DecodeSeconds = new(*q.DecodeMilliseconds / 1000)
	}
}
