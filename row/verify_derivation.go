package row

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/plain"
)

// derivation checks that the stated row is what its own version of the rules
// makes of the journal, and then says what today's rules make of it.
func (v *verifier) derivation(stated []byte) {
	rules := min(v.Row.Rules, RulesVersion)
	own, err := derive(v.Journal, rules)
	if err == nil && rules < own.start.Rules {
		err = fmt.Errorf("%s states version %d of the rules, but its journal was written for version %d", RowFile, rules, own.start.Rules)
	}
	if err != nil {
		v.note(CodeDerivationMismatch, Error, "", "%v", err)
		return
	}
	if !v.equal(stated, own.row) {
		return
	}
	v.Row, v.Current = own.row, own.row
	if rules == RulesVersion {
		return
	}
	v.note(CodeOlderRules, Info, "/rules", "the row follows from its journal under version %d of the rules; the wording of its findings and reasons is shown from that derivation, and was not compared", rules)
	if v.Current, err = Derive(v.Journal); err != nil {
		v.note(CodeDerivationMismatch, Error, "", "%v", err)
		return
	}
	changes := superseded(v.Row, v.Current)
	v.Findings, v.Current.Findings = append(v.Findings, changes...), append(v.Current.Findings, changes...)
}

// equal reports whether the stated row is the derived one, and notes where it is not.
func (v *verifier) equal(stated []byte, derived *Row) bool {
	if again, err := encode(derived, " "); err == nil && bytes.Equal(again, stated) {
		return true
	}
	// The row as Go reads it has lost the fields that this release does not
	// know. The row as written is what other readers see. Both must follow.
	want, asRead, asWritten := tree(derived), tree(v.Row), tree(json.RawMessage(stated))
	same := true
	report := func(path string, stated, want any) {
		_, statesText := stated.(string)
		_, wantsText := want.(string)
		if derived.Rules < RulesVersion && statesText && wantsText && sentences.MatchString(path) {
			return
		}
		same = false
		v.note(CodeDerivationMismatch, Error, path, "%s states %s, but the journal gives %s", RowFile, show(stated), show(want))
	}
	if differ("", asRead, want, false, report); same {
		differ("", asWritten, want, true, report)
	}
	v.unknownFields(asWritten, asRead)
	return same
}

// unknownFields lists as unchecked what a row has as written, and loses when this release reads it.
func (v *verifier) unknownFields(asWritten, asRead any) {
	differ("", asWritten, asRead, false, func(path string, _, read any) {
		switch {
		case read != nil:
		case len(v.Unchecked) < mostFindings:
			v.Unchecked = append(v.Unchecked, RowFile+"#"+plain.Clip(path, 120))
		case len(v.Unchecked) == mostFindings:
			v.Unchecked = append(v.Unchecked, "more fields of "+RowFile)
		}
	})
}

// sentences matches the places where the rules write sentences. A figure's reason is a code, and not among them.
var sentences = regexp.MustCompile(`^(` + strings.Join([]string{
	`/findings/\d+/(message|cure)`,
	`/admission/(reason|.*/message)`,
	`/residency(/at_ready|/at_close|/release)?/(reason|mismatch)`,
	`/ceiling/source`,
	`/(probe_|spare_)?runs/\d+/recount/output/reason`,
	`/energy/windows/\d+/.*/faults/\d+/message`,
}, "|") + `)$`)

// mostSuperseded is how many superseded figures are named one by one.
const mostSuperseded = 20

// superseded lists the figures that a row of older rules states as verified and
// that today's would change or withhold, and a changed verdict.
func superseded(old, today *Row) []Finding {
	var list []Finding
	say := func(path, format string, args ...any) {
		list = append(list, NewFinding(CodeSuperseded, Warning, path, fmt.Sprintf(format, args...)))
	}
	if old.Verdict != today.Verdict {
		say("/verdict", "the row is %s under version %d of the rules, and %s under today's", old.Verdict, old.Rules, today.Verdict)
	}
	more := 0
	eachFigure("", tree(old), tree(today), func(path string, was map[string]any, other any) {
		now, _ := other.(map[string]any)
		changed := func(key string) bool { return differ("", was[key], now[key], false, func(string, any, any) {}) > 0 }
		switch {
		case was["status"] != string(Verified) || !slices.ContainsFunc([]string{"status", "value", "joules"}, changed):
		case len(list) >= mostSuperseded:
			more++
		default:
			say(path, "%s is %s under version %d of the rules, and %s under today's", path, showFigure(was), old.Rules, showFigure(now))
		}
	})
	if more > 0 {
		say("", "today's rules change or withhold %d more figures", more)
	}
	return list
}

func showFigure(node map[string]any) string {
	f := Figure{Status: Unavailable}
	if data, err := json.Marshal(node); err == nil {
		_ = json.Unmarshal(data, &f) // an energy window has a status and no value, and shows as that
	}
	return f.String()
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
			count += differ(path+"/"+jsontree.Escape(key), object[key], want[key], extras, report)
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
		if path == "/engine" || path == "/tags" {
			return // the arm's detail and the user's notes hold no figure
		}
		if status, ok := node["status"].(string); ok && slices.Contains([]Status{Verified, Withheld, Void, Unavailable}, Status(status)) {
			visit(path, node, other)
		}
		object, _ := other.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(node)) {
			eachFigure(path+"/"+jsontree.Escape(key), node[key], object[key], visit)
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
