// Arm adds another engine: any server with OpenAI's chat API that loads a GGUF
// file. In its command line, {model}, {port} and {ctx} are filled in.
//
//	go run ./examples/arm MODEL.gguf llama-server -m {model} --port {port} -c {ctx}
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/tokenize"
)

type engine struct{}

func (engine) Plan(_ context.Context, setup *runner.Setup) (*runner.Plan, error) {
	model, err := filepath.Abs(setup.Spec.Model)
	if err != nil {
		return nil, err
	}
	program, err := exec.LookPath(setup.Spec.Engine)
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return nil, err
	}
	plan := &runner.Plan{
		Kind: "example", Model: row.Model{Name: filepath.Base(model)}, Command: []string{program},
		Files:  []identity.File{{Role: row.RoleEngine, Path: program}, {Role: row.RoleModel, Path: model}},
		Inputs: []string{filepath.Dir(filepath.Dir(program))}, // its libraries, in case they are under /tmp
	}
	plan.Tokenizer, plan.TokenizerError = tokenize.Open(model)
	plan.ContextTokens, err = setup.FitContext(plan.Tokenizer, 0)
	fill := strings.NewReplacer("{model}", model, "{port}", fmt.Sprint(setup.Port), "{ctx}", fmt.Sprint(plan.ContextTokens))
	for _, arg := range setup.Spec.EngineArgs {
		plan.Command = append(plan.Command, fill.Replace(arg))
	}
	return plan, err
}

func (engine) Ready(ctx context.Context, server *runner.Server) error {
	return server.Await(ctx, func() error { return server.Get(ctx, "/health", nil) })
}

func (engine) Generate(ctx context.Context, x *runner.Exchange, request runner.Request) (report row.Report, err error) {
	body, err := json.Marshal(struct {
		Messages    []workload.Message `json:"messages"`
		MaxTokens   int                `json:"max_tokens"`
		Temperature float64            `json:"temperature"`
		Stream      bool               `json:"stream"`
		Options     json.RawMessage    `json:"stream_options"`
	}{request.Messages, request.MaxTokens, 0, true, json.RawMessage(`{"include_usage":true}`)})
	if err != nil {
		return report, err
	}
	stream, err := x.Stream(ctx, "/v1/chat/completions", body)
	if err != nil {
		return report, err
	}
	lines := bufio.NewScanner(stream)
	for lines.Scan() {
		data, isEvent := strings.CutPrefix(lines.Text(), "data: {")
		var event struct {
			Choices []struct {
				Delta  struct{ Content, Reasoning string }
				Finish row.Finish `json:"finish_reason"` // "stop" or "length"
			}
			Usage *struct {
				Prompt *int `json:"prompt_tokens"`
				Output *int `json:"completion_tokens"`
			}
		}
		if !isEvent {
			continue
		}
		if err := json.Unmarshal([]byte("{"+data), &event); err != nil {
			return report, err
		}
		for _, choice := range event.Choices {
			x.Emit(runner.Chunk{Thinking: choice.Delta.Reasoning, Text: choice.Delta.Content})
			report.Finish = choice.Finish
		}
		if event.Usage != nil {
			report.PromptTokens, report.OutputTokens, report.HiddenTokens = event.Usage.Prompt, event.Usage.Output, 1 // the end token
		}
	}
	return report, lines.Err()
}

// Claim admits that this API says nothing of where the model is.
func (engine) Claim(context.Context, *runner.Server) (runner.Claim, error) {
	return runner.Claim{Claim: row.Claim{Residency: residency.Claim{Verdict: residency.Unknown}}}, nil
}

func (engine) Unload(context.Context, *runner.Server) error { return nil }

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: arm MODEL.gguf SERVER [ARGUMENT...]")
	}
	spec := runner.Spec{Model: os.Args[1], Engine: os.Args[2], EngineArgs: os.Args[3:], Depths: []int{1024}}
	result, err := runner.Run(context.Background(), engine{}, spec, runner.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Dir, "is", result.Row.Verdict, result.Row.Findings)
	for _, group := range result.Row.Groups {
		fmt.Println(group.Name(), group.Decode)
	}
}
