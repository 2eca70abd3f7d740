package row

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/residency"
)

// meterKinds are the kinds of source that get windows, with their keys in one. The cards come first, since the box is held against them.
var meterKinds = []struct {
	kind energy.Kind
	key  string
}{{energy.Card, "cards"}, {energy.Box, "box"}, {energy.CPU, "cpu"}}

// metering is the energy of a row, by kind of source.
type metering struct {
	ids   map[energy.Kind][]string         // the sources that count
	bars  map[energy.Kind]bar              // what speaks against all of a kind's figures
	reads []map[energy.Kind]*energy.Window // for each window, what was read
	work  []bar                            // for each window, what speaks against its work
}

func (d *deriver) energy() {
	trace := energy.NewTrace(d.limitedSources(), d.samples)
	m := &metering{ids: map[energy.Kind][]string{}, bars: map[energy.Kind]bar{}}
	for _, k := range meterKinds {
		m.ids[k.kind] = trace.IDs(k.kind)
	}
	d.chooseMeters(m)
	serving, metered := d.servingCards(), m.ids[energy.Card]
	d.meters, m.ids[energy.Card] = m, serving
	claim := cmp.Or(d.row.Residency.Claim, &residency.Claim{}).Verdict
	switch {
	case len(serving) == 0 || slices.ContainsFunc(serving, func(id string) bool { return !slices.Contains(metered, id) }):
		m.ids[energy.Card], m.bars[energy.Card] = nil, unavailable(CodeNoMeter)
	case d.row.Residency.Verdict == residency.Unknown && claim != residency.Whole && claim != residency.Partial:
		// A card that may not hold the model would flatter it.
		m.bars[energy.Card] = withheld(CodeResidencyUnknown)
	}

	e := &d.row.Energy
	e.Cards, e.Sources, e.Unmetered = m.ids[energy.Card], d.cards.Sources, d.cards.Unmetered
	for i, w := range d.windows {
		d.window(trace, w, fmt.Sprintf("/energy/windows/%d", i))
	}
	if d.rules >= 2 {
		d.demandServing()
		d.tellIdleState()
		d.tellSharedSensors()
	}
	e.Costs = d.costs(energy.Card)
	if len(m.ids[energy.Box]) > 0 {
		e.Box = new(d.costs(energy.Box))
		d.checkBox()
	}
	if len(m.ids[energy.CPU]) > 0 {
		e.CPU = new(d.costs(energy.CPU))
	}
	e.Status, e.Reason = e.PerOutputToken.Status, e.PerOutputToken.Reason
	if d.requires(RequireEnergy) && d.row.State == Ended && !d.imports() {
		d.requireEnergy()
	}
}

func (d *deriver) window(trace *energy.Trace, w Window, path string) {
	m, rules := d.meters, d.limits.Energy
	out := EnergyWindow{Window: w}
	idle := w.Purpose.idle()
	spans, against := d.workIn(&out, path)
	if d.rival(w.Span) != nil {
		against = strongest(voided(CodeForeignProcess), against)
	}
	if idle && out.Requests > 0 {
		against = voided(CodeIdleUnsettled)
	}
	reads := map[energy.Kind]*energy.Window{}
	m.work, m.reads = append(m.work, against), append(m.reads, reads)

	for _, k := range meterKinds {
		if len(m.ids[k.kind]) == 0 {
			continue
		}
		var read energy.Window
		switch {
		case idle:
			read = trace.Idle(w.Span, rules, m.ids[k.kind]...)
		case w.Purpose == TrafficWork: // whose idle time is part of its cost
			read = trace.Window(w.Span, rules, m.ids[k.kind]...).Covering(spans, rules)
		default:
			read = trace.Window(w.Span, rules, m.ids[k.kind]...).Covering(spans, rules).WithoutPauses(d.idleWatts(k.kind), rules)
		}
		if cards := reads[energy.Card]; k.kind == energy.Box && cards != nil {
			read = read.AgainstBoards(*cards, rules)
		}
		for _, fault := range read.Faults {
			d.note(Code(fault.Code), Warning, path+"/"+k.key, "%s window, %s: %s", w.Purpose, k.key, fault.Message)
		}
		if read.DisagreeShare > 0 && read.Status == energy.Verified {
			d.note(CodeMetersDisagree, Warning, path+"/"+k.key, "%s window, %s: the counter and sampled power are %.1f%% apart, which the window's doubt includes", w.Purpose, k.key, 100*read.DisagreeShare)
			d.lastCure("Stop any other monitor of the GPU: a counter that is read often loses energy.")
		}
		if b := strongest(d.rowBar, onlyVoid(against)); b.stands() {
			strike(&read, b)
		}
		reads[k.kind] = &read
	}
	out.Cards, out.Box, out.CPU = reads[energy.Card], reads[energy.Box], reads[energy.CPU]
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
	w.PauseJoules = 0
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
		case TrafficWork:
			out.Work += w.outputWork
			doubts = nil // its point judges them
		}
		if w.Fill {
			d.explain(path, fmt.Sprintf("a request that filled a %s window", out.Purpose), doubts...)
		}
		if w.traits.Window != out.Purpose {
			against = strongest(against, voided(CodeWindowUncovered))
		}
		spans, against = append(spans, w.Span), strongest(append(barsOf(doubts...), against)...)
	}
	out.Requests = len(spans)
	return spans, against
}

// meterBar says what speaks against one kind of meter's reading of a window.
func (d *deriver) meterBar(kind energy.Kind, i int) bar {
	read := d.meters.reads[i][kind]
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
	b := strongest(d.meters.bars[kind], d.rowBar, own, d.meters.work[i])
	if !b.stands() && (read == nil || read.Joules == nil || read.MeanWatts == nil) {
		return withheld(CodeEvidenceMissing)
	}
	return b
}

func (d *deriver) findWindow(purpose Purpose, task int) int {
	return slices.IndexFunc(d.row.Energy.Windows, func(w EnergyWindow) bool { return w.Purpose == purpose && w.Task == task })
}

func (d *deriver) notMeasured(kind energy.Kind, unit Unit) Figure {
	return d.figure(0, unit, d.meters.bars[kind], unavailable(CodeNotMeasured))
}

func (d *deriver) idle(kind energy.Kind, purpose Purpose) Figure {
	i := d.findWindow(purpose, 0)
	if i < 0 {
		return d.notMeasured(kind, Watts)
	}
	if b := d.meterBar(kind, i); b.stands() {
		return d.figure(0, Watts, b)
	}
	return d.figure(*d.meters.reads[i][kind].MeanWatts, Watts)
}

// perWork gives the gross and net joules of window i for each unit of its work.
func (d *deriver) perWork(kind energy.Kind, i int, unit Unit) (gross, net Figure) {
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
	read, work := d.meters.reads[i][kind], float64(w.Work)
	idle := d.idle(kind, IdleResident)
	watts, _ := idle.Get()
	above := energy.NetJoules(*read.Joules, read.Seconds, watts)
	if d.rules >= 2 && math.Abs(above) < 1e-9**read.Joules {
		above = 0 // what rounding leaves of a steady draw
	}
	return d.figure((*read.Joules-read.PauseJoules)/work, unit), d.figure(above/work, unit, idle.bar())
}

func (d *deriver) costs(kind energy.Kind) Costs {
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

// requireEnergy demands the gross figures of the serving cards and of the box,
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
