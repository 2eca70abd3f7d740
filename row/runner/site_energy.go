package runner

import (
	"context"
	"slices"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

const (
	// workingState is the slowest performance state in which cards compute.
	workingState = 2
	// restingShare is the most of its limit that a card draws at rest.
	restingShare = 0.25
)

// wantsWindows reports whether the row measures energy per token unasked.
func (s *site) wantsWindows() bool {
	return len(s.waitedFor()) > 0 || len(s.sources(energy.Box)) > 0
}

// waitedFor names the sources for whose sake windows are made long enough:
// the serving cards, the box unless it is too slow, and else the processors
// if the row asks for energy or probes.
func (s *site) waitedFor() []string {
	required := s.spec.requires(row.RequireEnergy)
	asked := required || s.spec.Probes
	if s.spec.Demo && !asked && len(s.spec.Meter) == 0 {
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
	if box := s.box(); box != nil {
		ids = append(ids, box.ID)
	}
	if asked && len(ids) == 0 {
		add(energy.CPU)
	}
	return ids
}

// idle waits until the draw has settled, and marks that window.
func (s *site) idle(ctx context.Context, purpose row.Purpose) {
	if purpose == row.IdleResident {
		s.guard.look(ctx)
	}
	ids := s.waitedFor()
	if len(ids) == 0 {
		return
	}
	s.log.progress("waiting for the idle draw to settle", 0, 0)
	recorder, rules := s.recorder, s.energyRules()
	sources := slices.DeleteFunc(recorder.Sources(), func(source energy.Source) bool { return !slices.Contains(ids, source.ID) })
	least := rules.LeastWindow(sources...)
	// A card keeps its clocks up for tens of seconds after its last work.
	patience, began := min(8*least, 45*time.Second), s.log.now()
	for !s.restless && s.awake(ctx) && s.log.clock.sleep(ctx, waitInterval) {
		s.restless = s.log.now()-began >= patience
	}
	w := row.Window{Purpose: purpose}
	for try := 0; try < 2; try++ { // again if the state changed meanwhile
		before := s.performanceState(s.usage(ctx))
		w.Span, _ = recorder.Settle(ctx, rules, least+max(patience-(s.log.now()-began), min(patience, 3*least)), ids...) // Derive judges whether it had
		if w.PerformanceState = s.performanceState(s.usage(ctx)); before == nil || w.PerformanceState == nil || *before == *w.PerformanceState {
			break
		}
		w.PerformanceState = nil
	}
	w.Awake, s.rested = s.awake(ctx), w.PerformanceState != nil && *w.PerformanceState > workingState
	s.window(w)
	s.outlastWindow(ctx)
}

func (s *site) energyRules() energy.Rules { return s.spec.Thresholds.Energy.Or(energy.DefaultRules()) }

// awake reports whether a serving card still has its clocks up: it is in a faster state than before
// the engine ran, or in a working one at a draw that no resting card has.
func (s *site) awake(ctx context.Context) bool {
	return slices.ContainsFunc(s.usage(ctx).Cards, func(c residency.Card) bool {
		if !slices.Contains(s.serving, c.UUID) || c.PerformanceState == nil || *c.PerformanceState > workingState {
			return false
		}
		was, _ := s.before.Card(c.UUID)
		draw, limit := c.PowerDrawWatts, c.EnforcedPowerLimitWatts
		return s.rested || was.PerformanceState != nil && *was.PerformanceState > workingState || draw != nil && limit != nil && *draw > restingShare**limit
	})
}

// performanceState gives the fastest state among the serving cards, or nil.
func (s *site) performanceState(snapshot residency.Snapshot) (fastest *int) {
	for _, c := range snapshot.Cards {
		if state := c.PerformanceState; slices.Contains(s.serving, c.UUID) && state != nil && (fastest == nil || *state < *fastest) {
			fastest = state
		}
	}
	return fastest
}

// outlastWindow waits for the readings that describe the last window's end,
// which come later from a sensor that gives a trailing mean. A box's meter that gives no figure holds nothing up.
func (s *site) outlastWindow(ctx context.Context) {
	box := s.box()
	for _, source := range s.recorder.Sources() {
		if source.Averaging > 0 && (source.Kind != energy.Box || box != nil && box.ID == source.ID) {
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
	return len(ids) == 0 || s.recorder.Enough(from, s.energyRules(), ids...)
}
