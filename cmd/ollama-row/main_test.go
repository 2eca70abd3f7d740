//go:build linux

package main

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/ollama"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/sandbox"
)

// useTools puts the real Ollama and bubblewrap on PATH, and keeps the machine's own cards and store out of it.
func useTools(t *testing.T) {
	t.Helper()
	t.Setenv("PATH", strings.Join([]string{filepath.Dir(testenv.Tool(t, "ollama")), filepath.Dir(testenv.Tool(t, "bwrap")), os.Getenv("PATH")}, ":"))
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	t.Setenv("OLLAMA_MODELS", "")
}

func run(t *testing.T, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	code = newArm().Run(t.Context(), append([]string{"ollama-row"}, args...), nil, &out, &errs)
	return code, out.String(), errs.String()
}

// runRow runs a row, checks that its bundle verifies and that the exit code follows its verdict, and returns it.
func runRow(t *testing.T, args ...string) (*row.Row, string) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "row")
	code, stdout, stderr := run(t, append(args, "--json", "--out", dir)...)
	var r row.Row
	if err := json.Unmarshal([]byte(stdout), &r); err != nil {
		t.Fatalf("exit %d, %v; stderr:\n%s", code, err, stderr)
	}
	if (code == 0) != (r.Verdict == row.VerdictValid) || code > 1 {
		t.Errorf("exit %d for a row that is %s", code, r.Verdict)
	}
	if v, err := row.Verify(t.Context(), dir, row.VerifyOptions{}); err != nil || !v.OK {
		t.Fatalf("the bundle does not verify: %+v, %v", v, err)
	}
	return &r, dir
}

func wantValid(t *testing.T, r *row.Row) {
	t.Helper()
	if r.Verdict != row.VerdictValid {
		t.Fatalf("verdict %s, findings %v", r.Verdict, r.Findings)
	}
}

func tinyModel(t *testing.T, o tinymodel.Options) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tiny.gguf")
	if err := tinymodel.WriteFile(path, o); err != nil {
		t.Fatal(err)
	}
	return path
}

func small(args ...string) []string {
	return append([]string{"--depths", "1024", "--repeats", "2", "--threads", "1", "--spares", "16"}, args...)
}

func TestDemo(t *testing.T) {
	useTools(t)
	dir := filepath.Join(t.TempDir(), "demo")
	code, stdout, stderr := run(t, "--demo", "--out", dir)
	for _, want := range []string{": valid", "6 of 6", "random weights", "cure:", "runs on: CPU"} {
		if code != 0 || !strings.Contains(stdout, want) {
			t.Fatalf("exit %d, and no %q in:\n%s%s", code, want, stdout, stderr)
		}
	}
	if !strings.Contains(stderr, "run 12 of 12") || strings.Contains(stderr, "\x1b") {
		t.Errorf("progress is not in plain lines:\n%q", stderr)
	}
	v, err := row.Verify(t.Context(), dir, row.VerifyOptions{Model: tinyModel(t, tinymodel.Options{})})
	if err != nil || !v.OK {
		t.Fatalf("%+v, %v", v, err)
	}
	r := v.Row
	if !slices.Contains(r.FencesHeld, sandbox.NetNS) || r.Simulated || r.Residency.Verdict != residency.CPU || len(r.Identity.Mapped) == 0 || *r.Engine.Exit.Code != 0 {
		t.Errorf("fences %v, residency %s, exit %v", r.FencesHeld, r.Residency.Verdict, r.Engine.Exit)
	}
	for _, run := range r.Runs {
		if run.Recount.OutputTokens != 256 || *run.PromptTokens > run.Depth*105/100 || *run.CachedTokens > 16 || run.Prefill.Status != row.Verified {
			t.Errorf("run %+v", run)
		}
	}
	for _, s := range r.Engine.Settings {
		if s.Got == nil {
			t.Errorf("%s was not read back", s.Name)
		}
	}
	var detail ollama.Detail
	if err := json.Unmarshal(r.Engine.Detail, &detail); err != nil || !slices.Contains(detail.Stop, "<|im_end|>") || detail.Runner.Threads != 1 {
		t.Errorf("detail %+v, %v", detail, err)
	}
	sums := exec.Command("sha256sum", "--strict", "-c", row.SumsFile)
	sums.Dir = dir
	if out, err := sums.CombinedOutput(); err != nil {
		t.Errorf("sha256sum: %v\n%s", err, out)
	}

	before := digests(t, dir)
	if code, _, stderr := run(t, "--demo", "--out", dir); code != 2 || !strings.Contains(stderr, "never overwritten") || !slices.Equal(before, digests(t, dir)) {
		t.Errorf("an --out that holds a row: exit %d, %s", code, stderr)
	}
}

func digests(t *testing.T, dir string) []string {
	t.Helper()
	paths, err := identity.Walk(dir)
	if err != nil {
		t.Fatal(err)
	}
	for i, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		paths[i] += " " + identity.Sum(data).String()
	}
	return paths
}

func TestProbesTasksAndConcurrency(t *testing.T) {
	useTools(t)
	task := filepath.Join(testenv.Root(), "examples", "tasks", "everyday.csv")
	r, _ := runRow(t, "--demo", "--no-ladder", "--no-energy", "--repeats", "2", "--max-tokens", "512", "--probes", "--concurrency", "1,2", "--tasks", task, "--limit", "10")
	wantValid(t, r)
	var names []string
	for _, g := range r.Groups {
		names = append(names, g.Name())
	}
	if want := []string{"decode", "prefill", "ttft", "concurrency x1", "concurrency x2"}; !slices.Equal(names, want) {
		t.Fatalf("groups %v, want %v", names, want)
	}
	if prefill, ttft := r.Groups[1], r.Groups[2]; prefill.Decode.N != 0 || prefill.Prefill.N != 2 || *prefill.PromptTokens < 2900 || ttft.TTFT.N != 12 {
		t.Errorf("prefill %+v\nttft %+v", prefill, ttft)
	}
	if got := r.Tasks[0]; got.N != 10 || got.Calibrated != 10 || got.FlooredRows != 0 || got.Brier.Status != row.Verified {
		t.Errorf("task %+v", got)
	}
}

func TestRepeatedPromptIsSeenCached(t *testing.T) {
	useTools(t)
	line, _ := json.Marshal(strings.Join(tinymodel.Words()[:600], " "))
	prompts := filepath.Join(t.TempDir(), "prompts.jsonl")
	if err := os.WriteFile(prompts, slices.Concat(line, []byte("\n"), line), 0o644); err != nil {
		t.Fatal(err)
	}
	r, _ := runRow(t, "--demo", "--prompts", prompts)
	if first, second := r.Runs[0].Prefill, r.Runs[1].Prefill; first.Status != row.Verified || second.Status != row.Void || second.Reason != row.CodePromptCached {
		t.Errorf("prefill is %v, then %v", first, second)
	}
}

func TestSentencePiece(t *testing.T) {
	useTools(t)
	r, _ := runRow(t, small("--model", tinyModel(t, tinymodel.Options{SPM: true}))...)
	wantValid(t, r)
}

func TestUnsupportedVocabularyIsWithheld(t *testing.T) {
	useTools(t)
	r, _ := runRow(t, small("--model", tinyModel(t, tinymodel.Options{PreTokenizer: "unheard-of"}))...)
	if r.Verdict != row.VerdictIncomplete || r.Runs[0].Decode.Reason != row.CodeCountUnverified || rowtest.Count(r.Findings, row.CodeCountUnverified) != 1 {
		t.Errorf("verdict %s, findings %v", r.Verdict, r.Findings)
	}
}

func TestBadInput(t *testing.T) {
	useTools(t)
	dir, model := t.TempDir(), tinyModel(t, tinymodel.Options{Context: 2048})
	whole, _ := os.ReadFile(model)
	for name, data := range map[string]string{"cut.gguf": string(whole[:len(whole)/2]), "config.json": "{}", "model.safetensors": "", "m-00002-of-00002.gguf": string(whole), "spec.toml": "model = 'x'\nrepaets = 3\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(data), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	for args, want := range map[string]string{
		"":                                    "no model is named",
		"--model nope:1b --store .":           "run `ollama pull nope:1b`",
		"--model model.safetensors":           "of a Hugging Face model folder",
		"--model Org/Model --store .":         "`hf download Org/Model ",
		"--model /":                           "is a folder",
		"--model m-00002-of-00002.gguf":       "one shard of several",
		"--model gone.gguf":                   "no such file",
		"--model cut.gguf":                    "cut off",
		"--depths 4096 --model " + model:      "the model's context is 2048",
		"--spec spec.toml":                    "repeats",
		"--demo --ctx 512":                    "--ctx is 512",
		"--demo --depths 4.5k":                "whole number",
		"--demo --dephts 64":                  "did you mean --depths",
		"--demo --engine-arg=--fast":          "no argument for Ollama",
		"--demo --engine ./gone":              "was not found",
		"--model m --env OLLAMA_MODELS=.":     "with --store",
		"--demo --require gpu":                "cannot be required",
		"--model m --url localhost:11434/api": "http://HOST:PORT",
	} {
		code, stdout, stderr := run(t, strings.Fields(args)...)
		if code != 2 || stdout != "" || strings.Count(stderr, "ollama-row:") != 1 || !strings.Contains(stderr, want) {
			t.Errorf("%q: exit %d, and want one message with %q:\n%s", args, code, want, stderr)
		}
	}
	if _, err := os.Stat("rows"); err == nil {
		t.Error("bad input left a bundle")
	}
}

// Ollama gives a model that can see, as gemma3 can, a context of 2048 or more, whatever was asked.
func TestAModelThatCanSee(t *testing.T) {
	useTools(t)
	path := tinyModel(t, tinymodel.Options{})
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	// One key gives way to a shorter one, and the name grows to keep the header's length.
	stored := func(s string) string { return string(binary.LittleEndian.AppendUint64(nil, uint64(len(s)))) + s }
	const name = "benchrow tiny (random weights)"
	seeing := strings.NewReplacer(stored("llama.rope.dimension_count"), stored("llama.vision.block_count"), stored(name), stored(name+"  ")).Replace(string(data))
	if err := os.WriteFile(path, []byte(seeing), 0o644); err != nil {
		t.Fatal(err)
	}
	args := []string{"--model", path, "--depths", "256", "--repeats", "1", "--threads", "1"}
	r, _ := runRow(t, args...)
	wantValid(t, r)
	if code, _, stderr := run(t, append(args, "--ctx", "1024", "--dry-run")...); code != 2 || !strings.Contains(stderr, "at least 2048") {
		t.Errorf("exit %d: %s", code, stderr)
	}
}
