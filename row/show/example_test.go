package show_test

import (
	"context"
	"fmt"
	"log"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/show"
)

func ExampleAnswers() {
	r, journal, err := row.Load(context.Background(), "../testdata/v1/llamacpp.zip", row.VerifyOptions{})
	if err != nil {
		log.Fatal(err)
	}
	answers := show.Answers(r, journal)
	last := answers[len(answers)-1]
	fmt.Printf("%s: %s\n", last.Of, last.Outcome())
	// Output: task everyday, item 6 (weekday): wrong: C, key A
}
