package report

import (
	"context"
	"errors"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/schema"
)

// Load verifies bundles, as folders or zips, and returns them in order, whatever
// their verdicts. A lone row.json is refused. The error lists every path that failed.
func Load(ctx context.Context, paths ...string) ([]Entry, error) {
	options := row.VerifyOptions{Validator: &schema.Validator{}}
	var entries []Entry
	var problems []error
	for _, path := range paths {
		r, journal, err := row.Load(ctx, path, options)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		problems = append(problems, err)
		entries = append(entries, Entry{Row: r, Journal: journal})
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	return entries, nil
}
