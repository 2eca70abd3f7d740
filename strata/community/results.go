package community

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
)

// leastRuns is the number that the guide asks for.
const leastRuns = 3

func (p *page) results() {
	p.paragraph("## Results")
	var speeds, times, memory [][]string
	var failures, few, together []string
	for _, e := range p.entries {
		name := plain.Markdown(e.name)
		for _, runs := range e.lines() {
			test := runs[0].GroupName()
			if runs[0].reused {
				test += ", reusing a prefix"
			}
			test = name + ", " + plain.Markdown(test)
			speeds = append(speeds, []string{
				test, tokens(runs, func(q run) *int { return q.PromptTokens }), tokens(runs, func(q run) *int { return q.CachedTokens }),
				tokens(runs, func(q run) *int { return q.OutputTokens }), fmt.Sprint(len(runs)),
				spread(runs, func(q run) row.Figure { return q.PrefillEngine }), spread(runs, func(q run) row.Figure { return q.DecodeEngine }),
				spread(runs, func(q run) row.Figure { return q.TTFT }),
			})
			times = append(times, []string{test, tokens(runs, run.fresh), spread(runs, run.total),
				spread(runs, func(q run) row.Figure { return q.Prefill }), spread(runs, func(q run) row.Figure { return q.Decode })})
			if len(runs) < leastRuns {
				few = append(few, fmt.Sprintf("%s (%s)", test, counted(len(runs), "run")))
			}
		}
		for _, g := range e.Groups {
			if all, ok := cmp.Or(g.Throughput, &row.Summary{}).Get(); ok {
				together = append(together, fmt.Sprintf("%s, %s: each stream is a run. Together they gave a median of %s tok/s, prompts included.", name, plain.Markdown(g.Name()), row.FormatValue(all)))
			}
		}
		m := cmp.Or(e.Memory, &row.Memory{})
		memory = append(memory, []string{name, gibibytes(m.PeakRAM), gibibytes(m.PeakVRAM),
			cmp.Or(text(e.swapped, plain.Bytes), notMeasured), string(e.Residency.Verdict), string(e.Verdict)})
		failures = append(failures, p.failures(e)...)
	}
	if len(speeds) > 0 {
		p.paragraph("Prompt and decode rates are the engine's own timings. Each figure is the median, with the range in brackets. A number in a test's name is its nominal prompt length.")
		p.table([]string{"Configuration", "Actual prompt tokens", "Reused tokens", "Generated tokens", "Runs",
			"Prompt tok/s median and range", "Decode tok/s median and range", "TTFT seconds median and range"}, speeds)
		if len(few) > 0 {
			p.paragraph("Fewer than three runs stand behind: %s.", strings.Join(few, "; "))
		}
		p.paragraph("The same runs on the client's clock, whose prompt rate includes the server's work around the prompt:")
		p.table([]string{"Configuration", "Fresh prompt tokens", "Total seconds", "Prompt tok/s", "Decode tok/s"}, times)
	}
	p.list(together...)
	p.paragraph("Memory, and whether the model was wholly on the GPU:")
	p.table([]string{"Configuration", "Peak RAM", "Peak VRAM", "Paged to or from swap", "Residency", "benchrow's verdict"}, memory)
	p.sessions()
	p.traffic()

	p.paragraph("### Failures")
	if len(failures) == 0 {
		p.paragraph("None: no run failed or was left out.")
	} else {
		p.paragraph("These are not in the tables.")
		p.list(failures...)
	}
	p.data()
}

// lines gathers the runs that stand: by test, and those that reused a prefix apart from the fresh ones.
func (e *entry) lines() (lines [][]run) {
	for _, g := range e.Groups {
		for _, reused := range []bool{false, true} {
			runs := slices.DeleteFunc(slices.Clone(e.counted), func(q run) bool { return q.failure != "" || q.GroupName() != g.Name() || q.reused != reused })
			if len(runs) > 0 {
				lines = append(lines, runs)
			}
		}
	}
	return lines
}

func (p *page) failures(e *entry) (items []string) {
	if e.Verdict == row.VerdictVoid || e.State != row.Ended {
		why := "a check failed"
		if f := each.First(e.Findings, func(f row.Finding) bool { return f.Severity == row.Error }); f != nil {
			why = f.Message
		}
		items = []string{fmt.Sprintf("%sThe row is %s (%s, after %s): %s", p.prefix(e), e.Verdict, e.State, counted(len(e.sent), "run"), plain.Markdown(plain.Clip(why, 400)))}
	}
	if e.Verdict == row.VerdictVoid {
		return items
	}
	const shown = 30
	failed := slices.DeleteFunc(slices.Clone(e.sent), func(q run) bool { return q.failure == "" })
	for _, q := range failed[:min(len(failed), shown)] {
		items = append(items, fmt.Sprintf("%s%s, run %d%s: %s", p.prefix(e), plain.Markdown(q.GroupName()), q.Repeat+1, map[bool]string{true: " (a spare)"}[q.spare], plain.Markdown(plain.Clip(q.failure, 300))))
	}
	if len(failed) > shown {
		items = append(items, fmt.Sprintf("%s%d more are in the data.", p.prefix(e), len(failed)-shown))
	}
	if len(e.SpareRuns) > 0 {
		items = append(items, fmt.Sprintf("%s%s went in place of runs that the machine had disturbed. The tables take from a spare only the figures that its run lost.", p.prefix(e), counted(len(e.SpareRuns), "spare")))
	}
	return items
}

func (p *page) data() {
	p.paragraph("### Data")
	var explained []string
	for _, c := range columns() {
		if c.meaning != "" {
			explained = append(explained, code(c.name)+" is "+c.meaning)
		}
	}
	items := []string{fmt.Sprintf("[%s](%[1]s) has every run, failed ones too, in the order in which they were sent. A column's name ends in its unit, and says whose clock it is on; "+
		"counts and the engine's times are as the engine gave them, and a rate is empty unless it passed the checks. %s.", RunsFile, strings.Join(explained, "; "))}
	if slices.ContainsFunc(p.entries, func(e *entry) bool { return len(e.Sessions) > 0 || e.Traffic != nil }) {
		items = append(items, "The requests of sessions and traffic are neither in that file nor under Failures. Their own tables show what failed, and the journal has each of them.")
	}
	for _, e := range p.entries {
		names := []string{row.RowFile, row.LogFile, "strata.log"}
		for i := range e.detail.Starts {
			names = append(names, fmt.Sprintf("strata.r%d.log", i))
		}
		links := nonEmpty(each.Map(append(names, "engine.log", row.JournalFile), func(name string) string { return p.link(e, name) }))
		items = append(items, fmt.Sprintf("%sThe whole record: %s. `benchrow verify %s` derives every figure again.", p.prefix(e), strings.Join(links, ", "), e.folder))
	}
	p.list(items...)
}

func tokens(runs []run, of func(run) *int) string {
	var counts []int
	for _, q := range runs {
		if n := of(q); n != nil {
			counts = append(counts, *n)
		}
	}
	switch {
	case len(counts) == 0:
		return notMeasured
	case slices.Min(counts) == slices.Max(counts):
		return fmt.Sprint(counts[0])
	}
	return fmt.Sprintf("%d-%d", slices.Min(counts), slices.Max(counts))
}

// spread gives the median and range of the verified figures, and their number if some runs lack one.
func spread(runs []run, of func(run) row.Figure) string {
	s := row.Summarize(of(runs[0]).Unit, each.Map(runs, of))
	median, ok := s.Get()
	if !ok {
		return notMeasured
	}
	cell := row.FormatValue(median)
	if s.N > 1 {
		cell += fmt.Sprintf(" (%s-%s)", row.FormatValue(*s.Min), row.FormatValue(*s.Max))
	}
	if s.N < len(runs) {
		cell += fmt.Sprintf(", of %s", counted(s.N, "run"))
	}
	return cell
}

func gibibytes(mebibytes row.Figure) string {
	if v, ok := mebibytes.Get(); ok {
		return fmt.Sprintf("%.2f GiB", v/1024)
	}
	return notMeasured
}
