package strata

import (
	"fmt"
	"strings"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
)

// planLines gives what a reader of Strata's results looks for first.
func (d Detail) planLines() (lines []row.Line) {
	if d.Args == nil {
		return nil
	}
	lines = append(lines, row.Line{Name: "Strata's engine line", Text: plain.Command(d.Args)})
	if rule := d.SetupRule; rule != nil {
		text := "the same"
		if len(rule.Adds)+len(rule.Omits) > 0 {
			text = plain.Command(rule.Args) + " [NOT USED]"
		}
		lines = append(lines, row.Line{Name: "Setup's rule", Text: fmt.Sprintf("for this machine's %.2f GiB, setup 0.1.39 would write %s", rule.MemTotalGiB, text)})
	}
	if len(d.EngineEnv) > 0 {
		lines = append(lines, row.Line{Name: "Strata's engine env", Text: plain.Command(d.EngineEnv)})
	}
	return lines
}

// newLines gives the lines of the engine's starts that no earlier claim has shown.
func (e *engine) newLines() (lines []row.Line) {
	const mostStarts = 16
	for i, log := range e.logs {
		starts := log.starts()
		for j, s := range starts[:min(len(starts), mostStarts)] {
			var which string
			if len(e.logs) > 1 {
				which = ", " + log.name()
			}
			if j > 0 {
				which += fmt.Sprint(", start ", j+1)
			}
			add := func(name, text string) {
				if text != "" && e.first(fmt.Sprint(i, j, name, text)) {
					lines = append(lines, row.Line{Name: name + which, Text: text})
				}
			}
			add("Expert arena", s.ArenaLine)
			if s.Mmap {
				add("Expert arena", "none: the experts are mapped from their file")
			}
			if s.ResidentExperts != nil && s.TotalExperts != nil {
				add("Experts resident", fmt.Sprintf("%d of %d", *s.ResidentExperts, *s.TotalExperts))
			}
			for _, w := range s.Windows {
				if w.ZeroDoorbell {
					add("Zero-doorbell line", w.Text)
				} else {
					add("Window line", w.Text+" [no zero-doorbell graph]")
				}
			}
		}
	}
	if e.output.parser != nil && e.output.cardOrder != "" && e.first("order") {
		lines = append(lines, row.Line{Name: "GPU order", Text: strings.ReplaceAll(e.output.cardOrder, ",", ", ") + ", as the server counts them: it put the faster GPU last"})
	}
	return lines
}
