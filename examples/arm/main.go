// Arm adds another engine: any server with OpenAI's chat API that loads a GGUF file.
//
//	go run ./examples/arm --model MODEL.gguf --engine-arg '-m {model} --port {port} -c {ctx}'
package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/armcmd"
	"github.com/benchrow/benchrow/row/runner/chat"
)

type engine struct{}

func (engine) Plan(_ context.Context, setup *runner.Setup) (*runner.Plan, error) {
	findings, demoErr := setup.UseDemo()
	model, modelErr := modelfile.Open(setup.Spec.Model)
	program, err := setup.Program("llama-server", "name the server with --engine")
	if err := cmp.Or(demoErr, modelErr, err); err != nil {
		return nil, err
	}
	plan := &runner.Plan{
		Kind: "example", Model: model.Model, ExpectedGPUBytes: model.GPUBytes, Findings: findings, Command: []string{program},
		Files:  append(model.Pins(row.RoleModel), identity.File{Role: row.RoleEngine, Path: program}),
		Inputs: []string{filepath.Dir(filepath.Dir(program))}, // its libraries, in case they are under /tmp
	}
	plan.Tokenizer, plan.TokenizerError = model.Tokenizer()
	plan.ContextTokens, err = setup.FitContext(plan.Tokenizer, model.TrainedContextTokens)
	fill := strings.NewReplacer("{model}", model.Files[0], "{port}", fmt.Sprint(setup.Port), "{ctx}", fmt.Sprint(plan.ContextTokens))
	for _, word := range strings.Fields(strings.Join(setup.Spec.EngineArgs, " ")) {
		plan.Command = append(plan.Command, fill.Replace(word))
	}
	return plan, err
}

func (engine) Ready(ctx context.Context, server *runner.Server) error {
	return server.Await(ctx, func() error { return server.Get(ctx, "/health", nil) })
}

func (engine) Generate(ctx context.Context, x *runner.Exchange, request runner.Request) (row.Report, error) {
	result, err := chat.Ask(ctx, x, request, nil)
	return result.Report(), err
}

// Claim claims nothing: this API does not say where the model is.
func (engine) Claim(context.Context, *runner.Server) (c runner.Claim, _ error) { return c, nil }
func (engine) Unload(context.Context, *runner.Server) error                    { return nil }

func main() {
	armcmd.Arm{Name: "arm", Usage: "measure a server", Engine: func(context.Context) (runner.Engine, error) { return engine{}, nil }}.Main()
}
