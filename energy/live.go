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
	// markInterval is the most time between its looks if they read a spared counter.
	markInterval = 2 * time.Second
)

// Window waits for samples past to, and measures the span under the default
// rules. With no source named it sums the cards; failing those, the processors;
// failing those, the box.
func (r *Recorder) Window(ctx context.Context, from, to time.Duration, sourceIDs ...string) Window {
	ids, sources := r.choose(sourceIDs)
	r.sleep(ctx, to+trailing(sources)-time.Since(r.epoch))
	if r.Sync(ctx); !r.counted(to, ids) {
		r.Mark()
		r.Sync(ctx)
	}
	span, rules := Span{from, to}, DefaultRules()
	return r.trace(span, rules, ids).Window(span, rules, ids...)
}

// counted reports whether each spared counter has been read since a time.
func (r *Recorder) counted(since time.Duration, ids []string) bool {
	return !slices.ContainsFunc(r.trace(Span{since, since}, DefaultRules(), ids).order, func(k *track) bool {
		return k.CounterInterval > 0 && len(k.counter) > 0 && k.counter[len(k.counter)-1].t < since.Seconds()
	})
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
		// The closing mark will read a spared counter, and only the opening edge is in doubt until then.
		if k.CounterInterval > 0 && len(k.counter) > 0 && duration(k.counter[len(k.counter)-1].t) > from-k.CounterInterval {
			if len(k.readable.within(from.Seconds(), now.Seconds())) < rules.LeastSamples {
				return false
			}
			if last = duration(k.counter[len(k.counter)-1].t); last-from < k.CounterInterval {
				continue
			}
			if m := k.measure(Span{from, last}, rules); m.Method == Counter && m.doubt() <= rules.DoubtShare/2*m.joules {
				continue
			}
		}
		m := k.measure(Span{from, last}, rules)
		if m.Samples < rules.LeastSamples || m.doubt() > rules.DoubtShare/2*m.joules || now-from < rules.slowest(m.Figures) {
			return false
		}
	}
	return true
}

// slowest returns the least window for figures that rest on a slow power reading, with room for that to be measured anew.
func (r Rules) slowest(f Figures) time.Duration {
	if f.Method == Counter {
		return 0
	}
	return duration(1.1 * r.LeastRefreshes * f.RefreshSeconds)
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
	// A spared counter is exact only at marks, so the span then runs from one mark to another.
	spared, marks := slices.ContainsFunc(sources, func(s Source) bool { return s.CounterInterval > 0 }), []time.Duration{start}
	for wait := least + lag; ; wait = max(least/settleChecks, breather) {
		if spared {
			wait = least/(least/markInterval+1) + breather
		}
		awake := r.sleep(ctx, min(wait, limit-(time.Since(r.epoch)-start)))
		now := time.Since(r.epoch)
		end := max(start, now-lag)
		span := Span{max(start, end-least), end}
		if spared {
			marks = append(marks, r.Mark())
			span = lastSpan(marks, lag, least)
		}
		if r.Sync(ctx); spared && awake && now-start < limit && span.To-span.From < least {
			continue
		}
		idle := r.trace(span, rules, ids).Idle(span, rules, ids...)
		for _, s := range idle.Sources {
			least = max(least, rules.slowest(s.Figures))
		}
		// Waiting mends neither a dead meter nor one that contradicts itself.
		dead := idle.PeakWatts == nil
		steady := !dead && !idle.Has(IdleUnsettled) && !idle.Has(WindowShort) && !idle.Has(WindowUncovered)
		if steady || dead || !awake || now-start >= limit {
			return span, steady
		}
	}
}

// lastSpan ends at the last mark that is lag before the newest, and begins at the last that is least before that.
func lastSpan(marks []time.Duration, lag, least time.Duration) Span {
	before := func(t time.Duration) time.Duration {
		i, _ := slices.BinarySearch(marks, t+1)
		return marks[max(i-1, 0)]
	}
	end := before(marks[len(marks)-1] - lag)
	return Span{before(end - least), end}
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
	for _, kind := range []Kind{Card, CPU} {
		if len(ids) == 0 {
			ids = NewTrace(sources, nil).IDs(kind)
		}
	}
	if box := MainBox(sources); len(ids) == 0 && box != "" {
		ids = []string{box}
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
