package row_test

import (
	"fmt"
	"log"
	"time"

	"github.com/benchrow/benchrow/row"
)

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
