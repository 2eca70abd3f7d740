package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/schema"
)

// ErrInconsistent means that a bundle does not verify, so none of its figures can be used.
var ErrInconsistent = errors.New("the bundle does not verify")

// Load verifies bundles, as folders or zips, and returns their rows in order.
// A row of any verdict is returned; a lone row.json is refused. The error
// lists every path that failed.
func Load(ctx context.Context, paths ...string) ([]*row.Row, error) {
	options := row.VerifyOptions{Validator: &schema.Validator{}}
	var rows []*row.Row
	var problems []error
	for _, path := range paths {
		v, err := row.Verify(ctx, path, options)
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case err != nil:
			problems = append(problems, err)
		case !v.OK:
			why := ""
			if i := slices.IndexFunc(v.Findings, func(f row.Finding) bool { return f.Severity == row.Error }); i >= 0 {
				why = fmt.Sprintf(": %s: %s", v.Findings[i].Code, v.Findings[i].Message)
			}
			problems = append(problems, fmt.Errorf("%s: %w%s; see `benchrow verify`", path, ErrInconsistent, why))
		case v.Journal == nil:
			problems = append(problems, fmt.Errorf("%s is a lone row, and nothing shows that its figures were observed; name its bundle's folder or zip", path))
		default:
			rows = append(rows, v.Row)
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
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
