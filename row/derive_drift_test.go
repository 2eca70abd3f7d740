package row

import (
	"math"
	"math/rand/v2"
	"testing"
)

// drifts gives the findings about interleaved depths whose speed, apart from depth, is given by the order of sending.
func drifts(depths, repeats int, speed func(sent int) float64) []Finding {
	var runs []Run
	for depth := range depths {
		for repeat := range repeats {
			sent, rate := repeat*depths+depth, 100/float64(depth+1)
			runs = append(runs, Run{
				Ask: Ask{Workload: WorkloadLadder, Depth: 64 << depth, Repeat: repeat}, StartSeconds: float64(sent),
				Decode: figure(rate*speed(sent), TokensPerSecond),
			})
		}
	}
	d := &deriver{rules: RulesVersion, limits: DefaultThresholds(), row: &Row{}}
	d.drift(byGroup(runs))
	return d.row.Findings
}

func TestDrift(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	by := func(step float64) func(int) float64 {
		return func(sent int) float64 { return math.Pow(step, float64(sent)) * (1 + 0.005*random.NormFloat64()) }
	}
	for name, c := range map[string]struct {
		depths, repeats int
		speed           func(int) float64
		findings        int
	}{
		"twelve falling runs":     {1, 12, by(0.96), 1},
		"six rising runs":         {1, 6, by(1.04), 1},
		"across depths":           {3, 3, by(0.96), 1},
		"across two depths":       {2, 3, by(0.96), 1},
		"a step half-way":         {1, 12, func(sent int) float64 { return 1 - 0.2*float64(sent/6) }, 1},
		"three runs":              {1, 3, by(0.8), 0},
		"depth alone":             {8, 1, by(1), 0},
		"steady":                  {3, 6, func(int) float64 { return 1 }, 0},
		"clear, but small":        {1, 30, by(0.999), 0},
		"only a slow first run":   {1, 6, func(sent int) float64 { return min(0.3+float64(sent), 1) }, 0},
		"one depth among several": {4, 6, func(sent int) float64 { return by(1 - 0.01*float64(sent%4/3))(sent) }, 1},
	} {
		if found := drifts(c.depths, c.repeats, c.speed); len(found) != c.findings {
			t.Errorf("%s: %v", name, found)
		}
	}
}

func TestNoiseIsSeldomDrift(t *testing.T) {
	const rows = 4000
	random := rand.New(rand.NewPCG(2, 2))
	for name, noise := range map[string]func(int) float64{
		"even":    func(int) float64 { return 0.8 + 0.4*random.Float64() },
		"normal":  func(int) float64 { return math.Exp(0.1 * random.NormFloat64()) },
		"hiccups": func(int) float64 { return 1 / (1 + 0.05*math.Pow(random.ExpFloat64(), 2)) },
	} {
		for _, shape := range [][2]int{{1, 6}, {1, 12}, {3, 3}, {3, 6}} {
			alarms := 0
			for range rows {
				alarms += min(len(drifts(shape[0], shape[1], noise)), 1)
			}
			t.Logf("%s noise, %d depths of %d runs: %d of %d rows", name, shape[0], shape[1], alarms, rows)
			if alarms > rows*15/1000 {
				t.Error("that is more than 1.5%")
			}
		}
	}
}
