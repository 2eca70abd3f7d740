package compare

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
)

const notMeasured = "not measured"

func writeMarkdown(w *bytes.Buffer, rows []*row.Row) {
	line := func(cells ...string) {
		for _, cell := range cells {
			w.WriteString("| " + plain.Markdown(cell) + " ")
		}
		w.WriteString("|\n")
	}
	line("Configuration", "Actual prompt tokens", "Reused tokens", "Generated tokens", "Runs", "Prompt tok/s", "Decode tok/s", "TTFT seconds",
		"Timed by", "Prompt set", "Runs on", "Verdict")
	w.WriteString("| --- |" + strings.Repeat(" ---: |", 7) + strings.Repeat(" --- |", 4) + "\n")
	for _, r := range rows {
		name := fmt.Sprintf("%s: %s", title(r), strings.Join(strings.Fields(r.Kind+" "+r.Model.Name+" "+r.Model.Quantization), " "))
		if r.Simulated {
			name = "SIMULATED " + name
		}
		residency, verdict := present.RunsOn(r.Residency.Verdict), string(r.Verdict)
		if r.State != row.Ended {
			verdict += fmt.Sprintf(" (%s)", r.State)
		}
		if len(r.Groups) == 0 {
			line(name, notMeasured, notMeasured, notMeasured, "0", notMeasured, notMeasured, notMeasured, Decode.clock(), present.Prompts(r.Prompts), residency, verdict)
		}
		counted := r.Counted()
		for i := range r.Groups {
			g := &r.Groups[i]
			// Failed runs stay out of the counts, as they do out of the rates.
			runs := slices.DeleteFunc(runsOf(g, counted), func(run *row.Run) bool {
				return run.Decode.Status != row.Verified && run.Prefill.Status != row.Verified
			})
			count := strconv.Itoa(g.Runs)
			if g.Verified != g.Runs {
				count = fmt.Sprintf("%d of %d", g.Verified, g.Runs)
			}
			if g.Lost > 0 {
				count += fmt.Sprintf(" (%d lost, %d replaced)", g.Lost, g.Replaced)
			}
			figure := func(s row.Summary) string {
				if s.Status == row.Verified && s.N != g.Verified {
					return fmt.Sprintf("%s, n=%d", medianAndRange(s), s.N)
				}
				return medianAndRange(s)
			}
			line(name+", "+g.Name(),
				tokenRange(runs, func(r *row.Run) *int { return r.PromptTokens }),
				tokenRange(runs, func(r *row.Run) *int { return r.CachedTokens }),
				tokenRange(runs, func(r *row.Run) *int { return r.OutputTokens }),
				count, figure(g.Prefill), figure(g.Decode), figure(g.TTFT),
				Decode.clock(), present.PromptsNamed(groupPrompts(r, g).name), residency, verdict)
		}
	}
	w.WriteString("\nRates and times are the median (range) of the verified runs, on the client's clock and not the engine's. Token counts are the engine's.")
	w.WriteString(" A figure that rests on another number of runs gives it as n.")
	w.WriteString(" " + present.SpeedsNote + " " + present.LadderNote + "\n")
	for _, r := range rows {
		for _, g := range r.Groups {
			if text := beyondMedians(g); text != "" {
				w.WriteString("\n" + plain.Markdown(fmt.Sprintf("%s, %s: %s", title(r), g.Name(), text)) + ".\n")
			}
		}
		for _, m := range metered(r) {
			if m.PerOutputToken.Status == row.Verified || m.PerPromptToken.Status == row.Verified {
				w.WriteString("\n" + plain.Markdown(fmt.Sprintf("Energy of %s, %s: %s for output, %s for the prompt", title(r), m.name, m.PerOutputToken.Figure, m.PerPromptToken.Figure)) + ".\n")
			}
		}
		for _, text := range []string{trafficNote(r), fidelityNote(r)} {
			if text != "" {
				w.WriteString("\n" + plain.Markdown(text) + ".\n")
			}
		}
		if text := ran(r); text != "" {
			w.WriteString("\n" + plain.Markdown(fmt.Sprintf("What ran in %s: %s", title(r), text)) + ".\n")
		}
		for i, s := range r.Sessions {
			w.WriteString("\n" + plain.Markdown(fmt.Sprintf("Session %d of %s, %d turns from %d tokens on: time %s, reuse %s", i+1, title(r), len(s.Turns), s.Depth, s.Time, s.Reuse)) + ".\n")
		}
		if m := r.Memory; m != nil && m.String() != "" {
			w.WriteString("\n" + plain.Markdown(fmt.Sprintf("Peak memory of %s: %s", title(r), m)) + ".\n")
		}
	}
	for _, remark := range append(remarks(rows), each.Map(floors(rows), Floor.String)...) {
		w.WriteString("\nNote: " + plain.Markdown(remark) + ".\n")
	}
}

// beyondMedians gives what the table has no columns for: the first answer and the tails, where they apply.
func beyondMedians(g row.Group) string {
	var parts []string
	tails := func(name string, s row.Summary) {
		if found := present.Tails(s); len(found) > 0 {
			parts = append(parts, name+" "+strings.Join(each.Map(found, present.Tail.Brief), ", "))
		}
	}
	if present.Reasoned(g) {
		parts = append(parts, fmt.Sprintf("seconds to the first token after the reasoning %s, n=%d", medianAndRange(g.FirstAnswer), g.FirstAnswer.N))
		tails("in slow runs", g.FirstAnswer)
	}
	tails("decode tok/s of slow runs", g.Decode)
	tails("TTFT seconds of slow runs", g.TTFT)
	return strings.Join(parts, "; ")
}

func tokenRange(runs []*row.Run, of func(*row.Run) *int) string {
	var counts []int
	for _, r := range runs {
		if n := of(r); n != nil {
			counts = append(counts, *n)
		}
	}
	if len(counts) == 0 {
		return notMeasured
	}
	if least, most := slices.Min(counts), slices.Max(counts); least != most {
		return fmt.Sprintf("%d-%d", least, most)
	}
	return strconv.Itoa(counts[0])
}

func medianAndRange(s row.Summary) string {
	median, ok := s.Get()
	switch {
	case s.Status == row.Unavailable:
		return notMeasured
	case !ok:
		return fmt.Sprintf("%s (%s: %s)", notMeasured, s.Status, s.Reason)
	case s.N < 2 || s.Min == nil || s.Max == nil:
		return row.FormatValue(median)
	}
	return fmt.Sprintf("%s (%s-%s)", row.FormatValue(median), row.FormatValue(*s.Min), row.FormatValue(*s.Max))
}
