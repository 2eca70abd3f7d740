package energy_test

import (
	"context"
	"fmt"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/energytest"
)

func Example() {
	ctx := context.Background()
	meter := energytest.NewMeter(energytest.Card("gpu-0", energytest.Steady(200)))
	recorder := energy.Start(ctx, time.Now(), meter)
	defer recorder.Stop()

	from := recorder.Mark()
	time.Sleep(30 * time.Millisecond) // the work, which is far too short
	window := recorder.Window(ctx, from, recorder.Mark())

	fmt.Println(window.Status, window.Faults[0].Code)
	// Output: withheld window-short
}

func ExampleTrace_Window() {
	work := energy.Span{From: 10 * time.Second, To: 20 * time.Second}
	card := energytest.Card("gpu-0", energytest.Burst(20, 300, work))
	trace := energy.NewTrace([]energy.Source{card.Source}, card.Samples(energy.Span{To: 30 * time.Second}))

	rules := energy.DefaultRules()
	gross := trace.Window(work, rules)
	net, _ := gross.Net(trace.Idle(energy.Span{To: 9 * time.Second}, rules))
	fmt.Printf("%s by %s: %.0f J gross, %.0f J net\n", gross.Status, gross.Method, *gross.Joules, net)
	// Output: verified by counter: 3000 J gross, 2800 J net
}

func ExampleSummary_Check() {
	published := energy.Summary{Source: energy.Source{Kind: energy.Card}, Seconds: 14, MeanWatts: new(120.0), PeakWatts: new(65.0)}
	fmt.Println(published.Check(energy.DefaultRules())[0].Message)
	// Output: The peak of 65 W is below the mean of 120 W, so they do not describe the same thing.
}
