package residency_test

import (
	"context"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/residency/residencytest"
)

func Example() {
	// On a real machine the driver comes from nvml.Open.
	driver := residencytest.New(residencytest.Card(0, 24<<30))
	driver.Hold(0, 4242, 5<<30)

	j := residency.JudgePIDs(context.Background(), driver, 4<<30, 4242)
	fmt.Printf("%s: %s\n", j.Verdict, j.Reason)
	// Output: whole: the engine's processes hold 5.00 GiB, 125% of the 4.00 GiB expected
}

func ExampleAdmit() {
	layer := residency.Layer{KVHeads: 8, KeyLength: 128, ValueLength: 128}
	a := residency.Admit(residency.Demand{
		WeightsBytes:  4_109_865_192,
		KV:            residency.KV{Layers: slices.Repeat([]residency.Layer{layer}, 32), Tokens: 4096},
		HeadroomBytes: residency.DefaultHeadroomBytes,
		LineBytes:     new(int64(25 << 30)),
	})
	fmt.Println(a.Admitted)
	fmt.Println(a.Reason)
	// Output:
	// true
	// estimate: weights 3.83 GiB + KV cache 512 MiB (32 of 32 layers, 4096 tokens, f16 keys, f16 values) + headroom 1.00 GiB = 5.33 GiB; within the line of 25.00 GiB
}
