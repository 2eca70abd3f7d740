package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
	"github.com/benchrow/benchrow/row/sweep"
)

func sweepState(s sweep.Status) string {
	state := string(s.State)
	if s.State == sweep.Finished {
		state += ", " + s.Verdicts()
	}
	if s.Simulated {
		state += ", SIMULATED"
	}
	if s.Detail != "" {
		state += ": " + s.Detail
	}
	return state
}

func printSweepRows(w io.Writer, rows []sweep.Status) {
	table := [][]string{{"row", "configuration", "repetition", "state"}}
	for _, s := range rows {
		table = append(table, []string{s.ID, s.Label, cmp.Or(string(s.Role), strconv.Itoa(s.Repetition)), sweepState(s)})
	}
	command.PrintTable(w, table)
}

// printSweepResult lists every row and the comparison, and ends with the answer.
func printSweepResult(w io.Writer, result *sweep.Result) {
	printSweepRows(w, result.Rows)
	if result.Comparison != nil {
		fmt.Fprintln(w)
		printComparison(w, result.Comparison)
	}
	printSweepEnd(w, result)
}

// printSweepBriefly names only what went wrong: once for each configuration, and once for each cause in the rows of fidelity.
func printSweepBriefly(w io.Writer, result *sweep.Result) {
	said := map[string]bool{}
	for _, s := range result.Rows {
		key := s.Label
		if s.Role != "" {
			key, s.Label = sweepState(s), fmt.Sprintf("%s (fidelity %s)", s.Label, s.Role)
		}
		if !s.Valid() && !said[key] && s.State != sweep.Pending {
			said[key] = true
			command.Printf(w, "%s: %s", s.Label, sweepState(s))
		}
	}
	printSweepEnd(w, result)
}

func printSweepEnd(w io.Writer, result *sweep.Result) {
	valid := slices.DeleteFunc(slices.Clone(result.Rows), func(s sweep.Status) bool { return !s.Valid() })
	fmt.Fprintf(w, "\n%d of %d rows are valid.\n", len(valid), len(result.Rows))
	for _, s := range valid {
		if s.VerdictToday != "" {
			command.Printf(w, "But %s is %s under today's rules. To redo it, move %s out of the sweep's folder, and run the sweep again.", s.ID, s.VerdictToday, s.Dir)
		}
	}
	if result.Report != "" {
		command.Printf(w, "report: %s", result.Report)
	}
	if a := result.Answer; a != nil {
		fmt.Fprintln(w)
		printAnswer(w, a)
		fmt.Fprintln(w)
		printRanking(w, result)
	}
}

// printRanking prints the answer's table, with a line for each configuration that left no row.
func printRanking(w io.Writer, result *sweep.Result) {
	a := result.Answer
	has := func(of func(compare.Configuration) compare.Measure) bool {
		return slices.ContainsFunc(a.Configurations, func(c compare.Configuration) bool { return of(c).Status == row.Verified })
	}
	vram := has(func(c compare.Configuration) compare.Measure { return c.VRAM })
	table := [][]string{{"configuration", "decode tok/s", "prefill tok/s", "J/token", "RAM MiB", "VRAM MiB", "same token", "KL", ""}}
	ranked := map[string]bool{}
	for _, c := range a.Configurations {
		var notes []string
		if c.Simulated {
			notes = append(notes, "SIMULATED")
		}
		if c.Reference {
			notes = append(notes, "reference")
		}
		if n := len(c.BeatenBy); n > 1 {
			notes = append(notes, fmt.Sprintf("beaten on every count by %s and %d more", c.BeatenBy[0], n-1))
		} else if n == 1 {
			notes = append(notes, "beaten on every count by "+c.BeatenBy[0])
		}
		top1 := "-"
		if share, ok := c.Top1.Get(); ok {
			top1 = fmt.Sprintf("%.1f%%", 100*share)
		}
		generation := present.Value(c.Decode.Figure)
		if in := c.Decode.Interval; in != nil {
			generation += fmt.Sprintf(" (%s-%s)", row.FormatValue(in.Low), row.FormatValue(in.High))
		}
		table = append(table, []string{c.Name, generation, present.Value(c.Prefill.Figure), present.Value(c.Energy.Figure), present.Value(c.RAM.Figure), present.Value(c.VRAM.Figure), top1, present.Value(c.KL.Figure), strings.Join(append(notes, c.Warnings...), "; ")})
		ranked[c.Rows[0].Label] = true
	}
	for _, s := range result.Rows {
		if !ranked[s.Label] && s.Role == "" {
			ranked[s.Label], table = true, append(table, []string{s.Label, "-", "-", "-", "-", "-", "-", "-", string(s.State)})
		}
	}
	addServed(table, a.Configurations)
	if !vram {
		table = each.Map(table, func(cells []string) []string { return slices.Delete(cells, 5, 6) })
	}
	command.PrintTable(w, table)
	legend := []string{present.SpeedsNote, "A dash is a figure that was not measured."}
	if a.Work != "" {
		legend = append(legend, "Speeds are for "+a.Work+".")
	}
	if a.Meter != "" {
		legend = append(legend, "Energy is that of the "+a.Meter+".")
	}
	if len(a.Floors) > 0 {
		legend = append(legend, "Same token and KL are against the reference; its own, from a second launch, are the floor.")
	}
	command.Printf(w, "%s", strings.Join(legend, " "))
}

// addServed puts a column for each figure of sessions and traffic before the notes. The table's lines begin with the configurations'.
func addServed(table [][]string, all []compare.Configuration) {
	title := func(s compare.Score) string { return fmt.Sprintf("%s (%s)", s.Name, s.Unit) }
	var titles []string
	for _, c := range all {
		titles = each.Once(titles, each.Map(c.Served, title)...)
	}
	for i, line := range table {
		cells := each.Map(titles, func(t string) string {
			if i == 0 {
				return t
			}
			if i <= len(all) {
				if s := each.First(all[i-1].Served, func(s compare.Score) bool { return title(s) == t }); s != nil {
					return present.Value(s.Figure)
				}
			}
			return "-"
		})
		table[i] = slices.Insert(line, len(line)-1, cells...)
	}
}
