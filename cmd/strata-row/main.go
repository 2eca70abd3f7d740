// Command strata-row measures the Strata engine and writes a row that can be verified offline.
package main

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/armcmd"
	"github.com/benchrow/benchrow/strata"
)

func main() { newArm().Main() }

func newArm() armcmd.Arm {
	var spec struct {
		runner.Spec
		Strata strata.Options `json:"strata"`
	}
	o, path := &spec.Strata, armcmd.EngineFlags.Path
	return armcmd.Arm{
		Name:  "strata-row",
		Usage: "measure Strata, and write a row that can be verified offline",
		Description: `It starts Strata's own server in a sandbox, from the config that you already have, and writes nothing
into Strata's tree. The demo runs a stand-in instead, and its row says "simulated".

Examples:
  strata-row --demo
  strata-row --config ~/Strata/strata-iq3_s.json --depths 4096,32768,128000 --repeats 3
  strata-row --config strata-iq3_s.json --env STRATA_NO_LARGEPAGES=1 --require whole --digest-cache
  strata-row --url http://127.0.0.1:8080 --model ~/Strata-data/packs/iq3_s/tokenizer
  strata-row inspect engine.log --ceiling 2084`,
		Flags: []armcmd.Flag{
			path("config", "start from the strata-MODEL.json at `FILE`, which is only read", &o.Config),
			path("python", "run the server with the Python at `PATH` (default: the tree's .venv, or python3)", &o.Python),
			armcmd.ProofFlags.Bool("no-recount", "leave the recount to a later benchrow recount", &o.NoRecount),
		},
		Commands: []*cli.Command{inspectCommand()},
		File:     &spec, Spec: &spec.Spec,
		Engine: func(context.Context) (runner.Engine, error) { return strata.New(*o), nil },
	}
}
