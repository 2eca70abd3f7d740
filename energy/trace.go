package energy

import (
	"slices"
	"time"
)

// Values beyond these come from no sensor, and count as unreadable. They keep
// every sum finite.
const (
	mostWatts  = 1e6
	mostJoules = 1e15
)

// mostSummed is the most sources that one window adds up.
const mostSummed = 256

// Trace is recorded samples, ready to be asked for windows. It never changes,
// and is safe for concurrent use.
type Trace struct {
	order  []*track
	tracks map[string]*track
}

// track is one source's part of a trace.
type track struct {
	Source
	renewed          series // only the times matter
	watts, counter   series
	readable, failed series // only the times matter
	problem          string // the least of the errors, so that order does not matter
	measured         bool   // the refresh is what the readings show
}

// NewTrace indexes samples, which may come in any order. It ignores samples of
// unlisted sources, and counts impossible values as unreadable polls.
func NewTrace(sources []Source, samples []Sample) *Trace {
	t := &Trace{tracks: make(map[string]*track, len(sources))}
	for _, s := range sources {
		if t.tracks[s.ID] == nil {
			t.tracks[s.ID] = &track{Source: s}
			t.order = append(t.order, t.tracks[s.ID])
		}
	}
	for _, s := range samples {
		if k := t.tracks[s.Source]; k != nil && s.At >= -farthest && s.At <= farthest {
			k.add(s)
		}
	}
	for _, k := range t.order {
		k.watts, k.counter = newSeries(k.watts), newSeries(k.counter)
		k.readable, k.failed, k.renewed = newSeries(k.readable), newSeries(k.failed), newSeries(k.renewed)
	}
	return t
}

func (k *track) add(s Sample) {
	at := s.At.Seconds()
	hasWatts, hasCounter := possible(s.Watts, mostWatts), possible(s.CounterJoules, mostJoules)
	if hasWatts {
		// A trailing mean describes the middle of its period.
		k.watts = append(k.watts, point{t: at - k.averaging()/2, v: *s.Watts})
	}
	if hasWatts && s.Renewed {
		k.renewed = append(k.renewed, point{t: at})
	}
	if hasCounter {
		k.counter = append(k.counter, point{t: at, v: *s.CounterJoules})
	}
	if hasWatts || hasCounter {
		k.readable = append(k.readable, point{t: at})
		return
	}
	k.failed = append(k.failed, point{t: at})
	if s.Error != "" && (k.problem == "" || s.Error < k.problem) {
		k.problem = s.Error
	}
}

func (k *track) averaging() float64 { return min(max(k.Averaging, 0), time.Hour).Seconds() }

func possible(v *float64, most float64) bool { return v != nil && *v >= 0 && *v <= most }

// IDs lists the sources of one kind.
func (t *Trace) IDs(kind Kind) []string {
	var ids []string
	for _, k := range t.order {
		if k.Kind == kind {
			ids = append(ids, k.ID)
		}
	}
	return ids
}

// choose returns the named tracks in the trace's order, or why they have no sum.
func (t *Trace) choose(ids []string) ([]*track, []Fault) {
	if len(ids) == 0 {
		ids = t.IDs(Card)
	}
	if len(ids) == 0 {
		return nil, []Fault{fault(NoMeter, "", "No GPU was metered.")}
	}
	if len(ids) > mostSummed {
		return nil, []Fault{fault(NoMeter, "", "A window adds up at most %d sources, not %d.", mostSummed, len(ids))}
	}
	for _, id := range ids {
		if t.tracks[id] == nil {
			return nil, []Fault{fault(NoMeter, id, "No meter has this source.")}
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(t.order), func(k *track) bool { return !slices.Contains(ids, k.ID) })
	if slices.ContainsFunc(chosen, func(k *track) bool { return (k.Kind == Box) != (chosen[0].Kind == Box) }) {
		return nil, []Fault{fault(NoMeter, "", "A whole machine's meter already includes its GPUs and processors; ask for it in a window of its own.")}
	}
	return chosen, nil
}

// Window measures the named sources over a span, or every card if none is
// named. A box cannot be added to sources of another kind.
func (t *Trace) Window(span Span, rules Rules, sourceIDs ...string) Window {
	w, _ := t.window(span, rules, sourceIDs)
	return w
}

// Idle is [Trace.Window] for a span in which nothing should be running. It is
// also withheld if the draw had not settled.
func (t *Trace) Idle(span Span, rules Rules, sourceIDs ...string) Window {
	w, power := t.window(span, rules, sourceIDs)
	if power == nil || w.Seconds < rules.LeastSeconds {
		return w
	}
	from, third := span.From.Seconds(), w.Seconds/3
	var means []float64
	for i := range 3 {
		start := from + float64(i)*third
		means = append(means, power.integral(start, start+third)/third)
	}
	mean := (means[0] + means[1] + means[2]) / 3
	if slices.Max(means)-slices.Min(means) <= rules.driftWatts(mean) {
		return w
	}
	return w.with(fault(IdleUnsettled, "",
		"The draw was %.4g W, %.4g W and %.4g W in the thirds of the idle window; wait longer, or stop what else is running.",
		means[0], means[1], means[2]))
}

// window also returns the summed power, if every source was sampled in the span.
func (t *Trace) window(span Span, rules Rules, ids []string) (Window, series) {
	w := Window{Span: span, Seconds: span.Seconds()}
	tracks, faults := t.choose(ids)
	var powers []series
	for _, k := range tracks {
		m := k.measure(span, rules)
		w.Sources = append(w.Sources, SourceWindow{k.ID, m.Figures})
		faults = append(faults, m.Faults...)
		if m.power != nil {
			powers = append(powers, m.power)
		}
	}
	var power series
	if len(powers) > 0 && len(powers) == len(tracks) {
		from, to := span.From.Seconds(), span.To.Seconds()
		power = sum(powers, from, to)
		low, high := power.extremes(from, to)
		w.MinWatts, w.PeakWatts = &low, &high
	}
	w.addCounts()
	if len(faults) == 0 {
		w.addJoules()
	}
	w.Figures = w.Figures.with(faults...)
	return w, power
}

// sum adds series at every time in a span at which one of them has a point.
func sum(parts []series, from, to float64) series {
	total := series{{t: from}, {t: to}}
	for _, part := range parts {
		for _, p := range part.within(from, to) {
			total = append(total, point{t: p.t})
		}
	}
	total = newSeries(total)
	for _, part := range parts {
		for i := range total {
			total[i].v += part.at(total[i].t)
		}
	}
	return total
}

func (w *Window) addCounts() {
	weakest := []Method{Counter, Integrated, Estimated}
	for _, s := range w.Sources {
		w.Samples += s.Samples
		w.UnreadablePolls += s.UnreadablePolls
		w.ValueChanges += s.ValueChanges
		if slices.Index(weakest, s.Method) > slices.Index(weakest, w.Method) {
			w.Method = s.Method
		}
		w.RefreshSeconds, w.DisagreeShare = max(w.RefreshSeconds, s.RefreshSeconds), max(w.DisagreeShare, s.DisagreeShare)
		if m := s.MedianChangeSeconds; m != nil && (w.MedianChangeSeconds == nil || *m > *w.MedianChangeSeconds) {
			w.MedianChangeSeconds = new(*m)
		}
	}
}

// addJoules sums sources that are all verified.
func (w *Window) addJoules() {
	var joules, doubt, integrated float64
	compared := 0
	for _, s := range w.Sources {
		joules += *s.Joules
		doubt += *s.DoubtJoules
		if s.IntegratedJoules != nil {
			integrated += *s.IntegratedJoules
			compared++
		}
	}
	if compared == len(w.Sources) {
		w.IntegratedJoules = &integrated
	}
	w.setJoules(joules, doubt, w.Seconds)
}
