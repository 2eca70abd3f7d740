package runner

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

// measure runs the workloads.
func (s *supervisor) measure(ctx context.Context) error {
	s.enter(row.PhaseMeasure)
	runtime.GC() // now, and not in the middle of the first run
	type step struct {
		wanted bool
		kind   row.Workload
		run    func() error
	}
	spec, work := &s.spec, s.work
	windows := spec.Probes || s.wantsWindows(s.serving)
	s.live.expect(s.expected(windows))
	steps := []step{
		{len(work.main) > 0, work.mainKind(), func() error { return s.series(ctx, work.interleaved()) }},
		{windows, row.WorkloadDecode, func() error { return s.windows(ctx, workload.Decode, row.DecodeOnly) }},
		{windows, row.WorkloadPrefill, func() error { return s.windows(ctx, workload.Prefill, row.PrefillOnly) }},
		{spec.Probes, row.WorkloadTTFT, func() error { return s.series(ctx, work.probes(workload.TTFT, max(spec.Repeats, leastTTFTRuns))) }},
		{len(spec.Concurrency) > 0, row.WorkloadConcurrency, func() error { return s.concurrency(ctx) }},
	}
	for i := range work.tasks {
		steps = append(steps, step{true, row.WorkloadTask, func() error { return s.task(ctx, i) }})
	}
	for _, step := range steps {
		if !step.wanted {
			continue
		}
		s.posture(ctx, row.BeforeWorkload, step.kind)
		before := s.options.host.use(s.server.PIDs())
		if err := step.run(); err != nil {
			return err
		}
		if step.kind != row.WorkloadTask {
			if err := s.replaceLost(ctx, step.kind); err != nil {
				return err
			}
		}
		if use := s.options.host.use(s.server.PIDs()).since(before); use != nil {
			use.Workload = step.kind
			s.note(row.Event{HostUse: use})
		}
		s.posture(ctx, row.AfterWorkload, step.kind)
	}
	return nil
}

// series sends jobs one after another.
func (s *supervisor) series(ctx context.Context, jobs []job) error {
	for i, j := range jobs {
		s.progress(j.describe(), i+1, len(jobs))
		if _, err := s.ask(ctx, j); err != nil {
			return err
		}
		if err := s.checkpoint(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *supervisor) concurrency(ctx context.Context) error {
	next := 0
	for _, streams := range s.spec.Concurrency {
		for batch := range s.spec.Repeats {
			jobs := make([]job, streams)
			for i := range jobs {
				jobs[i] = s.work.probe(workload.Concurrent, next)
				jobs[i].ask.Repeat, jobs[i].ask.Streams = batch, streams
				next++
			}
			s.progress(jobs[0].describe(), batch+1, s.spec.Repeats)
			if _, err := s.ask(ctx, jobs...); err != nil {
				return err
			}
			if err := s.checkpoint(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// task asks each item once, in one window, however short that turns out.
func (s *supervisor) task(ctx context.Context, index int) error {
	jobs, name := s.work.items[index], "task "+s.work.tasks[index].Name
	s.progress(name, 1, len(jobs))
	from := s.mark()
	for i, j := range jobs {
		if i > 0 {
			s.progress(name, i+1, len(jobs))
		}
		if _, err := s.ask(ctx, j); err != nil {
			return err
		}
		s.drain()
	}
	s.window(row.Window{Purpose: row.TaskWork, Task: index, Span: energy.Span{From: from, To: s.mark()}})
	return s.checkpoint(ctx)
}

// windows runs a probe, each repeat in an energy window of its own, which
// further fresh prompts fill until it is long enough for its meters.
func (s *supervisor) windows(ctx context.Context, kind workload.ProbeKind, purpose row.Purpose) error {
	if first := s.work.probe(kind, 0); !s.spec.Probes && !s.fits(first) {
		s.finding(row.Finding{Code: row.CodeNotMeasured, Severity: row.Info, Path: "/energy", Cure: "Raise --ctx.",
			Message: fmt.Sprintf("%s does not fit the context of %d tokens, so its energy was not measured", first.describe(), s.plan.ContextTokens)})
		return nil
	}
	ids, repeats := s.waitedFor(s.serving), s.spec.Repeats
	filler := repeats // so the runs' own prompts never depend on timing
	for repeat := range repeats {
		j := s.work.probe(kind, repeat)
		// A run that only an energy window asked for is no part of the row's identity.
		j.fill = !s.spec.Probes
		s.progress(j.describe(), repeat+1, repeats)
		from := s.mark()
		for {
			replies, err := s.ask(ctx, j)
			if err != nil {
				return err
			}
			if replies[0].Error != "" || len(ids) == 0 || s.machine.recorder.Enough(from, s.spec.Thresholds.Energy, ids...) {
				break
			}
			j = s.work.probe(kind, filler)
			j.fill, j.extra = true, true
			filler++
		}
		s.window(row.Window{Purpose: purpose, Span: energy.Span{From: from, To: s.mark()}})
		if err := s.checkpoint(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *supervisor) fits(j job) bool {
	const template = 128
	tokens := j.tokens(s.plan.Tokenizer)
	return s.plan.ContextTokens == 0 || tokens+tokens/20+j.request.MaxTokens+template <= s.plan.ContextTokens
}

// wantsWindows reports whether the row measures energy per token unasked, given the cards that serve.
func (s *supervisor) wantsWindows(cards []string) bool {
	return len(s.waitedFor(cards)) > 0 || s.machine.ups != nil
}

// waitedFor names the sources for whose sake windows are made long enough:
// the serving cards, a UPS only if energy is required, and else the processors
// if the row asks for energy or probes.
func (s *supervisor) waitedFor(cards []string) []string {
	required := s.spec.requires(row.RequireEnergy)
	asked := required || s.spec.Probes
	if s.spec.Demo && !asked {
		return nil
	}
	var ids []string
	add := func(kind energy.Kind) {
		for _, source := range s.machine.sources(kind) {
			if kind != energy.Card || slices.Contains(cards, source.ID) {
				ids = append(ids, source.ID)
			}
		}
	}
	add(energy.Card)
	if required {
		add(energy.Box)
	}
	if asked && len(ids) == 0 {
		add(energy.CPU)
	}
	return ids
}

// idle waits until the draw has settled, and marks that window.
func (s *supervisor) idle(ctx context.Context, purpose row.Purpose, cards []string) {
	ids := s.waitedFor(cards)
	if len(ids) == 0 {
		return
	}
	s.progress("waiting for the idle draw to settle", 0, 0)
	recorder, rules := s.machine.recorder, s.spec.Thresholds.Energy
	sources := slices.DeleteFunc(recorder.Sources(), func(source energy.Source) bool { return !slices.Contains(ids, source.ID) })
	least := rules.LeastWindow(sources...)
	// A card keeps its clocks up for tens of seconds after its last work.
	span, _ := recorder.Settle(ctx, rules, least+min(8*least, 45*time.Second), ids...) // Derive judges whether it had
	s.window(row.Window{Purpose: purpose, Span: span})
	s.outlastWindow(ctx)
}

// outlastWindow waits for the readings that describe the last window's end,
// which come later from a sensor that gives a trailing mean.
func (s *supervisor) outlastWindow(ctx context.Context) {
	for _, source := range s.machine.recorder.Sources() {
		if source.Averaging > 0 {
			sleep(ctx, s.lastWindow+source.Averaging*3/2+2*source.Interval-s.now())
		}
	}
}

func (s *supervisor) mark() time.Duration {
	if s.machine.recorder == nil {
		return s.now()
	}
	return s.machine.recorder.Mark()
}

func (s *supervisor) window(w row.Window) {
	if s.machine.recorder != nil {
		s.lastWindow = w.Span.To
		s.note(row.Event{Window: &w})
	}
}
