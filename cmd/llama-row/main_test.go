//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/llamacpp"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/sandbox"
	"github.com/benchrow/benchrow/tokenize"
)

func TestMain(m *testing.M) {
	os.Setenv("PATH", filepath.Join(testenv.Root(), "bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	os.Exit(m.Run())
}

func run(t *testing.T, args ...string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	code = newArm().Run(t.Context(), append([]string{"llama-row"}, args...), nil, &out, &errs)
	return code, out.String(), errs.String()
}

// measure runs a short row, and returns it from a bundle that verifies. The other tests disturb such short runs, so it has many spares.
func measure(t *testing.T, want row.Verdict, args ...string) (*row.Row, llamacpp.Detail) {
	t.Helper()
	testenv.Tool(t, "llama-server")
	testenv.Tool(t, "bwrap")
	dir := filepath.Join(t.TempDir(), "row")
	code, stdout, stderr := run(t, append([]string{"--out", dir, "--depths", "128", "--repeats", "2", "--max-tokens", "48", "--no-energy", "--spares", "64"}, args...)...)
	v, err := row.Verify(t.Context(), dir, row.VerifyOptions{})
	if err != nil || !v.OK || v.Row.Verdict != want || (code == 0) != (want == row.VerdictValid) {
		t.Fatalf("exit %d; verifying gave %v\n%s%s%+v", code, err, stderr, stdout, v.Findings)
	}
	var detail llamacpp.Detail
	if err := json.Unmarshal(v.Row.Engine.Detail, &detail); err != nil {
		t.Fatal(err)
	}
	return v.Row, detail
}

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tiny(t *testing.T, name string, o tinymodel.Options) string {
	var model strings.Builder
	if err := tinymodel.Write(&model, o); err != nil {
		t.Fatal(err)
	}
	return write(t, name, model.String())
}

func found(r *row.Row, code row.Code) bool {
	return slices.ContainsFunc(r.Findings, func(f row.Finding) bool { return f.Code == code })
}

func pinned(r *row.Row, role, name string) bool {
	return slices.ContainsFunc(r.Identity.Pins, func(p identity.Pin) bool {
		return p.Role == role && p.OK() && strings.HasPrefix(filepath.Base(p.Path), name)
	})
}

func TestDemoWithEveryWorkload(t *testing.T) {
	r, detail := measure(t, row.VerdictValid, "--demo", "--engine-arg", "-ngl 0", "--probes", "--concurrency", "2",
		"--tasks", filepath.Join(testenv.Root(), "examples/tasks/everyday.csv"), "--limit", "5")
	if r.Residency.Verdict != residency.CPU || !slices.Contains(r.FencesHeld, sandbox.NetNS) || !found(r, row.CodeRandomWeights) || found(r, row.CodeSettingUnread) {
		t.Errorf("residency %s, fences %v, findings %+v", r.Residency.Verdict, r.FencesHeld, r.Findings)
	}
	if !pinned(r, row.RoleEngine, "llama-server") || !pinned(r, row.RoleLibrary, "libggml-cpu") || !pinned(r, row.RoleModel, "tiny") {
		t.Errorf("pins: %+v", r.Identity.Pins)
	}
	if detail.Slots != 2 || detail.Log.Threads != 1 || len(r.Runs) != 2 || len(r.ProbeRuns) < 12 {
		t.Errorf("%+v, %d runs, %d probes", detail, len(r.Runs), len(r.ProbeRuns))
	}
	for _, run := range r.Runs {
		if count := run.Recount.Output; count.Outcome != tokenize.Exact || count.Method != tokenize.ByIDs || run.Prefill.Value == nil {
			t.Errorf("count %+v, prefill %+v", count, run.Prefill)
		}
	}
	if task := r.Tasks[0]; task.Calibrated == 0 || task.Calibrated+task.Unparsed != 5 || task.Brier.Value == nil || task.FlooredLetters != 0 {
		t.Errorf("task: %+v", task)
	}
}

func TestFlagsOfTheUser(t *testing.T) {
	model, draft := tiny(t, "model.gguf", tinymodel.Options{SPM: true}), tiny(t, "draft.gguf", tinymodel.Options{SPM: true})
	template := write(t, "chat.jinja", tinymodel.ChatTemplate+"{# mine #}")
	t.Chdir(filepath.Dir(template))
	r, detail := measure(t, row.VerdictValid, "--model", model, "--threads", "1", "--chat-only", "--max-tokens", "256",
		"--engine-arg", "-ngl 99 -c 1100 -np 2 -ctk q8_0 --api-key sesame-opens", "--engine-arg", "--chat-template-file=chat.jinja",
		"--engine-arg", "-md "+draft+" --spec-type draft-simple --spec-draft-p-min 0 --spec-draft-n-max 3")
	if !pinned(r, row.RoleInput, "draft") || !pinned(r, row.RoleInput, "chat.jinja") {
		t.Errorf("pins: %+v", r.Identity.Pins)
	}
	if detail.ContextTokens != 768 || detail.Log.Model.KeyType != "q8_0" || detail.Log.Draft == nil || detail.Native ||
		detail.ChatTemplateSHA256 != identity.Sum([]byte(tinymodel.ChatTemplate+"{# mine #}")) {
		t.Errorf("detail: %s", r.Engine.Detail)
	}
	if perRound := r.Runs[0].TokensPerRound; perRound == nil || *perRound <= 1 {
		t.Errorf("the drafts were not counted: %+v", r.Runs[0])
	}
	if line := strings.Join(r.Engine.Command, " "); strings.Contains(line, "sesame") || strings.Contains(line, "--ctx-size") {
		t.Errorf("command: %s", line)
	}
	if detail.Log.Model.Layers == nil && (r.Residency.Verdict != residency.CPU || !found(r, row.CodeResidencyMismatch)) {
		t.Errorf("-ngl 99 without a GPU gave %s and %+v", r.Residency.Verdict, r.Findings)
	}
}

func TestPromptFile(t *testing.T) {
	prompts := write(t, "prompts.jsonl", `"Name the tower."
[{"role":"system","content":"Be brief."},{"role":"user","content":"Name the tower."}]
{"model":"m","messages":[{"role":"user","content":"Name the tower."}],"stream":true,"max_tokens":40}
{"model":"m","messages":[{"role":"user","content":"Name the tower."}],"temperature":0}
`)
	r, _ := measure(t, row.VerdictValid, "--demo", "--prompts", prompts, "--ctx", "1000")
	var lengths []int
	for _, run := range r.Runs {
		if lengths = append(lengths, *run.OutputTokens); *run.CachedTokens != 0 {
			t.Errorf("%s was served from a cache", run.Name)
		}
	}
	if !slices.Equal(lengths, []int{48, 48, 40, 48}) {
		t.Errorf("output lengths %v", lengths)
	}
}

func TestReasoningIsToldFromTheAnswer(t *testing.T) {
	// This template opens a think block whatever is asked, and the tiny model never closes it.
	template := write(t, "think.jinja", `{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' }}`+
		`{% if m.reasoning_content %}{{ '<think>\n' + m.reasoning_content + '\n</think>\n\n' }}{% endif %}{{ m.content + '<|im_end|>\n' }}{% endfor %}`+
		`{% if add_generation_prompt %}{{ '<|im_start|>assistant\n<think>\n' }}{% endif %}`)
	r, detail := measure(t, row.VerdictValid, "--demo", "--engine-arg", "--chat-template-file "+template)
	if run := r.Counted()[0]; detail.Native || run.TTFT.Value == nil || run.FirstAnswer.Value != nil {
		t.Errorf("native: %t, first token %+v, first answer %+v", detail.Native, run.TTFT, run.FirstAnswer)
	}
}

func TestBadInput(t *testing.T) {
	server := testenv.Tool(t, "llama-server")
	model := tiny(t, "model.gguf", tinymodel.Options{Context: 2048})
	whole, err := os.ReadFile(model)
	if err != nil {
		t.Fatal(err)
	}
	with := func(args ...string) []string {
		return append([]string{"--model", model, "--engine", server, "--depths", "512"}, args...)
	}
	for want, args := range map[string][]string{
		"give --model":                    nil,
		"drop --demo or --model":          with("--demo"),
		"there is no file":                {"--model", model + ".missing"},
		"is a Hugging Face model folder":  {"--model", filepath.Dir(write(t, "model.safetensors", ""))},
		"`hf download Org/Model ":         {"--model", "Org/Model"},
		"is cut off":                      {"--model", write(t, "cut.gguf", string(whole[:len(whole)/2]))},
		"not a GGUF":                      {"--model", write(t, "page.gguf", "<html>")},
		"m-00002-of-00002.gguf":           {"--model", write(t, "m-00001-of-00002.gguf", string(whole))},
		"with --engine":                   {"--model", model, "--engine", model + ".missing"},
		"the model's context is 2048":     with("--depths", "4096"),
		"gives each slot 512":             with("--engine-arg", "-c 1024 -np 2"),
		"needs a whole number":            with("--engine-arg", "-c"),
		"name it with --model":            with("--engine-arg", "-m other.gguf"),
		"sets the server's address":       with("--engine-arg", "--port=1"),
		"cannot be hashed":                with("--engine-arg", "-hf a/b"),
		"would not be hashed":             with("--env", "LLAMA_ARG_MODEL_DRAFT=d.gguf"),
		"--lora-scaled: there is no file": with("--engine-arg", "--lora-scaled "+model+":0.5,gone.gguf:1"),
		"cache type":                      with("--engine-arg", "-ctk q9"),
	} {
		out := filepath.Join(t.TempDir(), "row")
		code, _, stderr := run(t, append(args, "--out", out)...)
		if _, err := os.Stat(out); code != command.BadInput || !strings.Contains(stderr, want) || strings.Count(stderr, "llama-row: ") != 1 || err == nil {
			t.Errorf("%q: exit %d, want one message with %q and no bundle:\n%s", args, code, want, stderr)
		}
	}
}

func TestSpecTable(t *testing.T) {
	spec := write(t, "row.toml", fmt.Sprintf("kind = %q\n[llamacpp]\nchatonly = true\n", llamacpp.Kind))
	if code, _, stderr := run(t, "--spec", spec); code != command.BadInput || !strings.Contains(stderr, "chat_only") {
		t.Errorf("exit %d: %s", code, stderr)
	}
}
