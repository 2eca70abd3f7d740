// Verify checks published rows, and prints the figures that may be quoted.
//
//	go run ./examples/verify site/*.zip
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/benchrow/benchrow/row/check"
)

func main() {
	for result := range check.Paths(context.Background(), os.Args[1:], check.Policy{}) {
		r := result.Current
		if !result.OK || r == nil {
			log.Fatalf("%s is no bundle that verifies: %s %+v", result.Path, result.Error, result.Findings)
		}
		fmt.Printf("%q is %s (simulated: %t, residency: %s)\n", r.ID, r.Verdict, r.Simulated, r.Residency.Verdict)
		for _, group := range r.Groups {
			if rate, verified := group.Decode.Get(); verified {
				fmt.Printf("  depth %d: %.1f tok/s, the median of %d\n", group.Depth, rate, group.Decode.N)
			}
		}
	}
}
