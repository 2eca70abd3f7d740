// Energy measures the energy of a function, on whatever meters this machine has.
//
//	go run ./examples/energy
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/energytest"
	"github.com/benchrow/benchrow/energy/rapl"
	"github.com/benchrow/benchrow/nvml"
)

func work() { sha256.Sum256(make([]byte, 1<<20)) }

func main() {
	var meter energy.Meter
	if cpu, err := rapl.Open(rapl.DefaultRoot); err == nil {
		meter = cpu
	} else if cards, err := nvml.Open(); err == nil {
		defer cards.Close()
		meter = cards.Meter()
	} else {
		fmt.Println("This machine has no meter, so the figures are SIMULATED.")
		meter = energytest.NewMeter(energytest.Card("fake", energytest.Steady(200)))
	}

	ctx := context.Background()
	recorder := energy.Start(ctx, time.Now(), meter)
	defer recorder.Stop()

	// One call is far too short for any meter, so repeat it until the window is long enough.
	from, calls := recorder.Mark(), 0
	for calls == 0 || !recorder.Enough(from, energy.DefaultRules()) {
		work()
		calls++
	}
	window := recorder.Window(ctx, from, recorder.Mark())

	if window.Status != energy.Verified {
		fmt.Println(window.Status, window.Faults)
		return
	}
	fmt.Printf("%.3g J a call, at %.0f W, by %s\n", *window.Joules/float64(calls), *window.MeanWatts, window.Method)
}
