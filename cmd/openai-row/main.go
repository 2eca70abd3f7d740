// Command openai-row measures any server with OpenAI's chat route and writes a row that can be verified offline.
package main

import (
	"context"

	"github.com/benchrow/benchrow/openai"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/armcmd"
)

func main() { newArm().Main() }

func newArm() armcmd.Arm {
	var spec struct {
		runner.Spec
		OpenAI openai.Options `json:"openai"`
	}
	return armcmd.Arm{
		Name:  "openai-row",
		Usage: "measure any server with OpenAI's chat API, and write a row that can be verified offline",
		Description: `With --url, --model is the server's name for the model. Otherwise it is a Hugging Face folder, or a name in
the hub's cache, and the server is launched in a sandbox. Nothing is downloaded. --engine names its Python environment.

Examples:
  openai-row --demo
  openai-row --url http://127.0.0.1:8000 --model Qwen/Qwen3-8B --tokenizer models/Qwen3-8B
  openai-row --model Qwen/Qwen3-8B --server vllm --engine ~/venvs/vllm --reference rows/ollama-1
  openai-row --model model.gguf -- llama-server --model {model} --port {port} --ctx-size {ctx}`,
		Flags: []armcmd.Flag{
			armcmd.EngineFlags.Text("server", "launch `NAME`: vllm, sglang, transformers or mlx", (*string)(&spec.OpenAI.Server)),
			armcmd.EngineFlags.List("header", "send `'NAME: VALUE'` with every request; the value never reaches the bundle", &spec.OpenAI.Headers),
		},
		Operands: &spec.OpenAI.Command,
		File:     &spec, Spec: &spec.Spec,
		Engine: func(context.Context) (runner.Engine, error) { return openai.New(spec.OpenAI), nil },
	}
}
