package report

import (
	"context"

	"github.com/benchrow/benchrow/row"
)

// Load verifies bundles, as folders or zips, and returns them in order, whatever
// their verdicts. A lone row.json is refused. The error lists every path that failed.
//
// Deprecated: Use [row.LoadEach].
func Load(ctx context.Context, paths ...string) (entries []Entry, err error) {
	if err := row.LoadEach(ctx, paths, func(r *row.Row, j row.Journal) { entries = append(entries, Entry{Row: r, Journal: j}) }); err != nil {
		return nil, err
	}
	return entries, nil
}
