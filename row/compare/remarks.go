package compare

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
)

// remarks says what a reader of some rows' figures must know of them, in a comparison or an export.
func remarks(rows []*row.Row) []string {
	list := Conflicts(rows)
	say := func(format string, args ...any) { list = each.Once(list, fmt.Sprintf(format, args...)) }
	for _, r := range rows {
		if superseded(r) {
			say("%s was stored under older rules, and today's, which are used here, change or withhold some of its figures; benchrow verify lists them", r.ID)
		}
		for _, g := range r.Groups {
			if g.Lost > 0 {
				say("%s, %s: %d of %d runs were lost to a disturbance, and spares replaced %d", r.ID, g.Name(), g.Lost, g.Runs, g.Replaced)
			}
		}
		// These come once for each workload.
		for _, code := range []row.Code{row.CodeHostBusy, row.CodeSwapping} {
			if f := warning(r, code); f != nil {
				say("%s, %s", r.ID, f.Message)
			}
		}
		for _, f := range r.Findings {
			if f.Severity == row.Warning && slices.Contains([]row.Code{row.CodeDrift, row.CodeOutputShort, row.CodeOwnTimings}, f.Code) {
				say("%s, %s", r.ID, f.Message)
			}
		}
	}
	return list
}

// Conflicts gives a warning for each measurement that several rows claim to be, with different contents.
func Conflicts(rows []*row.Row) []string {
	var list []string
	earlier := map[string][]*row.Row{}
	for _, r := range rows {
		if slices.ContainsFunc(earlier[r.ID], func(o *row.Row) bool { return sameOrigin(o, r) && !sameContents(o, r) }) {
			list = append(list, fmt.Sprintf("two rows have the id %s and one start, but different contents: one was altered or counted again, and both are shown", r.ID))
		}
		earlier[r.ID] = append(earlier[r.ID], r)
	}
	slices.Sort(list)
	return slices.Compact(list)
}

func warning(r *row.Row, code row.Code) *row.Finding {
	return each.First(r.Findings, func(f row.Finding) bool { return f.Code == code && f.Severity == row.Warning })
}

func superseded(r *row.Row) bool {
	return slices.ContainsFunc(r.Findings, func(f row.Finding) bool { return f.Code == row.CodeSuperseded })
}

// sameOrigin reports whether two rows claim to be one measurement. An id alone does not tell: users choose them.
func sameOrigin(a, b *row.Row) bool { return a.ID == b.ID && a.Started.Equal(b.Started) }

// sameContents reports whether two rows agree in their figures and in what ran.
// A published copy has aliases for names, so there only the digests say what ran.
func sameContents(a, b *row.Row) bool {
	contents := func(r *row.Row) []any {
		list := []any{r.Ended.UnixNano(), r.Verdict, r.Simulated, modelDigest(r), pinned(r, row.RoleEngine, row.RoleLibrary)}
		if a.Redacted == nil && b.Redacted == nil {
			list = append(list, r.Label, configuration(r))
		}
		for _, run := range r.Runs {
			list = append(list, run.StartSeconds)
		}
		for _, s := range seriesOf(r) {
			list = append(list, s.summary, s.prompts.digests)
		}
		for _, t := range r.Tasks {
			for _, d := range t.Decisions {
				list = append(list, d.Right(), d.Letter)
			}
		}
		return list
	}
	return reflect.DeepEqual(contents(a), contents(b))
}

// distinct drops the rows that repeat an earlier one, as a copy, a zip or a published copy does.
func distinct(rows []*row.Row) (kept, dropped []*row.Row) {
	earlier := map[string][]*row.Row{}
	for _, r := range rows {
		if slices.ContainsFunc(earlier[r.ID], func(o *row.Row) bool { return sameOrigin(o, r) && sameContents(o, r) }) {
			dropped = append(dropped, r)
		} else {
			kept, earlier[r.ID] = append(kept, r), append(earlier[r.ID], r)
		}
	}
	return kept, dropped
}
