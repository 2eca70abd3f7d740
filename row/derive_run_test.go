package row_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

func recountOf(j row.Journal) *row.Recount { return j[len(j)-1].Recount }

// Each fault is planted in the third run, which has 64 tokens at 100 tok/s after a prompt of 512.
func TestRunFaults(t *testing.T) {
	const v, w, void = row.Verified, row.Withheld, row.Void
	for name, c := range map[string]struct {
		code                          row.Code
		decode, prefill, ttft, engine row.Status
		edit                          func(*row.Request, row.Journal)
	}{
		"inflated beyond the limit": {row.CodeCountMismatch, void, void, void, void, func(q *row.Request, _ row.Journal) { *q.Report.OutputTokens = 70 }},
		"inflated within the limit": {row.CodeCountMismatch, void, void, void, void, func(q *row.Request, _ row.Journal) {
			*q.Report.OutputTokens, q.MaxTokens, q.Report.Finish = 71, 256, row.FinishStop
		}},
		"prompt cut":            {row.CodePromptTruncated, void, void, void, void, func(q *row.Request, _ row.Journal) { *q.Report.PromptTokens /= 2 }},
		"prompt count inflated": {row.CodeCountMismatch, void, void, void, void, func(q *row.Request, _ row.Journal) { *q.Report.PromptTokens += 53 }},
		"no closing line":       {row.CodeStreamIncomplete, void, void, void, void, func(q *row.Request, _ row.Journal) { q.Report = row.Report{} }},
		"no counts":             {row.CodeCountUnverified, w, w, w, w, func(q *row.Request, _ row.Journal) { q.Report.OutputTokens = nil }},
		"recount of another text": {row.CodeCountUnverified, w, w, w, w, func(_ *row.Request, j row.Journal) {
			recountOf(j).Counts[3].OutputSHA256[0]++
		}},
		"cached":   {row.CodePromptCached, v, void, v, v, func(q *row.Request, _ row.Journal) { q.Report.CachedTokens = new(256) }},
		"reloaded": {row.CodeEngineRestarted, void, void, void, void, func(q *row.Request, _ row.Journal) { q.Report.Restarted = true }},
		"reloaded, by its load time": {row.CodeEngineRestarted, void, void, void, void, func(q *row.Request, j row.Journal) {
			rowtest.Requests(j, row.WorkloadWarmUp)[0].Report.LoadSeconds, q.Report.LoadSeconds = new(0.2), new(3.0)
		}},
		"buffered": {row.CodeClockDisagrees, void, void, void, void, func(q *row.Request, _ row.Journal) {
			for i := range q.ChunkGapsUS[1:] {
				q.ChunkGapsUS[i+1] = 10
			}
		}},
		"buffered, within the fixed allowance": {row.CodeClockDisagrees, w, w, w, w, func(q *row.Request, _ row.Journal) {
			q.Report.DecodeSeconds = new(0.03)
			for i := range q.ChunkGapsUS[1:] {
				q.ChunkGapsUS[i+1] = 10
			}
		}},
		"the engine's time halved": {row.CodeClockDisagrees, v, v, v, w, func(q *row.Request, _ row.Journal) { *q.Report.DecodeSeconds /= 2 }},
		"a chunk from the past":    {row.CodeClockDisagrees, void, void, void, void, func(q *row.Request, _ row.Journal) { q.ChunkGapsUS[5] = -10000 }},
		"above the ceiling": {row.CodeAboveCeiling, void, v, v, void, func(q *row.Request, j row.Journal) {
			j[1].Plan.Ceiling = row.CeilingSpec{RoundsPerSecond: 60, WindowTokens: 4}
			q.Report.DraftsAccepted = new(16)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			j := rowtest.Journal(t, rowtest.Options{Depths: []int{512}})
			c.edit(rowtest.Requests(j, row.WorkloadLadder)[2], j)
			r := rowtest.Derive(t, j)
			run := r.Runs[2]
			got := []row.Status{run.Decode.Status, run.Prefill.Status, run.TTFT.Status, run.DecodeEngine.Status}
			if want := []row.Status{c.decode, c.prefill, c.ttft, c.engine}; !slices.Equal(got, want) {
				t.Errorf("decode, prefill, ttft and decode_engine are %v, want %v", got, want)
			}
			if rowtest.Count(r.Findings, c.code) != 1 {
				t.Errorf("findings %v, want one %s", r.Findings, c.code)
			}
			if valid := r.Verdict == row.VerdictValid; valid != (c.decode == v) || r.Verdict == row.VerdictVoid {
				t.Errorf("verdict %s", r.Verdict)
			}
			if c.decode == v {
				wantValue(t, "decode", run.Decode, 100, 1e-9)
			}
			wantValue(t, "the next run", r.Runs[3].Decode, 100, 1e-9)
			if c.code == row.CodePromptCached && r.Groups[0].TTFT.N != 5 {
				t.Errorf("the depth's TTFT rests on %d runs, want the 5 fresh ones", r.Groups[0].TTFT.N)
			}
		})
	}
}

func TestToleranceNeverRaisesARate(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{})
	q := rowtest.Requests(j, row.WorkloadLadder)[0]
	*q.Report.OutputTokens, q.MaxTokens, q.Report.Finish = 67, 256, row.FinishStop
	wantValue(t, "decode", rowtest.Derive(t, j).Runs[0].Decode, 100, 1e-9)
}

func TestChunksAreNotTokens(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{})
	q := rowtest.Requests(j, row.WorkloadLadder)[0]
	q.ChunkGapsUS, q.Span.To, q.Report.DecodeSeconds = slices.Repeat([]int64{100_000}, 16), q.Span.From+1600*time.Millisecond, nil
	recountOf(j).Counts[1].FirstChunkTokens = 4
	run := rowtest.Derive(t, j).Runs[0]
	wantValue(t, "decode", run.Decode, 40, 1e-9)
	wantBar(t, "decode_engine", run.DecodeEngine, row.Unavailable, row.CodeNotMeasured)
	if run.Chunks != 16 || run.ChunkGaps.MedianSeconds != 0.1 {
		t.Errorf("%d chunks, gaps %+v", run.Chunks, run.ChunkGaps)
	}
}

func TestOneTokenHasNoRate(t *testing.T) {
	r := rowtest.Derive(t, rowtest.Journal(t, rowtest.Options{OutputTokens: 1}))
	wantBar(t, "decode", r.Runs[0].Decode, row.Withheld, row.CodeTooFewTokens)
	if r.Runs[0].DecodeEngine.Value != nil || r.Runs[0].Prefill.Status != row.Verified || r.Verdict != row.VerdictIncomplete {
		t.Errorf("verdict %s, run %+v", r.Verdict, r.Runs[0])
	}
}

func TestWithoutARecountEverythingIsWithheld(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{})
	r := rowtest.Derive(t, j[:len(j)-1])
	for _, f := range []row.Figure{r.Runs[0].Decode, r.Runs[0].Prefill, r.Runs[0].TTFT, r.Groups[0].Decode.Figure} {
		wantBar(t, "a figure", f, row.Withheld, row.CodeCountUnverified)
	}
	if r.Verdict != row.VerdictIncomplete || rowtest.Count(r.Findings, row.CodeCountUnverified) != 1 {
		t.Errorf("verdict %s, findings %v", r.Verdict, r.Findings)
	}
}

func TestCachesThatTheEngineDoesNotReport(t *testing.T) {
	journal := func(fresh bool) row.Journal {
		j := rowtest.Journal(t, rowtest.Options{Depths: []int{512}})
		j[1].Plan.URL, j[1].Plan.FreshSalt = "http://127.0.0.1:1", fresh
		requests := rowtest.Requests(j, row.WorkloadLadder)
		for _, q := range requests {
			q.Report.CachedTokens = nil
		}
		*requests[4].Report.PromptSeconds /= 9
		return j
	}
	for i, run := range rowtest.Derive(t, journal(true)).Runs {
		if suspect := run.Prefill.Reason == row.CodePromptCached; suspect != (i == 4) {
			t.Errorf("with a fresh salt, run %d has prefill %v", i, run.Prefill)
		}
	}
	wantBar(t, "prefill under an old salt", rowtest.Derive(t, journal(false)).Runs[0].Prefill, row.Withheld, row.CodePromptCached)
}

func TestCeilingLimits(t *testing.T) {
	c := row.Ceiling{RoundsPerSecond: 347.3, WindowTokens: 6}
	l := c.Limits(256, new(163))
	if row.FormatValue(*l.TokensPerRound) != "2.75" || row.FormatValue(*l.RoundCeiling) != "956.0" || row.FormatValue(*l.WindowCeiling) != "2084" {
		t.Errorf("limits %g, %g, %g", *l.TokensPerRound, *l.RoundCeiling, *l.WindowCeiling)
	}
	l = c.Limits(2, new(3))
	if _, above := l.Exceeded(2000); above || l.TokensPerRound != nil {
		t.Errorf("with more drafts accepted than generated, only the window applies; got %+v", l)
	}
	if _, above := l.Exceeded(2100); !above {
		t.Error("2100 tok/s is not above the window's ceiling")
	}
}

func TestConcurrency(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Streams: 4})
	r := rowtest.Derive(t, j)
	g := r.Groups[1]
	wantValue(t, "throughput", g.Throughput.Figure, 400, 0.02)
	if g.StreamsAtOnce != 4 || g.Throughput.N != 6 || rowtest.Count(r.Findings, row.CodeRequestsQueued) != 0 {
		t.Errorf("%d at once, findings %v", g.StreamsAtOnce, r.Findings)
	}

	for i, q := range rowtest.Requests(j, row.WorkloadConcurrency) {
		wait := time.Duration(i%4) * (q.Span.To - q.Span.From)
		q.ChunkGapsUS[0] += wait.Microseconds()
		q.Span.To += wait
	}
	r = rowtest.Derive(t, j)
	wantValue(t, "queued throughput", r.Groups[1].Throughput.Figure, 100, 0.02)
	if r.Groups[1].StreamsAtOnce != 1 || rowtest.Count(r.Findings, row.CodeRequestsQueued) != 1 {
		t.Errorf("%d at once, findings %v", r.Groups[1].StreamsAtOnce, r.Findings)
	}
}

func TestOddRunsArePointedOut(t *testing.T) {
	for index, code := range map[int]row.Code{0: row.CodeSlowFirstRun, 3: row.CodeOutlier} {
		j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Jitter: 0.01})
		q := rowtest.Requests(j, row.WorkloadLadder)[index]
		q.ChunkGapsUS[9] += 600_000
		q.Span.To += 600 * time.Millisecond
		*q.Report.DecodeSeconds += 0.6
		r := rowtest.Derive(t, j)
		if len(r.Findings) != 2 || r.Findings[1].Code != code || r.Groups[0].Decode.N != 6 {
			t.Errorf("run %d slowed: findings %v", index, r.Findings)
		}
	}
}

func TestSummarize(t *testing.T) {
	figures := func(values ...float64) (list []row.Figure) {
		for _, v := range values {
			list = append(list, row.Figure{Status: row.Verified, Value: &v})
		}
		return list
	}
	s := row.Summarize(row.Seconds, figures(3, 1, 12, 2, 4, 5, 6, 7, 8, 9, 10, 11))
	if *s.Value != 6.5 || *s.P95 != 12 || s.Interval.Low != 3 || s.Interval.High != 10 {
		t.Errorf("median %g, p95 %g, interval %+v", *s.Value, *s.P95, s.Interval)
	}
	s = row.Summarize(row.Seconds, append(figures(1, 2), row.Figure{Status: row.Void, Value: new(99.0)}))
	if s.N != 2 || s.Of != 3 || s.MoreNeeded != 4 || s.Interval != nil || *s.Max != 2 {
		t.Errorf("summary %+v", s)
	}

	values := rapid.SliceOfN(rapid.Float64Range(0.001, 1e6), 1, 40)
	for seed := range 200 {
		s := row.Summarize(row.Seconds, figures(values.Example(seed)...))
		order := []float64{*s.Min, *s.Value, *s.P95, *s.Max}
		if s.N >= 6 {
			order = []float64{*s.Min, s.Interval.Low, *s.Value, s.Interval.High, *s.Max}
		}
		if !slices.IsSorted(order) {
			t.Fatalf("seed %d: out of order: %v", seed, order)
		}
	}
}
