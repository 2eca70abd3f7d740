package energytest_test

import (
	"fmt"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/energytest"
)

func Example() {
	ramp := energytest.Load{{At: 0, Watts: 100}, {At: 10 * time.Second, Watts: 300}}
	fmt.Println(ramp.Joules(energy.Span{From: -time.Second, To: 11 * time.Second}), "J")

	// The card last refreshed at 5 s.
	sample := energytest.Card("gpu-0", ramp).Sample(5050 * time.Millisecond)
	fmt.Println(*sample.Watts, "W,", *sample.CounterJoules, "J")
	// Output:
	// 2400 J
	// 200 W, 750 J
}
