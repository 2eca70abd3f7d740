package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/sandbox"
)

// launch starts the engine behind its fences, and waits until the model can serve.
func (s *supervisor) launch(ctx context.Context) error {
	s.enter(row.PhaseLaunch)
	if s.spec.URL == "" {
		// Most engines load as they start, so this is the last moment without the model.
		s.idle(ctx, row.IdleBeforeLoad, s.machine.cards)
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	s.progress("starting the engine", 0, 0)
	s.guard.setLoading(true)
	defer s.guard.setLoading(false)
	if s.spec.URL == "" {
		if err := s.start(ctx); err != nil {
			return err
		}
	}
	s.begun = true
	s.guard.watch(s.server.pids, s.box)

	s.enter(row.PhaseLoad)
	s.progress("loading the model", 0, 0)
	limit := seconds(s.spec.Guard.ReadySeconds)
	waiting, cancel := s.pulse.within(ctx, limit, context.DeadlineExceeded)
	defer cancel()
	from := s.now()
	if err := s.engine.Ready(waiting, s.server); err != nil {
		if waiting.Err() != nil && ctx.Err() == nil {
			return stopf(row.CodeGuardTripped, "the engine was not ready within %s (ready_s): %v%s", limit, err, s.logTail())
		}
		return s.blame(ctx, err)
	}
	s.loaded = true
	s.note(row.Event{Ready: &energy.Span{From: from, To: s.now()}})
	return nil
}

func (s *supervisor) start(ctx context.Context) error {
	log, err := os.OpenFile(s.folder.log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return stopf(row.CodeWriteFailed, "%v", err)
	}
	defer log.Close()
	config := sandbox.Config{
		Argv: s.plan.Command, Env: s.environment(), Dir: cmp.Or(s.plan.Dir, s.folder.scratch()),
		Inputs: slices.Concat(s.plan.Inputs, s.spec.Inputs, []string{s.folder.inputs()}), Scratch: s.folder.scratch(),
		Stdout: log, Stderr: log, Unfenced: s.unfenced != "",
	}
	for _, f := range s.plan.Files {
		config.Inputs = append(config.Inputs, f.Path)
	}
	if s.spec.Source != "" {
		config.Inputs = append(config.Inputs, s.spec.Source)
	}
	for _, fence := range []sandbox.Fence{sandbox.NetNS, sandbox.IPFilter} {
		if s.spec.requires(row.Requirement(fence)) {
			config.Require = append(config.Require, fence)
		}
	}

	box, err := sandbox.Start(ctx, config)
	if refused, ok := errors.AsType[*sandbox.RefusedError](err); ok {
		why := stopf(row.CodeFenceOpen, "")
		why.finding.Message, why.finding.Cure = s.noSandbox(refused)
		return why
	}
	if err != nil {
		return err
	}
	s.box = box
	s.server.dial, s.server.log = box.Dial, s.folder.log()
	s.server.pids = func() []int {
		pids, _ := box.PIDs() // none once the engine has ended
		return pids
	}
	if s.unfenced == "" {
		s.note(row.Event{Fences: &row.Fences{When: row.AtStart, Proofs: box.Proofs()}})
	}
	s.note(row.Event{Launch: &row.Launch{SandboxCommand: box.Argv(), PID: box.PID(), Unfenced: s.unfenced}})
	return nil
}

// load warms the engine up, and stops a row that could no longer be valid.
func (s *supervisor) load(ctx context.Context) error {
	s.progress("warming up", 0, 0)
	replies, err := s.ask(ctx, s.work.probe(workload.WarmUp, 0))
	if err != nil {
		return err
	}
	if warmUp := replies[0]; warmUp.HTTPStatus != 0 {
		return fmt.Errorf("the engine refused the warm-up: %s", warmUp.Error)
	}
	// The short prompt has shown what the template adds; in a long one, a tokenizer's small differences would hide that.
	if long, needed := s.work.longWarmUp(s.plan.Tokenizer); needed {
		if _, err := s.ask(ctx, long); err != nil {
			return err
		}
	}
	if err := s.claim(ctx, row.AtReady); err != nil {
		return s.blame(ctx, err)
	}
	r, err := s.soFar()
	if err != nil {
		return err
	}
	if s.spec.URL != "" {
		if err := s.lockHeld(ctx); err != nil {
			return err
		}
		s.noteUnlocked()
	}
	s.serving = r.Energy.Cards
	s.idle(ctx, row.IdleResident, s.serving)
	return s.checkpoint(ctx)
}

// claim records what the engine says of itself, and what the cards show at that moment.
func (s *supervisor) claim(ctx context.Context, when row.Moment) error {
	limit := seconds(s.spec.Guard.SilenceSeconds)
	asking, cancel := s.pulse.within(ctx, limit, stopf(row.CodeGuardTripped, "the engine did not answer for %s (silence_s)", limit))
	defer cancel()
	claim, err := s.engine.Claim(asking, s.server)
	if err != nil {
		return cmp.Or(context.Cause(asking), err)
	}
	claim.When, claim.Residency.Verdict = when, cmp.Or(claim.Residency.Verdict, residency.Unknown)
	s.secrets.hideIn(&claim)
	if err := checkDetail(claim.Detail); err != nil {
		claim.Detail = nil
		s.finding(row.Finding{Code: row.CodeSettingUnread, Severity: row.Warning, Path: "/engine",
			Message: fmt.Sprint("the engine's own details were left out: ", err)})
	}
	s.note(row.Event{Claim: &claim.Claim})
	s.finding(claim.Findings...)
	s.posture(ctx, when, "")
	if when == row.AtReady {
		return s.pin(ctx, when, claim.Files)
	}
	return nil
}

// checkDetail refuses what would make the journal unreadable, and so the bundle unsealable.
func checkDetail(detail []byte) error {
	if detail == nil {
		return nil
	}
	duplicates, err := jsontree.Check(detail, jsontree.Limits{MaxBytes: 8 << 20, MaxDepth: 24, MaxValues: 1 << 17})
	if err == nil && len(duplicates) > 0 {
		err = fmt.Errorf("duplicate key %q", duplicates[0].Key)
	}
	return err
}

// blame gives a dying engine a moment to be seen dead, since its exit explains
// more than the broken connection that came first.
func (s *supervisor) blame(ctx context.Context, err error) error {
	if s.box != nil {
		select {
		case <-s.box.Done():
			err = s.engineEnded(s.box)
		case <-ctx.Done():
		case <-time.After(300 * time.Millisecond):
		}
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (s *supervisor) engineEnded(box *sandbox.Box) *stop {
	return stopf(row.CodeEngineFailed, "the engine ended by itself, with %s%s", box.Exit(), s.logTail())
}

// logTail gives the engine's last words, to follow a message.
func (s *supervisor) logTail() string {
	info, err := os.Stat(s.folder.log())
	if err != nil {
		return ""
	}
	tail := (&Server{log: s.folder.log()}).Log(max(info.Size()-4096, 0))
	lines := strings.FieldsFunc(s.secrets.hideSaid(string(tail)), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) == 0 {
		return ""
	}
	lines = lines[max(len(lines)-3, 0):]
	for i, line := range lines {
		lines[i] = plain.Clip(plain.Text(strings.TrimSpace(line)), 240)
	}
	return "; its log ends: " + strings.Join(lines, " | ")
}
