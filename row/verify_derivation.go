package row

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/strictjson"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/sandbox"
)

// derivation checks that the stated row follows from the journal.
func (v *verifier) derivation(stated []byte) {
	derived, err := Derive(v.Journal)
	if err != nil {
		v.note(CodeDerivationMismatch, Error, "", "%v", err)
		return
	}
	v.compare(stated, derived)
}

func (v *verifier) compare(stated []byte, derived *Row) {
	if again, err := encode(derived, " "); err == nil && bytes.Equal(again, stated) {
		return
	}
	// The row as Go reads it has lost the fields that this release does not
	// know. The row as written is what other readers see. Both must follow.
	want, asRead, asWritten := tree(derived), tree(v.Row), tree(json.RawMessage(stated))
	report := func(path string, stated, want any) {
		v.note(CodeDerivationMismatch, Error, path, "%s states %s, but the journal gives %s", RowFile, show(stated), show(want))
	}
	switch {
	case v.Row.Rules > derived.Rules:
		v.note(CodeDerivationMismatch, Error, "/rules", "the row was derived by version %d of the rules, and this release has version %d", v.Row.Rules, derived.Rules)
		v.Findings[len(v.Findings)-1].Cure = "Update benchrow."
	case v.Row.Rules == derived.Rules:
		if differ("", asRead, want, false, report) == 0 {
			differ("", asWritten, want, true, report)
		}
	default:
		v.note(CodeOlderRules, Info, "/rules", "the row was derived by version %d of the rules; what it states as verified was checked against version %d", v.Row.Rules, derived.Rules)
		v.today = derived.Findings
		stillFollows(asWritten, want, v.Row, derived, report)
	}
}

// stillFollows checks a row of older rules: all that it vouches for must
// follow today, though it may have vouched for less, or worded things otherwise.
func stillFollows(stated, want any, old, today *Row, report func(path string, stated, want any)) {
	eachFigure("", stated, want, func(path string, stated map[string]any, want any) {
		if stated["status"] != string(Verified) {
			return
		}
		now, _ := want.(map[string]any)
		for _, key := range []string{"status", "value", "unit", "values", "min", "max", "p95", "interval", "joules", "mean_watts"} {
			differ(path+"/"+key, stated[key], now[key], false, report)
		}
	})
	// A figure means nothing apart from what it was measured on.
	type circumstances struct {
		ID        string            `json:"id"`
		Kind      string            `json:"kind"`
		Model     Model             `json:"model"`
		Pins      []identity.Pin    `json:"pins"`
		Fences    []sandbox.Fence   `json:"fences_held"`
		Residency residency.Verdict `json:"residency"`
		Runs      []Ask             `json:"runs"`
		Groups    []string          `json:"groups"`
	}
	of := func(r *Row) any {
		c := circumstances{ID: r.ID, Kind: r.Kind, Model: r.Model, Pins: r.Identity.Pins, Fences: r.FencesHeld, Residency: r.Residency.Verdict}
		for _, run := range slices.Concat(r.Runs, r.ProbeRuns) {
			c.Runs = append(c.Runs, run.Ask)
		}
		for _, g := range r.Groups {
			c.Groups = append(c.Groups, g.Name())
		}
		return tree(c)
	}
	differ("", of(old), of(today), false, report)
	if old.Verdict == VerdictValid && today.Verdict != VerdictValid {
		report("/verdict", old.Verdict, today.Verdict)
	}
	if today.Simulated && !old.Simulated {
		report("/simulated", false, true)
	}
}

// tree gives a value's JSON as maps, slices and scalars; nil if it has none.
func tree(v any) any {
	var out any
	if data, err := json.Marshal(v); err == nil {
		_ = json.Unmarshal(data, &out) // out stays nil, and so differs from any row
	}
	return out
}

func show(v any) string {
	if v == nil {
		return "nothing"
	}
	data, _ := json.Marshal(v)
	return plain.Clip(string(data), 120)
}

// near allows for processors that round differently.
func near(a, b float64) bool {
	return math.Abs(a-b) <= 1e-9*math.Max(math.Abs(a), math.Abs(b))+1e-12
}

// differ reports where two trees differ, and counts those places. With extras,
// keys that only the stated one has are passed over.
func differ(path string, stated, want any, extras bool, report func(path string, stated, want any)) int {
	count := 0
	switch want := want.(type) {
	case map[string]any:
		object, ok := stated.(map[string]any)
		if !ok {
			break
		}
		keys := slices.Collect(maps.Keys(want))
		if !extras {
			keys = slices.AppendSeq(keys, maps.Keys(object))
		}
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			count += differ(path+"/"+strictjson.Escape(key), object[key], want[key], extras, report)
		}
		return count
	case []any:
		list, ok := stated.([]any)
		if !ok {
			break
		}
		if len(list) != len(want) {
			report(path, fmt.Sprintf("%d entries", len(list)), fmt.Sprintf("%d entries", len(want)))
			return 1
		}
		for i := range want {
			count += differ(fmt.Sprintf("%s/%d", path, i), list[i], want[i], extras, report)
		}
		return count
	case float64:
		if number, ok := stated.(float64); ok && near(number, want) {
			return 0
		}
	default:
		if stated == want {
			return 0
		}
	}
	report(path, stated, want)
	return 1
}

// eachFigure visits every object of a row that has a figure's status, with
// what lies at the same place in another tree.
func eachFigure(path string, node, other any, visit func(path string, figure map[string]any, other any)) {
	switch node := node.(type) {
	case map[string]any:
		if path == "/engine" {
			return // its detail is the arm's, and holds no figure
		}
		if status, ok := node["status"].(string); ok && slices.Contains([]Status{Verified, Withheld, Void, Unavailable}, Status(status)) {
			visit(path, node, other)
		}
		object, _ := other.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(node)) {
			eachFigure(path+"/"+strictjson.Escape(key), node[key], object[key], visit)
		}
	case []any:
		list, _ := other.([]any)
		for i, item := range node {
			var counterpart any
			if i < len(list) {
				counterpart = list[i]
			}
			eachFigure(fmt.Sprintf("%s/%d", path, i), item, counterpart, visit)
		}
	}
}
