package ollama_test

import (
	"context"
	"fmt"

	"github.com/benchrow/benchrow/ollama"
	"github.com/benchrow/benchrow/row/runner"
)

// A row is one call. A model that is not in the store is an error: nothing is ever pulled.
func Example() {
	engine := ollama.New(ollama.Options{Store: "/no/such/store"})
	spec := runner.Spec{Model: "qwen3:8b", Depths: []int{4096, 32768}}
	result, err := runner.Run(context.Background(), engine, spec, runner.Options{})
	if err != nil {
		fmt.Println("no row was run")
		return
	}
	for _, group := range result.Row.Groups {
		fmt.Println(group.Name(), group.Decode)
	}
	// Output: no row was run
}
