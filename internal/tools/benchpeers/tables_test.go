//go:build linux

package main

import (
	"strings"
	"testing"
)

func TestTables(t *testing.T) {
	tools, _ := choose(allTools(), "aiperf,benchrow,guidellm", func(t tool) string { return t.name })
	cases, _ := choose(allCases(), "clean,held,256", func(c benchCase) string { return c.name })
	says := func(ttft []float64, decode ...float64) reading { return reading{decode, ttft} }
	onTime := []float64{0.15}
	var out strings.Builder
	results{tools, cases, map[cell]result{
		{"benchrow", "clean"}: {reading: says(onTime, 80, 80, 84)},
		{"benchrow", "held"}:  {reading: says(nil, 80.4)},
		{"aiperf", "held"}:    {reading: says([]float64{0.6}, 88)},
		{"benchrow", "256"}:   {reading: says([]float64{0.156}, 50), cost: cost{cpu: 2, mib: 60}},
		{"aiperf", "256"}:     {reading: says(onTime, 50), cost: cost{cpu: 10, mib: 500}},
		{"guidellm", "256"}:   {reading: says(onTime, 50), cost: cost{cpu: 40, mib: 100}},
	}}.print(&out)
	for _, want := range []string{
		"| Clean | **+0%**, 0% | failed | failed |",
		"| The first 0.4 s held | +0.5%, withheld | **+10%**, **+300%** | failed |",
		"| benchrow: no wrong figure | 1 of 2 cases have one | **missed** |",
		"TTFT within 2% | 0%, +4.0% | **missed** |",
		"the leanest peer's CPU | 20.0% | met |",
		"of its memory | 60.0% | **missed** |",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is not in\n%s", want, &out)
		}
	}
}
