package community

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/strata"
)

// notes are the author's own statements.
type notes []string

// on gives those that open with an item's name, without it.
func (n notes) on(item string) (texts []string) {
	for _, note := range n {
		if name, text, ok := strings.Cut(note, ":"); ok && strings.EqualFold(strings.TrimSpace(name), item) {
			texts = append(texts, strings.TrimSpace(text))
		}
	}
	return nonEmpty(texts)
}

// fact is an item that notes may add to. It takes them from the page's, and marks them as no measurement.
func (p *page) fact(name string, parts ...string) string {
	for _, text := range p.notes.on(name) {
		parts = append(parts, plain.Markdown(text)+" (as the author states)")
	}
	p.notes = slices.DeleteFunc(slices.Clone(p.notes), func(note string) bool { return len(notes{note}.on(name)) > 0 })
	if len(nonEmpty(parts)) == 0 {
		p.gaps = append(p.gaps, name)
	}
	return item(name, parts...)
}

// cardsOf gives the cards that held a row's model, or else those that could.
func cardsOf(r *row.Row) (cards []residency.Card) {
	uuids := r.Residency.Cards
	if len(r.Energy.Cards) > 0 {
		uuids = r.Energy.Cards
	}
	for _, uuid := range uuids {
		if len(r.Posture) > 0 {
			if card, ok := r.Posture[0].Snapshot.Card(uuid); ok {
				cards = append(cards, card)
			}
		}
	}
	return cards
}

// hardware names the most cards that a row used, as in "2x RTX 4060 Ti". It is empty if nothing names one.
func hardware(rows []*row.Row, notes notes) string {
	most := slices.MaxFunc(each.Map(rows, cardsOf), func(a, b []residency.Card) int { return len(a) - len(b) })
	names := each.Map(most, func(c residency.Card) string { return c.Name })
	if len(names) > 1 && len(each.Once(nil, names...)) == 1 {
		return fmt.Sprintf("%dx %s", len(names), names[0])
	}
	known := append([]string{strings.Join(names, " + ")}, notes.on("GPU")...)
	for _, d := range each.Map(rows, detailOf) {
		known = append(known, each.Map(d.Starts, func(s strata.Start) string { return s.GPU })...)
	}
	if rows[0].Simulated {
		known = append(known, "a stand-in")
	}
	name, _, _ := strings.Cut(cmp.Or(known...), ",")
	return name
}

func describeCard(c residency.Card) string {
	var link string
	if c.MaxPCIeGeneration != nil && c.MaxPCIeWidthLanes != nil {
		link = fmt.Sprintf("PCIe up to gen %d x%d", *c.MaxPCIeGeneration, *c.MaxPCIeWidthLanes)
	}
	limit := text(cmp.Or(c.EnforcedPowerLimitWatts, c.PowerLimitWatts), func(w float64) string { return fmt.Sprintf("power limit %.0f W", w) })
	return strings.Join(nonEmpty([]string{plain.Markdown(c.Name), text(c.MemoryTotalBytes, plain.Bytes), link, limit}), ", ")
}

func (p *page) machine() {
	// ofHost gives what the rows say of their host, if that is the server's.
	ofHost := func(of func(*entry) string) []string {
		if unseen(p.entries[0].Row) {
			return nil
		}
		return p.distinct(of)
	}
	p.paragraph("## Hardware and software")
	p.list(
		p.fact("GPU", p.distinct(func(e *entry) string {
			return cmp.Or(strings.Join(each.Map(cardsOf(e.Row), describeCard), " + "), plain.Markdown(e.start().GPU))
		})...),
		p.fact("CPU", ofHost(func(e *entry) string {
			h := e.Host
			return strings.Join(nonEmpty([]string{plain.Markdown(h.CPUModel), with("%d cores", h.PhysicalCores), with("%d threads", h.LogicalCPUs), code(h.CPUFeatures)}), ", ")
		})...),
		p.fact("RAM", ofHost(func(e *entry) string {
			return text(e.Host.RAMBytes, func(n int64) string { return plain.Bytes(n) + " usable" })
		})...),
		p.fact("Storage"),
		p.fact("OS", ofHost(func(e *entry) string {
			return plain.Markdown(e.Host.OS + with(" %s", e.Host.Kernel) + with(", transparent huge pages %s", e.Host.THPEnabled) + with(", CPU governor %s", e.Host.Governor))
		})...),
		p.fact("GPU driver", ofHost(func(e *entry) string {
			if len(e.Posture) == 0 {
				return ""
			}
			return plain.Markdown(e.Posture[0].Snapshot.DriverVersion)
		})...),
		p.fact("CUDA or ROCm", p.distinct(runtimes)...),
		p.fact("Strata", p.distinct(build)...),
		p.fact("Other load", ofHost(func(e *entry) string {
			return text(e.outside, func(share float64) string { return fmt.Sprintf("up to %.0f%% of the CPU during a workload", 100*share) })
		})...),
	)
	if unseen(p.entries[0].Row) {
		p.paragraph("benchrow knew the server only by its address, and could not observe its machine.")
	}
}

func runtimes(e *entry) string {
	var names []string
	for _, pin := range e.Identity.Mapped {
		if name := filepath.Base(cmp.Or(pin.RealPath, pin.Path)); strings.HasPrefix(name, "libcudart") || strings.HasPrefix(name, "libcublas.") || strings.HasPrefix(name, "libamdhip") {
			names = each.Once(names, code(name))
		}
	}
	return strings.Join(names, ", ")
}

func build(e *entry) string {
	parts := []string{"engine " + cmp.Or(plain.Markdown(e.Engine.Version), notMeasured), "commit " + notMeasured}
	if s := e.Identity.Source; s != nil {
		if s.Tree.Git {
			parts[1] = "commit " + code(s.Tree.Head) + with(" with %d changed files", s.Tree.ChangedCount)
		}
		if s.Build != nil && s.Build.CMakeCache != "" {
			parts = append(parts, "built from source")
		} else {
			parts = append(parts, "no build tree beside the binary, as in a release")
		}
	}
	for _, pin := range e.Identity.Pins {
		if pin.Role == row.RoleEngine && !pin.SHA256.IsZero() {
			parts = append(parts, "SHA-256 "+code(pin.SHA256.Short()))
		}
	}
	return strings.Join(parts, ", ")
}
