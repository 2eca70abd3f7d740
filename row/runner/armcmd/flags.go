package armcmd

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/urfave/cli/v3"
)

// Group is the heading of the help under which a flag stands.
type Group string

// The groups of flags.
const (
	RowFlags     Group = "1. The row"
	EngineFlags  Group = "2. The engine"
	WorkFlags    Group = "3. The work"
	ProofFlags   Group = "4. The proof"
	MachineFlags Group = "5. The machine"
)

// A Flag overrides a value of the spec file, if it is given. In its usage, a
// word in backquotes names its value.
type Flag struct {
	flag  cli.Flag
	apply func(*cli.Command) error
}

// Func makes a flag whose value is passed to set.
func (g Group) Func(name, usage string, set func(string) error) Flag {
	return Flag{&cli.StringFlag{Name: name, Usage: usage, Category: string(g), Local: true}, func(c *cli.Command) error { return set(c.String(name)) }}
}

// Text makes a flag that sets a string.
func (g Group) Text(name, usage string, to *string) Flag {
	return g.Func(name, usage, func(v string) error { *to = v; return nil })
}

// Path is Text for a value that a shell completes as a file.
func (g Group) Path(name, usage string, to *string) Flag {
	f := g.Text(name, usage, to)
	f.flag.(*cli.StringFlag).TakesFile = true
	return f
}

// Bool makes a flag that takes no value.
func (g Group) Bool(name, usage string, to *bool) Flag {
	return Flag{&cli.BoolFlag{Name: name, Usage: usage, Category: string(g), HideDefault: true, Local: true}, func(c *cli.Command) error { *to = c.Bool(name); return nil }}
}

// sharedFlags lists the flags of every arm, bound to the fields of s.
func sharedFlags(s *runner.Spec) []Flag {
	var table []Flag
	var category Group
	str := func(name, usage string, to *string) *cli.StringFlag {
		table = append(table, category.Text(name, usage, to))
		return table[len(table)-1].flag.(*cli.StringFlag)
	}
	value := func(name, usage string, set func(string) error) {
		table = append(table, category.Func(name, usage, set))
	}
	boolean := func(name, usage string, to *bool) { table = append(table, category.Bool(name, usage, to)) }
	count := func(name, usage string, to *int) {
		value(name, usage, func(v string) (err error) { *to, err = atLeast(1, name, v); return err })
	}
	repeated := func(name, usage string, apply func(*cli.Command) error) {
		table = append(table, Flag{&cli.StringSliceFlag{Name: name, Usage: usage, Category: string(category), Local: true}, apply})
	}
	counts := func(name, usage string, to *[]int) {
		repeated(name, usage, func(c *cli.Command) error {
			*to = nil
			for _, item := range command.List(c, name) {
				n, err := atLeast(1, name, item)
				if err != nil {
					return err
				}
				*to = append(*to, n)
			}
			if len(*to) == 0 {
				return fmt.Errorf("--%s needs at least one number", name)
			}
			return nil
		})
	}

	category = RowFlags
	str("spec", "read a TOML or JSON spec from `FILE`; flags override it", new(string)).TakesFile = true
	str("out", "write the bundle to `DIR` (default: rows/ID); an existing row is never overwritten", &s.Out).TakesFile = true
	str("label", "your `NAME` for this configuration", &s.Label)
	repeated("tag", "note `KEY=VALUE` in the row; repeatable", func(c *cli.Command) error { return setPairs(&s.Tag, "--tag needs KEY=VALUE", c.StringSlice("tag")) })
	boolean("demo", "run the built-in example", &s.Demo)
	boolean("dry-run", "check everything and print the plan, but run nothing", new(bool))
	boolean("json", "print the row as JSON", new(bool))

	category = EngineFlags
	str("model", "the `MODEL`: a GGUF file, an Ollama tag, or a Hugging Face folder or name", &s.Model).TakesFile = true
	str("tokenizer", "recount with the tokenizer at `PATH`: a model folder, a tokenizer.json or a GGUF file", &s.Tokenizer).TakesFile = true
	str("engine", "the engine's program at `PATH` (default: found on PATH)", &s.Engine).TakesFile = true
	repeated("engine-arg", "add `ARG` to the engine's command line; or end the command with them, as in -- -fa on", func(c *cli.Command) error {
		s.EngineArgs = c.StringSlice("engine-arg")
		return nil
	})
	repeated("env", "set `NAME=VALUE` for the engine, which inherits only the variables of GPU drivers", func(c *cli.Command) error { return setPairs(&s.Env, "--env needs NAME=VALUE", c.StringSlice("env")) })
	count("ctx", "a context of `N` tokens (default: one that fits the longest prompt)", &s.ContextTokens)
	count("threads", "`N` CPU threads (default: the engine's)", &s.Threads)
	count("slots", "serve `N` requests at once (default: the highest concurrency or users; 8 for a rate or a search)", &s.Slots)
	value("flash-attention", "turn flash attention `on|off` (default: the engine's choice)", setText(&s.FlashAttention))
	value("kv-type", "keep the KV cache as `TYPE`, such as f16, q8_0 or q4_0 (default: the engine's)", setText(&s.KVType))
	count("batch", "compute `N` prompt tokens in one pass (default: the engine's)", &s.Batch)
	str("url", "measure the server that already runs at `URL`, in no sandbox", &s.URL)
	count("pid", "the local process `PID` behind --url (default: found by its port)", &s.PID)
	str("api-key", "send `KEY` to the server; it never reaches the bundle", &s.APIKey).Sources = cli.EnvVars("BENCHROW_API_KEY")

	category = WorkFlags
	value("suite", "run the fixed workloads of `quick|standard`: about 2 or 15 minutes for an 8B model on a current GPU", setText(&s.Suite))
	counts("depths", "the ladder: generated prompts of `N,N` tokens, where 4k is 4096 (default: 512,4096)", &s.Depths)
	count("repeats", "`N` runs at each depth (default: 6)", &s.Repeats)
	value("spares", "replace up to `N` runs that a disturbance cost; 0 for none (default: a quarter of the runs, at least 3)", func(v string) error {
		n, err := atLeast(0, "spares", v)
		s.Spares = &n
		return err
	})
	count("max-tokens", "`N` output tokens in each run (default: 256)", &s.MaxTokens)
	value("salt", "mix `TEXT` into every prompt (default: the reference's; a fresh one with --url)", func(v string) error { s.Salt = &v; return nil })
	str("prompts", "replay the prompts in `FILE` instead of generated ones", &s.Prompts).TakesFile = true
	boolean("no-ladder", "leave out the generated prompts of --depths", &s.NoLadder)
	boolean("probes", "add short separate tests of decode (tg), prefill (pp) and time to first token (TTFT)", &s.Probes)
	counts("concurrency", "also send `N,N` requests at once", &s.Concurrency)
	boolean("domains", "add prompts for code, prose, editing and extraction, each a group", &s.Domains)
	repeated("checks", "score the generated `CHECKS`: recall, tools", func(c *cli.Command) error {
		s.Checks = typed[workload.Check](command.List(c, "checks"))
		return nil
	})
	count("sessions", "run `N` agent-like conversations that take turns, opening at the first of --depths", &s.Sessions)
	count("turns", "`N` requests in each conversation (default: 6)", &s.Turns)
	table = append(table, trafficFlags(s)...)
	repeated("tasks", "score the tasks in `FILE,FILE`", func(c *cli.Command) error { s.Tasks = command.Files(c, "tasks"); return nil })
	repeated("fields", "say which columns of those files are which, in a `LIST` such as passage=article,choices=a+b+c,answer_from_1=key", func(c *cli.Command) error {
		s.Fields = strings.Join(command.List(c, "fields"), ",")
		return nil
	})
	count("limit", "ask only the first `N` items of each task, check and fidelity reference or, without tasks, prompts of the file", &s.Limit)
	boolean("fidelity", "record the model's token probabilities, against which other quants and settings can be scored", &s.Fidelity)
	str("fidelity-to", "score this configuration against the reference or the outputs of `ROW`", &s.FidelityTo).TakesFile = true
	boolean("think", "let the model reason before it answers", &s.Think)
	value("think-level", "let it reason at `LEVEL`, such as low, medium or high", setText(&s.ThinkLevel))
	count("think-budget", "at most `N` tokens of reasoning for a task's item (default: 1024)", &s.ThinkBudget)

	category = ProofFlags
	repeated("require", "`LIST` of what must be proved, beside netns (no network): ip_filter (a second barrier), pristine (a clean source tree), whole (all on the GPU), energy", func(c *cli.Command) error {
		s.Require = typed[row.Requirement](command.List(c, "require"))
		return nil
	})
	str("reference", "refuse unless the prompt digests equal those of `ROW`", &s.Reference).TakesFile = true
	str("sums", "refuse unless the files in `FILE`, as sha256sum writes it, have those digests", &s.Sums).TakesFile = true
	str("source", "the engine's source tree `DIR`, which must be unchanged", &s.Source).TakesFile = true
	str("commit", "the `COMMIT` that the source tree must be at", &s.Commit)
	boolean("digest-cache", "do not hash unchanged model files again", &s.DigestCache)
	boolean("no-sandbox", "run the engine without a sandbox, and say so in the row", &s.NoSandbox)

	category = MachineFlags
	repeated("cards", "the `GPUS` that may hold the model, by index or UUID (default: one quiet GPU)", func(c *cli.Command) error {
		s.Cards = typed[runner.Card](command.List(c, "cards"))
		return nil
	})
	boolean("wait", "wait for GPUs that another row holds", &s.Wait)
	repeated("meter", "also read the whole machine's power from `URL`: "+machine.URLForms+"; repeatable", func(c *cli.Command) error {
		s.Meter = c.StringSlice("meter")
		return nil
	})
	str("nut", "also read the UPS at `UPS@HOST:PORT`", &s.NUT)
	boolean("no-energy", "measure no energy", &s.NoEnergy)
	return table
}

// neverEmpty lists the flags that an unset shell variable must not turn off:
// the row would pass without a check that was asked for, or measure something else.
var neverEmpty = []string{"spec", "out", "engine", "suite", "prompts", "tasks", "fields", "checks", "fidelity-to", "require", "reference", "sums", "source", "commit", "cards", "flash-attention", "kv-type", "think-level"}

// applyFlags lays the flags that were given over a spec.
func applyFlags(cmd *cli.Command, flags []Flag) error {
	var problems []error
	for _, f := range flags {
		name := f.flag.Names()[0]
		switch {
		case !cmd.IsSet(name):
		case slices.Contains(neverEmpty, name) && cmd.String(name) == "" && len(command.List(cmd, name)) == 0:
			problems = append(problems, fmt.Errorf("--%s is empty; give it a value, or leave it out", name))
		default:
			problems = append(problems, f.apply(cmd))
		}
	}
	return errors.Join(problems...)
}

// atLeast reads a count, in which 4k is 4,096.
func atLeast(least int, flag, value string) (int, error) {
	digits, kilo := strings.CutSuffix(strings.ToLower(strings.TrimSpace(value)), "k")
	n, err := strconv.Atoi(digits)
	if kilo {
		n = min(max(n, -1), 1<<20) << 10
	}
	if err != nil || n < least {
		return 0, fmt.Errorf("--%s needs a whole number of at least %d, not %q", flag, least, value)
	}
	return n, nil
}

func setPairs(to *map[string]string, need string, pairs []string) error {
	if *to == nil {
		*to = map[string]string{}
	}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return fmt.Errorf("%s, not %q", need, pair)
		}
		(*to)[name] = value
	}
	return nil
}

func setText[T ~string](to *T) func(string) error {
	return func(v string) error { *to = T(v); return nil }
}

func typed[T ~string](list []string) []T {
	return each.Map(list, func(item string) T { return T(item) })
}
