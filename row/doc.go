// Package row is benchrow's record: the journal of what was observed, the row
// that follows from it, and the bundle that holds both.
//
//  1. A [Writer] appends each [Event] to a bundle's journal as it happens.
//  2. [Derive] turns a [Journal] into a [Row]. It is pure, and it is the only
//     place where a figure is judged.
//  3. [Writer.Seal] writes the row, and then the checksums.
//  4. [Verify] lets anyone repeat step 2 offline and compare.
//
// To read results, start at [Verify] or [Load]: a [Row] has its [Group] and [Run]
// values, each with a [Figure] or a [Summary], and a [Finding] for what is amiss.
// To write a row from a program's own clock, use [Timings]. The rest is the
// journal: an [Event] and the types of its fields, which only a runner writes.
// There a [Request] is one that was timed, and a [Plan] what the row set out to
// do; a [Report] is what the engine claimed of one request, and a [Claim] of itself.
//
// The package runs nothing and reads no sensor, and it knows no engine by
// name; running belongs to package runner. Verifying shows that a bundle is
// consistent. It cannot show that its publisher was honest.
package row

const (
	// Schema names the format of row.json.
	Schema = "benchrow/row/v1"
	// JournalSchema names the format of journal.jsonl.
	JournalSchema = "benchrow/journal/v1"
)

// The files of a bundle, beside the engine's logs and the report.
const (
	RowFile       = "row.json"
	JournalFile   = "journal.jsonl"
	LogFile       = "row.log"
	SumsFile      = "SHA256SUMS"
	SignatureFile = "SHA256SUMS.sig"
)
