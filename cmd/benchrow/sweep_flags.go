package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/textfile"
	"github.com/benchrow/benchrow/row/runner/armcmd"
	"github.com/benchrow/benchrow/row/sweep"
)

// A flagShape says how a sweep reads an arm's flag.
type flagShape int

const (
	choices  flagShape = iota // one value for an arm, so commas make an axis
	paths                     // the same, but a file's name may hold commas or be a pattern
	freeText                  // commas are text, and only repeating it makes an axis
	onOrOff
	wholeList // a list for an arm too, which only --vary makes an axis
)

// A keyFlag is a flag of the arms, and the key of a spec that it sets.
type keyFlag struct {
	name, key, usage, category string
	shape                      flagShape
	shared                     bool // the arms' own parser reads it
}

const designFlags = "0. Without a file"

func keyFlags() []keyFlag {
	all := []keyFlag{{name: "kind", key: "kind", category: designFlags,
		usage: "the engines' `KINDS`: " + strings.Join(each.Map(sweepArms(), func(a sweep.Arm) string { return a.Kind }), ", ")}}
	for _, f := range armcmd.SharedFlags() {
		name := f.Names()[0]
		k := keyFlag{name: name, key: strings.ReplaceAll(name, "-", "_"), shared: true,
			usage: f.(cli.DocGenerationFlag).GetUsage(), category: f.(cli.CategorizableFlag).GetCategory()}
		switch f := f.(type) {
		case *cli.BoolFlag:
			k.shape = onOrOff
		case *cli.StringSliceFlag:
			k.shape = wholeList
		case *cli.StringFlag:
			if f.TakesFile {
				k.shape = paths
			}
		}
		switch name {
		case "spec", "out", "dry-run", "json": // the sweep has its own
			continue
		case "label", "api-key", "salt":
			k.shape = freeText
		case "engine-arg":
			k.key = "engine_args"
		}
		all = append(all, k)
	}
	for _, arm := range sweepArms() {
		for field := range reflect.TypeOf(arm.Options).Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			k := keyFlag{name: strings.ReplaceAll(key, "_", "-"), key: arm.Kind + "." + key, category: "6. One engine's own", usage: "as for " + arm.Program}
			switch {
			case field.Type.Kind() == reflect.Bool:
				k.shape = onOrOff
			case field.Type.Kind() == reflect.Slice:
				k.name, k.shape = strings.TrimSuffix(k.name, "s"), wholeList
			case field.Tag.Get("spec") != "":
				k.shape = paths
			}
			if key != "command" && !slices.ContainsFunc(all, func(other keyFlag) bool { return other.name == k.name }) {
				all = append(all, k)
			}
		}
	}
	return all
}

// switches is a flag that stands alone, or takes =true,false.
type switches []string

func (s *switches) Set(text string) error { *s = append(*s, strings.Split(text, ",")...); return nil }
func (s *switches) Get() any              { return []string(*s) }
func (*switches) String() string          { return "" }
func (*switches) IsBoolFlag() bool        { return true }

// switchFlag shows such a flag in the help without a value.
type switchFlag struct{ *cli.GenericFlag }

func (switchFlag) TakesValue() bool { return false }
func (f switchFlag) String() string { return cli.FlagStringer(f) }

func sweepDesignFlags() []cli.Flag {
	flags := []cli.Flag{
		&cli.StringFlag{Name: "spec", TakesFile: true, Category: designFlags, Usage: "start from the spec in `FILE`"},
		&cli.IntFlag{Name: "repetitions", Category: designFlags, Value: 3, Config: cli.IntegerConfig{Base: 10}, Usage: "launch each configuration `N` times"},
		&cli.DurationFlag{Name: "cooldown", Category: designFlags, HideDefault: true, Usage: "pause for `TIME` between rows"},
		&cli.StringFlag{Name: "fidelity-reference", Category: designFlags, Usage: "score against the configuration whose label has `WORDS`, or none (default: the most exact, if models or KV types differ)"},
		&cli.StringSliceFlag{Name: "vary", Category: designFlags, Usage: "try each value of any `'FLAG=A|B'`, such as one that takes a list; repeatable"},
	}
	for _, k := range keyFlags() {
		if k.shape == onOrOff {
			flags = append(flags, switchFlag{&cli.GenericFlag{Name: k.name, Usage: k.usage, Category: k.category, HideDefault: true, Value: new(switches)}})
		} else {
			flags = append(flags, &cli.StringSliceFlag{Name: k.name, Usage: k.usage, Category: k.category, TakesFile: k.shape == paths})
		}
	}
	return flags
}

// given lists a flag's alternatives, each as the values that one row's arm would get.
func (k keyFlag) given(cmd *cli.Command) ([][]string, error) {
	var values []string
	switch k.shape {
	case wholeList:
		return [][]string{cmd.StringSlice(k.name)}, nil
	case onOrOff:
		values, _ = cmd.Value(k.name).([]string)
	case freeText:
		values = cmd.StringSlice(k.name)
	case choices:
		values = command.List(cmd, k.name)
	case paths:
		for _, path := range command.Files(cmd, k.name) {
			matches, _ := filepath.Glob(path) // a bad pattern is a name
			if _, err := os.Stat(path); err == nil || matches == nil {
				matches = []string{path}
			}
			values = append(values, matches...)
		}
	}
	if len(values) == 0 {
		return nil, fmt.Errorf("--%s is empty; give it a value, or leave it out", k.name)
	}
	return each.Map(values, func(v string) []string { return []string{v} }), nil
}

// value gives what the flag puts into a spec. Without values that is the default.
func (k keyFlag) value(values []string) (any, error) {
	switch {
	case len(values) == 0, k.shape == choices && values[0] == "default":
		return nil, nil
	case k.shape == onOrOff:
		on, err := strconv.ParseBool(strings.NewReplacer("on", "true", "off", "false").Replace(values[0]))
		if err != nil {
			return nil, fmt.Errorf("--%s stands alone, or is an axis as --%[1]s=true,false; it cannot be %q", k.name, values[0])
		}
		return on, nil
	case !k.shared && k.shape == wholeList:
		return values, nil
	case !k.shared:
		return values[0], nil
	}
	spec, err := armcmd.ParseFlags(each.Map(values, func(v string) string { return "--" + k.name + "=" + v })...)
	if err != nil {
		return nil, err
	}
	var keys map[string]json.RawMessage
	data, err := json.Marshal(spec)
	if err = errors.Join(err, json.Unmarshal(data, &keys)); err != nil || keys[k.key] == nil {
		return nil, err
	}
	return keys[k.key], nil
}

// varied multiplies the alternatives of each --vary for a flag.
func (k keyFlag) varied(cmd *cli.Command) (all [][]string, err error) {
	adds := slices.Contains([]string{"engine-arg", "env", "tag"}, k.name)
	for _, axis := range cmd.StringSlice("vary") {
		name, values, _ := strings.Cut(strings.TrimPrefix(axis, "--"), "=")
		if name != k.name {
			continue
		}
		if !adds && (all != nil || cmd.IsSet(name)) {
			return nil, fmt.Errorf("--%s is given twice, once by --vary; put all its values into one --vary", name)
		}
		if all == nil && name == "engine-arg" {
			all = [][]string{cmd.StringSlice(name)}
		} else if all == nil {
			all = [][]string{nil}
		}
		var product [][]string
		for _, before := range all {
			for value := range strings.SplitSeq(values, "|") {
				words := slices.DeleteFunc([]string{value}, func(v string) bool { return v == "" })
				if name == "engine-arg" {
					words = strings.Fields(value)
				}
				product = append(product, slices.Concat(before, words))
			}
		}
		const most = 10_000
		if all = product; len(all) > most {
			return nil, fmt.Errorf("--vary gives --%s more than %d values; split the sweep", name, most)
		}
	}
	return all, nil
}

// sweepDesign translates the flags. launch is the command after "--".
func sweepDesign(cmd *cli.Command, launch []string) (sweep.Design, error) {
	d := sweep.Design{Spec: cmd.String("spec"), Repetitions: cmd.Int("repetitions"), Cooldown: cmd.Duration("cooldown"), FidelityReference: cmd.String("fidelity-reference")}
	flags := keyFlags()
	names := each.Map(flags, func(k keyFlag) string { return k.name })
	var problems []error
	for _, axis := range cmd.StringSlice("vary") {
		if name, values, _ := strings.Cut(strings.TrimPrefix(axis, "--"), "="); !slices.Contains(names, name) || !strings.Contains(values, "|") {
			problems = append(problems, fmt.Errorf("--vary needs a flag of a row and its values, as in --vary 'depths=512|4096', not %s", textfile.Quote(axis)))
		}
	}
	if d.Repetitions < 1 {
		problems = append(problems, errors.New("--repetitions needs a whole number of at least 1"))
	}
	if cmd.IsSet("spec") && d.Spec == "" {
		problems = append(problems, errors.New("--spec is empty; give it a value, or leave it out"))
	}
	for _, k := range flags {
		add := func(alternatives [][]string, err error) {
			key := sweep.Key{Name: k.key}
			for _, values := range alternatives {
				v, err := k.value(values)
				key.Values, problems = append(key.Values, v), append(problems, err)
			}
			if problems = append(problems, err); key.Values != nil {
				d.Keys = append(d.Keys, key)
			}
		}
		axis, err := k.varied(cmd)
		if cmd.IsSet(k.name) && (axis == nil || k.name != "engine-arg") {
			add(k.given(cmd))
		}
		add(axis, err)
	}
	if len(launch) > 0 {
		d.Keys = append(d.Keys, sweep.Key{Name: "openai.command", Values: []any{launch}})
	}
	if d.Spec == "" && !slices.ContainsFunc(d.Keys, func(k sweep.Key) bool { return k.Name == "kind" }) {
		problems = append(problems, errors.New("name the engines, as in --kind ollama,llamacpp"))
	}
	return d, errors.Join(problems...)
}

// loadSweep reads the sweep's file, or else its flags.
func loadSweep(cmd *cli.Command, args []string) (*sweep.Sweep, error) {
	flag := designFlag(cmd)
	engineArgs, launch := command.AfterMark(cmd)
	switch {
	case flag == "" && len(args) == 0:
		return nil, errors.New("usage: benchrow sweep --model A,B --kind ollama,llamacpp, or benchrow sweep FILE --out DIR (see `benchrow sweep --help`)")
	case flag == "":
		if _, err := command.Operands(cmd, 1, 1); err != nil {
			return nil, err
		}
		return sweep.Load(args[0], sweepArms()...)
	case len(args) > len(engineArgs)+len(launch):
		return nil, fmt.Errorf("--%s is for a sweep without a file, and %s stands alone; put the flag's key into that file, or join a flag's values with commas and quote a pattern",
			flag, textfile.Quote(args[0]))
	}
	for _, word := range engineArgs {
		if err := cmd.Set("engine-arg", word); err != nil {
			return nil, err
		}
	}
	d, err := sweepDesign(cmd, launch)
	if err != nil {
		return nil, err
	}
	return sweep.New(d, sweepArms()...)
}

// designFlag names a flag that was given and describes a sweep, if there is one.
func designFlag(cmd *cli.Command) string {
	for _, f := range sweepDesignFlags() {
		if name := f.Names()[0]; cmd.IsSet(name) {
			return name
		}
	}
	return ""
}
