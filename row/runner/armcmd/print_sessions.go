package armcmd

import (
	"fmt"
	"io"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
)

func printSessions(w io.Writer, sessions []row.Session) {
	if len(sessions) == 0 {
		return
	}
	const mostTurns = 32
	table, all := [][]string{{"session", "turn", "prompt", "reusable", "cached", "output", "TTFT s", "decode tok/s"}}, 0
	for i, s := range sessions {
		for n, t := range s.Turns {
			if all++; all <= mostTurns {
				table = append(table, []string{fmt.Sprint(i + 1), fmt.Sprint(n+1, " ", t.Name), tokens(t.PromptTokens), tokens(t.ReusableTokens), tokens(t.CachedTokens), tokens(t.OutputTokens), present.Value(t.TTFT), present.Value(t.Decode)})
			}
		}
	}
	fmt.Fprintln(w)
	command.PrintTable(w, table)
	if all > mostTurns {
		fmt.Fprintf(w, "And %d more turns; --json lists them all.\n", all-mostTurns)
	}
	for i, s := range sessions {
		fmt.Fprintf(w, "Session %d: time %s, reuse %s.\n", i+1, s.Time, s.Reuse)
	}
	fmt.Fprintln(w, "Reuse is the share of the reusable prompt tokens that the engine's cache served.")
}
