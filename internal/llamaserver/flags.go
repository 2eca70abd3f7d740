// Package llamaserver holds what two arms know of llama-server, which Ollama runs too:
// its flags, its config files, the cards that a build can drive, and what is read back from it.
package llamaserver

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/row"
)

// Flags are a server's arguments, with the variables that stand for some.
type Flags struct {
	Words []string
	Env   map[string]string // the values of LLAMA_ARG_ variables, by flag
}

// NewFlags takes the words of a command line after the program, and its environment.
func NewFlags(words []string, env map[string]string) Flags {
	f := Flags{Words: words, Env: map[string]string{}}
	for name, value := range env {
		if rest, ok := strings.CutPrefix(name, "LLAMA_ARG_"); ok {
			if strings.HasPrefix(rest, "NO_") {
				value = "off" // the server looks only at whether it is set
			}
			f.Env[LongName("--"+strings.ToLower(rest))] = value
		} else if name == "LLAMA_API_KEY" {
			f.Env["--api-key"] = value
		}
	}
	return f
}

// Variables turns NAME=value pairs into an environment.
func Variables(pairs []string) map[string]string {
	env := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return env
}

// LongName gives one name to each flag that an arm reads or sets, and to its opposite.
func LongName(word string) string {
	if strings.HasPrefix(word, "--") {
		word = strings.ReplaceAll(word, "_", "-")
	}
	return cmp.Or(longNames[word], word)
}

var longNames = map[string]string{
	"-c":  "--ctx-size",
	"-np": "--parallel", "--n-parallel": "--parallel",
	"-t": "--threads",
	"-b": "--batch-size", "--batch": "--batch-size",
	"-ub": "--ubatch-size", "--ubatch": "--ubatch-size",
	"-fa":  "--flash-attn",
	"-ngl": "--gpu-layers", "--n-gpu-layers": "--gpu-layers",
	"-dev":   "--device",
	"-fit":   "--fit",
	"-cmoe":  "--cpu-moe",
	"-ncmoe": "--n-cpu-moe",
	"-ot":    "--override-tensor",
	"-cram":  "--cache-ram",
	"-ctk":   "--cache-type-k",
	"-ctv":   "--cache-type-v",
	"-kvu":   "--kv-unified", "-no-kvu": "--kv-unified", "--no-kv-unified": "--kv-unified",
	"-lv": "--verbosity", "--log-verbosity": "--verbosity",
	"-v": "--verbose", "--log-verbose": "--verbose",
	"-rea":          "--reasoning",
	"-s":            "--seed",
	"--temperature": "--temp",
	"-n":            "--n-predict", "--predict": "--n-predict",
	"-md": "--model-draft", "--spec-draft-model": "--model-draft",
	"--draft-max": "--spec-draft-n-max", "--draft-n": "--spec-draft-n-max", "--draft": "--spec-draft-n-max",
	"--no-cache-prompt":  "--cache-prompt",
	"--no-context-shift": "--context-shift",
	"--no-webui":         "--webui", "--ui": "--webui", "--no-ui": "--webui",
}

// last finds the last use of a flag, or gives -1.
func (f Flags) last(flag string) int {
	for i, word := range slices.Backward(f.Words) {
		if LongName(word) == flag {
			return i
		}
	}
	return -1
}

// Has reports whether a flag, its opposite or its variable is given.
func (f Flags) Has(flag string) bool {
	_, set := f.Env[flag]
	return set || f.last(flag) >= 0
}

// Value returns the word after the last use of a flag, or else its variable.
func (f Flags) Value(flag string) string {
	switch at := f.last(flag); {
	case at < 0:
		return f.Env[flag]
	case at+1 < len(f.Words):
		return f.Words[at+1]
	}
	return ""
}

// On reports whether a flag that takes no value is given, and not as its opposite.
func (f Flags) On(flag string) bool {
	if at := f.last(flag); at >= 0 {
		return !strings.HasPrefix(strings.ReplaceAll(strings.TrimLeft(f.Words[at], "-"), "_", "-"), "no-")
	}
	return f.Switch(flag) == row.On
}

// Switch reads a flag's value as on or off. Any other, such as auto, gives "".
func (f Flags) Switch(flag string) row.Switch {
	switch f.Value(flag) {
	case "on", "enabled", "true", "1":
		return row.On
	case "off", "disabled", "false", "0":
		return row.Off
	}
	return ""
}

// Count returns a flag's value if that is a number above 0, and otherwise 0.
func (f Flags) Count(flag string) int {
	n, _ := strconv.Atoi(f.Value(flag))
	return max(n, 0)
}

// Ran gives what the flags of a running server settle.
func (f Flags) Ran() row.Ran {
	r := row.Ran{
		Slots: f.Count("--parallel"), Threads: f.Count("--threads"), Batch: f.Count("--batch-size"), MicroBatch: f.Count("--ubatch-size"),
		FlashAttention: f.Switch("--flash-attn"), KVType: KVType(cmp.Or(f.Value("--cache-type-k"), "f16"), cmp.Or(f.Value("--cache-type-v"), "f16")),
		Speculation: Speculation(f.Value("--spec-type")),
	}
	if r.Batch > 0 {
		r.MicroBatch = min(r.MicroBatch, r.Batch)
	}
	switch {
	case r.Speculation != "":
	case f.Has("--spec-default"):
		r.Speculation = row.SpeculationNGram
	case f.Has("--model-draft"):
		r.Speculation = row.SpeculationDraft
	default:
		r.Speculation = row.SpeculationNone
	}
	if r.Speculation == row.SpeculationDraft || r.Speculation == row.SpeculationMTP {
		r.DraftTokens = f.Count("--spec-draft-n-max")
	}
	return r
}

// KVType names the format of a cache by those of its keys and values.
func KVType(keys, values string) row.KVType {
	if keys != values {
		keys += "/" + values
	}
	return row.KVType(keys)
}

// Speculation names the kind of a list of drafters, as --spec-type takes it. Of several, the one that costs most stands.
func Speculation(types string) row.Speculation {
	for _, kind := range []row.Speculation{row.SpeculationMTP, row.SpeculationDraft, row.SpeculationNGram, row.SpeculationNone} {
		if strings.Contains(types, string(kind)) {
			return kind
		}
	}
	return row.Speculation(strings.Trim(types, ","))
}
