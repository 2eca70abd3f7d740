package compare

import (
	"context"

	"github.com/benchrow/benchrow/row"
)

// Load verifies bundles, as folders or zips, and returns their rows in order.
// A row of any verdict is returned; a lone row.json is refused. The error
// lists every path that failed.
//
// Deprecated: Use [row.LoadEach].
func Load(ctx context.Context, paths ...string) (rows []*row.Row, err error) {
	if err := row.LoadEach(ctx, paths, func(r *row.Row, _ row.Journal) { rows = append(rows, r) }); err != nil {
		return nil, err
	}
	return rows, nil
}
