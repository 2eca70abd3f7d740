package energy

import (
	"context"
	"slices"
	"time"
)

const (
	// longestStretch is how many least windows Enough will ask for.
	longestStretch = 12
	// settleChecks is how often in a least window Settle looks at the draw.
	settleChecks = 20
)

// Window waits for samples past to, and measures the span under the default
// rules. With no source named it sums the cards; failing those, the processors;
// failing those, the box.
func (r *Recorder) Window(ctx context.Context, from, to time.Duration, sourceIDs ...string) Window {
	ids, sources := r.choose(sourceIDs)
	r.sleep(ctx, to+trailing(sources)-time.Since(r.epoch))
	r.Sync(ctx)
	span, rules := Span{from, to}, DefaultRules()
	return r.trace(span, rules, ids).Window(span, rules, ids...)
}

// Enough reports whether work that began at from has gone on long enough to
// measure: for the least window, and then until the doubt is within half of its
// limit, which leaves room for the closing edge. It gives up asking for more at
// twelve times the least window, and at once for a source that is not being
// read. Sources are chosen as by [Recorder.Window].
func (r *Recorder) Enough(from time.Duration, rules Rules, sourceIDs ...string) bool {
	ids, sources := r.choose(sourceIDs)
	now, least := time.Since(r.epoch), rules.LeastWindow(sources...)
	if len(sources) == 0 || (now-from)/longestStretch >= least {
		return true
	}
	if now-from < least {
		return false
	}
	for _, k := range r.trace(Span{from, now}, rules, ids).order {
		if len(k.readable) == 0 {
			continue
		}
		last := duration(k.readable[len(k.readable)-1].t)
		if (now - last).Seconds() > max(patience.Seconds(), rules.gap(k.Source)) {
			continue
		}
		if len(k.counter) == 0 {
			last -= k.Averaging / 2
		}
		m := k.measure(Span{from, last}, rules)
		if m.Samples < rules.LeastSamples || m.doubt() > rules.DoubtShare/2*m.joules {
			return false
		}
	}
	return true
}

// Settle waits until the draw has been steady for a least window, and returns
// that span for [Trace.Idle]. If the limit passes or ctx ends first, it returns
// the latest span and false. Sources are chosen as by [Recorder.Window].
func (r *Recorder) Settle(ctx context.Context, rules Rules, limit time.Duration, sourceIDs ...string) (Span, bool) {
	ids, sources := r.choose(sourceIDs)
	start, least := r.Mark(), rules.LeastWindow(sources...)
	if len(sources) == 0 {
		return Span{start, start}, false
	}
	// A sensor that averages describes a moment only later, so the span ends that much before now.
	lag := trailing(sources)
	for wait := least + lag; ; wait = max(least/settleChecks, breather) {
		awake := r.sleep(ctx, min(wait, limit-(time.Since(r.epoch)-start)))
		now := time.Since(r.epoch)
		end := max(start, now-lag)
		span := Span{max(start, end-least), end}
		r.Sync(ctx)
		idle := r.trace(span, rules, ids).Idle(span, rules, ids...)
		// Waiting mends neither a dead meter nor one that contradicts itself.
		dead := idle.PeakWatts == nil
		steady := !dead && !idle.Has(IdleUnsettled) && !idle.Has(WindowShort) && !idle.Has(WindowUncovered)
		if steady || dead || !awake || now-start >= limit {
			return span, steady
		}
	}
}

// trailing returns how long after a moment the sources' readings describe it.
func trailing(sources []Source) time.Duration {
	var longest time.Duration
	for _, s := range sources {
		longest = max(longest, s.Averaging/2)
	}
	return longest
}

// sleep reports false if ctx or the recording ended first.
func (r *Recorder) sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
	case <-r.stopped:
	}
	return false
}

// choose applies the default choice of sources, and finds those that exist.
func (r *Recorder) choose(ids []string) ([]string, []Source) {
	sources := r.Sources()
	for _, kind := range []Kind{Card, CPU, Box} {
		if len(ids) == 0 {
			ids = NewTrace(sources, nil).IDs(kind)
		}
	}
	return ids, slices.DeleteFunc(sources, func(s Source) bool { return !slices.Contains(ids, s.ID) })
}

// trace indexes a span, with enough on each side to see a value held through it.
func (r *Recorder) trace(span Span, rules Rules, ids []string) *Trace {
	var sources []Source
	var samples []Sample
	r.mu.Lock()
	for _, h := range r.histories {
		if slices.Contains(ids, h.source.ID) {
			margin := duration(2 * rules.hold(h.source, Integrated))
			sources = append(sources, h.source)
			samples = h.appendSamples(samples, h.around(Span{span.From - margin, span.To + margin}))
		}
	}
	r.mu.Unlock()
	return NewTrace(sources, samples)
}
