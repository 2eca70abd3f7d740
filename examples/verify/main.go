// Verify checks published rows, and prints the figures that may be quoted.
//
//	go run ./examples/verify site/*.zip
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/benchrow/benchrow/row"
)

func main() {
	for _, path := range os.Args[1:] {
		v, err := row.Verify(context.Background(), path, row.VerifyOptions{})
		if err != nil {
			log.Fatal(err)
		}
		if !v.OK {
			log.Fatalf("%s is not consistent: %+v", path, v.Findings)
		}
		r := v.Row
		fmt.Printf("%q is %s (simulated: %t, residency: %s)\n", r.ID, r.Verdict, r.Simulated, r.Residency.Verdict)
		for _, group := range r.Groups {
			if rate, verified := group.Decode.Get(); verified {
				fmt.Printf("  depth %d: %.1f tok/s, the median of %d\n", group.Depth, rate, group.Decode.N)
			}
		}
	}
}
