package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/tokenize"
)

// hurry is the time for each step of closing a row that did not reach its end.
const hurry = 5 * time.Second

// close reads everything again and stops the engine. It always runs. Unless
// orderly, the engine may be hung or harmful: it is killed first and asked nothing.
func (s *supervisor) close(ctx context.Context, orderly, measured bool) {
	defer s.stopMeters(ctx, measured)
	if !s.begun {
		return
	}
	s.enter(row.PhaseClose)
	s.progress("closing", 0, 0)
	s.drain()
	pids := s.server.PIDs()
	if orderly && s.loaded {
		s.farewell(ctx, measured, pids)
	}
	if s.box != nil {
		s.stopEngine(ctx, orderly, measured, pids)
	}
	if !measured {
		// No figure stands, and whoever sent a signal will not wait for a large model to be hashed.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, hurry)
		defer cancel()
	}
	s.readSource(ctx, row.AtClose)
	if pins, err := identity.Recheck(ctx, s.pins, s.hashing("hashing again")); err == nil {
		s.note(row.Event{Pins: &row.Pins{When: row.AtClose, Files: pins}})
	}
}

// farewell asks the engine its last questions, and has it unload.
func (s *supervisor) farewell(ctx context.Context, measured bool, pids []int) {
	limit := hurry
	if measured {
		limit = 2 * seconds(s.spec.Guard.SilenceSeconds)
	}
	asking, cancel := s.pulse.within(ctx, limit, context.DeadlineExceeded)
	defer cancel()
	if err := s.claim(asking, row.AtClose); err != nil {
		if measured {
			s.finding(row.NewFinding(row.CodeEngineFailed, row.Error, "/state", fmt.Sprintf("the engine did not answer at the close: %v%s", err, s.logTail())))
		}
		return
	}

	if paths, err := identity.Mapped(pids); err == nil && measured {
		files := make([]identity.File, len(paths))
		for i, path := range paths {
			files[i] = identity.File{Role: row.RoleLibrary, Path: path, Cacheable: true}
		}
		if pins, err := identity.PinFiles(ctx, files, s.hashing("hashing mapped libraries")); err == nil {
			s.note(row.Event{Pins: &row.Pins{When: row.AtClose, Mapped: true, Files: pins}})
		}
	}
	unloading, cancel := s.pulse.within(ctx, min(limit, time.Minute, seconds(s.spec.Guard.SilenceSeconds)), context.DeadlineExceeded)
	defer cancel()
	if err := s.engine.Unload(unloading, s.server); err != nil && measured {
		s.finding(row.NewFinding(row.CodeEngineFailed, row.Warning, "/state", fmt.Sprint("the engine did not unload the model: ", err)))
	}
}

func (s *supervisor) stopEngine(ctx context.Context, orderly, measured bool, pids []int) {
	if orderly {
		grace := hurry
		if measured {
			grace = 30 * time.Second
		}
		stopping, cancel := context.WithTimeout(ctx, min(grace, seconds(s.spec.Guard.SilenceSeconds)))
		s.box.Stop(stopping)
		cancel()
	}
	s.box.Kill()
	s.note(row.Event{Exit: new(s.box.Exit())})
	if s.unfenced == "" {
		s.note(row.Event{Fences: &row.Fences{When: row.AtClose, Proofs: s.box.Prove(ctx)}})
	}
	if err := s.box.Close(); err != nil {
		s.finding(row.NewFinding(row.CodeEngineFailed, row.Warning, "/state", fmt.Sprint("the sandbox did not close cleanly: ", err)))
	}

	// A driver frees a dead process's memory a moment later.
	before := s.journal[slices.IndexFunc(s.journal, func(e row.Event) bool { return e.Posture != nil })].Posture.Snapshot
	for try := range 25 {
		state := residency.Released(before, s.machine.posture(ctx).Snapshot, s.machine.cards, pids).State
		// Unknown may be a board that is still freeing, or a driver that will never say.
		if state != residency.ReleaseHeld && (state != residency.ReleaseUnknown || len(s.machine.cards) == 0 || try >= 5) {
			break
		}
		sleep(ctx, 200*time.Millisecond)
	}
	s.posture(ctx, row.AfterUnload, "")
}

func (s *supervisor) stopMeters(ctx context.Context, measured bool) {
	if recorder := s.machine.recorder; recorder != nil {
		if measured {
			s.outlastWindow(ctx)
		}
		recorder.Stop()
	}
	s.drain()
}

// seal recounts, and turns the journal into a bundle.
func (s *supervisor) seal(ctx context.Context) (*row.Row, error) {
	s.phase = row.PhaseDerive
	s.progress("recounting", 0, 0)
	if err := s.folder.handOver(s.writer, s.secrets.hideSaid); err != nil {
		s.finding(lostLog(err))
	}

	if len(s.texts) > 0 {
		recount := &row.Recount{Error: "the arm has no vocabulary for this model"}
		err := s.plan.TokenizerError
		if s.plan.Tokenizer != nil {
			recount, err = row.CountTokens(ctx, s.journal, s.plan.Tokenizer)
		}
		if err != nil {
			recount = &row.Recount{Error: err.Error(), Unsupported: errors.Is(err, tokenize.ErrUnsupported)}
		}
		s.note(row.Event{Recount: recount})
	}
	return s.writer.Seal(ctx, views()...)
}

func lostLog(err error) row.Finding {
	return row.NewFinding(row.CodeWriteFailed, row.Warning, "", fmt.Sprint("an engine log was lost: ", err))
}
