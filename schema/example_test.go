package schema_test

import (
	"errors"
	"fmt"

	"github.com/benchrow/benchrow/schema"
)

func ExampleValidator() {
	var v schema.Validator // Keep one for many documents.
	_, err := v.Validate("no-such-name", []byte(`{}`))
	fmt.Println(errors.Is(err, schema.ErrUnknown))
	// Output: true
}
