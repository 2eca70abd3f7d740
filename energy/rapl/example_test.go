package rapl_test

import (
	"errors"
	"fmt"

	"github.com/benchrow/benchrow/energy/rapl"
)

func Example() {
	// On a real machine the root is rapl.DefaultRoot.
	meter, err := rapl.Open("no-such-folder")
	switch {
	case errors.Is(err, rapl.ErrAbsent):
		fmt.Println("this machine has no counters")
	case err != nil:
		fmt.Println(err)
	default:
		fmt.Println(meter.Sources())
	}
	// Output: this machine has no counters
}
