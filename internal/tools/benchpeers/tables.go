//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/test/pacedserver"
)

// A figure is wrong beyond these errors, in percent. They are what benchrow promises of a verified one.
const wrongDecode, wrongTTFT = 3, 10

// The targets at the most streams, in percent: of error, and of the leanest peer's cost.
const targetDecode, targetTTFT, targetCPU, targetMemory = 0.5, 2, 25, 50

type result struct {
	reading
	cost
	pacedserver.Served
}

type cell struct{ tool, benchCase string }

// results has no cell for a tool that failed.
type results struct {
	tools []tool
	cases []benchCase
	cells map[cell]result
}

// off gives the errors of a result's figures, in percent.
func (c benchCase) off(r result) reading {
	return reading{
		decode: each.Map(r.decode, func(v float64) float64 { return 100 * (v*c.script.Step.Seconds() - 1) }),
		ttft:   each.Map(r.ttft, func(v float64) float64 { return 100 * (v/c.script.TTFT.Seconds() - 1) }),
	}
}

func beyond(errors []float64, limit float64) bool {
	return slices.ContainsFunc(errors, func(e float64) bool { return math.Abs(e) > limit })
}

func (c benchCase) wrong(r result) bool {
	off := c.off(r)
	return beyond(off.decode, wrongDecode) || beyond(off.ttft, wrongTTFT)
}

// errors gives the errors of the headline decode and TTFT. A figure is in bold if it, or a run behind it, is wrong.
func (c benchCase) errors(r result) string {
	one := func(errors []float64, limit float64) string {
		switch {
		case len(errors) == 0:
			return "withheld"
		case beyond(errors, limit):
			return fmt.Sprintf("**%+.0f%%**", errors[0])
		case !beyond(errors[:1], 0.05):
			return "0%"
		}
		return fmt.Sprintf("%+.1f%%", errors[0])
	}
	off := c.off(r)
	return one(off.decode, wrongDecode) + ", " + one(off.ttft, wrongTTFT)
}

func (all results) print(w io.Writer) {
	host := identity.ReadHost()
	fmt.Fprintf(w, "\n%s, %d CPUs, Linux %s\n", host.CPUModel, host.LogicalCPUs, host.Kernel)
	table(w, all.faults())
	table(w, all.loads())
	table(w, all.targets())
	fmt.Fprintln(w)
	for _, t := range all.tools {
		fmt.Fprintf(w, "- %s: %s.\n", t.name, t.note)
	}
}

// table prints lines under their heading, if there are any.
func table(w io.Writer, lines [][]string) {
	if len(lines) < 2 {
		return
	}
	fmt.Fprintln(w)
	for _, line := range slices.Insert(lines, 1, slices.Repeat([]string{"---"}, len(lines[0]))) {
		fmt.Fprintf(w, "| %s |\n", strings.Join(line, " | "))
	}
}

func heading(title string, tools []tool) [][]string {
	return [][]string{append([]string{title}, each.Map(tools, func(t tool) string { return t.name })...)}
}

func (all results) line(title string, c benchCase, tools []tool, text func(result) string) []string {
	return append([]string{title}, each.Map(tools, func(t tool) string {
		if r, ok := all.cells[cell{t.name, c.name}]; ok {
			return text(r)
		}
		return "failed"
	})...)
}

func (all results) faultTools() []tool {
	return slices.DeleteFunc(slices.Clone(all.tools), func(t tool) bool { return t.loadsOnly })
}

func (all results) faults() [][]string {
	lines := heading("Error of decode, TTFT", all.faultTools())
	for _, c := range all.cases {
		if !c.isLoad {
			lines = append(lines, all.line(c.title, c, all.faultTools(), c.errors))
		}
	}
	return lines
}

func (all results) loads() [][]string {
	lines := heading("Streams", all.tools)
	for _, c := range all.cases {
		if c.isLoad {
			lines = append(lines,
				all.line(c.name+": error of decode, TTFT", c, all.tools, c.errors),
				all.line(c.name+": CPU seconds, MiB", c, all.tools, func(r result) string { return fmt.Sprintf("%.2f, %.0f", r.cpu, r.mib) }))
		}
		if c.streams == mostStreams {
			lines = append(lines,
				all.line(c.name+": thousands of tokens in, out", c, all.tools, func(r result) string {
					return fmt.Sprintf("%.0f, %.0f", float64(r.PromptTokens)/1000, float64(r.OutputTokens)/1000)
				}),
				all.line(c.name+": the server's mean lateness, ms", c, all.tools, func(r result) string { return fmt.Sprintf("%.1f", r.Late.Seconds()*1000) }))
		}
	}
	return lines
}

// wrongCases counts the faults under which a tool gave a wrong figure, and those that it ran.
func (all results) wrongCases(t tool) (wrong, ran int) {
	for _, c := range all.cases {
		if r, ok := all.cells[cell{t.name, c.name}]; ok && !c.isLoad {
			if ran++; c.wrong(r) {
				wrong++
			}
		}
	}
	return wrong, ran
}

// leanest gives the least that a peer spent on a case; +Inf if none ran it.
func (all results) leanest(c benchCase) cost {
	least := cost{cpu: math.Inf(1), mib: math.Inf(1)}
	for _, t := range all.tools {
		if r, ok := all.cells[cell{t.name, c.name}]; ok && !t.ours {
			least.cpu, least.mib = min(least.cpu, r.cpu), min(least.mib, r.mib)
		}
	}
	return least
}

// targets judges those that the chosen tools and cases bear on.
func (all results) targets() [][]string {
	lines := [][]string{{"Target", "Measured", ""}}
	add := func(target, measured string, met bool) {
		lines = append(lines, []string{target, measured, map[bool]string{true: "met", false: "**missed**"}[met]})
	}
	for _, t := range all.tools {
		if wrong, ran := all.wrongCases(t); t.ours && ran > 0 {
			add(t.name+": no wrong figure", fmt.Sprintf("%d of %d cases have one", wrong, ran), wrong == 0)
		}
		for _, c := range all.cases {
			r, ok := all.cells[cell{t.name, c.name}]
			if !ok || !t.ours || c.streams != mostStreams {
				continue
			}
			subject, off := fmt.Sprintf("%s, %d streams: ", t.name, c.streams), c.off(r)
			add(subject+fmt.Sprintf("decode within %g%%, TTFT within %d%%", targetDecode, targetTTFT), c.errors(r),
				len(off.decode) > 0 && len(off.ttft) > 0 && !beyond(off.decode[:1], targetDecode) && !beyond(off.ttft[:1], targetTTFT))
			if least := all.leanest(c); !math.IsInf(least.cpu, 1) {
				cpu, memory := 100*r.cpu/least.cpu, 100*r.mib/least.mib
				add(subject+fmt.Sprintf("%d%% of the leanest peer's CPU", targetCPU), fmt.Sprintf("%.1f%%", cpu), cpu <= targetCPU)
				add(subject+fmt.Sprintf("%d%% of its memory", targetMemory), fmt.Sprintf("%.1f%%", memory), memory <= targetMemory)
			}
		}
	}
	return lines
}
