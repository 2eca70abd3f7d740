package runner

import (
	"context"
	"slices"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/row"
)

// wantsWindows reports whether the row measures energy per token unasked.
func (s *site) wantsWindows() bool {
	return len(s.waitedFor()) > 0 || len(s.sources(energy.Box)) > 0
}

// waitedFor names the sources for whose sake windows are made long enough:
// the serving cards, the box only if energy is required, and else the processors
// if the row asks for energy or probes.
func (s *site) waitedFor() []string {
	required := s.spec.requires(row.RequireEnergy)
	asked := required || s.spec.Probes
	if s.spec.Demo && !asked {
		return nil
	}
	var ids []string
	add := func(kind energy.Kind) {
		for _, source := range s.sources(kind) {
			if kind != energy.Card || slices.Contains(s.serving, source.ID) {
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
func (s *site) idle(ctx context.Context, purpose row.Purpose) {
	ids := s.waitedFor()
	if len(ids) == 0 {
		return
	}
	s.log.progress("waiting for the idle draw to settle", 0, 0)
	recorder, rules := s.recorder, s.spec.Thresholds.Energy
	sources := slices.DeleteFunc(recorder.Sources(), func(source energy.Source) bool { return !slices.Contains(ids, source.ID) })
	least := rules.LeastWindow(sources...)
	// A card keeps its clocks up for tens of seconds after its last work.
	span, _ := recorder.Settle(ctx, rules, least+min(8*least, 45*time.Second), ids...) // Derive judges whether it had
	s.window(row.Window{Purpose: purpose, Span: span})
	s.outlastWindow(ctx)
}

// outlastWindow waits for the readings that describe the last window's end,
// which come later from a sensor that gives a trailing mean.
func (s *site) outlastWindow(ctx context.Context) {
	for _, source := range s.recorder.Sources() {
		if source.Averaging > 0 {
			s.log.clock.sleep(ctx, s.lastWindow+source.Averaging*3/2+2*source.Interval-s.log.now())
		}
	}
}

func (s *site) mark() time.Duration {
	if s.recorder == nil {
		return s.log.now()
	}
	return s.recorder.Mark()
}

func (s *site) window(w row.Window) {
	if s.recorder != nil {
		s.lastWindow = w.Span.To
		s.log.note(row.Event{Window: &w})
	}
}

// enough reports whether a window that began at from is long enough for its meters.
func (s *site) enough(from time.Duration) bool {
	ids := s.waitedFor()
	return len(ids) == 0 || s.recorder.Enough(from, s.spec.Thresholds.Energy, ids...)
}
