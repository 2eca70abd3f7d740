// Package show reads from a row's journal what its figures leave out, as `benchrow show` does: the numbers that were
// claimed but not verified, and the model's replies. Get a row and its journal from [row.Load].
//
// All text is a stranger's, and is returned as it was recorded. Escape it before it reaches a terminal or a page.
package show
