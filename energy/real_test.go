package energy_test

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/energytest"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

// recording is a real card's power readings, each of which stands until the next.
type recording []energytest.Knot

func (r recording) at(t time.Duration) float64 {
	return r[max(slices.IndexFunc(append(r, energytest.Knot{At: math.MaxInt64}), func(k energytest.Knot) bool { return k.At > t })-1, 0)].Watts
}

// poll reads it as a recorder would, beside a counter that is read when it gives a value.
func (r recording) poll(source energy.Source, counter func(time.Duration) *float64) *energy.Trace {
	var samples []energy.Sample
	for at := r[0].At; at <= r[len(r)-1].At; at += source.Interval {
		s := energy.Sample{At: at, Reading: energy.Reading{Source: source.ID, Watts: new(r.at(at))}}
		if counter != nil {
			s.CounterJoules = counter(at)
		}
		samples = append(samples, s)
	}
	return energy.NewTrace([]energy.Source{source}, samples)
}

// rtx3080Ti gives a trace whose load runs from 6 s to 16 s, at 351 W.
func rtx3080Ti(t *testing.T) (instant, averaged recording) {
	text, err := os.ReadFile(testenv.Sample(t, "hardware/nvml-power/rtx3080ti-driver610/step_response.txt"))
	testenv.Check(t, err)
	for line := range strings.Lines(string(text)) {
		var at, usage, now float64
		var load string
		_, err := fmt.Sscanf(line, "t=%f load=%s usage=%f instant=%f", &at, &load, &usage, &now)
		testenv.Check(t, err)
		instant, averaged = append(instant, energytest.Knot{At: sec(at), Watts: now}), append(averaged, energytest.Knot{At: sec(at), Watts: usage})
	}
	return instant, averaged
}

var polled = energy.Source{ID: "a", Kind: energy.Card, Interval: 100 * time.Millisecond}

// eachWindow tries every window of 5 s or more within a load, and counts those that are verified.
func eachWindow(t *testing.T, name string, trace *energy.Trace, from, to, plateau, slack float64) (verified int) {
	t.Helper()
	for start := from; start+5 <= to; start += 0.25 {
		for end := start + 5; end <= to; end += 0.25 {
			w := trace.Window(span(start, end), rules)
			if w.Status != energy.Verified {
				continue
			}
			if verified++; math.Abs(*w.MeanWatts-plateau) > *w.DoubtJoules/w.Seconds+slack {
				t.Errorf("%s, from %g s to %g s: %.1f W with a doubt of %.1f W, on a plateau of %.1f W", name, start, end, *w.MeanWatts, *w.DoubtJoules/w.Seconds, plateau)
			}
		}
	}
	return verified
}

func TestRealGeForceIsWithinItsDoubtOrNotVerified(t *testing.T) {
	instant, averaged := rtx3080Ti(t)
	mean, slowly := polled, polled
	mean.Averaging, slowly.Interval = time.Second, 500*time.Millisecond
	eachWindow(t, "instant", instant.poll(polled, nil), 6, 16, 351, 0)
	eachWindow(t, "instant, polled slowly", instant.poll(slowly, nil), 6, 16, 351, 0)
	eachWindow(t, "averaged", averaged.poll(mean, nil), 6, 16, 351, 0)
	if w := instant.poll(polled, nil).Window(span(6, 11), rules); w.RefreshSeconds != 0.5 || !w.Has(energy.WindowShort) {
		t.Error(show(w))
	}

	// The counters are made up, at the ratios that were published for this card at 9.8, 5, 2 and 1 reads a second.
	load := energytest.Burst(110, 351, span(6, 16))
	for ratio, want := range map[float64]bool{0.859: false, 0.9: false, 0.936: true, 0.953: true, 0.964: true, 1: true} {
		trace := instant.poll(polled, func(at time.Duration) *float64 { return new(ratio * load.Joules(span(0, at.Seconds()))) })
		if got := eachWindow(t, fmt.Sprint("a counter at ", ratio), trace, 6, 16, 351, 0.01); (got > 0) != want {
			t.Errorf("a counter at %g gave %d verified windows", ratio, got)
		}
	}
}

// The plateau is the card's own steady reading, since doubt leaves out its gain.
func TestRealStepsAreWithinTheirDoubtOrNotVerified(t *testing.T) {
	for _, c := range []struct {
		folder, column string
		averaging      time.Duration
	}{
		{"a100-step", "power.draw.instant [W]", 0}, {"rtx3090-step", "power.draw.instant [W]", 0},
		{"rtx3090-step", "power.draw [W]", time.Second}, {"rtx4090-step", "power.draw [W]", 0},
		{"a5000-step", "power.draw.instant [W]", 0}, {"a5000-step", "power.draw [W]", time.Second},
	} {
		table := func(name string) [][]string {
			f, err := os.Open(testenv.Sample(t, "hardware/nvml-power/"+c.folder+"/"+name))
			testenv.Check(t, err)
			defer f.Close()
			reader := csv.NewReader(f)
			reader.TrimLeadingSpace, reader.FieldsPerRecord = true, -1
			rows, err := reader.ReadAll()
			testenv.Check(t, err)
			return rows
		}
		edges, rows := table("timestamps.csv"), table("gpudata.csv")
		on, _ := strconv.ParseInt(edges[1][0], 10, 64)
		off, _ := strconv.ParseInt(edges[3][0], 10, 64)
		var r recording
		var steady []float64
		column, length := slices.Index(rows[0], c.column), float64(off-on)/1e6
		for _, row := range rows[1:] {
			at, err := time.ParseInLocation("2006/01/02 15:04:05.000", row[0], time.FixedZone("", 3600))
			if err != nil || len(row) <= column {
				continue // the last line is cut short
			}
			k := energytest.Knot{At: at.Sub(time.UnixMicro(on))}
			k.Watts, _ = strconv.ParseFloat(row[column], 64)
			if r = append(r, k); k.At > sec(1.5) && k.At < sec(length-0.1) {
				steady = append(steady, k.Watts)
			}
		}
		// The plateau is not level, so a window may lie anywhere within it.
		low, high, source := slices.Min(steady), slices.Max(steady), polled
		source.Averaging = c.averaging
		verified := eachWindow(t, c.folder+" "+c.column, r.poll(source, nil), 0, length, (low+high)/2, (high-low)/2)
		t.Logf("%s, %s: %d windows verified on a plateau of %.1f to %.1f W", c.folder, c.column, verified, low, high)
		if c.averaging == 0 && verified == 0 {
			t.Errorf("%s: no window was verified", c.folder)
		}
	}
}
