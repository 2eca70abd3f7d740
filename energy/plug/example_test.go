package plug_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/benchrow/benchrow/energy/plug"
)

func ExampleOpen() {
	tasmota := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"StatusSNS": {"ENERGY": {"Power": 212.5}}}`)
	}))
	defer tasmota.Close()

	ctx := context.Background()
	meter, err := plug.Open(ctx, "tasmota://"+tasmota.Listener.Addr().String())
	if err != nil {
		log.Print(err)
		return
	}
	defer meter.Close()
	fmt.Println(*meter.Read(ctx)[0].Watts, "W")
	// Output: 212.5 W
}
