package row

import (
	"context"
	"errors"

	"github.com/benchrow/benchrow/schema"
)

// LoadEach calls [Load] for each path in turn, and hands what verifies to use,
// which keeps as much as it needs. The error lists every path that failed.
func LoadEach(ctx context.Context, paths []string, use func(*Row, Journal)) error {
	options := VerifyOptions{Validator: &schema.Validator{}}
	var problems []error
	for _, path := range paths {
		r, journal, err := Load(ctx, path, options)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			problems = append(problems, err)
		default:
			use(r, journal)
		}
	}
	return errors.Join(problems...)
}
