// Command llama-row measures llama.cpp's llama-server and writes a row that can be verified offline.
package main

import (
	"context"

	"github.com/benchrow/benchrow/llamacpp"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/armcmd"
)

func main() { newArm().Main() }

func newArm() armcmd.Arm {
	var spec struct {
		runner.Spec
		Llamacpp llamacpp.Options `json:"llamacpp"`
	}
	return armcmd.Arm{
		Name:  "llama-row",
		Usage: "measure llama-server, and write a row that can be verified offline",
		Description: `It launches its own server in a sandbox, with every layer on the chosen GPU, and downloads nothing.

Examples:
  llama-row --demo
  llama-row --model model.gguf --depths 4096,32768 --require whole
  llama-row --model model.gguf --flash-attention on --kv-type q8_0 --reference rows/ollama-1
  llama-row --url http://127.0.0.1:9931 --probes --tasks questions.csv`,
		Flags: []armcmd.Flag{
			armcmd.WorkFlags.Bool("chat-only", "send every request to the chat endpoint, and do without token ids", &spec.Llamacpp.ChatOnly),
		},
		File: &spec, Spec: &spec.Spec,
		Engine: func(context.Context) (runner.Engine, error) { return llamacpp.New(spec.Llamacpp), nil },
	}
}
