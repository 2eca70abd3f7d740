package armcmd

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
)

// Headline gives a row's verdict in a few words.
func Headline(r *row.Row) string {
	text := string(r.Verdict)
	if r.State != row.Ended {
		text += fmt.Sprintf(" (%s during %s)", r.State, r.LastPhase)
	}
	if r.Simulated {
		text += ", SIMULATED"
	}
	return text
}

// PrintRow prints a row's closing table and its findings.
func PrintRow(w io.Writer, r *row.Row) {
	command.Printf(w, "%s: %s", r.ID, Headline(r))
	command.Printf(w, "%s, %s", strings.TrimSpace(r.Kind+" "+r.Engine.Version), strings.TrimSpace(r.Model.Name+" "+r.Model.Quantization))
	if r.State != row.Refused {
		command.Printf(w, "runs on: %s; isolated by: %s", present.RunsOn(r.Residency.Verdict), joinOr(each.Map(r.FencesHeld, present.Name), "nothing"))
		if r.Prompts.Count > 0 {
			command.Printf(w, "prompts: %s", promptSet(r))
		}
		printRan(w, r)
	}
	if s := r.Suite; s != nil {
		command.Printf(w, "suite: %s", s)
		for _, gap := range s.LeftOut {
			command.Printf(w, "  without %s: %s", gap.Part, gap.Reason)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(r.Tags)) {
		command.Printf(w, "tag: %s=%s", key, r.Tags[key])
	}
	if len(r.Groups) > 0 {
		printGroups(w, r.Groups, slices.ContainsFunc(r.Findings, func(f row.Finding) bool { return f.Code == row.CodeOwnTimings }))
	}
	printSessions(w, r.Sessions)
	if len(r.Tasks) > 0 && r.State != row.Refused {
		printTasks(w, r)
		printParts(w, r.Tasks)
	}
	printTraffic(w, r.Traffic)
	if r.State == row.Ended {
		printFidelity(w, r.Fidelity)
		printEnergy(w, &r.Energy)
	}
	if len(r.Findings) > 0 {
		fmt.Fprintln(w)
		PrintFindings(w, r.Findings)
	}
}

// printRan prints what was read back, and what the engine used.
func printRan(w io.Writer, r *row.Row) {
	var used []string
	ran := r.Engine.Ran
	ran.CPUFeatures = nil // a finding names those that matter
	if text := ran.String(); text != "" {
		command.Printf(w, "ran with: %s", text)
	}
	if env := r.Engine.Variables.Env; len(env) > 0 {
		command.Printf(w, "variables: %s", plain.Command(env))
	}
	if m := r.Memory; m != nil && m.String() != "" {
		used = append(used, "peak memory: "+m.String())
	}
	if d := r.Engine.Drafts; d != nil {
		used = append(used, d.String())
	}
	if c := r.Load.CompileCache; c != "" && c != row.CacheUnused {
		used = append(used, "compile cache: "+string(c))
	}
	if len(used) > 0 {
		command.Printf(w, "%s", strings.Join(used, "; "))
	}
}

func joinOr[T ~string](list []T, none string) string {
	return cmp.Or(strings.Join(each.Map(list, func(item T) string { return string(item) }), ", "), none)
}

func promptSet(r *row.Row) string {
	p := r.Prompts
	text := present.Prompts(p)
	if p.EqualToReference != nil {
		text += fmt.Sprintf(" (%d/%d equal to %s)", *p.EqualToReference, p.Count, p.Reference)
	}
	return text
}

// spread gives a summary's median and how far the furthest figure is from it, or why it has none.
func spread(s row.Summary) string {
	text := present.Value(s.Figure)
	if median, ok := s.Get(); ok && s.N > 1 && median != 0 {
		text += fmt.Sprintf(" ±%.0f%%", 100*max(*s.Max-median, median-*s.Min)/math.Abs(median))
	}
	return text
}

// counted gives a spread with the number of figures behind it, unless the reader has been told so many.
func counted(s row.Summary, told int) string {
	if s.Status != row.Verified || s.N == told {
		return spread(s)
	}
	return fmt.Sprintf("%s n=%d", spread(s), s.N)
}

// A column of a table is left out if it is empty on every line.
type column[T any] struct {
	title string
	of    func(T) string
}

func printColumns[T any](w io.Writer, lines []T, columns []column[T]) {
	table := make([][]string, 1+len(lines))
	for _, c := range columns {
		if cells := each.Map(lines, c.of); strings.Join(cells, "") != "" {
			for i, cell := range append([]string{c.title}, cells...) {
				table[i] = append(table[i], cmp.Or(cell, "-"))
			}
		}
	}
	fmt.Fprintln(w)
	command.PrintTable(w, table)
}

func tokens[N int | float64](n *N) string {
	if n == nil {
		return "-"
	}
	return fmt.Sprintf("%.0f", float64(*n))
}

// optional is empty for a figure that does not apply.
func optional(f *row.Figure) string {
	if f == nil {
		return ""
	}
	return present.Value(*f)
}

func printGroups(w io.Writer, groups []row.Group, ownClock bool) {
	marked := false
	figure := func(g row.Group, s *row.Summary, applies bool) string {
		if !applies {
			return ""
		}
		text := counted(*s, g.Verified)
		marked = marked || text != spread(*s)
		return text
	}
	printColumns(w, groups, []column[row.Group]{
		{"workload", row.Group.Name},
		{"prompt", func(g row.Group) string { return tokens(g.PromptTokens) }},
		{"output", func(g row.Group) string { return tokens(g.OutputTokens) }},
		{"verified", func(g row.Group) string { return fmt.Sprintf("%d of %d", g.Verified, g.Runs) }},
		{"decode tok/s", func(g row.Group) string { return figure(g, &g.Decode, true) }},
		{"prefill tok/s", func(g row.Group) string { return figure(g, &g.Prefill, true) }},
		{"TTFT s", func(g row.Group) string { return figure(g, &g.TTFT, true) }},
		{"first answer s", func(g row.Group) string { return figure(g, &g.FirstAnswer, present.Reasoned(g)) }},
		{"total tok/s", func(g row.Group) string { return figure(g, g.Throughput, g.Throughput != nil) }},
		{"tokens/round", func(g row.Group) string { return optional(g.TokensPerRound) }},
		{"accepted", func(g row.Group) string { return optional(g.Acceptance) }},
	})
	if ownClock {
		fmt.Fprintln(w, "Medians of the verified runs, ± the furthest run, timed by the program that wrote the row.")
	} else {
		fmt.Fprintln(w, "Medians of the verified runs, ± the furthest run, timed by benchrow.")
	}
	fmt.Fprintln(w, present.SpeedsNote)
	say := func(applies bool, note string) {
		if applies {
			fmt.Fprintln(w, note)
		}
	}
	say(slices.ContainsFunc(groups, func(g row.Group) bool { return g.Workload == row.WorkloadLadder }), present.LadderNote)
	say(slices.ContainsFunc(groups, present.Reasoned), present.FirstAnswerNote)
	say(marked, "n counts the runs or batches behind a figure, where that is another number.")
	more := 0
	for _, g := range groups {
		if more = max(more, g.Decode.MoreNeeded); g.Lost > 0 {
			command.Printf(w, "Disturbed runs of %s: %d lost, %d replaced.", g.Name(), g.Lost, g.Replaced)
		}
	}
	say(more > 0, fmt.Sprintf("Runs still needed for a confidence interval: %d.", more))
	printBandwidth(w, groups)
	printTails(w, groups)
}

// printTails prints the percentiles of the groups that have runs enough.
func printTails(w io.Writer, groups []row.Group) {
	type line struct {
		row.Group
		rank int
	}
	var lines []line
	for _, g := range groups {
		for rank := range max(len(present.Tails(g.Decode)), len(present.Tails(g.TTFT))) {
			lines = append(lines, line{g, rank})
		}
	}
	if len(lines) == 0 {
		return
	}
	tail := func(s row.Summary, rank int, applies bool) string {
		if tails := present.Tails(s); applies && rank < len(tails) {
			return tails[rank].Brief()
		}
		return ""
	}
	printColumns(w, lines, []column[line]{
		{"slow runs of", func(l line) string { return l.Name() }},
		{"decode tok/s", func(l line) string { return tail(l.Decode, l.rank, true) }},
		{"TTFT s", func(l line) string { return tail(l.TTFT, l.rank, true) }},
		{"first answer s", func(l line) string { return tail(l.FirstAnswer, l.rank, present.Reasoned(l.Group)) }},
	})
	fmt.Fprintln(w, present.TailRule)
}

func printBandwidth(w io.Writer, groups []row.Group) {
	var parts []string
	peak := ""
	for _, g := range groups {
		b := g.Bandwidth
		if b == nil {
			continue
		}
		text := fmt.Sprintf("%s at %s", b.Read, g.Name())
		if b.Share != nil && b.Share.Value != nil {
			text += fmt.Sprintf(" (%.0f%%)", *b.Share.Value*100)
			peak = fmt.Sprintf(", of the memory's %s GB/s", row.FormatValue(b.PeakGBPerSecond))
		}
		parts = append(parts, text)
	}
	if len(parts) > 0 {
		fmt.Fprintf(w, "Decoding read %s%s.\n", strings.Join(parts, ", "), peak)
	}
}

// printParts says where each generated check failed.
func printParts(w io.Writer, tasks []row.Task) {
	table := [][]string{{"check", "part", "right", "missed"}}
	for _, t := range tasks {
		for _, p := range t.Parts {
			table = append(table, []string{t.Name, p.Name, fmt.Sprintf("%d of %d", p.Correct, p.N), joinOr(p.Missed, "-")})
		}
	}
	if len(table) > 1 {
		fmt.Fprintln(w)
		command.PrintTable(w, table)
	}
}

func printTasks(w io.Writer, r *row.Row) {
	table := [][]string{{"task", "items", "accuracy (95%)", "Brier", "calibration error", "unparsed", "refused", "median s", "J/decision"}}
	if r.Energy.IncludesCPU() {
		table[0][len(table[0])-1] += ", with CPU"
	}
	for _, t := range r.Tasks {
		accuracy := present.Value(t.Accuracy)
		if in := t.AccuracyInterval; in != nil {
			accuracy += fmt.Sprintf(" (%.2f-%.2f)", in.Low, in.High)
		}
		seconds := present.Value(t.Time.Figure)
		if t.Time.Status == row.Verified && t.Time.N != t.N {
			seconds += fmt.Sprintf(" n=%d", t.Time.N)
		}
		table = append(table, []string{t.Name, fmt.Sprint(t.N), accuracy, present.Value(t.Brier), present.Value(t.CalibrationError),
			fmt.Sprint(t.Unparsed), fmt.Sprint(t.Refused), seconds, present.Value(t.JoulesPerDecision)})
	}
	fmt.Fprintln(w)
	command.PrintTable(w, table)
}

func printEnergy(w io.Writer, e *row.Energy) {
	table := [][]string{{"energy", "J/output token", "net", "J/prompt token", "net", "idle W, loaded"}}
	add := func(name string, c *row.Costs) {
		if c == nil || (c.PerOutputToken.Status == row.Unavailable && c.PerPromptToken.Status == row.Unavailable) {
			return
		}
		table = append(table, []string{name, counted(c.PerOutputToken, 0), counted(c.NetPerOutputToken, 0), counted(c.PerPromptToken, 0),
			counted(c.NetPerPromptToken, 0), present.Value(c.IdleResident)})
	}
	if e.IncludesCPU() {
		add("GPU with its CPU", &e.Costs)
	} else {
		add("serving GPUs", &e.Costs)
	}
	add("whole machine ("+e.BoxName()+")", e.Box)
	add("processors", e.CPU)
	if len(table) == 1 {
		command.Printf(w, "Energy: %s.", row.Figure{Status: e.Status, Reason: e.Reason})
		return
	}
	fmt.Fprintln(w)
	command.PrintTable(w, table)
	fmt.Fprintln(w, "Joules over n timed windows; net subtracts the idle draw with the model loaded.")
}

// PrintFindings prints findings, the gravest first, and those that are alike as one with its cure.
// What could not be proved of a server that was already running takes one line, at the end.
func PrintFindings(w io.Writer, findings []row.Finding) {
	order := []row.Severity{row.Error, row.Warning, row.Info}
	unproved, _, findings := present.Unproved(findings)
	groups := row.Alike(findings)
	slices.SortStableFunc(groups, func(a, b []row.Finding) int {
		return slices.Index(order, a[0].Severity) - slices.Index(order, b[0].Severity)
	})
	for _, alike := range groups {
		first := alike[0]
		if len(alike) == 1 {
			command.Printf(w, "%s %s%s: %s", first.Severity, first.Code, at(first), first.Message)
		} else {
			command.Printf(w, "%s %s, %d times:", first.Severity, first.Code, len(alike))
			shown := 3
			// Each of these is a different thing to mend.
			if slices.Contains([]row.Code{row.CodePinMismatch, row.CodeTreeDirty, row.CodeEnvMismatch, row.CodeChecksumMismatch, row.CodeThresholdLoosened}, first.Code) {
				shown = 50
			}
			for _, f := range alike[:min(shown, len(alike))] {
				command.Printf(w, " %s %s", strings.TrimPrefix(at(f)+":", ":"), f.Message)
			}
			if len(alike) > shown {
				command.Printf(w, "  and %d more; --json lists them all", len(alike)-shown)
			}
		}
		if first.Cure != "" {
			command.Printf(w, "  cure: %s", first.Cure)
		}
	}
	if unproved != "" {
		command.Printf(w, "%s: %s.", present.NotLaunched, unproved)
	}
}

// at gives a finding's path where it tells more than its code does.
func at(f row.Finding) string {
	if strings.Count(f.Path, "/") < 2 && f.Code != row.CodeDuplicateKey && f.Code != row.CodeDerivationMismatch && f.Code != row.CodeSchemaInvalid || f.Path == "" || strings.HasPrefix(f.Message, f.Path) {
		return ""
	}
	return " at " + f.Path
}
