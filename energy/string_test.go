package energy

import (
	"fmt"
	"testing"
)

func TestAWindowPrintsItsEnergyOrWhyNot(t *testing.T) {
	w := Window{Seconds: 5, Figures: Figures{Status: Verified, Method: "counter", Joules: new(1000.0), MeanWatts: new(200.0)}}
	if got := fmt.Sprint(w); got != "1000.0 J in 5.00 s, at 200.0 W, by counter" {
		t.Errorf("a verified window prints %q", got)
	}
	w.Status, w.Faults = Withheld, []Fault{{Message: "it is too short"}}
	if got := fmt.Sprint(&w); got != "withheld; it is too short" {
		t.Errorf("a withheld window prints %q", got)
	}
}
