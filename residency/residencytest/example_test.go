package residencytest_test

import (
	"context"
	"fmt"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/residency/residencytest"
)

func Example() {
	ctx := context.Background()
	driver := residencytest.New(residencytest.Card(0, 24<<30))

	driver.Hold(0, 4242, 2<<30)
	driver.Hold(0, 4242, 5<<30)
	loaded := residency.Read(ctx, driver)
	driver.Release(4242)
	unloaded := residency.Read(ctx, driver)

	fmt.Println(*loaded.Cards[0].MemoryFreeBytes>>30, *unloaded.Cards[0].MemoryFreeBytes>>30, loaded.Simulated)
	// Output: 19 24 true
}
