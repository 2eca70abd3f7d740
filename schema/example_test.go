package schema_test

import (
	"fmt"
	"log"

	"github.com/benchrow/benchrow/schema"
)

func ExampleValidator() {
	var v schema.Validator
	event := `{"t_ns": 1, "time": "2026-01-02T03:04:05Z", "end": {"state": "done", "last_phase": "done"}}`
	problems, err := v.Validate("journal", []byte(event))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(problems[0].Path, problems[0].Message)
	// Output: /end/state value must be one of 'refused', 'ended', 'aborted'
}
