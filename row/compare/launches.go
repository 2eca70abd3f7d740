package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
)

// A launch is one row, as one figure. Its runs share one memory layout, one set
// of tuned kernels and one temperature, so they say little of the next launch.
type launch struct {
	of            *sample
	row           *row.Row
	value         float64
	busy, drifted bool
}

// launches lists those that have a verified figure.
func (s *sample) launches() []launch {
	var list []launch
	timed := s.metric().clock() != "none"
	for _, part := range s.parts {
		if part.summary.Status != row.Verified {
			continue
		}
		if v, ok := medianOf(part.summary.Values); ok {
			list = append(list, launch{s, part.row, v, timed && warning(part.row, row.CodeHostBusy) != nil, timed && warning(part.row, row.CodeDrift) != nil})
		}
	}
	return list
}

func medianOf(values []float64) (float64, bool) {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	if n == 0 {
		return 0, false
	}
	return sorted[(n-1)/2]/2 + sorted[n/2]/2, true
}

// A scale is that on which launches are averaged: logarithms, unless a figure is 0.
type scale struct{ logs bool }

func scaleOf(launches []launch) scale {
	return scale{!slices.ContainsFunc(launches, func(l launch) bool { return l.value <= 0 })}
}

func (on scale) values(launches []launch) []float64 {
	return each.Map(launches, func(l launch) float64 {
		if on.logs {
			return math.Log(l.value)
		}
		return l.value
	})
}

func (on scale) back(v float64) float64 {
	if on.logs {
		return math.Exp(v)
	}
	return max(v, 0)
}

// inPairs matches each launch with its neighbour in time from the other side.
// It gives nothing unless that pairs most of both, as it does when they took turns.
func inPairs(a, b []launch) (left, right []launch) {
	all := slices.Concat(a, b)
	slices.SortStableFunc(all, func(x, y launch) int { return x.row.Started.Compare(y.row.Started) })
	for i := 1; i < len(all); i++ {
		x, y := all[i-1], all[i]
		if x.of == y.of {
			continue
		}
		if x.of != a[0].of {
			x, y = y, x
		}
		left, right = append(left, x), append(right, y)
		i++
	}
	if len(left) < 2 || 3*len(left) < 2*max(len(a), len(b)) {
		return nil, nil
	}
	return left, right
}

// byLaunches tests the launches' medians with Student's t, in pairs if they took turns.
func (e *Entry) byLaunches(a, b []launch, leastEffect float64) {
	on := scaleOf(slices.Concat(a, b))
	var change estimate
	n := min(len(a), len(b))
	if left, right := inPairs(a, b); left != nil {
		changes := on.values(right)
		for i, was := range on.values(left) {
			changes[i] -= was
		}
		n, change = len(left), meanOf(changes)
		e.Basis, e.Pairs, e.Disturbed = ByPairs, n, lopsided(left, right)
	} else {
		change = difference(on.values(a), on.values(b))
		e.Basis, e.Disturbed = ByLaunches, disturbed(a, b)
	}
	e.P, e.Needs = new(change.p()), "more launches a side, in turns"
	if !on.logs {
		from := *a[0].of.summary.Value
		e.RatioInterval = holding(change.interval(func(v float64) float64 { return max(1+v/from, 0) }), e.Ratio)
		return
	}
	e.RatioInterval = holding(change.interval(math.Exp), e.Ratio)
	e.Needs = launchesNeeded(change, n, math.Log1p(leastEffect))
}

// mostLaunches is as many a side as are worth suggesting.
const mostLaunches = 30

// launchesNeeded says how many would part a change from 0, or a small one from the least effect, if they scattered as these n do.
func launchesNeeded(change estimate, n int, least float64) string {
	gap := math.Abs(change.mean)
	if gap < least {
		gap = least - gap
	}
	for more := max(n+1, 3); more <= mostLaunches; more++ {
		if (estimate{gap, change.err * math.Sqrt(float64(n)/float64(more)), float64(more - 1)}).p() < alpha {
			return fmt.Sprintf("about %d launches a side, in turns", more)
		}
	}
	return fmt.Sprintf("more than %d launches a side, a steadier machine, or a larger least effect", max(n, mostLaunches))
}

func count[T any](list []T, such func(T) bool) int {
	n := 0
	for _, item := range list {
		if such(item) {
			n++
		}
	}
	return n
}

func (l launch) wasBusy() bool    { return l.busy }
func (l launch) hasDrifted() bool { return l.drifted }

// disturbed names the sides of which half the launches or more ran on a busy host, or else drifted.
func disturbed(sides ...[]launch) string {
	names := func(such func(launch) bool) (list []string) {
		for _, side := range sides {
			if 2*count(side, such) >= len(side) {
				list = append(list, side[0].of.pool.name)
			}
		}
		return list
	}
	if busy := names(launch.wasBusy); busy != nil {
		return listed(busy) + " ran on a busy host"
	}
	if drifted := names(launch.hasDrifted); drifted != nil {
		return "the speed of " + listed(drifted) + " drifted within a launch"
	}
	return ""
}

// lopsided names a side that had the busy host to itself in half the pairs or more. What meets both sides alike only widens the interval.
func lopsided(left, right []launch) string {
	more, side := count(left, launch.wasBusy)-count(right, launch.wasBusy), left
	if more < 0 {
		more, side = -more, right
	}
	if 2*more >= len(side) {
		return side[0].of.pool.name + " ran on a busy host more often than the other side"
	}
	return ""
}
