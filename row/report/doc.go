// Package report shows rows as one HTML file that needs no network, in light
// and dark and at any width. Only a site's index has a script, to sort and filter.
//
// A value appears only where the row states it as verified, and verdicts are those of [compare.Rank].
// [Write] takes rows at their word, so read other people's bundles with [Load],
// which verifies them.
//
// # One row
//
// The page opens with the verdict and the first depth's medians, energy and accuracy.
// It then shows:
//
//   - each check, as proved, failed or not proved;
//   - every verified run against its real prompt length, and the medians;
//   - the meters' raw readings with the windows shaded, where a long trace is thinned but
//     keeps its peaks and gaps;
//   - each GPU's memory before loading, at ready, at the close and after unloading;
//   - each task's scores and reliability diagram;
//   - the findings with their cures, those that are alike as one.
//
// A figure that is not verified has its status and reason in place of a value, and a
// simulated row has a banner.
//
// # Several rows
//
// The page opens with the answer and a table of the configurations. Charts follow where
// there are figures: speed, depth, quality against speed and size, memory, energy, load,
// turns, and each choice's effect. Warnings stand beside their figures, also in the file
// that "Save SVG" gives. Beyond 48 configurations or 400 rows, a page lists the rows
// without ranking them.
//
// A site's index sorts by any column, and filters by model, hardware, engine, suite and verdict.
package report
