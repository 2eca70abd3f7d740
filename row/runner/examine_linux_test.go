package runner_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row/runner"
)

func TestExamineForeseesTheGuard(t *testing.T) {
	r := parallel(t)
	r.on(newCards(t, 2))
	options := r.options
	foreseen := func(wants ...string) {
		t.Helper()
		var got []string
		for _, c := range runner.Examine(t.Context(), options).Checks {
			if c.Name == "guard" {
				got = append(got, fmt.Sprint(c.State, " ", c.Detail))
			}
		}
		for i, want := range wants {
			if len(got) != len(wants) || !strings.Contains(got[i], want) {
				t.Fatalf("got %q, want %q", got, wants)
			}
		}
	}
	foreseen("ok no limit")

	r.spec.Cards = []runner.Card{"0"}
	gate := r.startUntil(fakeengine.Streaming(1))
	r.cards.Update(1, func(c *residency.Card) { c.TemperatureCelsius = new(97) })
	r.write("proc/meminfo", "MemAvailable: 1024 kB\n")
	options.OnFixtures(r.dir+"/proc", r.dir)
	foreseen("host_floor_mib", "locked GPU 0", "GPU 1 was at 97 C")
	gate.Open()
	r.wait()
}
