package hubmodel

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestExplain(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{
		"plain/config.json", "plain/model.safetensors", "quants/config.json", "quants/m-Q8_0.gguf", "old/config.json", "old/pytorch_model.bin",
		"notes/a.txt", "my cache/blobs/1", "my cache/snapshots/abc/config.json",
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("../../blobs/1", "my cache/snapshots/abc/model.safetensors"); err != nil {
		t.Skip(err)
	}
	cause := errors.New("the cause")
	for model, want := range map[string]string{
		"plain":                   "plain is a Hugging Face model folder, not a GGUF file. `openai-row --model plain --server transformers` (or vllm, sglang, mlx) measures it as it is. To have Ollama convert it, run `ollama create NAME`",
		"plain/model.safetensors": "is a file of a Hugging Face model folder",
		"my cache":                "`cp -rL 'my cache/snapshots/abc' FOLDER`",
		"my cache/snapshots/abc":  "`cp -rL 'my cache/snapshots/abc' FOLDER`",
		"quants":                  "such as quants/m-Q8_0.gguf",
		"old":                     "neither a GGUF file nor safetensors",

		"Org/Model-1.5B":  "`hf download Org/Model-1.5B --local-dir FOLDER`",
		"hf.co/Org/Model": "`hf download Org/Model ",
		"https://huggingface.co/Org/Model/tree/main": "`hf download Org/Model ",
		"Org/Model-GGUF":        "one of its GGUF files",
		"Org/Model-GGUF:Q4_K_M": "one of its GGUF files",

		"": "the cause", "notes": "the cause", "notes/gone": "the cause", "gone/model.gguf": "the cause",
		"./gone": "the cause", "/gone/model": "the cause", "qwen3:8b": "the cause", "someone/model:8b": "the cause",
	} {
		if err := Explain(model, cause); !strings.Contains(err.Error(), want) || !errors.Is(err, cause) {
			t.Errorf("%q: got %v, want %q", model, err, want)
		}
	}
}
