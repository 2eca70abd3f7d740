package compare

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/perf/benchfmt"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
)

// writeBenchstat writes a line for each verified figure. benchstat pools lines
// with equal configuration keys and compares only those, so the keys hold what
// must be equal in a comparison, and the rest of a row's facts are comments.
func writeBenchstat(buf *bytes.Buffer, rows []*row.Row) error {
	w := benchfmt.NewWriter(buf)
	comment := func(format string, args ...any) {
		buf.WriteString("# " + plain.Clip(fmt.Sprintf(format, args...), longestValue) + "\n")
	}
	for _, remark := range remarks(rows) {
		comment("note: %s", remark)
	}
	names := configurationNames(rows)
	declared := map[string]bool{}
	for i, r := range rows {
		comment("row %s: %s, %s %s, model %s %s, flags %s", r.ID, r.Verdict, r.Kind, build(r), r.Model.Name, modelDigest(r), flags(r))
		if text := ran(r); text != "" {
			comment("ran with: %s", text)
		}
		for _, s := range seriesOf(r) {
			name, unit := benchmarkName(s), benchmarkUnit(s)
			if s.output != nil && (s.metric == Decode || s.metric == decodeMedian) {
				comment("%s: replies of %.0f tokens", name, *s.output)
			}
			if s.summary.Status != row.Verified {
				comment("no %s for %s: %s", unit, name, s.summary.Figure)
				continue
			}
			var records []benchfmt.Record
			if !declared[unit] {
				declared[unit] = true
				better := "higher"
				if s.metric.lowerIsBetter() {
					better = "lower"
				}
				records = append(records, &benchfmt.UnitMetadata{UnitMetadataKey: benchfmt.UnitMetadataKey{Unit: unit, Key: "better"}, OrigUnit: unit, Value: better})
			}
			var config []benchfmt.Config
			for _, pair := range [][2]string{
				{"config", names[i]}, {"simulated", yesNo(r.Simulated)}, {"residency", string(r.Residency.Verdict)},
				{"prompts", s.prompts.name}, {"clock", s.metric.clock()},
			} {
				if pair[1] != "" {
					config = append(config, benchfmt.Config{Key: pair[0], Value: []byte(plain.Clip(pair[1], longestValue)), File: true})
				}
			}
			for _, v := range s.summary.Values {
				records = append(records, &benchfmt.Result{Config: config, Name: benchfmt.Name(name), Iters: 1, Values: []benchfmt.Value{{Value: v, Unit: unit}}})
			}
			for _, record := range records {
				if err := w.Write(record); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// longestValue keeps a line well within what benchstat reads.
const longestValue = 1000

// configurationNames gives rows that differ in what ran different names, which
// keeps benchstat from pooling them. If none differs, the names are empty, so
// that two exports can be compared as they are.
func configurationNames(rows []*row.Row) []string {
	names := make([]string, len(rows))
	known := map[string]string{}
	for i, r := range rows {
		if r.Verdict == row.VerdictVoid {
			continue
		}
		key := r.Label + configuration(r)
		if known[key] == "" {
			name := plain.Clip(strings.TrimSpace(title(r)), longestValue/2)
			if name == "" || slices.Contains(names, name) {
				name = fmt.Sprintf("%s #%d", name, len(known)+1)
			}
			known[key] = name
		}
		names[i] = known[key]
	}
	if len(known) == 1 {
		clear(names)
	}
	return names
}

func benchmarkName(s series) string {
	switch g := s.of; {
	case s.task != nil && s.meter != "":
		return "Task/name=" + word(s.task.Name) + "/meter=" + s.meter
	case s.benchmark != "":
		return s.benchmark
	case s.task != nil:
		return "Task/name=" + word(s.task.Name)
	case s.metric == RAM || s.metric == VRAM:
		return "Memory"
	case s.metric == Session || s.metric == Reuse:
		return "Sessions/shape=" + word(strings.ReplaceAll(strings.TrimPrefix(s.group, "sessions "), " ", "_"))
	case s.meter != "":
		return "Energy/meter=" + s.meter
	case g == nil:
		return "Energy"
	case g.Streams > 0:
		return fmt.Sprintf("Concurrency/streams=%d", g.Streams)
	case g.Workload == row.WorkloadLadder:
		return fmt.Sprintf("Ladder/depth=%d", g.Depth)
	case g.Workload == row.WorkloadPrompts && g.Group != "" && g.Depth > 0:
		return fmt.Sprintf("Prompts/group=%s/depth=%d", word(g.Group), g.Depth)
	case g.Workload == row.WorkloadPrompts && g.Group != "":
		return "Prompts/group=" + word(g.Group)
	case g.Workload == row.WorkloadPrompts && g.Depth > 0:
		return fmt.Sprintf("Prompts/depth=%d", g.Depth)
	case g.Workload == row.WorkloadPrompts:
		return "Prompts"
	}
	return "Probe/name=" + word(s.group)
}

// word makes text one part of a benchmark's name, in which a space, a slash,
// an equals sign and a last hyphen all have a meaning.
func word(text string) string {
	var b strings.Builder
	for _, r := range plain.Clip(text, longestValue/10) {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '.' {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "%%%02X", r)
		}
	}
	return b.String()
}

func benchmarkUnit(s series) string {
	if s.unit != "" {
		return s.unit
	}
	switch s.metric {
	case TTFT:
		return "sec/first-token"
	case firstAnswer:
		return "sec/first-answer"
	case RAM, VRAM:
		return "peak-" + string(s.metric) + "-MiB"
	case Session:
		return "sec/session"
	case Accuracy, Reuse, perRound, acceptance:
		return strings.ReplaceAll(string(s.metric), "_", "-")
	case Energy:
		if s.task != nil {
			return "J/decision"
		}
		work, _, _ := strings.Cut(strings.TrimPrefix(s.group, "per "), ",")
		return "J/" + strings.ReplaceAll(work, " ", "-")
	}
	return strings.ReplaceAll(string(s.metric), "_", "-") + "-tok/s"
}
