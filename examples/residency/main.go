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
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row/machine"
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

	driver := machine.Open(machine.Options{}) // without cards, the verdict says why it cannot tell
	defer driver.Close()
	// A server often holds the model in a child process.
	j := residency.JudgePIDs(context.Background(), driver, model.GPUBytes, append(identity.Descendants(pid), pid)...)
	fmt.Printf("%s: %s\n", j.Verdict, j.Reason)
}
