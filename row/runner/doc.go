// Package runner runs one row: it takes an [Engine] through the phases, records
// what it observes in a bundle, and seals it.
//
//	preflight  pins, source tree, prompt digests, cards, admission
//	launch     fences proved, then the engine started
//	load       ready, warm-up, residency, idle draw
//	measure    the workloads, under the meters and the guard
//	close      residency, fences and pins again; unload (this always runs)
//	derive     recount, row.json, report, checksums
//
// The runner owns the clock, the meters and the journal, and judges nothing:
// that is [row.Derive]. It knows no engine by name. To add one, implement
// [Engine]; to ask something new, give [Options] a [Workload]. The fences need Linux; elsewhere an engine is launched
// without them.
package runner
