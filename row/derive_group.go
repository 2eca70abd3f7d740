package row

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// byGroup sorts runs into their groups, in the order of first appearance.
func byGroup(lists ...[]Run) [][]*Run {
	var groups [][]*Run
	index := map[Ask]int{}
	for _, runs := range lists {
		for i := range runs {
			key := runs[i].groupKey()
			at, seen := index[key]
			if !seen {
				at, index[key] = len(groups), len(groups)
				groups = append(groups, nil)
			}
			groups[at] = append(groups[at], &runs[i])
		}
	}
	return groups
}

// summarizeGroup makes all of a group that follows from its runs alone.
func summarizeGroup(runs []*Run, rules int) Group {
	g := Group{Workload: runs[0].Workload, Group: runs[0].Group, Depth: runs[0].Depth, Streams: runs[0].Streams, Runs: len(runs)}
	var counts []float64
	for _, r := range runs {
		if r.whole() {
			g.Verified++
		}
		if r.PromptTokens != nil {
			counts = append(counts, float64(*r.PromptTokens))
		}
	}
	if len(counts) > 0 {
		slices.Sort(counts)
		g.PromptTokens = new(median(counts))
	}
	over := func(unit Unit, pick func(*Run) Figure) Summary {
		figures := make([]Figure, len(runs))
		for i, r := range runs {
			figures[i] = pick(r)
		}
		s := Summarize(unit, figures)
		if rules >= 2 && g.Streams > 1 {
			s.boundByBatch(runs, figures)
		}
		return s
	}
	// The time to a cached prompt's first token is real, but it is not this depth's.
	fresh := func(r *Run, f Figure) Figure {
		if f.Status == Verified && r.Prefill.Reason == CodePromptCached {
			return figure(0, f.Unit, r.Prefill.bar())
		}
		return f
	}
	g.Decode = over(TokensPerSecond, func(r *Run) Figure { return r.Decode })
	g.Prefill = over(TokensPerSecond, func(r *Run) Figure { return r.Prefill })
	g.TTFT = over(Seconds, func(r *Run) Figure { return fresh(r, r.TTFT) })
	g.FirstAnswer = over(Seconds, func(r *Run) Figure { return fresh(r, r.FirstAnswer) })
	g.DecodeEngine = over(TokensPerSecond, func(r *Run) Figure { return r.DecodeEngine })
	g.PrefillEngine = over(TokensPerSecond, func(r *Run) Figure { return r.PrefillEngine })
	return g
}

// boundByBatch takes the interval from the batches' medians, since streams that were sent together share their luck.
func (s *Summary) boundByBatch(runs []*Run, figures []Figure) {
	batches := map[int][]Figure{}
	for i, r := range runs {
		batches[r.Repeat] = append(batches[r.Repeat], figures[i])
	}
	var medians []Figure
	for _, batch := range batches {
		medians = append(medians, Summarize(s.Unit, batch).Figure)
	}
	whole := Summarize(s.Unit, medians)
	if s.Interval, s.MoreNeeded = whole.Interval, whole.MoreNeeded; s.Interval != nil {
		s.Interval.Low, s.Interval.High = min(s.Interval.Low, *s.Value), max(s.Interval.High, *s.Value)
	}
}

func (d *deriver) groups() {
	requests := map[Ask][]*weighed{}
	for _, w := range d.counted {
		requests[w.groupKey()] = append(requests[w.groupKey()], w)
	}
	var loadShares []float64
	speculated := d.row.speculated()
	for i, runs := range byGroup(d.row.Counted()) {
		g, path := summarizeGroup(runs, d.rules), fmt.Sprintf("/groups/%d", i)
		if g.Streams > 0 {
			d.concurrency(&g, runs, requests[runs[0].groupKey()], path)
		} else if !d.traits(g.Workload).Given {
			d.oddRuns(g.Name(), "decode", path, g.Decode, runs[0].Decode)
			d.oddRuns(g.Name(), "prefill", path, g.Prefill, runs[0].Prefill)
		}
		g.OutputTokens = medianOutput(runs, d.rules)
		g.countDrafts(runs, speculated)
		d.uncountedDrafts(&g, runs, path)
		d.rememberedDrafts(&g, path)
		d.oddOutputs(&g, requests[runs[0].groupKey()], path)
		d.row.Groups = append(d.row.Groups, g)

		var shares []float64
		for _, r := range runs {
			if ttft, ok := r.TTFT.Get(); ok && ttft > 0 && r.EngineLoadSeconds != nil {
				shares = append(shares, *r.EngineLoadSeconds/ttft)
			}
		}
		if len(shares) > 0 {
			slices.Sort(shares)
			loadShares = append(loadShares, min(median(shares), 1))
		}
	}
	// A trend is of the runs as they were sent, so a spare stands at its own time.
	sent := slices.Concat(d.row.Runs, d.row.ProbeRuns)
	for _, spare := range d.row.SpareRuns {
		if spare.Replaces != "" {
			sent = append(sent, spare.Run)
		}
	}
	d.drift(byGroup(sent))
	if len(loadShares) > 0 && slices.Max(loadShares) > d.limits.OutlierShare {
		d.note(CodeLoadInTTFT, Info, "/groups", "up to %.0f%% of the median TTFT is time that the engine spends before each prompt, with the model already loaded", slices.Max(loadShares)*100)
	}
}

// oddRuns points out a slow first run and outliers among rates. It removes nothing.
func (d *deriver) oddRuns(group, metric, path string, s Summary, first Figure) {
	if s.N < 3 {
		return
	}
	path += "/" + metric
	values := s.Values
	if v, ok := first.Get(); ok {
		rest := slices.Sorted(slices.Values(values[1:]))
		if usual := median(rest); v < rest[0] && v < usual*(1-d.limits.OutlierShare) {
			d.note(CodeSlowFirstRun, Info, path, "%s: the first %s, %s %s, is %.0f%% below the median of the rest", group, metric, FormatValue(v), s.Unit, (1-v/usual)*100)
			values = values[1:]
		}
	}
	sorted := slices.Sorted(slices.Values(s.Values))
	low, high := nearestRank(sorted, 25), nearestRank(sorted, 75)
	reach := 3 * (high - low) // Tukey's outer fence
	var odd []string
	for _, v := range values {
		if s.N >= 5 && (v < low-reach || v > high+reach) && math.Abs(v-*s.Value) > *s.Value*d.limits.OutlierShare {
			odd = append(odd, FormatValue(v))
		}
	}
	if len(odd) > 0 {
		d.note(CodeOutlier, Info, path, "%s: %s has outliers, %s, against a median of %s", group, metric, some(odd, 0), s.Figure)
	}
}

// concurrency adds what only whole batches of streams show. requests and runs correspond.
func (d *deriver) concurrency(g *Group, runs []*Run, requests []*weighed, path string) {
	var totals []Figure
	for start := 0; start < len(runs); {
		end := start + 1
		for end < len(runs) && runs[end].Repeat == runs[start].Repeat {
			end++
		}
		var bars []bar
		if end-start != g.Streams {
			bars = append(bars, withheld(CodeEvidenceMissing))
		}
		tokens, from, to := 0, time.Duration(math.MaxInt64), time.Duration(0)
		for i := start; i < end; i++ {
			bars = append(bars, runs[i].Decode.bar())
			if w := requests[i]; runs[i].Decode.Status == Verified {
				tokens, from, to = tokens+w.outputWork, min(from, w.Span.From), max(to, w.outputSpan().To)
			}
		}
		total := d.figure(float64(tokens)/(to-from).Seconds(), TokensPerSecond, bars...)
		if total.Status == Verified {
			g.StreamsAtOnce = max(g.StreamsAtOnce, atOnce(requests[start:end]))
		}
		totals, start = append(totals, total), end
	}
	g.Throughput = new(Summarize(TokensPerSecond, totals))
	if g.StreamsAtOnce > 0 && g.StreamsAtOnce < g.Streams {
		d.note(CodeRequestsQueued, Warning, path, "of %d streams sent at once, the server served at most %d at a time and queued the rest", g.Streams, g.StreamsAtOnce)
	}
}

// atOnce counts the most streams that yielded output together. It looks at the
// middle half of each, since queued streams may touch at their ends.
func atOnce(batch []*weighed) int {
	starts, ends := make([]time.Duration, len(batch)), make([]time.Duration, len(batch))
	for i, w := range batch {
		s := w.outputSpan()
		quarter := (s.To - s.From) / 4
		starts[i], ends[i] = s.From+quarter, s.To-quarter
	}
	slices.Sort(starts)
	slices.Sort(ends)
	most, over := 0, 0
	for i, start := range starts {
		for over < i && ends[over] < start {
			over++
		}
		most = max(most, i+1-over)
	}
	return most
}
