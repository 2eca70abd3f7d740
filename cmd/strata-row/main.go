// Command strata-row measures the Strata engine and writes a row that can be verified offline.
package main

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/strata"
)

func main() { command.Main(newCommand()) }

func newCommand() *cli.Command {
	var spec struct {
		runner.Spec
		Strata strata.Options `json:"strata"`
	}
	path := func(name, usage string) cli.Flag {
		return &cli.StringFlag{Name: name, Usage: usage, Category: "2. The engine", TakesFile: true, Local: true}
	}
	return command.Arm{
		Name:  "strata-row",
		Usage: "measure Strata, and write a row that can be verified offline",
		Description: `It starts Strata's own server in a sandbox, from the config that you already have, and writes nothing
into Strata's tree. The demo runs a stand-in instead, and its row says "simulated".

Examples:
  strata-row --demo
  strata-row --config ~/Strata/strata-iq3_s.json --depths 4096,32768,128000 --repeats 3
  strata-row --config strata-iq3_s.json --env STRATA_NO_LARGEPAGES=1 --require whole --digest-cache
  strata-row --url http://127.0.0.1:8095 --model ~/Strata/packs/iq3_s/tokenizer
  strata-row inspect engine.log --ceiling 2084`,
		Flags: []cli.Flag{
			path("config", "start from the strata-MODEL.json at `FILE`, which is only read"),
			path("python", "run the server with the Python at `PATH` (default: the tree's .venv, or python3)"),
			path("tokenizer", "the tokenizer folder `DIR` (default: the config's)"),
			&cli.BoolFlag{Name: "no-recount", Usage: "leave the recount to a later benchrow recount", Category: "4. The proof", HideDefault: true, Local: true},
		},
		Commands: []*cli.Command{inspectCommand()},
		File:     &spec, Spec: &spec.Spec,
		Engine: func(cmd *cli.Command) (_ runner.Engine, err error) {
			o := &spec.Strata
			for name, to := range map[string]*string{"config": &o.Config, "python": &o.Python, "tokenizer": &o.Tokenizer} {
				if cmd.IsSet(name) {
					*to = cmd.String(name)
				}
			}
			if cmd.IsSet("no-recount") {
				o.NoRecount = cmd.Bool("no-recount")
			}
			spec.Spec, err = o.Defaults(context.Background(), spec.Spec, nil)
			return strata.New(*o), err
		},
	}.Command()
}
