package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// A postLine is one workload of one configuration.
type postLine struct {
	*Configuration
	row    *row.Row
	speeds Speeds
	first  bool // of its configuration
}

// Markdown gives a short table for a post, with a line for each configuration and workload. It leaves out the columns
// that no line fills, and says once, above the table, what all configurations share. Only verified figures have a value.
func (a *Answer) Markdown() string {
	var lines []postLine
	for i := range a.Configurations {
		c := &a.Configurations[i]
		r := *cmp.Or(each.First(c.Rows, func(r *row.Row) bool { return r.Verdict != row.VerdictVoid && !onlyFidelity(r) }), &c.Rows[0])
		groups := c.Groups
		if len(groups) == 0 {
			groups = []Speeds{{}}
		}
		for n, s := range groups {
			lines = append(lines, postLine{c, r, s, n == 0})
		}
	}
	var above []string
	var columns [][]string
	add := func(title string, of func(postLine) string) {
		if cells := each.Map(lines, of); strings.Join(cells, "") != "" {
			columns = append(columns, append([]string{title}, cells...))
		}
	}
	once := func(title string, of func(postLine) string) {
		add(title, func(l postLine) string {
			if !l.first {
				return ""
			}
			return of(l)
		})
	}
	fact := func(title string, of func(postLine) string) {
		if values := each.Once(nil, each.Map(lines, of)...); len(values) != 1 {
			once(title, of)
		} else if values[0] != "" {
			above = append(above, fmt.Sprintf("- **%s:** %s\n", title, plain.Markdown(values[0])))
		}
	}
	if len(a.Configurations) > 1 {
		once("Configuration", func(l postLine) string { return l.Name })
	}
	fact("Model", func(l postLine) string { return postModel(l.row.Model) })
	fact("Size", func(l postLine) string { return postBytes(l.Size) })
	fact("Engine", func(l postLine) string { return strings.TrimSpace(l.row.Kind + " " + l.row.Engine.Version) })
	fact("Hardware", func(l postLine) string { return postHardware(l.row) })
	fact("Suite", func(l postLine) string { return suiteOf(l.row) })
	add("Work", postWork)
	add("Prefill tok/s (pp)", func(l postLine) string { return postValue(l.speeds.Prefill) })
	add("Decode tok/s (tg)", func(l postLine) string { return postValue(l.speeds.Decode) })
	add("Total tok/s", func(l postLine) string { return postValue(*cmp.Or(l.speeds.Total, &Measure{})) })
	once("J/token ("+cmp.Or(a.Meter, "energy")+")", func(l postLine) string { return postValue(l.Energy) })
	once("Peak VRAM", func(l postLine) string { return postBytes(l.VRAM) })
	once("Peak RAM", func(l postLine) string { return postBytes(l.RAM) })
	once("Accuracy", func(l postLine) string {
		return strings.Join(each.Map(l.Tasks, func(s Score) string { return s.Name + " " + cmp.Or(postShare(s.Measure), notMeasured) }), ", ")
	})
	once("Sessions and traffic", func(l postLine) string {
		return strings.Join(each.Map(l.Served, func(s Score) string {
			if _, ok := s.Get(); !ok {
				return s.Name + ": not verified"
			}
			return fmt.Sprintf("%s: %s %s", s.Name, postValue(s.Measure), s.Unit)
		}), "; ")
	})
	once("Same best token", func(l postLine) string {
		if l.Reference {
			return "reference"
		}
		return postShare(l.Top1)
	})
	once("Notes", postNotes)

	var b strings.Builder
	if len(above) > 0 {
		b.WriteString(strings.Join(above, "") + "\n")
	}
	for i := 0; i <= len(lines) && len(columns) > 0; i++ {
		b.WriteString("| " + strings.Join(each.Map(columns, func(c []string) string { return plain.Markdown(c[i]) }), " | ") + " |\n")
		if i == 0 {
			b.WriteString(strings.Repeat("| --- ", len(columns)) + "|\n")
		}
	}
	b.WriteString("\nMedians of the runs that benchrow verified; in brackets, an interval of at least 95%.\n")
	return b.String()
}

func postValue(m Measure) string { return postMeasure(m, row.FormatValue) }

func postShare(m Measure) string {
	return postMeasure(m, func(v float64) string { return strconv.FormatFloat(v*100, 'f', 1, 64) + "%" })
}

func postBytes(m Measure) string {
	m.Interval = nil
	return postMeasure(m, func(v float64) string { return plain.Bytes(int64(v * (1 << 20))) })
}

func postMeasure(m Measure, format func(float64) string) string {
	v, ok := m.Get()
	switch {
	case m.Status == "" || m.Status == row.Unavailable:
		return ""
	case !ok:
		return "not verified"
	case m.Interval != nil:
		return fmt.Sprintf("%s (%s-%s)", format(v), format(m.Interval.Low), format(m.Interval.High))
	}
	return format(v)
}

func postModel(m row.Model) string {
	if strings.Contains(strings.ToLower(m.Name), strings.ToLower(m.Quantization)) {
		return m.Name
	}
	return m.Name + " " + m.Quantization
}

// postHardware names the machine that benchrow ran on, unless nothing ties the server to it.
func postHardware(r *row.Row) string {
	if r.Engine.URL != "" && r.Imported == nil && pinned(r, row.RoleEngine) == notPinned {
		return "unknown: a server that benchrow did not launch"
	}
	var parts []string
	if len(r.Residency.Cards) > 0 && r.Residency.Verdict != residency.CPU {
		parts = append(parts, cardNames(r))
	}
	if r.Host.CPUModel != "" {
		parts = append(parts, r.Host.CPUModel)
	}
	if n := r.Host.RAMBytes; n != nil {
		parts = append(parts, plain.Bytes(*n)+" RAM")
	}
	switch r.Residency.Verdict {
	case residency.CPU:
		parts = append(parts, "no GPU used")
	case residency.Partial:
		parts = append(parts, "model partly on the GPU")
	}
	return cmp.Or(strings.Join(parts, ", "), "unknown")
}

func postWork(l postLine) string {
	for _, r := range l.Rows {
		if g := each.First(r.Groups, func(g row.Group) bool { return g.Name() == l.speeds.Group }); g != nil {
			return work(g)
		}
	}
	return l.speeds.Group
}

func postNotes(l postLine) string {
	var notes []string
	say := func(such func(*row.Row) bool, note string) {
		if slices.ContainsFunc(l.Rows, such) {
			notes = append(notes, note)
		}
	}
	say(func(r *row.Row) bool { return r.Simulated }, "SIMULATED")
	say(func(r *row.Row) bool { return r.Imported != nil }, "imported, so nothing is verified")
	say(func(r *row.Row) bool { return warning(r, row.CodeThresholdLoosened) != nil }, "checks loosened")
	say(func(r *row.Row) bool { return warning(r, row.CodeOwnTimings) != nil }, "timed by another program")
	if n := l.Decode.Launches; n > 1 {
		notes = append(notes, fmt.Sprintf("%d launches", n))
	}
	return strings.Join(append(notes, l.Warnings...), "; ")
}
