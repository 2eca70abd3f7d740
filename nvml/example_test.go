package nvml_test

import (
	"context"
	"fmt"
	"os"

	"github.com/benchrow/benchrow/nvml"
	"github.com/benchrow/benchrow/residency"
)

// The same code runs with and without a GPU: only the verdict and its reason
// differ. This process holds no model, so it is nowhere whole.
func Example() {
	var driver residency.Driver
	if lib, err := nvml.Open(); err != nil {
		driver = nvml.Unavailable(err)
	} else {
		defer lib.Close()
		driver = lib
	}
	j := residency.JudgePIDs(context.Background(), driver, 4<<30, os.Getpid())
	fmt.Println(j.Verdict == residency.Whole)
	// Output: false
}
