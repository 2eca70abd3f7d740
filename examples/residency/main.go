// Residency judges whether a running process holds a model on the GPU.
//
//	go run ./examples/residency PID MODEL.gguf
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/nvml"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row/modelfile"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: residency PID MODEL.gguf")
	}
	pid, err := strconv.Atoi(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	model, err := modelfile.Open(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}

	var driver residency.Driver
	if library, err := nvml.Open(); err != nil {
		driver = nvml.Unavailable(err) // the verdict then says why it cannot tell
	} else {
		defer library.Close()
		driver = library
	}
	// A server often holds the model in a child process.
	j := residency.JudgePIDs(context.Background(), driver, model.GPUBytes, append(identity.Descendants(pid), pid)...)
	fmt.Printf("%s: %s\n", j.Verdict, j.Reason)
}
