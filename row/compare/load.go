package compare

import (
	"context"
	"errors"
	"slices"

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

// distinct drops the rows that repeat an earlier one, as a copy, a zip or a
// published copy does. An id alone does not tell: users choose them.
func distinct(rows []*row.Row) (kept, dropped []*row.Row) {
	for _, r := range rows {
		same := func(o *row.Row) bool {
			return o.ID == r.ID && o.Started.Equal(r.Started) && o.Ended.Equal(r.Ended) &&
				slices.EqualFunc(o.Runs, r.Runs, func(a, b row.Run) bool { return a.StartSeconds == b.StartSeconds })
		}
		if slices.ContainsFunc(kept, same) {
			dropped = append(dropped, r)
		} else {
			kept = append(kept, r)
		}
	}
	return kept, dropped
}
