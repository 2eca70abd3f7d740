package identity_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/benchrow/benchrow/identity"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	model := filepath.Join(dir, "model.gguf")
	if err := os.WriteFile(model, []byte("abc"), 0o644); err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	pins, err := identity.PinFiles(ctx, []identity.File{{Role: "model", Path: model}}, identity.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("before:", pins[0].SHA256.Short(), pins[0].OK())

	if err := os.WriteFile(model, []byte("abd"), 0o644); err != nil {
		log.Fatal(err)
	}
	if pins, err = identity.Recheck(ctx, pins, identity.Options{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println("after: ", pins[0].SHA256.Short(), pins[0].OK())
	// Output:
	// before: ba7816bf8f01 true
	// after:  a52d159f262b false
}
