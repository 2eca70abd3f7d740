package armcmd

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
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
		command.Printf(w, "residency: %s; fences held: %s; prompts: %s", r.Residency.Verdict, joinOr(r.FencesHeld, "none"), promptSet(r))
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
	if p.Count == 0 {
		return "no ladder or prompt file"
	}
	text := p.Generator + " " + p.SHA256.Short()
	if p.EqualToReference != nil {
		text += fmt.Sprintf(" (%d/%d equal to %s)", *p.EqualToReference, p.Count, p.Reference)
	}
	return text
}

// spread gives a summary's median and range, or why it has none.
func spread(s row.Summary) string {
	median, ok := s.Get()
	switch {
	case s.Status == row.Unavailable:
		return "-"
	case !ok:
		return string(s.Status)
	case s.N == 1:
		return row.FormatValue(median)
	}
	return fmt.Sprintf("%s (%s-%s)", row.FormatValue(median), row.FormatValue(*s.Min), row.FormatValue(*s.Max))
}

// counted gives a spread with the number of figures behind it, unless the reader has been told so many.
func counted(s row.Summary, told int) string {
	if s.Status != row.Verified || s.N == told {
		return spread(s)
	}
	return fmt.Sprintf("%s n=%d", spread(s), s.N)
}

func printGroups(w io.Writer, groups []row.Group, ownClock bool) {
	concurrent := slices.ContainsFunc(groups, func(g row.Group) bool { return g.Throughput != nil })
	table := [][]string{{"workload", "prompt", "verified", "decode tok/s", "prefill tok/s", "TTFT s"}}
	if concurrent {
		table[0] = append(table[0], "total tok/s")
	}
	drafts := slices.ContainsFunc(groups, func(g row.Group) bool { return g.TokensPerRound != nil })
	if drafts {
		table[0] = append(table[0], "tokens/round", "accepted")
	}
	more, marked := 0, false
	for _, g := range groups {
		prompt := "-"
		if g.PromptTokens != nil {
			prompt = fmt.Sprintf("%.0f", *g.PromptTokens)
		}
		verified := fmt.Sprintf("%d of %d", g.Verified, g.Runs)
		if g.Lost > 0 {
			verified += fmt.Sprintf(" (%d lost, %d replaced)", g.Lost, g.Replaced)
		}
		figure := func(s row.Summary) string {
			text := counted(s, g.Verified)
			marked = marked || text != spread(s)
			return text
		}
		cells := []string{g.Name(), prompt, verified, figure(g.Decode), figure(g.Prefill), figure(g.TTFT)}
		if g.Throughput != nil {
			cells = append(cells, figure(*g.Throughput))
		} else if concurrent {
			cells = append(cells, "-")
		}
		if g.TokensPerRound != nil {
			cells = append(cells, brief(*g.TokensPerRound), brief(*g.Acceptance))
		} else if drafts {
			cells = append(cells, "-", "-")
		}
		table, more = append(table, cells), max(more, g.Decode.MoreNeeded)
	}
	fmt.Fprintln(w)
	command.PrintTable(w, table)
	note := "Median (range) of the verified runs, on benchrow's clock."
	if ownClock {
		note = "Median (range) of the verified runs, on the clock of the program that wrote the row."
	}
	if marked {
		note += " n counts the runs or batches behind a figure, where that is another number."
	}
	if more > 0 {
		note += fmt.Sprintf(" An interval needs %d more.", more)
	}
	fmt.Fprintln(w, note)
	printBandwidth(w, groups)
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
		accuracy := brief(t.Accuracy)
		if in := t.AccuracyInterval; in != nil {
			accuracy += fmt.Sprintf(" (%.2f-%.2f)", in.Low, in.High)
		}
		seconds := brief(t.Time.Figure)
		if t.Time.Status == row.Verified && t.Time.N != t.N {
			seconds += fmt.Sprintf(" n=%d", t.Time.N)
		}
		table = append(table, []string{t.Name, fmt.Sprint(t.N), accuracy, brief(t.Brier), brief(t.CalibrationError),
			fmt.Sprint(t.Unparsed), fmt.Sprint(t.Refused), seconds, brief(t.JoulesPerDecision)})
	}
	fmt.Fprintln(w)
	command.PrintTable(w, table)
}

func printEnergy(w io.Writer, e *row.Energy) {
	table := [][]string{{"energy", "J/output token", "net", "J/prompt token", "net", "idle W, resident"}}
	add := func(name string, c *row.Costs) {
		if c == nil || (c.PerOutputToken.Status == row.Unavailable && c.PerPromptToken.Status == row.Unavailable) {
			return
		}
		table = append(table, []string{name, counted(c.PerOutputToken, 0), counted(c.NetPerOutputToken, 0), counted(c.PerPromptToken, 0),
			counted(c.NetPerPromptToken, 0), spread(row.Summary{Figure: c.IdleResident, N: 1})})
	}
	if e.IncludesCPU() {
		add("card with its CPU", &e.Costs)
	} else {
		add("serving cards", &e.Costs)
	}
	add("box ("+e.BoxName()+")", e.Box)
	add("processors", e.CPU)
	if len(table) == 1 {
		command.Printf(w, "Energy: %s.", row.Figure{Status: e.Status, Reason: e.Reason})
		return
	}
	fmt.Fprintln(w)
	command.PrintTable(w, table)
	fmt.Fprintln(w, "Gross joules, of n windows; net subtracts the idle draw with the model resident.")
}

// PrintFindings prints findings, the gravest first, and those that are alike as one with its cure.
func PrintFindings(w io.Writer, findings []row.Finding) {
	order := []row.Severity{row.Error, row.Warning, row.Info}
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
}

// at gives a finding's path where it tells more than its code does.
func at(f row.Finding) string {
	if strings.Count(f.Path, "/") < 2 && f.Code != row.CodeDuplicateKey && f.Code != row.CodeDerivationMismatch && f.Code != row.CodeSchemaInvalid || f.Path == "" || strings.HasPrefix(f.Message, f.Path) {
		return ""
	}
	return " at " + f.Path
}
