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
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

func printAnswer(w io.Writer, a *compare.Answer) {
	for _, sentence := range append([]string{a.Sentence}, a.Caveats...) {
		command.Printf(w, "%s", sentence)
	}
}

// printOpening gives the answer, if there are several configurations, and ties its names to the comparison's sides.
func printOpening(w io.Writer, c *compare.Comparison, a *compare.Answer) {
	if len(a.Configurations) > 1 && c.Check() == nil {
		printAnswer(w, a)
		for _, config := range a.Configurations {
			if config.Rows[0].Label == "" {
				command.Printf(w, "  %s: %s", config.Name, strings.Join(config.IDs, ", "))
			}
		}
		if len(a.Configurations) < len(c.Sides) {
			fmt.Fprintln(w, "That pools each configuration's launches, as --by label,config would below.")
		}
		fmt.Fprintln(w)
	}
}

func printComparison(w io.Writer, c *compare.Comparison) {
	printDifferences(w, c)
	var after []string
	centre := "median"
	if c.Metric == compare.Accuracy || c.Metric == compare.Fidelity {
		centre = "mean"
	}
	for _, g := range c.Groups {
		direction := "higher"
		if g.LowerIsBetter {
			direction = "lower"
		}
		fmt.Fprintln(w)
		metric := cmp.Or(map[compare.Metric]string{compare.Decode: "decode (tg)", compare.Prefill: "prefill (pp)"}[c.Metric], string(c.Metric))
		command.Printf(w, "%s, %s: %s, %s is better", metric, g.Name, g.Entries[0].Summary.Unit, direction)
		table := [][]string{{"side", "runs on", "launches", "n", centre + " (interval)", "ratio (interval)", "p", "outcome"}}
		for _, e := range g.Entries {
			side := c.Sides[slices.IndexFunc(c.Sides, func(s compare.Side) bool { return s.Name == e.Side })]
			table = append(table, entryCells(side, e))
			if e.Quality != "" {
				after = each.Once(after, "quality: "+e.Quality)
			}
		}
		command.PrintTable(w, table)
		if sets := each.Once(nil, each.Map(g.Entries, func(e compare.Entry) string { return e.Prompts })...); len(sets) > 1 {
			for _, e := range g.Entries {
				command.Printf(w, "Prompts of %s: %s.", e.Side, cmp.Or(present.PromptsNamed(e.Prompts), "none"))
			}
		}
		printNeeds(w, g)
		if strings.HasPrefix(g.Name, string(row.WorkloadLadder)) {
			after = each.Once(after, present.LadderNote)
		}
	}
	after = append(after, each.Map(c.Notes, func(note string) string { return "note: " + note })...)
	if len(after) > 0 || c.Gate != nil {
		fmt.Fprintln(w)
	}
	for _, line := range after {
		command.Printf(w, "%s", line)
	}
	switch gate := c.Gate; {
	case gate == nil:
	case gate.Passed:
		command.Printf(w, "The gate at %g passed.", gate.FailBelow)
	default:
		command.Printf(w, "The gate at %g FAILED:", gate.FailBelow)
		for _, failure := range gate.Failures {
			command.Printf(w, "  %s", failure)
		}
	}
}

// printNeeds says what would decide a group's open entries, once for all that need the same.
func printNeeds(w io.Writer, g compare.Group) {
	for _, needs := range each.Once(nil, each.Map(g.Entries, func(e compare.Entry) string { return e.Needs })...) {
		if needs != "" {
			open := slices.DeleteFunc(slices.Clone(g.Entries), func(e compare.Entry) bool { return e.Needs != needs })
			command.Printf(w, "Still open: %s. That takes %s.", strings.Join(each.Map(open, func(e compare.Entry) string { return e.Side }), ", "), needs)
		}
	}
}

func printDifferences(w io.Writer, c *compare.Comparison) {
	switch {
	case len(c.Sides) == 1:
		command.Printf(w, "There is one side: %s.", sideName(c.Sides[0]))
		return
	case len(c.Differences) == 0:
		fmt.Fprintln(w, "The rows agree in model, build, flags, prompts, template tokens, vocabulary, output length, GPU, power limit and where the model ran.")
		return
	}
	var table [][]string
	for _, d := range c.Differences {
		values, name := d.Values, d.Name
		if name == "command" || name == "settings" {
			if onlyTheModel(c, values) {
				continue
			}
			values = plain.Abridge(values)
		}
		switch name {
		case "residency":
			values = each.Map(values, func(v string) string { return present.RunsOn(residency.Verdict(v)) })
		case "prompts":
			values = each.Map(values, func(v string) string {
				return strings.Join(each.Map(strings.Split(v, "; "), present.PromptsNamed), "; ")
			})
		}
		if namesSay(c.Sides, values) {
			continue
		}
		for _, value := range each.Once(nil, values...) {
			table, name = append(table, []string{"  " + present.Name(name), sidesWith(c.Sides, values, value), value}), ""
		}
	}
	if table == nil {
		fmt.Fprintln(w, "The rows differ only as their names say.")
		return
	}
	fmt.Fprintln(w, "The rows differ in:")
	command.PrintTable(w, table)
}

// onlyTheModel reports whether lines of settings differ in nothing but the model's name, which has a line of its own.
func onlyTheModel(c *compare.Comparison, lines []string) bool {
	model := each.First(c.Differences, func(d compare.Difference) bool { return d.Name == "model" })
	if model == nil {
		return false
	}
	var rest []string
	for i, line := range lines {
		rest = each.Once(rest, strings.ReplaceAll(line, model.Values[i], ""))
	}
	return len(rest) == 1
}

// nameWords splits a side's name, such as "ollama model=m.gguf", into words.
func nameWords(s compare.Side) []string { return strings.Fields(strings.ReplaceAll(s.Name, ",", " ")) }

// namesSay reports whether each side's name has its value as a word, or after a key.
func namesSay(sides []compare.Side, values []string) bool {
	for i, s := range sides {
		if !slices.ContainsFunc(nameWords(s), func(word string) bool { return word == values[i] || strings.HasSuffix(word, "="+values[i]) }) {
			return false
		}
	}
	return true
}

// sidesWith names the sides that have a value: by a word that just their names share, if there is one.
func sidesWith(sides []compare.Side, values []string, value string) string {
	var names []string
	shared := nameWords(sides[slices.Index(values, value)])
	for i, s := range sides {
		if values[i] == value {
			names = append(names, s.Name)
		}
		shared = slices.DeleteFunc(shared, func(word string) bool { return slices.Contains(nameWords(s), word) != (values[i] == value) })
	}
	if len(names) > 1 && len(shared) > 0 {
		return "all with " + shared[0]
	}
	return strings.Join(names, ", ")
}

func sideName(s compare.Side) string {
	name := s.Name
	if len(s.Rows) > 1 {
		name += fmt.Sprintf(" (%d rows)", len(s.Rows))
	}
	if s.Simulated {
		name += " SIMULATED"
	}
	return name
}

func entryCells(side compare.Side, e compare.Entry) []string {
	within := func(v *float64, in *row.Interval, format func(float64) string) string {
		switch {
		case v == nil:
			return "-"
		case in == nil:
			return format(*v)
		}
		return fmt.Sprintf("%s (%s-%s)", format(*v), format(in.Low), format(in.High))
	}
	threePlaces := func(v float64) string { return strconv.FormatFloat(v, 'f', 3, 64) }
	n, p := strconv.Itoa(e.Summary.N), within(e.P, nil, threePlaces)
	if e.Summary.N != e.Summary.Of {
		n += fmt.Sprintf(" of %d", e.Summary.Of)
	}
	if p == "0.000" {
		p = "<0.001"
	}
	outcome := e.Verdict()
	if e.Flips != nil {
		outcome += " (" + e.Flips.String() + ")"
	}
	launches := strconv.Itoa(e.Launches)
	if e.Pairs > 0 {
		launches += fmt.Sprintf(", %d paired", e.Pairs)
	}
	return []string{
		sideName(side), present.RunsOn(side.Residency), launches, n,
		within(e.Summary.Value, e.Summary.Interval, row.FormatValue), within(e.Ratio, e.RatioInterval, threePlaces), p, outcome,
	}
}
