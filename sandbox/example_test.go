package sandbox_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/benchrow/benchrow/sandbox"
)

// Run a server with no way out, and talk to it from outside.
func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	box, err := sandbox.Start(ctx, sandbox.Config{
		Argv:    []string{"python3", "-m", "http.server", "8080"},
		Stderr:  os.Stderr,
		Require: []sandbox.Fence{sandbox.NetNS},
	})
	if err != nil {
		fmt.Println(err) // a refusal includes its cure
		return
	}
	defer box.Close()

	client := http.Client{Transport: &http.Transport{DialContext: box.Dial}}
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if resp, err := client.Get("http://127.0.0.1:8080/"); err == nil {
			fmt.Println(resp.Status)
			resp.Body.Close()
			break
		}
	}
	fmt.Println(box.Stop(ctx))
	for _, proof := range box.Prove(ctx) {
		fmt.Println(proof.Fence, proof.State)
	}
}

// A proof that claims to hold, with no checks behind it, does not.
func ExampleProof_Holds() {
	claim := sandbox.Proof{Fence: sandbox.NetNS, State: sandbox.Held}
	fmt.Println(claim.Holds())
	// Output: false
}
