package row

import (
	"slices"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/residency"
)

// risePercent is the rise in utilization that shows a card at work.
const risePercent = 30

// limitedSources gives each card's source the highest limit that was seen in force on it.
func (d *deriver) limitedSources() []energy.Source {
	sources := slices.Clone(d.cards.Sources)
	for i, s := range sources {
		for _, p := range d.postures {
			if card, ok := p.Snapshot.Card(s.ID); ok && card.EnforcedPowerLimitWatts != nil {
				sources[i].LimitWatts = max(sources[i].LimitWatts, *card.EnforcedPowerLimitWatts)
			}
		}
	}
	return sources
}

// demandServing withholds the energy of cards that are not shown to serve: by holding the model, or else by waking to its work.
func (d *deriver) demandServing() {
	m, r := d.meters, d.row.Residency
	if m.bars[energy.Card].stands() || r.AtReady == nil || r.Verdict == residency.Whole {
		return
	}
	var why string
	switch held := r.GrowthBytes; {
	case held != nil && *held == 0:
		why = "the engine holds nothing on them"
	case held != nil && *held > residency.DefaultContextBytes*int64(len(m.ids[energy.Card])), d.powerRose(), d.utilizationRose():
		return
	default:
		why = "they are not seen to hold the model, and neither their power nor their utilization rose with its work"
	}
	m.bars[energy.Card] = withheld(CodeResidencyUnknown)
	if d.row.State == Ended && len(d.windows) > 0 {
		d.note(CodeResidencyUnknown, Warning, "/energy", "the GPUs' energy is withheld, as %s", why)
		d.lastCure("Name the GPU that serves with --cards, or measure the whole machine with --meter.")
	}
}

// idleWatts gives the draw of the latest idle window so far, or its lowest if it had not settled.
func (d *deriver) idleWatts(kind energy.Kind) *float64 {
	for i, w := range slices.Backward(d.row.Energy.Windows) {
		if read := d.meters.reads[i][kind]; w.Purpose.idle() && read != nil && read.MeanWatts != nil {
			return read.MeanWatts
		} else if w.Purpose.idle() && read != nil && read.MinWatts != nil {
			return read.MinWatts
		}
	}
	return nil
}

func (p Purpose) idle() bool { return p == IdleBeforeLoad || p == IdleResident }

func (d *deriver) powerRose() bool {
	idle, rules := d.idleWatts(energy.Card), d.limits.Energy
	return idle != nil && slices.ContainsFunc(d.row.Energy.Windows, func(w EnergyWindow) bool {
		return !w.Purpose.idle() && w.Cards != nil && w.Cards.MeanWatts != nil && *w.Cards.MeanWatts > *idle+max(rules.IdleWatts, d.limits.RiseShare**idle)
	})
}

func (d *deriver) utilizationRose() bool {
	start := d.postureAt(AtStart)
	for _, uuid := range d.meters.ids[energy.Card] {
		before, _ := start.Snapshot.Card(uuid)
		for _, p := range d.postures {
			after, _ := p.Snapshot.Card(uuid)
			if p.When == AfterWorkload && before.UtilizationPercent != nil && after.UtilizationPercent != nil && *after.UtilizationPercent >= *before.UtilizationPercent+risePercent {
				return true
			}
		}
	}
	return false
}

// tellIdleState points out an idle that was taken with the clocks still up, since net figures subtract it.
func (d *deriver) tellIdleState() {
	before, resident := d.findWindow(IdleBeforeLoad, 0), d.findWindow(IdleResident, 0)
	if resident < 0 {
		return
	}
	w := d.row.Energy.Windows[resident]
	d.row.Energy.IdleState = w.PerformanceState
	awake := w.Awake
	if before >= 0 && w.PerformanceState != nil {
		was := d.row.Energy.Windows[before].PerformanceState
		awake = awake || was != nil && *was > *w.PerformanceState
	}
	if awake && w.PerformanceState != nil {
		d.note(CodeIdleAwake, Info, "/energy/idle_resident", "the GPUs stayed in P%d with the model loaded, so net figures subtract their draw at high clocks", *w.PerformanceState)
	}
}
