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
//
// # The answer
//
// [Rank] sets each configuration against every other, in the first group that most of
// them ran. One has the highest speed only if it is better than all others. One is
// beaten if another is better in something, and shown to be no worse in any speed,
// energy, memory, size or quality. Whatever is better is shown with what it lost in
// fidelity, tasks and checks. If the model's digest or the KV type differ and there is
// no such score, the answer says that quality was not measured.
//
// With several streams at once, their total speed counts too, and is named first: a server
// that queues them has the fastest single stream.
//
// It adds a sentence for sessions (time and reuse) and for traffic (capacity, or else
// goodput at each load). A configuration whose figure there is better by the least
// effect is never marked as beaten.
//
// # Differences
//
// They are looked for in the kind, the model's name and digest, the build (version,
// digests of the engine and its libraries, commit), the flags, the engine's command
// line, settings and inherited variables, the prompts, the GPU, its power limit, the
// driver, the processor, the residency, and whether the row is simulated. Ports,
// temporary folders, host names and GPU UUIDs are not differences.
//
// More are shown, but keep no rows from being pooled: all that was read back, such as
// the back end and CPU features, the compile cache, the CPU's governor, the tokens that
// the chat template adds, the vocabulary, and the median output length, where it differs
// by more than 10% in a group.
//
// Figures are those of today's rules. Notes say where these differ from a stored row's
// own, where runs were lost and replaced by spares, and where a row has host-busy,
// swapping, drift or output-short as a warning.
//
// # Groups
//
//	decode, prefill, ttft  each depth, probe and number of streams
//	throughput             each number of streams, and each load of traffic
//	energy                 per output token and per prompt token, of the serving GPUs, the box
//	                       and the cpu; the GPUs' per decision of each task; each load of
//	                       traffic; an APU's apart, as card+cpu
//	accuracy               each task
//	fidelity               top1 and kl, for each reference's digest
//	goodput, attainment    each load, under equal limits
//	session, reuse         one, the mean over the sessions
//	capacity, ram, vram    one
//
// Where the first side has no verified figure in a group, the next that has one is the baseline.
//
// Prompts are compared by digest, group by group. More repeats at a depth count as the
// same prompts. A prompt file must be the same throughout, and a task must have the same
// items, whatever its file is called. With [Options.AllowDifferentPrompts], different
// tasks of one name get the U test, and rows with no group in common but equally many
// are paired group by group.
//
// # Tests
//
// A side is better or worse if both sides have six verified figures or more, p is below
// 0.05, the ratio's interval leaves out 1, and the change reaches the least effect.
// Streams that were sent together count as one figure. The sides are the same only if
// the whole interval lies within the least effect. The test follows the [Basis]:
//
//   - pairs, if two thirds of the launches have a neighbour in time from the other side:
//     paired t, on the logarithms of their medians. There is no verdict if one side alone
//     had a busy host in half the pairs.
//   - launches, if they did not take turns: Welch's t, on the same. There is no verdict if
//     half a side's launches had a busy host, or drifted.
//   - within-launches, for one launch a side: Mann-Whitney U, with the ends of the medians'
//     intervals (90%). There is no verdict if either had a busy host, or drifted.
//   - items, for accuracy: the exact sign test on the answers that flipped, which is
//     McNemar's for two rows (90%). For fidelity, from three prompts: paired t, over whole prompts.
//
// Other intervals are 95%. In 1,000 seeded comparisons of made-up launches (6 pairs, 3%
// noise, drift of up to 1.5% a launch), a configuration differed from itself in 57, with
// no least effect, and a 10% slowdown was found in 991.
//
// A true capacity may lie anywhere below the lowest load that missed, and the ratio's interval
// allows for that. One that is "at least" so much has no upper bound: it is never worse or the
// same, and no side passes a gate against it.
//
// For fidelity, the least effect is a share of what the baseline loses, and a difference
// within the [Floor] is none. For a floor, give the reference and a second row of its
// configuration; without that row, the reference counts as exact.
//
// # Pools
//
// The key config of [Options.By] stands for all the differences above but the prompts.
// The side of the first row is the baseline.
//
//   - A pool whose rows differ in anything that ran is refused, with the difference.
//   - A row that is named twice counts once, also as a copy, a zip or a published copy.
//     Two rows with one id and start but different contents are both shown, with a note.
//     They are undecided, and fail a gate; reports and publishing warn of them.
//   - A row of fidelity alone adds only that to the rows of its label, engine, model and
//     settings, whatever its context.
//   - A void row adds nothing, and is noted.
//   - A row has one figure for joules per decision, for each memory and for each load of
//     traffic, so those take six rows a side.
//   - Repeating a task adds no items: each item scores the share of the pool's rows that
//     got it right.
//
// # The gate
//
// It takes the ratio as it is, without significance or the least effect; where lower is
// better, its inverse. Of fidelity it takes only top1. A missing depth, a withheld
// figure, a void side, or a simulated side against a real one fails it. With --bisect,
// the command exits 125 for [Gate.Doubts], and for a bundle that does not verify.
//
// # Exports
//
// Every format gives each figure's clock, prompt set and residency, says what ran and
// its fidelity, and marks simulated rows. There are notes on today's rules, lost runs,
// drift and short replies.
//
// [Benchstat] text has the notes and the unverified figures as comments, and the engine's
// own rates under "clock: engine". benchstat compares two exports as they are. An export
// of several configurations names each in the key config, for `benchstat -col config
// all.txt`. Rows of another residency or prompt set get tables of their own, unless you
// pass `-ignore residency,prompts`.
//
// [CSV] has value (the median), min, max and the interval, or else status and reason. The
// notes are the columns lost, replaced, output_tokens, superseded and ran. Text that
// starts with =, +, - or @ gets a leading apostrophe, so that a spreadsheet does not run it.
//
// [Markdown] has the notes below its table. A figure that is not verified reads "not
// measured", and one with another number of runs than its line gives that as n.
package compare
