//go:build unix

package energy_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/energytest"
)

// BenchmarkRecordTwoCards reports the share of a core that recording two
// simulated cards at 10 Hz takes, drained every second.
func BenchmarkRecordTwoCards(b *testing.B) {
	used := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	load := energytest.Steady(200)
	r := energy.Start(b.Context(), time.Now(), energytest.NewMeter(energytest.Card("a", load), energytest.Card("b", load)))
	defer r.Stop()
	before := used()
	for b.Loop() {
		time.Sleep(time.Second)
		r.Drain()
	}
	b.ReportMetric(100*float64(used()-before)/float64(b.Elapsed()), "%core")
}
