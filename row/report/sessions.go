package report

import (
	"fmt"

	"github.com/benchrow/benchrow/row"
)

func sessions(r *row.Row) section {
	if len(r.Sessions) == 0 {
		return section{}
	}
	totals := table{Head: []string{"Session", "Time", "Reuse"}}
	turns := table{Head: []string{"Turn", "Prompt tokens", "Reusable", "Cached", "First token (TTFT)", "Decode (tg)"}}
	for i, s := range r.Sessions {
		totals.add(cell{Text: fmt.Sprint(i + 1), Note: fmt.Sprintf("%s from %d tokens on", count(len(s.Turns), "turn"), s.Depth)}, figureCell(s.Time), figureCell(s.Reuse))
		for n, t := range s.Turns {
			turns.add(cell{Text: fmt.Sprintf("%d.%d", i+1, n+1), Note: t.Name}, number(t.PromptTokens), number(t.ReusableTokens), number(t.CachedTokens), figureCell(t.TTFT), figureCell(t.Decode))
		}
	}
	return section{Tables: []table{totals, turns},
		Note: "A prompt's tokens are reusable as far as an earlier request opened with them. Reuse is the share of those that the engine's cache served."}
}
