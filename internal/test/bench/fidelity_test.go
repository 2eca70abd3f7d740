//go:build linux

package bench

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/llamacpp"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

func BenchmarkFidelity(b *testing.B) {
	run := func(spec runner.Spec) (*runner.Result, float64) {
		spec.Model, spec.Out, spec.NoLadder, spec.NoEnergy = testenv.Model(b, "smollm2-q8_0.gguf"), filepath.Join(b.TempDir(), "row"), true, true
		began := time.Now()
		return must(runner.Run(b.Context(), llamacpp.New(llamacpp.Options{}), spec, runner.Options{}))(b), time.Since(began).Seconds()
	}
	reference, _ := run(runner.Spec{Fidelity: true})
	var generated float64
	for _, e := range must(row.Verify(b.Context(), reference.Dir, row.VerifyOptions{}))(b).Journal {
		if e.Request != nil && !e.Request.Workload.Traits().WarmUp {
			generated += e.Request.Span.Seconds()
		}
	}
	scored, seconds := run(runner.Spec{FidelityTo: reference.Dir})
	if _, ok := scored.Row.Fidelity.KL.Get(); !ok {
		b.Fatal(scored.Row.Findings)
	}
	result(fmt.Sprintf("A whole `--fidelity-to` row of SmolLM2-135M Q8_0, %d tokens", scored.Row.Fidelity.Scored), fmt.Sprintf("%.0f s", seconds),
		fmt.Sprintf("generating them: %.0f s", generated), "under 180 s", seconds < 180)
}
