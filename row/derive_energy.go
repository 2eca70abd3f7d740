package row

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/residency"
)

// metering is the energy of a row, by kind of meter.
type metering struct {
	cards, box, cpu meterKind
	work            []bar // for each window, what speaks against its work
}

type meterKind struct {
	name string
	ids  []string
	bar  bar // what speaks against all of its figures
	of   func(*EnergyWindow) **energy.Window
}

func (d *deriver) energy() {
	trace := energy.NewTrace(d.cards.Sources, d.samples)
	m := &metering{
		cards: meterKind{name: "cards", of: func(w *EnergyWindow) **energy.Window { return &w.Cards }},
		box:   meterKind{name: "box", ids: trace.IDs(energy.Box), of: func(w *EnergyWindow) **energy.Window { return &w.Box }},
		cpu:   meterKind{name: "cpu", ids: trace.IDs(energy.CPU), of: func(w *EnergyWindow) **energy.Window { return &w.CPU }},
	}
	d.meters = m
	serving, metered := d.servingCards(), trace.IDs(energy.Card)
	claim := cmp.Or(d.row.Residency.Claim, &residency.Claim{}).Verdict
	switch {
	case len(serving) == 0 || slices.ContainsFunc(serving, func(id string) bool { return !slices.Contains(metered, id) }):
		m.cards.bar = unavailable(CodeNoMeter)
	case d.row.Residency.Verdict == residency.Unknown && claim != residency.Whole && claim != residency.Partial:
		// A card that may not hold the model would flatter it.
		m.cards.ids, m.cards.bar = serving, withheld(CodeResidencyUnknown)
	default:
		m.cards.ids = serving
	}

	e := &d.row.Energy
	e.Cards, e.Sources, e.Unmetered = m.cards.ids, d.cards.Sources, d.cards.Unmetered
	for i, w := range d.windows {
		d.window(trace, w, fmt.Sprintf("/energy/windows/%d", i))
	}
	e.Costs = d.costs(m.cards)
	if len(m.box.ids) > 0 {
		e.Box = new(d.costs(m.box))
	}
	if len(m.cpu.ids) > 0 {
		e.CPU = new(d.costs(m.cpu))
	}
	e.Status, e.Reason = e.PerOutputToken.Status, e.PerOutputToken.Reason
	if d.requires(RequireEnergy) && d.row.State == Ended && !d.imports() {
		d.requireEnergy()
	}
}

func (d *deriver) window(trace *energy.Trace, w Window, path string) {
	m, rules := d.meters, d.limits.Energy
	out := EnergyWindow{Window: w}
	idle := w.Purpose == IdleBeforeLoad || w.Purpose == IdleResident
	spans, against := d.workIn(&out, path)
	if d.rival(w.Span) != nil {
		against = strongest(voided(CodeForeignProcess), against)
	}
	if idle && out.Requests > 0 {
		against = voided(CodeIdleUnsettled)
	}
	m.work = append(m.work, against)

	for _, kind := range []meterKind{m.cards, m.box, m.cpu} {
		if len(kind.ids) == 0 {
			continue
		}
		var read energy.Window
		if idle {
			read = trace.Idle(w.Span, rules, kind.ids...)
		} else {
			read = trace.Window(w.Span, rules, kind.ids...).Covering(spans, rules)
		}
		if kind.name == m.box.name && out.Cards != nil {
			read = read.AgainstBoards(*out.Cards, rules)
		}
		for _, fault := range read.Faults {
			d.note(Code(fault.Code), Warning, path+"/"+kind.name, "%s window, %s: %s", w.Purpose, kind.name, fault.Message)
		}
		if b := strongest(d.rowBar, onlyVoid(against)); b.stands() {
			strike(&read, b)
		}
		*kind.of(&out) = &read
	}
	d.row.Energy.Windows = append(d.row.Energy.Windows, out)
}

func onlyVoid(b bar) bar {
	if b.status != Void {
		return bar{}
	}
	return b
}

// strike takes the figures out of a window that the meter read well, but that the row cannot stand behind.
func strike(w *energy.Window, b bar) {
	blank := func(f *energy.Figures) {
		if f.Status == energy.Verified {
			*f = energy.Figures{Status: energy.Status(b.status), Method: f.Method, Samples: f.Samples, UnreadablePolls: f.UnreadablePolls, ValueChanges: f.ValueChanges}
		}
	}
	blank(&w.Figures)
	for i := range w.Sources {
		blank(&w.Sources[i].Figures)
	}
}

// workIn counts the requests that touch a window, and says what speaks against them.
func (d *deriver) workIn(out *EnergyWindow, path string) (spans []energy.Span, against bar) {
	// Requests are journalled in the order in which they were sent.
	first, _ := slices.BinarySearchFunc(d.weighed, out.Span, func(w weighed, s energy.Span) int { return cmp.Compare(w.Span.To, s.From+1) })
	for i := first; i < len(d.weighed) && d.weighed[i].Span.From < out.Span.To; i++ {
		w := &d.weighed[i]
		doubts := [][]doubt{w.content, w.timing}
		switch out.Purpose {
		case DecodeOnly:
			out.Work += w.outputWork
			doubts = append(doubts, w.rate)
		case PrefillOnly:
			out.Work += w.promptWork
			doubts = append(doubts, w.prefill)
		case TaskWork:
			out.Work++
		}
		if w.Fill {
			d.explain(path, fmt.Sprintf("a request that filled a %s window", out.Purpose), doubts...)
		}
		if string(w.Workload) != string(out.Purpose) {
			against = strongest(against, voided(CodeWindowUncovered))
		}
		spans, against = append(spans, w.Span), strongest(append(barsOf(doubts...), against)...)
	}
	out.Requests = len(spans)
	return spans, against
}

// meterBar says what speaks against one kind of meter's reading of a window.
func (d *deriver) meterBar(kind meterKind, i int) bar {
	read := *kind.of(&d.row.Energy.Windows[i])
	own := bar{}
	if read != nil && read.Status != energy.Verified && len(read.Faults) > 0 {
		own = bar{Status(read.Status), Code(read.Faults[0].Code)}
		for _, f := range read.Faults {
			if f.Code.Status() == read.Status {
				own.reason = Code(f.Code)
				break
			}
		}
	}
	b := strongest(kind.bar, d.rowBar, own, d.meters.work[i])
	if !b.stands() && (read == nil || read.Joules == nil || read.MeanWatts == nil) {
		return withheld(CodeEvidenceMissing)
	}
	return b
}

func (d *deriver) findWindow(purpose Purpose, task int) int {
	return slices.IndexFunc(d.row.Energy.Windows, func(w EnergyWindow) bool { return w.Purpose == purpose && w.Task == task })
}

func (d *deriver) notMeasured(kind meterKind, unit Unit) Figure {
	return d.figure(0, unit, kind.bar, unavailable(CodeNotMeasured))
}

func (d *deriver) idle(kind meterKind, purpose Purpose) Figure {
	i := d.findWindow(purpose, 0)
	if i < 0 {
		return d.notMeasured(kind, Watts)
	}
	if b := d.meterBar(kind, i); b.stands() {
		return d.figure(0, Watts, b)
	}
	return d.figure(*(*kind.of(&d.row.Energy.Windows[i])).MeanWatts, Watts)
}

// perWork gives the gross and net joules of window i for each unit of its work.
func (d *deriver) perWork(kind meterKind, i int, unit Unit) (gross, net Figure) {
	if i < 0 {
		return d.notMeasured(kind, unit), d.notMeasured(kind, unit)
	}
	w := &d.row.Energy.Windows[i]
	b := d.meterBar(kind, i)
	if !b.stands() && w.Work <= 0 {
		b = withheld(CodeTooFewTokens)
	}
	if b.stands() {
		return d.figure(0, unit, b), d.figure(0, unit, b)
	}
	read, work := *kind.of(w), float64(w.Work)
	idle := d.idle(kind, IdleResident)
	watts, _ := idle.Get()
	return d.figure(*read.Joules/work, unit), d.figure(energy.NetJoules(*read.Joules, read.Seconds, watts)/work, unit, idle.bar())
}

func (d *deriver) costs(kind meterKind) Costs {
	over := func(purpose Purpose) (Summary, Summary) {
		var gross, net []Figure
		for i, w := range d.row.Energy.Windows {
			if w.Purpose == purpose {
				g, n := d.perWork(kind, i, JoulesPerToken)
				gross, net = append(gross, g), append(net, n)
			}
		}
		if len(gross) == 0 {
			none := Summary{Figure: d.notMeasured(kind, JoulesPerToken)}
			return none, none
		}
		return Summarize(JoulesPerToken, gross), Summarize(JoulesPerToken, net)
	}
	c := Costs{IdleBeforeLoad: d.idle(kind, IdleBeforeLoad), IdleResident: d.idle(kind, IdleResident)}
	c.PerOutputToken, c.NetPerOutputToken = over(DecodeOnly)
	c.PerPromptToken, c.NetPerPromptToken = over(PrefillOnly)
	return c
}

// requireEnergy demands the gross figures of the serving cards and of a UPS,
// or failing both, of the processors.
func (d *deriver) requireEnergy() {
	e := &d.row.Energy
	need := func(path string, c *Costs) {
		for _, s := range []Summary{c.PerOutputToken, c.PerPromptToken} {
			if s.Status != Verified {
				d.incomplete = true
				d.note(s.Reason, Error, path, "energy is required, but the joules per token are %s", s.Figure)
				return
			}
		}
	}
	switch {
	case d.rowBar.stands():
		return
	case len(e.Cards) > 0 || (e.Box == nil && e.CPU == nil):
		need("/energy", &e.Costs)
	case e.Box == nil:
		need("/energy/cpu", e.CPU)
	}
	if e.Box != nil {
		need("/energy/box", e.Box)
	}
}
