package compare

import (
	"context"
	"errors"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/schema"
)

// Load verifies bundles, as folders or zips, and returns their rows in order.
// A row of any verdict is returned; a lone row.json is refused. The error
// lists every path that failed.
func Load(ctx context.Context, paths ...string) ([]*row.Row, error) {
	options := row.VerifyOptions{Validator: &schema.Validator{}}
	var rows []*row.Row
	var problems []error
	for _, path := range paths {
		r, _, err := row.Load(ctx, path, options)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		problems = append(problems, err)
		rows = append(rows, r)
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	return rows, nil
}
