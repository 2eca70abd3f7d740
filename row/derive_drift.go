package row

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"
)

const (
	// driftAlpha is the chance that noise passes one test for a trend. A row gets several.
	driftAlpha = 0.002
	// leastDriftRuns is the fewest runs that can show a trend.
	leastDriftRuns = 6
	// alikeLengths is the factor within which a file's prompts are the same work.
	alikeLengths = 1.25
)

// A trendPoint is one verified rate. Only points of the same work are set against each other.
type trendPoint struct {
	work       [2]int // the group, and for a prompt file the class of its length
	start, log float64
}

// trend fits one slope to the logarithms of rates over their order, with a
// level of its own for each kind of work. It gives the change from the first
// run to the last, as a share, and whether noise would hardly explain it.
func trend(points []trendPoint) (change float64, clear bool) {
	slices.SortStableFunc(points, func(a, b trendPoint) int { return cmp.Compare(a.start, b.start) })
	type sums struct{ n, x, y float64 }
	levels := map[[2]int]sums{}
	for i, p := range points {
		s := levels[p.work]
		levels[p.work] = sums{s.n + 1, s.x + float64(i), s.y + p.log}
	}
	var xx, xy, yy float64
	for i, p := range points {
		s := levels[p.work]
		x, y := float64(i)-s.x/s.n, p.log-s.y/s.n
		xx, xy, yy = xx+x*x, xy+x*y, yy+y*y
	}
	freedom := float64(len(points) - len(levels) - 1)
	if len(points) < leastDriftRuns || freedom < 2 {
		return 0, false
	}
	slope := xy / xx
	noise := max(yy-slope*xy, 1e-12) / freedom
	p := 2 * stats.TDist{V: freedom}.CDF(-math.Abs(slope)/math.Sqrt(noise/xx))
	return math.Expm1(slope * float64(len(points)-1)), p < driftAlpha
}

// trendPoints gives a group's verified rates; streams that were sent together give their mean.
func trendPoints(group int, runs []*Run, rate func(*Run) Figure) []trendPoint {
	var points []trendPoint
	batch, together := -1, 0.0
	for _, r := range runs {
		v, ok := rate(r).Get()
		if !ok || v <= 0 {
			continue
		}
		p := trendPoint{work: [2]int{group}, start: r.StartSeconds, log: math.Log(v)}
		if !r.Workload.Traits().Repeated && r.PromptTokens != nil {
			p.work[1] = int(math.Log(float64(max(*r.PromptTokens, 1))) / math.Log(alikeLengths))
		}
		if r.Streams > 0 && r.Repeat == batch {
			together++
			last := &points[len(points)-1]
			last.log += (p.log - last.log) / together
			continue
		}
		points, batch, together = append(points, p), r.Repeat, 1
	}
	return points
}

// drift points out rates that rise or fall with the order of sending: over all
// groups of a workload, or failing that within one.
func (d *deriver) drift(groups [][]*Run) {
	if d.rules < 2 {
		return
	}
	var workloads []Workload
	for _, runs := range groups {
		if !slices.Contains(workloads, runs[0].Workload) {
			workloads = append(workloads, runs[0].Workload)
		}
	}
	for _, workload := range workloads {
		d.driftOf(groups, workload, "decode", func(r *Run) Figure { return r.Decode })
		d.driftOf(groups, workload, "prefill", func(r *Run) Figure { return r.Prefill })
	}
}

func (d *deriver) driftOf(groups [][]*Run, workload Workload, metric string, rate func(*Run) Figure) {
	found := func(name, path string, points []trendPoint) bool {
		change, clear := trend(points)
		if !clear || math.Abs(change) < d.limits.DriftShare {
			return false
		}
		direction := "rose"
		if change < 0 {
			direction = "fell"
		}
		d.note(CodeDrift, Warning, path, "%s: %s %s by about %.0f%% from the first run to the last, in the order of sending", name, metric, direction, math.Abs(change)*100)
		return true
	}
	var members []int
	var all []trendPoint
	for i, runs := range groups {
		if runs[0].Workload == workload {
			members, all = append(members, i), append(all, trendPoints(i, runs, rate)...)
		}
	}
	if len(members) > 1 && found(string(workload), "/groups", all) {
		return
	}
	for _, i := range members {
		found(askName(groups[i][0].Ask), fmt.Sprintf("/groups/%d/%s", i, metric), trendPoints(i, groups[i], rate))
	}
}
