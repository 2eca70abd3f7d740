package report

import (
	"fmt"

	"github.com/benchrow/benchrow/row"
)

func estimateCell(e row.Estimate) cell {
	c := figureCell(e.Figure)
	if in := e.Interval; in != nil {
		c.Note = fmt.Sprintf("%.0f%% CI %s", in.Confidence*100, between(in.Low, in.High))
	}
	return c
}

func fidelity(r *row.Row) section {
	f := r.Fidelity
	switch {
	case f == nil || r.State == row.Refused:
		return section{}
	case f.Recorded:
		return section{Note: fmt.Sprintf("This row holds the reference %s, of %d tokens, against which other configurations can be scored.", f.Reference.SHA256.Short(), f.Scored)}
	case f.Mode == row.FidelityRecord:
		return section{Note: "No reference with alternatives was recorded."}
	}
	t := table{Head: []string{"Against", "Same best token", "KL divergence, at least", "First divergence"}}
	t.add(cell{Text: f.Reference.ID, Note: fmt.Sprintf("%d of %d tokens scored", f.Scored, f.Positions)}, estimateCell(f.Top1), estimateCell(f.KL), figureCell(f.FirstDivergence))
	return section{Tables: []table{t}, Note: "This model was given the other row's text token by token, and asked what it would write next. Intervals resample whole prompts."}
}
