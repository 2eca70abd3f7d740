package rerun_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/benchrow/benchrow/row/rerun"
)

func ExampleRead() {
	dir, err := os.MkdirTemp("", "rerun-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	plan, err := rerun.Read(context.Background(), "../testdata/v1/ollama.zip", dir, rerun.Options{Model: "model.gguf"})
	if err != nil {
		fmt.Println(err)
		return
	}
	// plan.Run, or runner.Run with plan.Spec, would now run it.
	fmt.Println(plan.Spec.Kind, plan.Spec.Model, plan.Spec.Depths, plan.Spec.Repeats)
	// Output: ollama model.gguf [1024 2048] 6
}
