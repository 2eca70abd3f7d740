package nut_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/nut"
)

func Example() {
	ctx := context.Background()
	ups, err := nut.Open(ctx, "desk@localhost:3493")
	if err != nil {
		log.Fatal(err)
	}
	defer ups.Close()
	recorder := energy.Start(ctx, time.Now(), ups)
	defer recorder.Stop()

	from := recorder.Mark()
	time.Sleep(energy.DefaultRules().LeastWindow(ups.Sources()...))
	window := recorder.Window(ctx, from, recorder.Mark())
	fmt.Println(window.Status, window.Faults)
}

func ExampleOpen_badTarget() {
	_, err := nut.Open(context.Background(), "desk")
	fmt.Println(err)
	// Output: "desk" does not name a UPS; write UPS@HOST or UPS@HOST:PORT, as for upsc
}
