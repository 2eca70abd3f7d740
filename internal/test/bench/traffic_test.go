//go:build linux

package bench

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row/runner"
)

func BenchmarkTraffic(b *testing.B) {
	const users, rate = 256, 50
	spec := runner.Spec{NoEnergy: true, NoLadder: true, Users: runner.Loads{List: []float64{users}}, Duration: runner.Duration(20 * time.Second)}
	p := pacedRow(b, paced{step: time.Second / rate, where: residency.CPU}, spec, runner.Options{}).Traffic.Points[0]
	median, ok := p.DecodeMedian.Get()
	tail, tailOK := p.DecodeP10.Get()
	if !ok || !tailOK || p.InFlight != users || p.Failed > 0 {
		b.Fatalf("%+v", p)
	}
	off := max(math.Abs(median/rate-1), math.Abs(tail/rate-1)) * 100
	result(fmt.Sprintf("Traffic of %d streams paced at %d tok/s", users, rate), fmt.Sprintf("%.2f tok/s, and %.2f for the slowest tenth, on %.2f cores", median, tail, *p.ClientCores),
		"the true rate", "within 1%, on half a core", off <= 1 && *p.ClientCores <= 0.5)
}
