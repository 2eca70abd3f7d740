package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
)

// Metric names what is compared.
type Metric string

// The metrics.
const (
	Decode     Metric = "decode"     // Output tokens a second, of each stream.
	Prefill    Metric = "prefill"    // Prompt tokens a second.
	TTFT       Metric = "ttft"       // Seconds to the first token; lower is better.
	Throughput Metric = "throughput" // Output tokens a second, of all streams together.
	Energy     Metric = "energy"     // Gross joules of the serving cards, the box and the processors, each apart; lower is better.
	Accuracy   Metric = "accuracy"   // The share of a task's items answered rightly.
	Session    Metric = "session"    // The seconds that an agent-like conversation takes; lower is better.
	Reuse      Metric = "reuse"      // The share of its reusable prompt tokens that a cache served.
	RAM        Metric = "ram"        // The engine's peak of host memory; lower is better.
	VRAM       Metric = "vram"       // Its peak of GPU memory; lower is better.
)

// These are exported, and never compared.
const (
	decodeEngine  Metric = "decode_engine"
	prefillEngine Metric = "prefill_engine"
	perRound      Metric = "tokens_per_round"
	acceptance    Metric = "acceptance"
	firstAnswer   Metric = "first_answer"
)

func (m Metric) lowerIsBetter() bool {
	return strings.HasPrefix(string(m), string(TTFT)) || strings.HasPrefix(string(m), string(firstAnswer)) || m == Session || m == Energy || m == kl || m == RAM || m == VRAM
}

// clock names the clock that a metric's figures are on.
func (m Metric) clock() string {
	switch m {
	case decodeEngine, prefillEngine:
		return "engine"
	case Accuracy, Fidelity, top1, kl, Reuse, perRound, acceptance, RAM, VRAM:
		return "none"
	}
	return "benchrow"
}

// A series is one row's repeated figures of one metric in one group.
type series struct {
	row       *row.Row // set in a pool
	metric    Metric
	group     string
	prompts   promptSet
	summary   row.Summary
	of        *row.Group // nil for energy, accuracy and memory
	meter     string     // whose joules they are, unless the cards'
	meterName string
	output    *float64  // the median length of the replies, in tokens
	task      *row.Task // nil unless the figures are a task's
	// benchmark and unit, if set, are its names in the Go benchmark format.
	benchmark, unit string
}

// The groups of figures that have no workload of their own.
const (
	peak           = "peak"
	perOutputToken = "per output token"
)

func (s series) perOutputToken() bool { return strings.HasPrefix(s.group, perOutputToken) }

// A promptSet is what was asked for one series.
type promptSet struct {
	name    string
	salt    string // tells apart the probes that only filled a window, and so have no digests in the row
	digests []identity.Digest
	whole   bool   // a part of it is another set
	suite   string // whose generated prompts these are: another salt makes them no other work
}

// same reports whether two sets ask the same. More repeats of a generated
// prompt are a larger sample of the same set.
func (p promptSet) same(o promptSet) bool {
	if p.suite != "" && p.suite == o.suite {
		return true
	}
	n := min(len(p.digests), len(o.digests))
	if (p.whole || o.whole) && len(p.digests) != len(o.digests) {
		return false
	}
	return p.salt == o.salt && slices.Equal(p.digests[:n], o.digests[:n])
}

// seriesOf lists every figure of a row that can be compared or exported.
func seriesOf(r *row.Row) []series {
	var all []series
	for i := range r.Groups {
		g := &r.Groups[i]
		prompts := groupPrompts(r, g)
		add := func(m Metric, s row.Summary) {
			all = append(all, series{metric: m, group: g.Name(), prompts: prompts, summary: s, of: g, output: g.OutputTokens})
		}
		add(Decode, g.Decode)
		add(Prefill, g.Prefill)
		add(TTFT, g.TTFT)
		addTails := func(m Metric, s row.Summary) {
			unit := benchmarkUnit(series{metric: m})
			for _, t := range present.Tails(s) {
				one := alone(t.Figure)
				one.N, one.Of, one.Min, one.Max = s.N, s.Of, nil, nil
				add(Metric(fmt.Sprintf("%s_p%d", m, t.Percent)), one)
				if s.Unit == row.Seconds {
					all[len(all)-1].unit = fmt.Sprintf("p%d-%s", t.Percent, unit)
				}
			}
		}
		addTails(Decode, g.Decode)
		addTails(TTFT, g.TTFT)
		if present.Reasoned(*g) {
			add(firstAnswer, g.FirstAnswer)
			addTails(firstAnswer, g.FirstAnswer)
		}
		if g.Throughput != nil {
			add(Throughput, *g.Throughput)
		}
		if g.TokensPerRound != nil && g.Acceptance != nil {
			add(perRound, alone(*g.TokensPerRound))
			add(acceptance, alone(*g.Acceptance))
		}
		add(decodeEngine, g.DecodeEngine)
		add(prefillEngine, g.PrefillEngine)
	}
	probes := promptSet{name: probesName(r), salt: r.Prompts.Salt, suite: suiteOf(r)}
	for _, m := range metered(r) {
		all = append(all,
			series{metric: Energy, group: m.group(perOutputToken), prompts: probes, summary: m.PerOutputToken, meter: m.key, meterName: m.name},
			series{metric: Energy, group: m.group("per prompt token"), prompts: probes, summary: m.PerPromptToken, meter: m.key})
	}
	all = append(all, sessionSeries(r)...)
	for i := range r.Tasks {
		t := &r.Tasks[i]
		items := promptSet{name: "items " + t.ItemsSHA256.Short(), digests: []identity.Digest{t.ItemsSHA256}, whole: true}
		accuracy := alone(t.Accuracy)
		accuracy.Interval = t.AccuracyInterval
		all = append(all,
			series{metric: Accuracy, group: t.Name, prompts: items, summary: accuracy, task: t},
			series{metric: Energy, group: cardCosts(&r.Energy).group("per decision of " + t.Name), prompts: items, summary: alone(t.JoulesPerDecision), task: t, meter: cardCosts(&r.Energy).key})
	}
	all = slices.Concat(all, trafficSeries(r), fidelitySeries(r))
	if m := r.Memory; m != nil {
		// Memory follows the context, which is among the differences, and not the prompts' words.
		prompts := promptSet{name: promptsName(r)}
		all = append(all,
			series{metric: RAM, group: peak, prompts: prompts, summary: alone(m.PeakRAM)},
			series{metric: VRAM, group: peak, prompts: prompts, summary: alone(m.PeakVRAM)})
	}
	return all
}

// sessionSeries gives one figure for all of a row's sessions, since the first pays for what the others reuse.
func sessionSeries(r *row.Row) []series {
	if len(r.Sessions) == 0 {
		return nil
	}
	prompts, first := promptSet{name: "sessions" + strings.TrimPrefix(probesName(r), "probes"), whole: true, suite: suiteOf(r)}, r.Sessions[0]
	for _, s := range r.Sessions {
		prompts.digests = append(prompts.digests, each.Map(s.Turns, func(t row.Turn) identity.Digest { return t.PromptSHA256 })...)
	}
	mean := func(pick func(row.Session) row.Figure) row.Summary {
		sum := 0.0
		for _, s := range r.Sessions {
			v, ok := pick(s).Get()
			if !ok {
				return alone(pick(s))
			}
			sum += v
		}
		f := pick(first)
		f.Value = new(sum / float64(len(r.Sessions)))
		return alone(f)
	}
	group := fmt.Sprintf("sessions %dx%d at %d", len(r.Sessions), len(first.Turns), first.Depth)
	return []series{
		{metric: Session, group: group, prompts: prompts, summary: mean(func(s row.Session) row.Figure { return s.Time })},
		{metric: Reuse, group: group, prompts: prompts, summary: mean(func(s row.Session) row.Figure { return s.Reuse })},
	}
}

// costs are the figures of one kind of meter. Discrete cards' have no key.
type costs struct {
	key, name string
	*row.Costs
}

func (c costs) group(name string) string {
	if c.key == "" {
		return name
	}
	return name + ", " + c.key
}

// cardCosts keeps an APU's figures apart, so that they get no ratio to a discrete card's.
func cardCosts(e *row.Energy) costs {
	if e.IncludesCPU() {
		return costs{"card+cpu", "GPU with its CPU", &e.Costs}
	}
	return costs{"", "serving GPUs", &e.Costs}
}

func metered(r *row.Row) []costs {
	e := &r.Energy
	return slices.DeleteFunc([]costs{cardCosts(e), {"box", "whole machine (" + e.BoxName() + ")", e.Box}, {"cpu", "processors", e.CPU}},
		func(c costs) bool {
			return c.Costs == nil || c.key != "" && c.PerOutputToken.Status == row.Unavailable && c.PerPromptToken.Status == row.Unavailable
		})
}

func alone(f row.Figure) row.Summary { return row.Summarize(f.Unit, []row.Figure{f}) }

func runsOf(g *row.Group, lists ...[]row.Run) []*row.Run {
	var runs []*row.Run
	name := g.Name()
	for _, list := range lists {
		for i := range list {
			run := &list[i]
			if run.Workload == g.Workload && run.GroupName() == name {
				runs = append(runs, run)
			}
		}
	}
	return runs
}

func groupPrompts(r *row.Row, g *row.Group) promptSet {
	p := promptSet{name: probesName(r), whole: g.Workload.Traits().Given}
	if g.Workload.BuiltIn() {
		p.suite = suiteOf(r)
	}
	if g.Workload.Traits().Main {
		p.name = promptsName(r)
	}
	if g.Streams > 0 {
		p.salt = r.Prompts.Salt // streams are journalled in no fixed order
		return p
	}
	p.digests = each.Map(runsOf(g, r.Runs, r.ProbeRuns), func(run *row.Run) identity.Digest { return run.PromptSHA256 })
	return p
}

func suiteOf(r *row.Row) string {
	if r.Suite == nil {
		return ""
	}
	return r.Suite.String()
}

func promptsName(r *row.Row) string {
	if r.Prompts.SHA256.IsZero() {
		return cmp.Or(r.Prompts.Generator, "none")
	}
	return cmp.Or(r.Prompts.Generator, "set") + " " + r.Prompts.SHA256.Short()
}

func probesName(r *row.Row) string {
	if r.Prompts.Salt == "" {
		return "probes"
	}
	return fmt.Sprintf("probes, salt %s", r.Prompts.Salt)
}
