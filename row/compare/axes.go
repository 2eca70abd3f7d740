package compare

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
)

// Axis is one way in which configurations differ.
type Axis struct {
	// Name says what differs, such as "engine", "model" or "KV cache".
	Name string `json:"name"`
	// Values lists its values, in the order of first appearance.
	Values []string `json:"values"`
}

// An axis has a value for each pool.
type axis struct {
	name   string
	bare   bool // its values speak for themselves
	values []string
}

const byDefault = "default"

func (a axis) words(i int) string {
	if a.bare && a.values[i] != byDefault {
		return a.values[i]
	}
	return a.name + " " + a.values[i]
}

// parts reports whether the axis tells two pools apart that agree in all the others.
func (a axis) parts(others []axis) bool {
	for i := range a.values {
		for k := range i {
			if a.values[i] != a.values[k] && agree(others, i, k) {
				return true
			}
		}
	}
	return false
}

func agree(axes []axis, i, k int) bool {
	return !slices.ContainsFunc(axes, func(a axis) bool { return a.values[i] != a.values[k] })
}

// axesOf finds what was chosen differently, and then whatever else it takes to tell the pools apart.
func axesOf(pools []*pool) []axis {
	rows := each.Map(pools, func(p *pool) *row.Row { return p.typical })
	var axes []axis
	add := func(name string, bare bool, unless []axis, of func(*row.Row) string) {
		a := axis{name, bare, each.Map(rows, func(r *row.Row) string { return cmp.Or(of(r), byDefault) })}
		if a.parts(unless) {
			axes = append(axes, a)
		}
	}
	option := func(name string, of func(row.Options) any) {
		add(name, false, nil, func(r *row.Row) string {
			if v := of(r.Engine.Options); v != 0 {
				return fmt.Sprint(v)
			}
			return ""
		})
	}
	add("engine", true, nil, func(r *row.Row) string { return r.Kind })
	engine := slices.Clone(axes)
	add("model", true, nil, shortModels(rows))
	model := slices.Clone(axes)
	option("KV cache", func(o row.Options) any { return o.KVType })
	option("flash attention", func(o row.Options) any { return o.FlashAttention })
	option("batch", func(o row.Options) any { return o.Batch })
	option("threads", func(o row.Options) any { return o.Threads })
	option("slots", func(o row.Options) any { return o.Slots })
	option("context", func(o row.Options) any { return o.ContextTokens })
	option("reply length", func(o row.Options) any { return o.MaxTokens })
	option("thinking", func(o row.Options) any { return cmp.Or(string(o.ThinkLevel), string(row.SwitchOf(o.Think))) })
	for _, name := range variableNames(rows) {
		add(name, false, nil, func(r *row.Row) string { return variable(r, name) })
	}
	add("arguments", true, nil, func(r *row.Row) string { return plain.Command(r.Engine.Options.EngineArgs) })
	add("GPU", true, nil, func(r *row.Row) string { return strings.Replace(cardNames(r), "none", "no GPU", 1) })
	add("processor", true, nil, func(r *row.Row) string { return r.Host.CPUModel })
	cards := []axis{{values: each.Map(rows, cardNames)}}
	add("power limit", false, cards, powerLimits)
	add("driver", false, cards, driver)
	add("build", false, engine, build)
	add("model digest", false, model, modelDigest)
	add("simulated", false, nil, func(r *row.Row) string { return yesNo(r.Simulated) })
	add("placement", false, axes, func(r *row.Row) string { return present.RunsOn(r.Residency.Verdict) })
	for _, f := range []fact{{"variables", variables}, {"settings", settings}, {"command", commandLine}} {
		lines := plain.Abridge(each.Map(rows, f.of))
		add(f.name, true, axes, func(r *row.Row) string { return lines[slices.Index(rows, r)] })
	}
	add("label", true, axes, func(r *row.Row) string { return r.Label })
	return axes
}

func variableNames(rows []*row.Row) []string {
	var names []string
	for _, r := range rows {
		for _, pair := range r.Engine.Options.Env {
			name, _, _ := strings.Cut(pair, "=")
			names = each.Once(names, name)
		}
	}
	return names
}

func variable(r *row.Row, name string) string {
	for _, pair := range slices.Backward(r.Engine.Options.Env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// namePart matches a part of a model's name, with the mark that ends it. A point within a number ends none.
var namePart = regexp.MustCompile(`(?:\.[0-9]|[^-.:/])+[-.:/]*|[-.:/]+`)

// shortModels names each model without the opening that all share. One file has one name, whatever each engine calls it.
func shortModels(rows []*row.Row) func(*row.Row) string {
	first := map[string]*row.Row{}
	parts := func(r *row.Row) []string {
		if digest := modelDigest(r); digest != notPinned {
			r = cmp.Or(first[digest], r)
			first[digest] = r
		}
		return namePart.FindAllString(strings.TrimSuffix(r.Model.Name, ".gguf"), -1)
	}
	names, shared := each.Map(rows, parts), 0
	for !slices.ContainsFunc(names, func(name []string) bool { return len(name) <= shared+1 || name[shared] != names[0][shared] }) {
		shared++
	}
	return func(r *row.Row) string { return strings.Join(names[slices.Index(rows, r)][shared:], "") }
}

// longestName keeps a name within a sentence.
const longestName = 60

// shortNames gives the pools their labels, if people wrote those and they all differ, and else as few of the axes as tell them apart.
func shortNames(pools []*pool, axes []axis) []string {
	names := each.Map(pools, func(p *pool) string { return p.typical.Label })
	if len(each.Once(nil, names...)) == len(names) && !slices.ContainsFunc(names, func(n string) bool { return n == "" || strings.Contains(n, "=") }) {
		return names
	}
	var used []axis
	for _, a := range axes {
		if a.parts(used) || a.name == "model" {
			used = append(used, a)
		}
	}
	for i, p := range pools {
		name := strings.Join(each.Map(used, func(a axis) string { return a.words(i) }), " ")
		name = plain.Clip(cmp.Or(name, strings.TrimSpace(p.typical.Kind+" "+strings.TrimSuffix(p.typical.Model.Name, ".gguf")), p.name), longestName)
		names[i] = name
		for n := 2; slices.Contains(names[:i], names[i]); n++ {
			names[i] = name + " #" + strconv.Itoa(n)
		}
	}
	return names
}
