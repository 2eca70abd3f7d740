package row

import (
	"cmp"
	"math"
	"slices"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/each"
)

// A costing is how a figure of energy follows from a window's reading and its work.
type costing func(read *energy.Window, work float64) float64

func meanWatts(read *energy.Window, _ float64) float64 { return *read.MeanWatts }

func grossJoules(read *energy.Window, work float64) float64 {
	return (*read.Joules - read.PauseJoules) / work
}

func netJoules(idle Figure) costing {
	watts, _ := idle.Get()
	return func(read *energy.Window, work float64) float64 {
		return energy.NetJoules(*read.Joules, read.Seconds, watts) / work
	}
}

// checkEnergy holds each verified figure of a lone row's energy against the windows that the row lists.
func (r *Row) checkEnergy(wrong func(path, format string, args ...any), follows func(path string, stated, want any)) {
	e := &r.Energy
	for _, meter := range []struct {
		path    string
		costs   *Costs
		read    func(EnergyWindow) *energy.Window
		traffic func(TrafficPoint) *Figure
	}{
		{"/energy", &e.Costs, func(w EnergyWindow) *energy.Window { return w.Cards }, func(p TrafficPoint) *Figure { return &p.JoulesPerToken }},
		{"/energy/box", e.Box, func(w EnergyWindow) *energy.Window { return w.Box }, func(p TrafficPoint) *Figure { return p.BoxJoulesPerToken }},
		{"/energy/cpu", e.CPU, func(w EnergyWindow) *energy.Window { return w.CPU }, func(p TrafficPoint) *Figure { return p.CPUJoulesPerToken }},
	} {
		// The figures are in the order of their windows, of which some may have given none.
		hold := func(path string, purpose Purpose, cost costing, figures ...Figure) {
			left := e.Windows
			for _, f := range figures {
				value, verified := f.Get()
				if !verified {
					continue
				}
				at := slices.IndexFunc(left, func(w EnergyWindow) bool {
					read := meter.read(w)
					return w.Purpose == purpose && read != nil && read.Joules != nil && read.MeanWatts != nil &&
						math.Abs(value-cost(read, float64(w.Work))) <= 1e-8**read.Joules/float64(max(w.Work, 1))
				})
				if at < 0 {
					wrong(path, "%s does not follow from the row's %s windows", f, purpose)
					return
				}
				left = left[at+1:]
			}
		}
		summary := func(key string, s Summary, purpose Purpose, cost costing) {
			follows(meter.path+key, s, s.followed())
			hold(meter.path+key, purpose, cost, s.figures()...)
		}
		c := cmp.Or(meter.costs, &Costs{})
		net := netJoules(c.IdleResident)
		hold(meter.path+"/idle_before_load", IdleBeforeLoad, meanWatts, c.IdleBeforeLoad)
		hold(meter.path+"/idle_resident", IdleResident, meanWatts, c.IdleResident)
		summary("/per_output_token", c.PerOutputToken, DecodeOnly, grossJoules)
		summary("/net_per_output_token", c.NetPerOutputToken, DecodeOnly, net)
		summary("/per_prompt_token", c.PerPromptToken, PrefillOnly, grossJoules)
		summary("/net_per_prompt_token", c.NetPerPromptToken, PrefillOnly, net)
		hold("/traffic/points", TrafficWork, grossJoules, each.Map(cmp.Or(r.Traffic, &Traffic{}).Points, func(p TrafficPoint) Figure { return *cmp.Or(meter.traffic(p), &Figure{}) })...)
		if c == &e.Costs {
			hold("/tasks", TaskWork, grossJoules, each.Map(r.Tasks, func(t Task) Figure { return t.JoulesPerDecision })...)
			hold("/tasks", TaskWork, net, each.Map(r.Tasks, func(t Task) Figure { return t.NetJoulesPerDecision })...)
		}
	}
}
