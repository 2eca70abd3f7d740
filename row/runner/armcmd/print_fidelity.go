package armcmd

import (
	"fmt"
	"io"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/row"
)

func printFidelity(w io.Writer, f *row.Fidelity) {
	if f == nil {
		return
	}
	fmt.Fprintln(w)
	switch {
	case f.Recorded:
		command.Printf(w, "Fidelity: recorded the reference %s, of %d tokens. Score another configuration with --fidelity-to and this bundle.", f.Reference.SHA256.Short(), f.Scored)
	case f.Mode == row.FidelityRecord:
		command.Printf(w, "Fidelity: no reference with alternatives was recorded.")
	default:
		command.Printf(w, "Fidelity to %s:", f.Reference.ID)
		command.PrintTable(w, [][]string{
			{"  same best token", f.Top1.String()}, {"  KL divergence, at least", f.KL.String()}, {"  first divergence", f.FirstDivergence.String()},
		})
		if f.Top1.Status == row.Verified {
			command.Printf(w, "Over %d of %d tokens, with 95%% intervals from resampling %d prompts.", f.Scored, f.Positions, len(f.Prompts))
		}
	}
}
