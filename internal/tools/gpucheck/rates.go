package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/residency"
)

// sweptRates are the reads a second at which the counter is tried. A row's is the first.
var sweptRates = []float64{0.5, 1, 2, 10, 50}

// rate is what the counter gave under a steady load, when it was read at one rate.
type rate struct {
	Hertz float64 `json:"hertz"`
	// Reads counts the reads, and Changes those that gave a new value.
	Reads         int     `json:"reads"`
	Changes       int     `json:"changes"`
	Seconds       float64 `json:"seconds"`
	CounterJoules float64 `json:"counter_joules"`
	// Watts is the mean of the power that was read with it.
	Watts float64 `json:"watts"`
}

func (r rate) share() float64 { return r.CounterJoules / r.Seconds / r.Watts }

// tryRate reads the meter at a rate, and at least twice. It reports false if the card has no counter, or no power.
func tryRate(ctx context.Context, ended <-chan struct{}, meter energy.Meter, hertz float64, length time.Duration) (r rate, ok bool, err error) {
	r.Hertz = hertz
	var first, last float64
	var began time.Time
	for ; r.Reads < 2 || r.Seconds < length.Seconds(); r.Reads++ {
		if err := pause(ctx, ended, time.Until(began.Add(time.Duration(float64(r.Reads)/hertz*float64(time.Second))))); err != nil {
			return r, false, err
		}
		reading := meter.Read(ctx)[0]
		if reading.CounterJoules == nil || reading.Watts == nil {
			return r, false, nil
		}
		if r.Reads == 0 {
			began, first = time.Now(), *reading.CounterJoules
		} else if *reading.CounterJoules != last {
			r.Changes++
		}
		last, r.Seconds, r.Watts = *reading.CounterJoules, time.Since(began).Seconds(), r.Watts+*reading.Watts
	}
	r.CounterJoules, r.Watts = last-first, r.Watts/float64(r.Reads)
	return r, r.Watts > 0, nil
}

// checkRates passes if the counter holds up at a row's rate. The others are for the record.
func checkRates(t *trace) check {
	if len(t.Rates) == 0 {
		return check{"rates", false, "the card does not give both a counter and power"}
	}
	var shares []string
	for _, r := range t.Rates {
		shares = append(shares, fmt.Sprintf("%.1f%% at %g Hz", 100*r.share(), r.Hertz))
	}
	share := t.Rates[0].share()
	return check{"rates", share >= 1-energyShare && share <= 1+energyShare, "the counter gives, of the power, " + strings.Join(shares, ", ")}
}

// timeUsage gives the median seconds of the guard's reading, which holds the driver's lock.
func timeUsage(ctx context.Context, driver residency.Driver) float64 {
	took := make([]float64, 11)
	for i := range took {
		began := time.Now()
		_, _ = driver.Usage(ctx) // a failure shows in the snapshots
		took[i] = time.Since(began).Seconds()
	}
	slices.Sort(took)
	return took[len(took)/2]
}

// checkActivity demands that the load shows as work, since neighbours are judged by that.
func checkActivity(t *trace) check {
	const working = 50
	card, _ := t.Working.Card(t.Card)
	cost := fmt.Sprintf("; the guard's reading takes %.1f ms, twice a second", 1000*t.UsageSeconds)
	for _, p := range card.Processes {
		if slices.Contains(t.PIDs, p.PID) && p.BusyPercent != nil {
			return check{"activity", *p.BusyPercent >= working, fmt.Sprintf("the driver puts %d%% of the card's time down to the load%s", *p.BusyPercent, cost)}
		}
	}
	used := card.UtilizationPercent
	return check{"activity", used != nil && *used >= working, fmt.Sprintf("the driver gives no activity for the load, and %s%% for the card%s", show(used), cost)}
}
