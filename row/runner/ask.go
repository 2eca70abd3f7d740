package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

// outcome is an exchange that has ended.
type outcome struct {
	job    Job
	index  int // among the jobs that were asked together
	x      *Exchange
	report row.Report
	err    error
}

// ask sends each job when it is due, and journals each once all have ended. A
// broken reply is an observation; the error is for what ends the row.
func (s *schedule) ask(ctx context.Context, jobs ...Job) ([]Reply, error) {
	if err := cmp.Or(context.Cause(ctx), s.log.failure()); err != nil {
		return nil, err
	}
	outcomes, asked := make([]outcome, len(jobs)), s.log.now()
	s.live.begin(jobs)
	pauses := s.log.clock.during(s.log.epoch, func() {
		var streams sync.WaitGroup
		for i, j := range jobs {
			streams.Go(func() {
				if j.Due > 0 {
					s.log.clock.sleep(ctx, j.Due)
				}
				outcomes[i] = s.exchange(ctx, j, len(jobs))
				outcomes[i].index = i
			})
		}
		streams.Wait()
	})
	s.live.end(outcomes[0].x)
	if len(pauses) > 0 && !s.log.offer(row.Event{Pauses: pauses}) {
		return nil, s.log.failure()
	}
	return s.keep(ctx, outcomes, asked)
}

// keep journals exchanges in the order in which they were sent.
func (s *schedule) keep(ctx context.Context, outcomes []outcome, asked time.Duration) ([]Reply, error) {
	slices.SortFunc(outcomes, func(a, b outcome) int { return a.x.sent.Compare(b.x.sent) })

	replies := make([]Reply, len(outcomes))
	var fatal error
	cut := false
	for _, r := range outcomes {
		if r.err != nil && ctx.Err() != nil {
			r.err = context.Cause(ctx)
		}
		switch {
		case errors.Is(r.x.failed, errSilent):
			fatal = stopf(row.CodeGuardTripped, "the engine was silent for %s (silence_s) after %d chunks of %s", r.x.wait().Round(time.Millisecond), len(r.x.arrivals), r.job)
		case r.x.sent.IsZero():
			fatal = cmp.Or(fatal, r.err, errors.New("the engine's adapter sent no request"))
			continue
		}
		if why, tripped := errors.AsType[*stop](r.err); tripped && fatal == nil {
			fatal = why
		}
		reply, kept := s.journal(r, asked)
		if !kept {
			return nil, s.log.failure()
		}
		replies[r.index], cut = reply, cut || (r.report.Finish == "" && reply.Request.HTTPStatus == 0)
	}
	if _, tripped := errors.AsType[*stop](fatal); (fatal != nil || cut) && !tripped {
		fatal = s.arm.cause(ctx, fatal)
	}
	return replies, cmp.Or(context.Cause(ctx), fatal)
}

func (s *schedule) exchange(ctx context.Context, j Job, streams int) outcome {
	silence := s.arm.limits.SilenceSeconds
	// A long prompt takes long before its first token, and a queued one waits for those before it.
	patience := silence * float64(streams) * (1 + float64(j.tokens(nil))/4096)
	r := outcome{job: j, x: &Exchange{Server: s.arm.server.within(seconds(silence)), silence: seconds(silence), patience: seconds(patience),
		chunks: &s.live.chunks, answered: j.answered, whole: j.whole, scored: j.lettered()}}
	request := j.request()
	if request.Think {
		request.ThinkLevel = s.work.spec.ThinkLevel
	}
	r.report, r.err = s.arm.engine.Generate(ctx, r.x, request)
	if r.x.conn != nil {
		r.x.conn.Close()
	}
	r.err = cmp.Or(r.x.failed, r.err)
	return r
}

func (s *schedule) journal(r outcome, asked time.Duration) (_ Reply, kept bool) {
	j, x := r.job, r.x
	// The journal can hold only UTF-8, and the digest must be that of what it holds.
	parts := s.reasoning.split(x, j.Think, r.report.Finish)
	thinking := string([]rune(parts.thinking))
	output := thinking + string([]rune(parts.rest))
	for _, seconds := range []**float64{&r.report.LoadSeconds, &r.report.PromptSeconds, &r.report.DecodeSeconds} {
		if *seconds != nil && !finite(**seconds) {
			*seconds = nil
		}
	}
	unsent := x.unsent(j.Prompt.Body)
	q := &row.Request{
		Ask: j.ask(), Task: j.task, Fill: j.fill, Spare: j.spare, Replaces: j.replaces, Arrival: j.arrival,
		Messages: len(j.Prompt.Messages), Replayed: j.Prompt.Body != nil && len(unsent) == 0, Unsent: unsent, MaxTokens: j.MaxTokens,
		Span:        energy.Span{From: x.sent.Sub(s.log.epoch), To: x.read.Sub(s.log.epoch)},
		ChunkGapsUS: x.gapsUS(), ChunkBytes: x.sizes, FirstAnswerChunk: parts.firstAnswer,
		OutputSHA256: identity.Sum([]byte(output)), ThinkingBytes: len(thinking),
		TokenIDs: x.ids, LogprobEntries: x.entries, Report: r.report,
	}
	if j.Due > 0 {
		q.Due = asked + j.Due
	}
	if len(x.sizes) > 0 {
		q.FirstChunkBytes = x.sizes[0]
	}
	if 2*len(x.sizes)+len(x.ids) > maxListed {
		q.ChunkBytes = nil
	}
	if r.err != nil {
		q.Error = plain.Clip(s.log.secrets.hide(fmt.Sprint(r.err)), 1000)
		if status, ok := errors.AsType[*StatusError](r.err); ok {
			q.HTTPStatus = status.Status
		}
	}
	if j.item != nil && j.item.Kind == workload.KindCall {
		q.Choice = new(j.item.ReadCalls(parts.rest, x.calls, r.report.Finish))
	} else if j.item != nil {
		q.Choice = new(j.item.Read(j.Prompt.Text(), parts.answer, parts.tokens, r.report.Finish))
		q.Choice.Letters = slices.DeleteFunc(q.Choice.Letters, func(l row.Logprob) bool { return !finite(l.Logprob) })
	}
	var events []row.Event
	for _, text := range []row.Text{{SHA256: q.PromptSHA256, Body: j.Prompt.Text()}, {SHA256: q.OutputSHA256, Body: output}} {
		if !s.texts[text.SHA256] {
			s.texts[text.SHA256] = true
			events = append(events, row.Event{Text: &text})
		}
	}
	if !s.log.offer(append(events, row.Event{Request: q})...) {
		return Reply{}, false
	}
	s.sent = append(s.sent, j)
	s.numbered[j.series()]++
	return Reply{Thinking: thinking, Text: parts.answer, Request: q}, true
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
