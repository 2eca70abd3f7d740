package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/sweep"
)

// planned gives the labels of the timed rows of one round.
func planned(t *testing.T, flags ...string) string {
	t.Helper()
	var plan struct{ Rows []sweep.Status }
	out := expectRun(t, 0, append([]string{"sweep", "--dry-run", "--slurm", "--json", "--repetitions", "1"}, flags...))
	if err := json.Unmarshal([]byte(out), &plan); err != nil {
		t.Fatal(err)
	}
	var labels []string
	for _, r := range plan.Rows {
		if r.Role == "" {
			labels = append(labels, r.Label)
		}
	}
	return strings.Join(labels, "; ")
}

func TestFlagsMakeAxes(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a,1.gguf", "b.gguf"} {
		if err := os.WriteFile(name, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for want, flags := range map[string][]string{
		"llamacpp":                                         {"--depths", "512,4096", "--label", "", "--env", "A=1,2", "--tag", "k=v", "--slo", "ttft=1s", "--rate", "1,2"},
		"model=a,1.gguf; model=b.gguf":                     {"--model", "a,1.gguf,b.gguf"},
		"x model=a,1.gguf; x model=b.gguf":                 {"--model", "*.gguf", "--label", "x"},
		"threads=1; threads=default":                       {"--threads", "1,default"},
		"think=true; think=false":                          {"--think=true,false", "--probes"},
		"depths=64; depths=128 256":                        {"--vary", "depths=64|128,256"},
		"engine_args=-fa on -b 1; engine_args=-fa on -b 2": {"--vary", "engine-arg=-b 1|-b 2", "--", "-fa", "on"},
		"env=A=0; env=A=1":                                 {"--env", "B=1", "--vary", "env=A=0|A=1"},
		"llamacpp llamacpp.chat_only=true; llamacpp llamacpp.chat_only=false; ollama": {"--kind", "ollama", "--chat-only=on,off"},
		"engine_args=-v -ngl 1; engine_args=-v -ngl 1 --mlock; engine_args=-v -ngl 2; engine_args=-v -ngl 2 --mlock": {
			"--engine-arg=-v", "--vary", "engine-arg=-ngl 1|-ngl 2", "--vary", "engine-arg=|--mlock"},
	} {
		if got := planned(t, append([]string{"--kind", "llamacpp"}, flags...)...); got != want {
			t.Errorf("%q: got %s", flags, got)
		}
	}
	if got := planned(t, "--kind", "openai", "--header", "A: b", "--", "serve", "--port", "{port}"); got != "openai" {
		t.Error(got)
	}
	expectRun(t, 0, []string{"sweep", "--dry-run", "--slurm", "--kind", "ollama,llamacpp", "--kv-type", "f16,q8_0"}, "17 of 17 rows", "expected to take about")
}

func TestEveryFlagOfTheArmsHasItsKey(t *testing.T) {
	var keys []string
	for field := range reflect.TypeFor[runner.Spec]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	for _, k := range keyFlags() {
		if k.shared && !slices.Contains(keys, k.key) {
			t.Errorf("a spec has no key %s for --%s", k.key, k.name)
		}
	}
}

func TestBadFlagsOfASweep(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out")
	for want, flags := range map[string][]string{
		"whole number":     {"--threads", "1,many"},
		"same value twice": {"--batch", "8,8"},
		"is empty":         {"--kv-type", ""},
		"--vary needs":     {"--vary", "depths=512"},
		"given twice":      {"--depths", "64", "--vary", "depths=64|128"},
		"with commas":      {"--model", "a.gguf", "b.gguf"},
		"would change":     {"--suite", "quick", "--repeats", "2"},
		"only the kind llamacpp takes its chat_only": {"--chat-only"},
		"only the kind openai takes its command":     {"--", "serve"},
		"at least 1":                                 {"--repetitions", "0"},
	} {
		expectRun(t, 2, append([]string{"sweep", "--out", out, "--kind", "ollama"}, flags...), want)
	}
	expectRun(t, 2, []string{"sweep", "--model", "a,b"}, "--kind ollama,llamacpp")
	expectRun(t, 2, []string{"sweep"}, "usage")
	if _, err := os.Stat(out); err == nil {
		t.Error("a folder was made")
	}
}
