// Command llama-row measures llama.cpp's llama-server and writes a row that can be verified offline.
package main

import (
	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/llamacpp"
	"github.com/benchrow/benchrow/row/runner"
)

func main() { command.Main(newCommand()) }

func newCommand() *cli.Command {
	var spec struct {
		runner.Spec
		Llamacpp llamacpp.Options `json:"llamacpp"`
	}
	return command.Arm{
		Name:  "llama-row",
		Usage: "measure llama-server, and write a row that can be verified offline",
		Description: `It launches its own server in a sandbox, with every layer on the chosen card, and downloads nothing.

Examples:
  llama-row --demo
  llama-row --model model.gguf --depths 4096,32768 --require whole
  llama-row --model model.gguf --engine-arg '-fa on' --engine-arg '-ctk q8_0' --reference rows/ollama-1
  llama-row --url http://127.0.0.1:8080 --probes --tasks questions.csv`,
		Flags: []cli.Flag{&cli.BoolFlag{
			Name: "chat-only", Category: "3. The work", HideDefault: true, Local: true,
			Usage: "send every request to the chat endpoint, and do without token ids",
		}},
		File: &spec, Spec: &spec.Spec,
		Engine: func(cmd *cli.Command) (runner.Engine, error) {
			if cmd.IsSet("chat-only") {
				spec.Llamacpp.ChatOnly = cmd.Bool("chat-only")
			}
			return llamacpp.New(spec.Llamacpp), nil
		},
	}.Command()
}
