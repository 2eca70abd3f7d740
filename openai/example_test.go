package openai_test

import (
	"context"
	"fmt"
	"log"

	"github.com/benchrow/benchrow/openai"
	"github.com/benchrow/benchrow/row/runner"
)

func ExampleNew() {
	engine := openai.New(openai.Options{Server: openai.VLLM})
	result, err := runner.Run(context.Background(), engine, runner.Spec{Model: "Qwen/Qwen3-8B", Depths: []int{4096}}, runner.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Row.Verdict, result.Dir)
}

func ExampleOptions() {
	engine := openai.New(openai.Options{Server: openai.SGLang})
	_, err := runner.DryRun(context.Background(), engine, runner.Spec{Model: "Qwen/Qwen3-8B", EngineArgs: []string{"--load-format", "dummy"}}, runner.Options{})
	fmt.Println(err)
	// Output: the server runs on dummy weights, so its speed is no real model's; start it without --load-format dummy
}
