package row

import (
	"context"
	"errors"
	"slices"

	"github.com/benchrow/benchrow/internal/each"
)

// LoadEach calls [Load] for a few paths at a time, and hands what verifies to use, in
// order and one by one. use keeps as much as it needs. The error lists every path that failed.
func LoadEach(ctx context.Context, paths []string, use func(*Row, Journal)) error {
	type loaded struct {
		row     *Row
		journal Journal
	}
	load := func(path string) (l loaded, err error) {
		l.row, l.journal, err = Load(ctx, path, VerifyOptions{})
		return l, err
	}
	var problems []error
	for l, err := range each.Ahead(slices.Values(paths), load) {
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			problems = append(problems, err)
		default:
			use(l.row, l.journal)
		}
	}
	return errors.Join(problems...)
}
