package row_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/benchrow/benchrow/row"
)

// A figure has a value only if it is verified, and a row is to be believed only if it verifies.
func Example() {
	v, err := row.Verify(context.Background(), "testdata/v1/ollama.zip", row.VerifyOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("consistent:", v.OK, "verdict:", v.Row.Verdict)
	for _, group := range v.Row.Groups {
		_, verified := group.Decode.Get()
		fmt.Println(group.Name(), verified, group.Decode.N)
	}
	fmt.Println("energy:", v.Row.Energy.PerOutputToken.Status)
	// Output:
	// consistent: true verdict: valid
	// ladder 1024 true 6
	// ladder 2048 true 6
	// energy: unavailable
}

// A journal that breaks off gives a row too, in which no figure stands.
func ExampleDerive() {
	journal := row.Journal{{
		Time:  time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
		Start: &row.Start{Schema: row.JournalSchema, ID: "example", Kind: "ollama", Thresholds: row.DefaultThresholds()},
	}}
	r, err := row.Derive(journal)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.State, r.Verdict)
	fmt.Println(r.Findings[0].Message)
	// Output:
	// aborted void
	// the row did not end
}
