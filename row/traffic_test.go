package row_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
)

// fourASecond is a queue whose requests take a quarter of a second each, near enough.
func fourASecond(seconds float64, search row.Search, loads ...row.TrafficLoad) rowtest.Options {
	return rowtest.Options{Depths: []int{32}, Repeats: 1, OutputTokens: 12, DecodeRate: 46.5, Traffic: &rowtest.Queue{TrafficPlan: row.TrafficPlan{
		Loads: loads, Search: search, DurationSeconds: seconds, Depths: []int{32}, MostRequests: 2000, SLO: row.SLO{TTFTSeconds: 2, Decode: 20, Attainment: 0.9},
	}}}
}

func perSecond(rate float64) row.TrafficLoad { return row.TrafficLoad{Rate: rate} }

func within(t *testing.T, what string, f row.Figure, low, high float64) {
	t.Helper()
	if v, ok := f.Get(); !ok || v < low-1e-9 || v > high+1e-9 {
		t.Errorf("%s is %s, want %g to %g", what, f, low, high)
	}
}

func TestTrafficMeetsItsLimitsBelowTheCapacityAndMissesThemAbove(t *testing.T) {
	o := fourASecond(20, "", perSecond(1), perSecond(8), row.TrafficLoad{Users: 4}, row.TrafficLoad{Users: 12})
	o.Cards = 1
	r := rowtest.Derive(t, rowtest.Journal(t, o))
	calm, flood, few, many := r.Traffic.Points[0], r.Traffic.Points[1], r.Traffic.Points[2], r.Traffic.Points[3]
	if got := []string{calm.Outcome(), flood.Outcome(), few.Outcome(), many.Outcome()}; r.Verdict != row.VerdictValid || strings.Join(got, " ") != "met saturated met missed" {
		t.Fatalf("%s, %v: %v", r.Verdict, got, r.Findings)
	}
	if calm.Requests != 20 || flood.Requests != 160 || few.InFlight != 4 || r.Traffic.Capacity.Status != row.Unavailable || len(r.Groups) != 1 {
		t.Errorf("got %+v", r.Traffic)
	}
	within(t, "goodput at 1", calm.Goodput, 1, 1)
	within(t, "decode at 1", calm.DecodeP10, 46.4, 46.6)
	within(t, "attainment at 8", flood.Attainment, 0.02, 0.2)
	within(t, "throughput at 8", flood.Throughput, 47, 48.2)
	within(t, "the wait behind three others", few.TTFTMedian, 0.75, 0.79)
	within(t, "the wait behind eleven others", many.TTFTMedian, 2.7, 2.85)
	for _, f := range []row.Figure{flood.TTFTMedian, flood.TTFTP90, flood.DecodeMedian, flood.DecodeP10, flood.LongestGap} {
		if f.Reason != row.CodeSaturated {
			t.Errorf("a saturated point has the percentile %s", f)
		}
	}
	// A quarter of a second at work for each 12 tokens, and at 1 a second three quarters at rest.
	within(t, "joules at 8", flood.JoulesPerToken, 0.98*rowtest.BusyWatts/48, 1.02*rowtest.BusyWatts/48)
	idle := (rowtest.BusyWatts/4 + rowtest.IdleWatts*3/4) / 12
	within(t, "joules at 1", calm.JoulesPerToken, 0.97*idle, 1.03*idle)
	if rowtest.Count(r.Findings, row.CodeRequestsQueued) != 1 {
		t.Errorf("nothing says that one slot is too few: %v", r.Findings)
	}
}

func TestALoadThatIsTooShortSaysSo(t *testing.T) {
	o := fourASecond(0.1, "", perSecond(40), row.TrafficLoad{Users: 3})
	r := rowtest.Derive(t, rowtest.Journal(t, o))
	if !r.Traffic.Points[0].Saturated || !slices.ContainsFunc(r.Findings, func(f row.Finding) bool {
		return f.Path == "/traffic/points/1" && strings.Contains(f.Message, "never settled")
	}) {
		t.Errorf("got %+v: %v", r.Traffic.Points, r.Findings)
	}
	o = fourASecond(60, "", row.TrafficLoad{Users: 3})
	o.Traffic.MostRequests = 20
	if r = rowtest.Derive(t, rowtest.Journal(t, o)); r.Verdict != row.VerdictValid || r.Traffic.Points[0].Requests != 18 || rowtest.Count(r.Findings, row.CodeBundleFull) != 1 {
		t.Errorf("got %+v: %v", r.Traffic.Points, r.Findings)
	}
}

func TestArrivalsArePoissonAtTheExactRate(t *testing.T) {
	plan := row.TrafficPlan{Loads: []row.TrafficLoad{perSecond(50)}, DurationSeconds: 100, MostRequests: 1e4}
	due, end := plan.Schedule(0, plan.Loads[0])
	longer := 0 // than the mean gap, as a share 1/e of exponential gaps are
	for i := 1; i < len(due); i++ {
		if due[i]-due[i-1] > 20*time.Millisecond {
			longer++
		}
	}
	if share := float64(longer) / 4999; len(due) != 5000 || end != 100*time.Second || !slices.IsSorted(due) || math.Abs(share-1/math.E) > 0.02 {
		t.Errorf("%d arrivals until %s, and %.3f of the gaps are long", len(due), end, share)
	}
	// Stored rows verify only while the schedule stays.
	if want := time.Duration(50537427319); due[2500] != want {
		t.Errorf("the middle arrival is at %d, and was at %d", due[2500], want)
	}
}

func TestTheSearchNeverFindsMoreThanTheServerCanDo(t *testing.T) {
	for _, c := range []struct{ seconds, ttft, decode float64 }{{2, 2, 46.5}, {10, 0.75, 46.5}, {5, 60, 46.5}, {5, 2, 40}, {20, 20, 3}} {
		o := fourASecond(c.seconds, row.SearchRate)
		o.DecodeRate, o.Traffic.SLO = c.decode, row.SLO{TTFTSeconds: c.ttft, Attainment: 0.9}
		r := rowtest.Derive(t, rowtest.Journal(t, o))
		alone := r.Traffic.Points[0]
		most := float64(alone.Requests) / alone.Seconds
		within(t, "the capacity", r.Traffic.Capacity, most/2, most*1.01)
		if r.Verdict != row.VerdictValid || r.Traffic.CapacityAtLeast {
			t.Errorf("%v: %s: %v", c, r.Verdict, r.Findings)
		}
	}
}

func TestTheSearchEndsInASentence(t *testing.T) {
	for want, change := range map[string]func(*rowtest.Queue){
		"6 users at 32 tokens within these limits":           func(q *rowtest.Queue) { q.SLO.TTFTSeconds = 1.4 },
		"1 user at 32 tokens within these limits":            func(q *rowtest.Queue) { q.SLO.TTFTSeconds = 0.1 },
		"not even one user at 32 tokens within these limits": func(q *rowtest.Queue) { q.SLO.Decode = 50 },
		"at least 8 users at 32 tokens within these limits":  func(q *rowtest.Queue) { q.Slots, q.MostRequests = 8, 20 },
		"2 users at 32 and 1K tokens within these limits":    func(q *rowtest.Queue) { q.Depths, q.Slots, q.SLO.TTFTSeconds = []int{32, 1024}, 2, 0.3 },
	} {
		o := fourASecond(3, row.SearchUsers)
		change(o.Traffic)
		if r := rowtest.Derive(t, rowtest.Journal(t, o)); r.Traffic.CapacitySentence() != want || r.Verdict != row.VerdictValid {
			t.Errorf("got %q (%s), want %q", r.Traffic.CapacitySentence(), r.Verdict, want)
		}
	}
}

func TestALateClientCostsThePointAndASearchOffersItAgain(t *testing.T) {
	lateAt := func(points ...int) func(point, n int) time.Duration {
		return func(point, n int) time.Duration {
			if slices.Contains(points, point) && n%5 == 3 {
				return 400 * time.Millisecond
			}
			return 5 * time.Millisecond
		}
	}
	o := fourASecond(10, "", perSecond(1), perSecond(2))
	o.Traffic.Late = lateAt(0)
	r := rowtest.Derive(t, rowtest.Journal(t, o))
	if late, next := r.Traffic.Points[0], r.Traffic.Points[1]; r.Verdict != row.VerdictIncomplete || late.Goodput.Reason != row.CodeClientBehind || late.Met != nil || late.TTFTMedian.Value != nil || next.Outcome() != "met" {
		t.Errorf("%s: %+v", r.Verdict, r.Traffic.Points)
	}

	o = fourASecond(4, row.SearchRate)
	o.Traffic.Late = lateAt(1)
	r = rowtest.Derive(t, rowtest.Journal(t, o))
	if p := r.Traffic.Points; r.Verdict != row.VerdictValid || p[1].Met != nil || p[1].Rate != p[2].Rate || row.HasError(r.Findings) {
		t.Errorf("%s: %v", r.Verdict, r.Findings)
	}
	o.Traffic.Late = lateAt(1, 2, 3)
	if r = rowtest.Derive(t, rowtest.Journal(t, o)); r.Verdict != row.VerdictIncomplete || r.Traffic.Capacity.Reason != row.CodeClientBehind {
		t.Errorf("%s, with a capacity of %s", r.Verdict, r.Traffic.Capacity)
	}
}

func TestWhatSpeaksAgainstAPoint(t *testing.T) {
	whole := rowtest.Journal(t, fourASecond(10, "", perSecond(2), row.TrafficLoad{Users: 2}))
	// drop leaves out a request with all that it left behind.
	drop := func(j *row.Journal, q *row.Request) {
		counts := &(*j)[len(*j)-1].Recount.Counts
		*counts = slices.DeleteFunc(*counts, func(c row.Count) bool { return c.PromptSHA256 == q.PromptSHA256 })
		*j = slices.DeleteFunc(*j, func(e row.Event) bool {
			return e.Request == q || e.Text != nil && slices.Contains([]identity.Digest{q.PromptSHA256, q.OutputSHA256}, e.Text.SHA256)
		})
	}
	refuse := func(q *row.Request, status int) {
		q.Error, q.HTTPStatus, q.ChunkGapsUS, q.Report = "refused", status, nil, row.Report{}
	}
	for name, c := range map[string]struct {
		point  int
		reason row.Code
		change func(j *row.Journal, q []*row.Request)
	}{
		"a dropped arrival":      {0, row.CodeEvidenceMissing, func(j *row.Journal, q []*row.Request) { drop(j, q[7]) }},
		"a user's dropped last":  {1, row.CodeEvidenceMissing, func(j *row.Journal, q []*row.Request) { drop(j, q[len(q)-1]) }},
		"an arrival due earlier": {0, row.CodeEvidenceMissing, func(_ *row.Journal, q []*row.Request) { q[7].Due-- }},
		"a user due later": {1, row.CodeEvidenceMissing, func(_ *row.Journal, q []*row.Request) {
			q[30].Due, q[30].Arrival.Began, q[30].Span.From = q[30].Due+1, q[30].Arrival.Began+1, q[30].Span.From+1
		}},
		"a shallower prompt":  {0, row.CodeEvidenceMissing, func(_ *row.Journal, q []*row.Request) { q[7].Depth-- }},
		"a load that is gone": {0, row.CodeEvidenceMissing, func(j *row.Journal, _ []*row.Request) { (*j)[1].Plan.Traffic.Loads = nil }},
		"a cached prompt":     {0, row.CodePromptCached, func(_ *row.Journal, q []*row.Request) { q[3].Report.CachedTokens = new(50) }},
		"a cut prompt":        {1, row.CodePromptTruncated, func(_ *row.Journal, q []*row.Request) { q[25].Report.PromptTokens = new(20) }},
		"claimed tokens":      {0, row.CodeCountMismatch, func(_ *row.Journal, q []*row.Request) { q[3].Report.OutputTokens = new(40) }},
		"too small a context": {0, row.CodeStreamIncomplete, func(_ *row.Journal, q []*row.Request) { refuse(q[3], 400) }},
		"an end that was read late": {1, row.CodeClientBehind, func(j *row.Journal, q []*row.Request) {
			last := q[len(q)-1]
			last.Span.To += time.Second
			*j = append(*j, row.Event{Pauses: []energy.Span{{From: last.Span.To - time.Second, To: last.Span.To}}})
		}},
		"a stopped supervisor": {0, row.CodeClientBehind, func(j *row.Journal, q []*row.Request) {
			q[0].ChunkGapsUS[0], q[0].Span.To = q[0].ChunkGapsUS[0]+5e5, q[0].Span.To+time.Second/2
			*j = append(*j, row.Event{Pauses: []energy.Span{{From: q[0].Span.From, To: q[0].Span.From + 520*time.Millisecond}}})
		}},
	} {
		j := copyOf(t, whole)
		c.change(&j, rowtest.Requests(j, row.WorkloadTraffic))
		r := rowtest.Derive(t, j)
		if p := r.Traffic.Points[c.point]; r.Verdict != row.VerdictIncomplete || p.Attainment.Reason != c.reason || p.Goodput.Value != nil || p.Throughput.Value != nil || p.DecodeMedian.Value != nil || rowtest.Count(r.Findings, c.reason) == 0 {
			t.Errorf("%s: %s, attainment %s: %v", name, r.Verdict, p.Attainment, r.Findings)
		}
	}

	// A request that the server turns away is a miss, and the slowest.
	j := copyOf(t, whole)
	for _, q := range rowtest.Requests(j, row.WorkloadTraffic)[:5] {
		refuse(q, 503)
	}
	r := rowtest.Derive(t, j)
	p := r.Traffic.Points[0]
	within(t, "attainment with 5 of 20 turned away", p.Attainment, 0.75, 0.75)
	if r.Verdict != row.VerdictValid || p.Failed != 5 || p.Outcome() != "missed" || p.TTFTP90.Value != nil || p.TTFTMedian.Value == nil {
		t.Errorf("%s: %+v", r.Verdict, p)
	}

	// One stall misses a limit on gaps, though the mean rate meets its own.
	j = copyOf(t, whole)
	j[1].Plan.Traffic.SLO.GapSeconds = 0.1
	q := rowtest.Requests(j, row.WorkloadTraffic)[4]
	q.ChunkGapsUS[5], q.Span.To = q.ChunkGapsUS[5]+15e4, q.Span.To+150*time.Millisecond
	p = rowtest.Derive(t, j).Traffic.Points[0]
	within(t, "attainment with one stall", p.Attainment, 0.95, 0.95)
	within(t, "the longest gap", p.LongestGap, 0.17, 0.18)
}

func copyOf[T any](t *testing.T, v T) (clone T) {
	data, err := json.Marshal(v)
	testenv.Check(t, err)
	testenv.Check(t, json.Unmarshal(data, &clone))
	return clone
}

func TestASearchWithoutItsMissedLoadHasNoCapacity(t *testing.T) {
	j := rowtest.Journal(t, fourASecond(3, row.SearchUsers))
	last := len(rowtest.Derive(t, j).Traffic.Points) - 1
	from := slices.IndexFunc(j, func(e row.Event) bool {
		return e.Request != nil && e.Request.Arrival != nil && e.Request.Arrival.Point == last
	})
	for j[from].Offer == nil {
		from--
	}
	j = append(j[:from:from], slices.DeleteFunc(slices.Clone(j[from+1:]), func(e row.Event) bool { return e.Request != nil || e.Text != nil })...)
	if r := rowtest.Derive(t, j); len(r.Traffic.Points) != last || r.Traffic.Capacity.Reason != row.CodeEvidenceMissing || r.Verdict != row.VerdictIncomplete {
		t.Errorf("%s, with a capacity of %s", r.Verdict, r.Traffic.Capacity)
	}
}

func TestALoneRowsTrafficMustFollowFromItsCounts(t *testing.T) {
	whole := rowtest.Derive(t, rowtest.Journal(t, fourASecond(3, row.SearchRate)))
	for name, change := range map[string]func(*row.Traffic){
		"":           func(*row.Traffic) {},
		"capacity":   func(t *row.Traffic) { *t.Capacity.Value *= 2 },
		"goodput":    func(t *row.Traffic) { *t.Points[1].Goodput.Value++ },
		"attainment": func(t *row.Traffic) { *t.Points[1].Attainment.Value /= 2 },
	} {
		r, path := copyOf(t, whole), filepath.Join(t.TempDir(), "row.json")
		change(r.Traffic)
		data, _ := json.Marshal(r)
		testenv.Check(t, os.WriteFile(path, data, 0o644))
		v, err := row.Verify(t.Context(), path, row.VerifyOptions{})
		if testenv.Check(t, err); v.OK != (name == "") {
			t.Errorf("with %q changed, OK is %t: %v", name, v.OK, v.Findings)
		}
	}
}

func TestAMissThatIsNotTheServersNeverDecidesALoad(t *testing.T) {
	// Alone, this server meets the limits in every request. One of 60 is within what a load may lose.
	for name, c := range map[string]struct {
		reason row.Code
		spoil  func(*row.Request)
	}{
		"sent late": {row.CodeClientBehind, func(q *row.Request) {
			const late = 3 * time.Second
			q.Arrival.Began, q.Span.From, q.Span.To = q.Arrival.Began+late, q.Span.From+late, q.Span.To+late
		}},
		"broken off for repeating": {row.CodeStreamIncomplete, func(q *row.Request) {
			q.Error, q.Report = "token repeat limit reached", row.Report{RepeatLimit: true}
		}},
	} {
		whole := rowtest.Journal(t, fourASecond(60, "", perSecond(1)))
		point := func(attainment float64, spoilt int) (row.TrafficPoint, *row.Row) {
			j := copyOf(t, whole)
			j[1].Plan.Traffic.SLO.Attainment = attainment
			for _, q := range rowtest.Requests(j, row.WorkloadTraffic)[60-spoilt:] {
				c.spoil(q)
			}
			r := rowtest.Derive(t, j)
			return r.Traffic.Points[0], r
		}
		if p, r := point(0.9, 1); p.Outcome() != "met" || r.Verdict != row.VerdictValid {
			t.Errorf("one request %s, which decides nothing: the load is %s: %v", name, p.Outcome(), r.Findings)
		}
		for attainment, spoilt := range map[float64]int{0.99: 1, 0.9: 12} {
			if p, r := point(attainment, spoilt); p.Met != nil || p.Attainment.Reason != c.reason || rowtest.Count(r.Findings, c.reason) == 0 {
				t.Errorf("%d requests %s, with %g asked: the load is %s, with an attainment of %s", spoilt, name, attainment, p.Outcome(), p.Attainment)
			}
		}
	}
}
