// Package compare sets rows beside each other, and exports them for other tools.
//
//  1. [Load] reads bundles, and refuses any that does not verify.
//  2. [Rows] says how they differ, and then how their verified figures compare, and [Comparison.Passed] whether that will do.
//  3. [Rank] gathers launches into configurations, and says in a sentence which to run.
//  4. [Export] writes them as Go benchmark text, CSV or a Markdown table.
//
// Only verified figures are used, and each comes with its clock, its prompt
// set and its residency. The package does not correct for the number
// of comparisons, or say which of two differences caused an effect.
package compare
