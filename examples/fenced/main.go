// Fenced runs a command with no network, once a probe has shown the fence holding.
//
//	go run ./examples/fenced cat /proc/net/dev
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/benchrow/benchrow/sandbox"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: fenced COMMAND [ARGUMENT...]")
	}
	ctx := context.Background()
	box, err := sandbox.Start(ctx, sandbox.Config{
		Argv:    os.Args[1:],
		Env:     []string{"PATH=/usr/bin:/bin"},
		Stdout:  os.Stdout,
		Stderr:  os.Stderr,
		Require: []sandbox.Fence{sandbox.NetNS},
	})
	if err != nil {
		log.Fatal(err) // it names the cause and the cure
	}
	defer box.Close()

	<-box.Done()
	for _, proof := range box.Prove(ctx) {
		fmt.Println(proof)
	}
	fmt.Println(box.Exit())
}
