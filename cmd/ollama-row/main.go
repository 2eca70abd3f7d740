// Command ollama-row measures an Ollama server and writes a row that can be verified offline.
package main

import (
	"context"

	"github.com/benchrow/benchrow/ollama"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/armcmd"
)

func main() { newArm().Main() }

func newArm() armcmd.Arm {
	var spec struct {
		runner.Spec
		Ollama ollama.Options `json:"ollama"`
	}
	return armcmd.Arm{
		Name:  "ollama-row",
		Usage: "measure Ollama, and write a row that can be verified offline",
		Description: `It launches its own server in a sandbox, against your store read-only, and never pulls or changes a model.

Examples:
  ollama-row --demo
  ollama-row --model qwen3:8b --depths 4096,32768 --require whole
  ollama-row --model ./model.gguf --probes --tasks questions.csv
  ollama-row --model qwen3:8b --url http://127.0.0.1:11434`,
		Flags: []armcmd.Flag{
			armcmd.EngineFlags.Path("store", "the model store `DIR` (default: OLLAMA_MODELS, your home folder's, or the system service's)", &spec.Ollama.Store),
		},
		File: &spec, Spec: &spec.Spec,
		Engine: func(context.Context) (runner.Engine, error) { return ollama.New(spec.Ollama), nil },
	}
}
