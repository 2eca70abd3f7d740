package sweep_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/benchrow/benchrow/row/sweep"
)

func Example() {
	dir, err := os.MkdirTemp("", "sweep")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "night.toml")
	if err := os.WriteFile(file, []byte(`
		repetitions = 2
		base = { kind = "ollama", model = "qwen3:8b" }
		matrix.threads = [4, 8]
	`), 0o644); err != nil {
		log.Fatal(err)
	}

	s, err := sweep.Load(file, sweep.Arm{Kind: "ollama", Program: "ollama-row"})
	if err != nil {
		log.Fatal(err)
	}
	// s.Run(ctx, dir, sweep.Options{}) would run them.
	rows, err := s.Status(context.Background(), dir)
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range rows {
		fmt.Println(r.ID, r.Label, r.State)
	}
	// Output:
	// ollama-qwen3-8b-09a465c45d-r1 threads=4 pending
	// ollama-qwen3-8b-fc9b5f675c-r1 threads=8 pending
	// ollama-qwen3-8b-fc9b5f675c-r2 threads=8 pending
	// ollama-qwen3-8b-09a465c45d-r2 threads=4 pending
}
