package community

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/strata"
)

func detailOf(r *row.Row) (d strata.Detail) {
	_ = json.Unmarshal(r.Engine.Detail, &d) // a row whose engine never answered has none
	return d
}

func (e *entry) start() (last strata.Start) {
	if n := len(e.detail.Starts); n > 0 {
		last = e.detail.Starts[n-1]
	}
	return last
}

// options groups the engine line into flags with their values.
func (e *entry) options() (list []string) {
	for _, arg := range e.Engine.Config.EngineArgs {
		if strings.HasPrefix(arg, "--") || list == nil {
			list = append(list, arg)
		} else {
			list[len(list)-1] += " " + arg
		}
	}
	return list
}

// flags shows those of some flags that the engine had. Without its command line, that is not known.
func (e *entry) flags(otherwise string, names ...string) string {
	found := slices.DeleteFunc(e.options(), func(option string) bool { return !slices.Contains(names, strings.Fields(option + " -")[0]) })
	if len(found) == 0 && len(e.Engine.Config.EngineArgs) > 0 {
		return otherwise
	}
	return code(strings.Join(found, " "))
}

// variables gives the settings that reached the engine through its environment.
func (e *entry) variables() []string {
	return each.Once(nil, slices.Concat(e.Engine.Variables.Env, e.Engine.Config.Env)...)
}

func (e *entry) reasoning() string {
	if o := e.Engine.Options; o.Think {
		return "reasoning on" + with(", at %s", plain.Markdown(string(o.ThinkLevel)))
	}
	return "reasoning off"
}

func (p *page) configuration(e *entry) {
	if len(p.entries) > 1 {
		p.paragraph("### Configuration %s", plain.Markdown(e.name))
	}
	var weights []string
	inputs := []string{e.flags("", "--pack")}
	for _, pin := range e.Identity.Pins {
		described := fmt.Sprintf("%s (SHA-256 %s)", code(filepath.Base(pin.Path)), code(pin.SHA256.Short()))
		switch {
		case pin.SHA256.IsZero():
		case pin.Role == row.RoleModel && strings.EqualFold(filepath.Ext(pin.Path), ".gguf"):
			weights = append(weights, described)
		case pin.Role == row.RoleInput:
			inputs = append(inputs, described)
		}
	}
	if len(e.detail.LearnedProfiles) > 0 {
		inputs = append(inputs, "the expert profile is a learned one")
	}
	sampling, projection := "greedy sampling", e.flags("off", "--control-vector", "--control-vector-scaled")
	if e.Prompts.Generator == "file" {
		sampling += "; a whole request in the prompt file keeps its own settings"
	}
	if slices.ContainsFunc(e.Engine.Config.Options, func(key string) bool { return strings.Contains(key, `"experimental_speed_projection":false`) }) {
		projection = "off"
	}
	start := e.start()
	p.list(
		item("Model", plain.Markdown(e.Model.Quantization), cmp.Or(strings.Join(weights, ", "), code(e.Model.Name))),
		item("Pack, and hashed input files", inputs...),
		item("Vision", e.vision()),
		item("Context", with("%d tokens", e.Engine.Options.ContextTokens), cmp.Or(e.flags("", "--kv"), with("KV type %s", code(string(e.Engine.Ran.KVType)))), e.flags("no KV streaming", "--kv-resident")),
		item("Expert cache", e.flags("", "--expert-cache"), text(start.CacheSlots, func(n int) string { return fmt.Sprint(n, " slots") }), plain.Markdown(e.detail.Residency.Reason)),
		item("Prefill", e.flags("the default", "--prefill"), with("chunks of %d tokens", e.Engine.Ran.Batch)),
		item("Low-RAM mode", e.flags("off", "--mmap-experts", "--resident-experts", "--resident-budget-gib")),
		item("CPU workers", text(start.PoolWorkers, func(n int) string { return fmt.Sprint(n) })),
		item("MTP", e.flags("off", "--mtp", "--spec", "--spec-min-p"), text(e.Engine.Drafts, func(d row.Drafts) string { return fmt.Sprintf("%d of %d drafts accepted", d.Accepted, d.Offered) })),
		item("Requests", e.reasoning(), sampling),
		item("Experimental speed projection", projection),
		item("Default or tuned", e.tuned()),
	)
	p.paragraph("The command, and what the engine and the server got. Home folders, names, addresses and credentials are replaced.")
	p.block(plain.Command(e.command()), with("# engine: strata --serve %s", plain.Command(e.detail.Args)),
		with("# environment: %s", plain.Command(e.variables())), with("# config: %s", strings.Join(e.Engine.Config.Options, " ")))
}

func (e *entry) vision() string {
	if slices.ContainsFunc(e.Engine.Config.Options, func(key string) bool { return strings.HasPrefix(key, "vision={") }) {
		return "on"
	}
	return e.flags("off", "--vision")
}

func (e *entry) command() []string {
	words := slices.Clone(e.Harness.Command)
	if len(words) > 0 {
		words[0] = filepath.Base(words[0])
	}
	return words
}

// tuned says how the settings differ from those that setup writes.
func (e *entry) tuned() string {
	rule := e.detail.SetupRule
	if rule == nil {
		return ""
	}
	changes := nonEmpty([]string{
		with("it has %s", code(plain.Command(rule.Omits))), with("it lacks %s", code(plain.Command(rule.Adds))), with("it sets %s", code(plain.Command(e.variables()))),
	})
	const caveat = "; that takes as given the context, the KV type, the workers, the low-RAM mode and the config's other keys"
	if len(changes) == 0 {
		return "the engine line is the one that setup 0.1.39 writes for this machine" + caveat
	}
	return "against what setup 0.1.39 writes for this machine, " + strings.Join(changes, ", and ") + caveat
}

// settings lists all that could tell two rows apart.
func (e *entry) settings() []string {
	o := e.Engine.Options
	list := each.Map(slices.Concat(e.options(), e.variables(), e.Engine.Config.Options), code)
	for _, pin := range e.Identity.Pins {
		if pin.Role == row.RoleInput || (pin.Role == row.RoleModel && filepath.Ext(pin.Path) == ".gguf") {
			list = append(list, code(filepath.Base(pin.Path)+" "+pin.SHA256.Short()))
		}
	}
	return nonEmpty(append(list, build(e), e.reasoning(), with("output cap %d", o.MaxTokens), with("context %d", o.ContextTokens),
		"prompts "+code(e.Prompts.SHA256.Short()), strings.Join(each.Map(cardsOf(e.Row), describeCard), " + ")))
}

func (p *page) differences() {
	if len(p.entries) < 2 {
		return
	}
	p.paragraph("### What differs")
	all := each.Map(p.entries, (*entry).settings)
	var items []string
	for i, e := range p.entries {
		own := slices.DeleteFunc(slices.Clone(all[i]), func(setting string) bool {
			return !slices.ContainsFunc(all, func(other []string) bool { return !slices.Contains(other, setting) })
		})
		items = append(items, p.prefix(e)+cmp.Or(strings.Join(own, "; "), "Only the settings that all share."))
	}
	p.list(items...)
}
