// Command ollama-row measures an Ollama server and writes a row that can be verified offline.
package main

import (
	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/ollama"
	"github.com/benchrow/benchrow/row/runner"
)

func main() { command.Main(newCommand()) }

func newCommand() *cli.Command {
	var spec struct {
		runner.Spec
		Ollama ollama.Options `json:"ollama"`
	}
	return command.Arm{
		Name:  "ollama-row",
		Usage: "measure Ollama, and write a row that can be verified offline",
		Description: `It launches its own server in a sandbox, against your store read-only, and never pulls or changes a model.

Examples:
  ollama-row --demo
  ollama-row --model qwen3:8b --depths 4096,32768 --require whole
  ollama-row --model ./model.gguf --probes --tasks questions.csv
  ollama-row --model qwen3:8b --url http://127.0.0.1:11434`,
		Flags: []cli.Flag{&cli.StringFlag{
			Name: "store", Category: "2. The engine", TakesFile: true, Local: true,
			Usage: "the model store `DIR` (default: OLLAMA_MODELS, your home folder's, or the system service's)",
		}},
		File: &spec, Spec: &spec.Spec,
		Engine: func(cmd *cli.Command) (runner.Engine, error) {
			if cmd.IsSet("store") {
				spec.Ollama.Store = cmd.String("store")
			}
			return ollama.New(spec.Ollama), nil
		},
	}.Command()
}
