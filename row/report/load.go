package report

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/schema"
)

// ErrInconsistent means that a bundle does not verify, so none of its figures can be shown.
var ErrInconsistent = errors.New("the bundle does not verify")

// Load verifies bundles, as folders or zips, and returns them in order, whatever
// their verdicts. A lone row.json is refused. The error lists every path that failed.
func Load(ctx context.Context, paths ...string) ([]Entry, error) {
	options := row.VerifyOptions{Validator: &schema.Validator{}}
	var entries []Entry
	var problems []error
	for _, path := range paths {
		v, err := row.Verify(ctx, path, options)
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case err != nil:
			problems = append(problems, err)
		case !v.OK:
			var why string
			if i := slices.IndexFunc(v.Findings, func(f row.Finding) bool { return f.Severity == row.Error }); i >= 0 {
				why = fmt.Sprintf(": %s: %s", v.Findings[i].Code, v.Findings[i].Message)
			}
			problems = append(problems, fmt.Errorf("%s: %w%s; see `benchrow verify`", path, ErrInconsistent, why))
		case v.Journal == nil:
			problems = append(problems, fmt.Errorf("%s is a lone row, and nothing shows that its figures were observed; name its bundle's folder or zip", path))
		default:
			entries = append(entries, Entry{Row: v.Row, Journal: v.Journal})
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	return entries, nil
}
