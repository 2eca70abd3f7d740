package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
)

// A sheet is everything that is shown of one row.
type sheet struct {
	Row          *row.Row
	Anchor       string
	Title, About string
	Meaning      string
	Cause        *row.Finding
	Notices      []string
	Tiles        []tile
	Conditions   []fact
	Checks       []check
	Speed        section
	Sessions     section
	Traffic      section
	Energy       section
	Memory       []cardBars
	Tasks        section
	Fidelity     section
	Findings     []findingGroup
	Facts        []fact
	Folded       []table
}

// A section is charts and tables, or the reason why there are none.
type section struct {
	Note   string
	Charts []*chart
	Tables []table
}

// A tile is one headline figure.
type tile struct {
	Name, Of string
	Figure   cell
}

type fact struct {
	Name, Value string
	Code        bool
}

type findingGroup struct {
	row.Finding
	Count  int
	Others []row.Finding
	Unseen int
}

func newSheet(e Entry) *sheet {
	r := e.Row
	if e.Journal != nil {
		e = NewEntry(r, e.Journal)
	}
	s := &sheet{
		Row: r, Title: title(r), About: about(r), Meaning: meaning(r), Tiles: tiles(r),
		Checks: checks(r), Speed: speed(r), Sessions: sessions(r), Traffic: traffic(r), Memory: cardMemory(r), Tasks: tasks(r), Fidelity: fidelity(r),
		Findings: findings(r), Facts: facts(r), Folded: folded(r),
	}
	if r.Verdict != row.VerdictValid && r.Imported == nil {
		s.Cause = firstError(r)
	}
	if len(s.Tiles) > 0 && r.Imported == nil {
		s.Conditions = []fact{{Name: "Timed by", Value: timer(r)}, {Name: "Prompts", Value: present.Prompts(r.Prompts)}, {Name: "Runs on", Value: present.RunsOn(r.Residency.Verdict)}}
	}
	if e.energy != nil {
		s.Energy = *e.energy
	} else {
		s.Energy = power(r, nil)
		s.Notices = append(s.Notices, "The log of this row's requests (its journal) was not at hand, so its figures could not be checked.")
	}
	if has(r, row.CodeSuperseded) {
		s.Notices = append(s.Notices, "This row was stored under older rules. Today's, which are shown here, change or withhold some of its figures; the findings list them.")
	}
	if has(r, row.CodeRandomWeights) {
		s.Notices = append(s.Notices, "The model has random weights: these figures show the method, and say nothing of a real model.")
	}
	if r.Redacted != nil && r.Redacted.TextsLeftOut {
		s.Notices = append(s.Notices, "The prompts and outputs were left out of this copy, so the recount cannot be redone.")
	}
	return s
}

func has(r *row.Row, code row.Code) bool {
	return slices.ContainsFunc(r.Findings, func(f row.Finding) bool { return f.Code == code })
}

func title(r *row.Row) string { return plain.Clip(cmp.Or(r.Label, r.Model.Name, r.ID), 120) }

// about names the engine, the model and the hardware in one line.
func about(r *row.Row) string {
	model := r.Model.Quantization
	if r.Label != "" {
		model = join(" ", r.Model.Name, model)
	}
	var day string
	if !r.Started.IsZero() {
		day = r.Started.UTC().Format("2\u00a0Jan\u00a02006")
	}
	return plain.Clip(join(" · ", join(" ", r.Kind, r.Engine.Version), model, hardware(r), day), 300)
}

// elsewhere reports whether nothing ties a row's server to the machine that benchrow ran on.
func elsewhere(r *row.Row) bool {
	return r.Engine.URL != "" && r.Imported == nil && len(r.Residency.Cards) == 0 &&
		!slices.ContainsFunc(r.Identity.Pins, func(p identity.Pin) bool { return p.Role == row.RoleEngine })
}

func hardware(r *row.Row) string {
	if elsewhere(r) {
		return "unknown hardware"
	}
	var names []string
	if len(r.Posture) > 0 {
		for _, c := range r.Posture[0].Snapshot.Cards {
			if slices.Contains(r.Residency.Cards, c.UUID) {
				names = append(names, c.Name)
			}
		}
	}
	if len(names) > 1 && names[0] != "" && len(slices.Compact(slices.Clone(names))) == 1 {
		return fmt.Sprintf("%d × %s", len(names), names[0])
	}
	return cmp.Or(join(" + ", names...), r.Host.CPUModel)
}

func meaning(r *row.Row) string {
	switch {
	case r.Imported != nil:
		return "This row was imported from another format. It keeps its publisher's claims, and none is verified."
	case r.State == row.Refused:
		return fmt.Sprintf("The row was refused during %s. The engine never started, so there are no figures.", r.LastPhase)
	case r.State != row.Ended:
		return fmt.Sprintf("The row was aborted during %s, so no figure stands.", r.LastPhase)
	case r.Verdict == row.VerdictValid:
		return "Every required check held, and every needed figure is verified."
	case r.Verdict == row.VerdictIncomplete:
		return "The row's own checks held, but something that it needs is not verified."
	}
	return "A check of the whole row failed, so no figure stands."
}

func firstError(r *row.Row) *row.Finding {
	return each.First(r.Findings, func(f row.Finding) bool { return f.Severity == row.Error })
}

func timer(r *row.Row) string {
	if has(r, row.CodeOwnTimings) {
		return "the program that wrote the row"
	}
	return "benchrow, as a client"
}

func isMain(g row.Group) bool { return g.Workload.Traits().Main }

// leadGroup is the group behind the headline: the first of the ladder or the
// prompt file, whether or not it looks best.
func leadGroup(r *row.Row) *row.Group {
	if len(r.Groups) == 0 {
		return nil
	}
	return &r.Groups[max(slices.IndexFunc(r.Groups, isMain), 0)]
}

func tiles(r *row.Row) []tile {
	var list []tile
	if g := leadGroup(r); g != nil {
		of := g.Name()
		if g.Workload == row.WorkloadLadder {
			of = fmt.Sprintf("prompts of %d tokens", g.Depth)
		}
		list = append(list, tile{"Decode (tg)", of, summaryCell(g.Decode)}, tile{"Prefill (pp)", of, summaryCell(g.Prefill)}, tile{"First token (TTFT)", of, summaryCell(g.TTFT)})
		if present.Reasoned(*g) {
			list = append(list, tile{"First answer", "after the reasoning", summaryCell(g.FirstAnswer)})
		}
		for i := range list {
			list[i].Figure.Warning = speedWarnings(r)
		}
	}
	if len(r.Sessions) > 0 {
		s := r.Sessions[0]
		list = append(list, tile{"Session", count(len(s.Turns), "turn"), figureCell(s.Time)}, tile{"Reuse", "of the tokens that could be", figureCell(s.Reuse)})
	}
	if joules, whose := leadEnergy(&r.Energy); len(r.Groups) > 0 || joules.Status == row.Verified {
		list = append(list, tile{"Energy", join(", ", "per output token", whose), summaryCell(joules)})
	}
	list = append(list, capacityTiles(r)...)
	if f := r.Fidelity; f != nil && f.Mode != row.FidelityRecord {
		list = append(list, tile{"Fidelity", "share of the same best token", estimateCell(f.Top1)})
	}
	for i := range r.Tasks[:min(len(r.Tasks), 4)] {
		if r.State != row.Refused {
			list = append(list, tile{"Accuracy", r.Tasks[i].Name, accuracyCell(&r.Tasks[i])})
		}
	}
	return list
}

func findings(r *row.Row) []findingGroup {
	const mostAlike = 50
	var groups []findingGroup
	_, _, rest := present.Unproved(r.Findings)
	for _, alike := range row.Alike(rest) {
		shown := min(len(alike), mostAlike)
		groups = append(groups, findingGroup{Finding: alike[0], Count: len(alike), Others: alike[1:shown], Unseen: len(alike) - shown})
	}
	gravity := []row.Severity{row.Error, row.Warning, row.Info}
	slices.SortStableFunc(groups, func(a, b findingGroup) int {
		return slices.Index(gravity, a.Severity) - slices.Index(gravity, b.Severity)
	})
	return groups
}

func facts(r *row.Row) []fact {
	var list []fact
	add := func(name string, code bool, parts ...string) {
		if value := join(", ", parts...); value != "" {
			list = append(list, fact{name, value, code})
		}
	}
	positive := func(n int, format string) string {
		if n <= 0 {
			return ""
		}
		return fmt.Sprintf(format, n)
	}
	add("Row", true, r.ID)
	if !r.Started.IsZero() {
		var took string
		if r.Ended.After(r.Started) {
			took = "for " + r.Ended.Sub(r.Started).Round(time.Second/10).String()
		}
		add("Started", false, r.Started.UTC().Format("2006-01-02 15:04:05 UTC"), took)
	}
	var weights, ram, driver string
	if r.Model.WeightsBytes > 0 {
		weights = plain.Bytes(r.Model.WeightsBytes)
	}
	if r.Host.RAMBytes != nil {
		ram = plain.Bytes(*r.Host.RAMBytes) + " RAM"
	}
	if len(r.Posture) > 0 && r.Posture[0].Snapshot.DriverVersion != "" {
		driver = "driver " + r.Posture[0].Snapshot.DriverVersion
	}
	o := r.Engine.Options
	add("Model", false, r.Model.Name, r.Model.Architecture, r.Model.Quantization, weights)
	add("Engine", false, join(" ", r.Kind, r.Engine.Version), r.Engine.URL, positive(o.ContextTokens, "context %d"), positive(o.MaxTokens, "at most %d output tokens"), positive(o.Threads, "threads %d"), positive(o.Slots, "slots %d"))
	var ran []string
	for _, f := range r.Engine.Ran.Facts() {
		if f.Value != "" {
			ran = append(ran, f.Name+" "+f.Value)
		}
	}
	add("Ran with", false, ran...)
	if drafts := r.Engine.Drafts; drafts != nil {
		add("Speculation", false, drafts.String())
	}
	if r.Memory != nil {
		add("Peak memory", false, r.Memory.String())
	}
	add("Variables", true, plain.Command(r.Engine.Variables.Env))
	add("Compile cache", false, string(r.Load.CompileCache))
	if len(r.Engine.Command) > 0 {
		add("Command", true, plain.Command(r.Engine.Command))
	}
	for _, l := range r.Engine.Lines {
		add(l.Name, true, l.Text)
	}
	machine := "Machine"
	if elsewhere(r) {
		machine = "Client's machine"
	}
	add(machine, false, r.Host.CPUModel, positive(r.Host.LogicalCPUs, "%d logical CPUs"), positive(r.Host.PhysicalCores, "%d cores"), r.Host.CPUFeatures, r.Host.Governor, ram, join(" ", r.Host.OS, r.Host.Kernel), driver)
	if r.Load.ColdSeconds != nil {
		add("Load", false, row.FormatValue(*r.Load.ColdSeconds)+" s until the model could serve; the page cache may have been warm")
	}
	if r.Imported != nil {
		add("Imported from", false, r.Imported.File, r.Imported.Format)
	}
	add("Measured with", false, join(" ", "benchrow", r.Harness.Version), positive(r.Rules, "rules %d"))
	if r.Redacted != nil {
		add("Published copy", false, "names, addresses and secrets are replaced by aliases")
	}
	return list
}
