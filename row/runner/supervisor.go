package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
)

// supervisor takes one row through its phases. Its parts do the work.
type supervisor struct {
	meterSecrets []string

	spec    *Spec // resolved, and shared by the parts
	command []string
	arm     *arm
	pins    *pinner

	log      *rowLog
	site     *site
	target   target
	schedule *schedule

	peakRAM int64
}

// An ending says how far a row got, and so how much care its close can take.
type ending int

const (
	broken   ending = iota // The engine may be hung or harmful: it is killed first, and asked nothing.
	stopped                // A signal or a failed check ended the row.
	measured               // All was measured.
)

// hurry is the time for each step of closing a row that did not reach its end.
const hurry = 5 * time.Second

// conduct takes the row from its preflight to its end event.
func (s *supervisor) conduct(outer context.Context) {
	ctx, cancel := context.WithCancelCause(outer)
	defer cancel(nil)
	limit := seconds(s.spec.Guard.RuntimeSeconds)
	defer s.log.clock.afterFunc(limit, func() {
		cancel(stopf(row.CodeGuardTripped, "the row ran for longer than its limit of %s (runtime_s)", limit))
	})()

	err := s.preflight(ctx)
	if err == nil {
		s.site.watch(ctx, cancel)
		for _, phase := range []func(context.Context) error{s.launch, s.load, s.measure} {
			if err = cmp.Or(err, s.log.failure()); err == nil {
				err = phase(ctx)
			}
		}
		s.site.guard.stop(context.WithoutCancel(ctx), err == nil)
	}
	// What ended the context explains the errors that followed from it. But once
	// all is measured, only a trip counts: a signal leaves the row as it is.
	if _, tripped := errors.AsType[*stop](context.Cause(ctx)); tripped || err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}

	how, end := measured, row.End{State: row.Ended, LastPhase: row.PhaseDone}
	if err = cmp.Or(err, s.log.failure()); err != nil {
		how, end = s.explain(outer, err), row.End{State: row.Aborted, LastPhase: s.log.phase}
	}
	// The load begins once the engine was started, or is asked to load.
	if s.log.phase == row.PhaseLoad || s.log.phase == row.PhaseMeasure {
		s.close(context.WithoutCancel(ctx), how)
	} else {
		end.State = row.Refused
	}
	s.site.stopMeters(context.WithoutCancel(ctx), how)
	s.log.note(row.Event{End: &end})
}

// explain records why a row stopped early.
func (s *supervisor) explain(outer context.Context, err error) ending {
	why, ok := errors.AsType[*stop](err)
	switch {
	case ok:
	case errors.Is(err, errVoid):
		return stopped
	case outer.Err() != nil:
		why = stopf(row.CodeInterrupted, "the row was stopped during %s: %v", s.log.phase, context.Cause(outer))
	default:
		why = stopf(row.CodeEngineFailed, "during %s: %v%s", s.log.phase, err, s.arm.server.logTail())
	}
	s.log.finding(why.finding)
	if outer.Err() != nil && errors.Is(err, context.Cause(outer)) {
		return stopped
	}
	return broken
}

// preflight makes every observation that needs no engine, and only then asks
// whether the row may go on, so that all failures are listed at once.
func (s *supervisor) preflight(ctx context.Context) error {
	spec, plan := s.spec, s.arm.plan
	s.log.begin(&row.Start{
		Schema: row.JournalSchema, Rules: row.RulesVersion, ID: spec.ID, Kind: plan.Kind, Label: spec.Label, Simulated: plan.Simulated,
		Require: spec.Require, Thresholds: spec.Thresholds, Host: identity.ReadHost(), WorkDir: s.site.folder.path,
		Tags: s.log.secrets.hideAll(pairs(spec.Tag)), LeastPauseSeconds: leastPause.Seconds(),
		Harness: row.Harness{Program: identity.Self(), Command: s.log.secrets.hideAll(s.command)},
	}, s.planned(), plan.Findings)
	s.arm.counter.warn(s.log)
	if err := s.pins.open(ctx); err != nil {
		return err
	}
	s.site.inspect(ctx, plan)
	s.target.inspect(s.pins.pins)
	_, err := s.log.soFar()
	return cmp.Or(context.Cause(ctx), err)
}

// planned gives the resolved spec as the row records it.
func (s *supervisor) planned() *row.Plan {
	spec, plan, hide := s.spec, s.arm.plan, s.log.secrets.hideAll
	p := &row.Plan{
		Model: plan.Model, ExpectedGPUBytes: plan.ExpectedGPUBytes, WantsGPU: plan.WantsGPU,
		Options: row.Options{
			ContextTokens: spec.ContextTokens, MaxTokens: spec.MaxTokens, Threads: spec.Threads, Think: spec.Think,
			ThinkLevel: spec.ThinkLevel, FlashAttention: spec.FlashAttention, KVType: spec.KVType, Batch: spec.Batch,
			EngineArgs: hide(spec.EngineArgs), Env: hide(pairs(spec.Env)),
		},
		Ceiling: spec.Ceiling, Guard: spec.Guard,
	}
	for _, l := range plan.Lines {
		p.Lines = append(p.Lines, row.Line{Name: l.Name, Text: hide([]string{l.Text})[0]})
	}
	s.schedule.work.describe(p)
	s.target.describe(p)
	return p
}

// launch starts the engine behind its fences.
func (s *supervisor) launch(ctx context.Context) error {
	s.log.enter(row.PhaseLaunch)
	err := s.target.start(ctx)
	if err == nil {
		s.log.enter(row.PhaseLoad)
	}
	return err
}

// load waits until the model can serve, warms it up, and stops a row that could no longer be valid.
func (s *supervisor) load(ctx context.Context) error {
	s.log.progress("loading the model", 0, 0)
	from := s.log.now()
	if err := s.arm.await(ctx); err != nil {
		return err
	}
	s.site.guard.setLoading(false)
	s.log.note(row.Event{Ready: &energy.Span{From: from, To: s.log.now()}})
	if err := s.schedule.warmUp(ctx); err != nil {
		return err
	}
	files, err := s.arm.claim(ctx, row.AtReady)
	if err != nil {
		return s.arm.cause(ctx, err)
	}
	s.site.posture(ctx, row.AtReady, "")
	s.readRAM()
	if err := s.pins.add(ctx, row.AtReady, files); err != nil {
		return err
	}
	r, err := s.log.soFar()
	if err == nil {
		err = s.target.loaded(ctx)
	}
	if err != nil {
		return err
	}
	s.site.serving = r.Energy.Cards
	s.site.idle(ctx, row.IdleResident)
	return s.schedule.checkpoint(ctx)
}

// measure runs the workloads.
func (s *supervisor) measure(ctx context.Context) error {
	s.log.enter(row.PhaseMeasure)
	runtime.GC() // now, and not in the middle of the first run
	for _, w := range s.schedule.begin() {
		if err := s.site.during(ctx, w.Kind, func() error { return s.schedule.run(ctx, w) }); err != nil {
			return err
		}
		s.readRAM()
	}
	return nil
}

// readRAM keeps the most that the engine has held. The kernel's peaks count only for a launched one: another's may be from before the row.
func (s *supervisor) readRAM() {
	held, peak := identity.ResidentBytes(s.arm.server.PIDs())
	if s.arm.server.Launched() {
		held = peak
	}
	s.peakRAM = max(s.peakRAM, held)
}

// close reads everything again and stops the engine.
func (s *supervisor) close(ctx context.Context, how ending) {
	s.log.enter(row.PhaseClose)
	s.log.progress("closing", 0, 0)
	s.site.drain()
	if s.peakRAM > 0 {
		s.log.note(row.Event{RAMUse: &row.RAMUse{PeakBytes: s.peakRAM}})
	}
	pids := s.arm.server.PIDs()
	if how != broken && s.arm.ready && s.arm.lastClaim(ctx, how) {
		s.site.posture(ctx, row.AtClose, "")
		if how == measured {
			s.pins.mapped(ctx, pids)
		}
		s.arm.unload(ctx, how)
	}
	s.target.stop(ctx, how, pids)
	if how != measured {
		// No figure stands, and whoever sent a signal will not wait for a large model to be hashed.
		var cancel context.CancelFunc
		ctx, cancel = s.log.clock.within(ctx, hurry, context.DeadlineExceeded)
		defer cancel()
	}
	s.pins.close(ctx)
}

// seal recounts, and turns the journal into a bundle.
func (s *supervisor) seal(ctx context.Context) (*row.Row, error) {
	log := s.log
	log.phase = row.PhaseDerive
	log.progress("recounting", 0, 0)
	if err := s.site.folder.handOver(log.writer, log.secrets.hide); err != nil {
		log.finding(lostLog(err))
	}
	if len(s.schedule.sent) > 0 {
		log.note(row.Event{Recount: s.arm.counter.recount(ctx, log.events)})
	}
	return log.writer.Seal(ctx, views()...)
}

func lostLog(err error) row.Finding {
	return row.NewFinding(row.CodeWriteFailed, row.Warning, "", fmt.Sprint("an engine log was lost: ", err))
}

func (s *supervisor) release() {
	s.target.release()
	s.site.close()
	s.log.clock.stop()
}
