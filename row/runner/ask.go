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
)

// reply is an exchange that has ended.
type reply struct {
	job    job
	x      *Exchange
	report row.Report
	err    error
}

// ask sends jobs at the same time, and journals each once all have ended. A
// broken reply is an observation; the error is for what ends the row.
func (s *supervisor) ask(ctx context.Context, jobs ...job) ([]*row.Request, error) {
	if err := cmp.Or(context.Cause(ctx), s.writeFailure()); err != nil {
		return nil, err
	}
	replies := make([]reply, len(jobs))
	s.live.begin(jobs)
	pauses := s.pulse.during(s.epoch, func() {
		var streams sync.WaitGroup
		for i, j := range jobs {
			streams.Go(func() { replies[i] = s.exchange(ctx, j, len(jobs)) })
		}
		streams.Wait()
	})
	s.live.end(replies[0].x)
	if len(pauses) > 0 && !s.offer(row.Event{Pauses: pauses}) {
		return nil, s.writeFailure()
	}
	slices.SortFunc(replies, func(a, b reply) int { return a.x.sent.Compare(b.x.sent) })

	var requests []*row.Request
	var fatal error
	broken := false
	for _, r := range replies {
		if r.err != nil && ctx.Err() != nil {
			r.err = context.Cause(ctx)
		}
		switch {
		case errors.Is(r.x.failed, errSilent):
			fatal = stopf(row.CodeGuardTripped, "the engine was silent for %s (silence_s) after %d chunks of %s", r.x.wait().Round(time.Millisecond), len(r.x.arrivals), r.job.describe())
		case r.x.sent.IsZero():
			fatal = cmp.Or(fatal, r.err, errors.New("the arm sent no request"))
			continue
		}
		if why, tripped := errors.AsType[*stop](r.err); tripped && fatal == nil {
			fatal = why
		}
		q, kept := s.journalReply(r)
		if !kept {
			return nil, s.writeFailure()
		}
		requests, broken = append(requests, q), broken || (q.Report.Finish == "" && q.HTTPStatus == 0)
	}
	if _, tripped := errors.AsType[*stop](fatal); (fatal != nil || broken) && !tripped {
		fatal = s.blame(ctx, fatal)
	}
	return requests, cmp.Or(context.Cause(ctx), fatal)
}

func (s *supervisor) exchange(ctx context.Context, j job, streams int) reply {
	silence := s.spec.Guard.SilenceSeconds
	// A long prompt takes long before its first token, and a queued one waits for those before it.
	patience := silence * float64(streams) * (1 + float64(j.tokens(nil))/4096)
	r := reply{job: j, x: &Exchange{Server: s.server.within(seconds(silence)), silence: seconds(silence), patience: seconds(patience),
		chunks: &s.live.chunks, scored: j.options > 0}}
	r.report, r.err = s.engine.Generate(ctx, r.x, j.request)
	if r.x.conn != nil {
		r.x.conn.Close()
	}
	r.err = cmp.Or(r.x.failed, r.err)
	return r
}

func (s *supervisor) journalReply(r reply) (_ *row.Request, kept bool) {
	j, x := r.job, r.x
	// The journal can hold only UTF-8, and the digest must be that of what it holds.
	parts := s.reasoning.split(x, j.request.Think, r.report.Finish)
	thinking := string([]rune(parts.thinking))
	output := thinking + string([]rune(parts.rest))
	for _, seconds := range []**float64{&r.report.LoadSeconds, &r.report.PromptSeconds, &r.report.DecodeSeconds} {
		if *seconds != nil && !finite(**seconds) {
			*seconds = nil
		}
	}
	q := &row.Request{
		Ask: j.ask, Task: j.task, Fill: j.fill, Spare: j.spare, Replaces: j.replaces,
		Messages: len(j.request.Messages), Replayed: j.request.Body != nil, MaxTokens: j.request.MaxTokens,
		Span:        energy.Span{From: x.sent.Sub(s.epoch), To: x.read.Sub(s.epoch)},
		ChunkGapsUS: x.gapsUS(), ChunkBytes: x.sizes, FirstAnswerChunk: parts.firstAnswer,
		OutputSHA256: identity.Sum([]byte(output)), ThinkingBytes: len(thinking),
		TokenIDs: x.ids, LogprobEntries: x.entries, Report: r.report,
	}
	if len(x.sizes) > 0 {
		q.FirstChunkBytes = x.sizes[0]
	}
	if 2*len(x.sizes)+len(x.ids) > maxListed {
		q.ChunkBytes = nil
	}
	if r.err != nil {
		q.Error = plain.Clip(s.secrets.hide(fmt.Sprint(r.err)), 1000)
		if status, ok := errors.AsType[*StatusError](r.err); ok {
			q.HTTPStatus = status.Status
		}
	}
	if j.options > 0 {
		q.Choice = new(row.ReadAnswer(j.text, parts.answer, parts.tokens, j.options))
		q.Choice.Letters = slices.DeleteFunc(q.Choice.Letters, func(l row.Logprob) bool { return !finite(l.Logprob) })
	}
	var events []row.Event
	for _, text := range []row.Text{{SHA256: j.ask.PromptSHA256, Body: j.text}, {SHA256: q.OutputSHA256, Body: output}} {
		if !s.texts[text.SHA256] {
			s.texts[text.SHA256] = true
			events = append(events, row.Event{Text: &text})
		}
	}
	if !s.offer(append(events, row.Event{Request: q})...) {
		return nil, false
	}
	s.sent = append(s.sent, j)
	s.numbered[j.series()]++
	return q, true
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// checkpoint does the bookkeeping that must stay out of timed requests and energy windows.
func (s *supervisor) checkpoint(ctx context.Context) error {
	s.drain()
	s.writeErr = cmp.Or(s.writeErr, s.writer.Sync())
	return cmp.Or(context.Cause(ctx), s.writeFailure())
}

// drain journals what the meters and the guard saw meanwhile.
func (s *supervisor) drain() {
	if s.guard != nil {
		s.note(s.guard.drain()...)
	}
	if recorder := s.machine.recorder; recorder != nil {
		for samples := range slices.Chunk(recorder.Drain(), 4096) {
			s.offer(row.Event{Samples: samples})
		}
	}
}
