package drm_test

import (
	"context"
	"fmt"
	"os"

	"github.com/benchrow/benchrow/drm"
	"github.com/benchrow/benchrow/residency"
)

func ExampleOpen() {
	// drm.Roots{} reads this machine. The temporary folder stands in for one without cards.
	driver := drm.Open(drm.AMD, drm.Roots{Sys: os.TempDir()})
	judgement := residency.JudgePIDs(context.Background(), driver, 4<<30, os.Getpid())
	fmt.Println(judgement.Verdict, "-", judgement.Reason)
	// Output: unknown - no AMD GPU was found
}
