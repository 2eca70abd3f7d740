package row_test

import (
	"math"
	"slices"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

func TestEitherOfTwoTiedTokensIsTheReferencesBest(t *testing.T) {
	top := func(first, second int32, p, q float64) row.Alternatives {
		return row.Alternatives{IDs: []int32{first, second}, Logprobs: []float32{float32(math.Log(p)), float32(math.Log(q))}}
	}
	score := func(plan row.FidelityPlan, led row.Led) *row.Fidelity {
		j := rowtest.Journal(t, rowtest.Options{Depths: []int{32}, Repeats: 1})
		plan.Prompts = 1
		j[1].Plan.Fidelity = &plan
		return rowtest.Derive(t, slices.Insert(j, 2, row.Event{At: j[1].At, Time: j[1].Time, Led: &led})).Fidelity
	}
	tie := top(1, 2, 0.4, 0.4)
	trace := &row.Trace{IDs: []int32{1, 1, 1, 1}, Top: []row.Alternatives{tie, tie, tie, top(1, 2, 0.41, 0.39)}}
	reference := score(row.FidelityPlan{Mode: row.FidelityRecord}, row.Led{Trace: trace}).Reference
	f := score(row.FidelityPlan{Mode: row.FidelityReference, Reference: reference},
		row.Led{Trace: trace, Top: []row.Alternatives{top(1, 2, 0.41, 0.39), top(2, 1, 0.41, 0.39), top(3, 2, 0.5, 0.2), top(2, 1, 0.41, 0.39)}})
	within(t, "top1", f.Top1.Figure, 0.5, 0.5)
	within(t, "the first divergence", f.FirstDivergence, 2, 2)
}
