package sweep

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/specfile"
)

// Design describes a sweep without a file. Relative paths start from the working folder.
type Design struct {
	// Spec is a spec file to start from.
	Spec string
	// Keys are laid over it.
	Keys []Key
	// Repetitions is the number of launches of each configuration; default: 3, since fewer decide almost nothing.
	Repetitions int
	// Cooldown is a pause between rows.
	Cooldown time.Duration
	// FidelityReference does what the key fidelity_reference does in a sweep file.
	FidelityReference string
}

// Key is a key of the spec. With several values it is an axis.
type Key struct {
	// Name is the key as a sweep file's matrix spells it, such as "kv_type" or "llamacpp.chat_only".
	Name string
	// Values are marshalled as JSON. Nil stands for the default.
	Values []any
}

// New expands and checks a design, as [Load] does a file with the same keys. It refuses the options of an arm that has no row.
func New(d Design, arms ...Arm) (*Sweep, error) {
	const usualRepetitions = 3
	if d.Repetitions == 0 {
		d.Repetitions = usualRepetitions
	}
	root := &jsontree.Value{Kind: jsontree.Object}
	keys := []Key{{"spec", []any{d.Spec}}, {"repetitions", []any{d.Repetitions}}, {"cooldown", []any{d.Cooldown.String()}}, {"fidelity_reference", []any{d.FidelityReference}}}
	for _, k := range d.Keys {
		if len(k.Values) == 1 {
			keys = append(keys, Key{"base." + k.Name, k.Values})
		} else {
			keys = append(keys, Key{"matrix." + k.Name, []any{k.Values}})
		}
	}
	for _, k := range keys {
		data, err := json.Marshal(k.Values[0])
		if err != nil {
			return nil, err
		}
		values, err := jsontree.ParseLenient(string(data))
		if err != nil {
			return nil, err
		}
		put(root, strings.Split(k.Name, "."), withoutLines(values[0]))
	}
	s, err := newLoader("", arms).load(func(into any) (*specfile.Document, error) { return specfile.Of(root, into) })
	if err != nil {
		return nil, err
	}
	for _, k := range d.Keys {
		kind, option, _ := strings.Cut(k.Name, ".")
		if slices.ContainsFunc(arms, func(a Arm) bool { return a.Kind == kind }) && !slices.ContainsFunc(s.plan.Cells, func(c cell) bool { return c.Kind == kind }) {
			return nil, fmt.Errorf("only the kind %s takes its %s, and the sweep has no row of it; add that kind, or leave it out", kind, cmp.Or(option, "options"))
		}
	}
	return s, nil
}

// put adds a member to a table, and the tables on the way to it.
func put(table *jsontree.Value, path []string, v *jsontree.Value) {
	if inner := table.Get(path[0]); inner != nil && inner.Kind == jsontree.Object && len(path) > 1 {
		put(inner, path[1:], v)
	} else {
		table.Items = append(table.Items, nest(path, *v).Items...)
	}
}

func withoutLines(v *jsontree.Value) *jsontree.Value {
	v.Line = 0
	for _, item := range v.Items {
		withoutLines(item)
	}
	return v
}
