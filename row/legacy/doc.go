// Package legacy audits and imports the two reference formats: the JSON rows of
// the Python harness that benchrow replaces, one for Strata and one for Ollama.
//
// Such a file holds its publisher's totals, not the observations behind them.
// An audit can therefore show that it contradicts itself, or that a figure
// would not stand under benchrow's rules, but never that a figure is true.
// Importing verifies nothing either: every figure of the new row is withheld.
// The harness's logs are not read.
//
// A file may have 4 MiB, 16 levels of nesting, 32,768 values and JSON Pointers
// of 256 bytes; and 2,000 runs in a list, 100 tasks and 16 cards.
//
// # The audit
//
// Strata's format has row_id and "kind": "strata"; Ollama's has arm_id and model. The
// audit applies benchrow's default thresholds, and each finding has a JSON Pointer
// into the file. These are errors:
//
//   - duplicate-key: an object repeats a key, as blanked UUIDs make it do. The audit
//     reads every value.
//   - derivation-mismatch: a figure is more than 0.2% from its recomputed value.
//   - schema-invalid: a value that the audit needs has the wrong type. A null, or a
//     text that opens with "withheld", counts as absent.
//   - window-short, window-uncovered, sensor-stale, peak-below-mean, box-below-boards:
//     a window fails the rules of package energy. A short window of a UPS is only a
//     warning, unless the file says how often the UPS refreshes.
//   - admission-refused: the model was loaded although its estimate is over the line,
//     or the disk under its floor.
//   - residency-mismatch: pin.whole fails the rule of package residency, or pin.ok is
//     true with memory on a GPU that pin.rule forbids. That rule is prose. It forbids
//     the other GPUs if it says "none of it on", "none on", "nothing on" or "no memory on".
//   - too-few-tokens: a decode rate is stated for fewer than least_decode_tokens.
//   - prompt-cached: see below.
//   - unparsed-scored: unparsed answers enter the Brier score or the reliability table.
//   - above-ceiling: the decode rate of a Strata run is above one of its ceilings.
//   - tree-dirty, build-mismatch, prompt-mismatch: Strata's HEAD, build tree or a
//     prompt is not the expected one.
//   - engine-failed: a Strata row ended, but inner_rc is not 0.
//
// These are warnings:
//
//   - evidence-absent: a figure is stated without its operands.
//   - residency-unknown: pin.whole lacks its evidence.
//   - percentile-differs: a p95 is not the nearest rank, but lies between that rank's neighbours.
//   - fence-open, interrupted: a Strata row does not list netns, or did not end.
//
// # What is recomputed
//
//   - The KV cache and the predicted growth, from the model's shape, num_ctx, the tag's
//     size and the rule's headroom.
//   - The growth of GPU memory and a board's joules, as the sum over the GPUs.
//   - Mean watts and joules per decision, from joules, seconds and decisions. The net
//     figure also takes the idle draw.
//   - Decode and prefill rates, from the engine's counts and times.
//   - The median and p95 of TTFT, from the runs.
//   - Accuracy and the Brier score, from the counts and the reliability table. The table
//     bounds the Brier score, and fixes it where every probability is 1.
//   - Strata's two ceilings, as tokens per round, or the window, times the rounds per
//     second that the median run implies.
//
// Strata's format does not keep the counts behind its tokens per round, so that figure
// is only held against its ceiling and the window.
//
// # Cached prompts
//
// Ollama's format has no prompt digests and no count of cached tokens. A run is
// prompt-cached in any of these cases:
//
//   - Its probe names one prompt, and it is not the first run.
//   - It is among the probe's first n runs, their prompt tokens add up to exactly those
//     of an earlier task of n items, and it was read over twice as fast as the median of
//     the other runs, or there are no others.
//   - It was read cache_rate_factor times as fast as that median.
//
// In Strata's format, a repeated prompt_sha256 is a warning.
//
// # Importing
//
// Every figure is withheld with the reason imported, so the verdict is incomplete, or
// void if the row did not end. The audit's findings point into source.json, which can
// be audited again.
//
// The model, options, source tree, ceiling, admission, GPU settings, the engine's claim
// of residency, windows, runs and exit become journal events, as in any row. Figures,
// unknown keys and every other value become claims in the journal's imported event,
// each with its source pointer, its value and, if the row has one, its place:
//
//	jq -c '.imported.claims[]? | select(.place == "/tasks/0/accuracy")' journal.jsonl
//
// Blanked UUIDs become gpu-0, gpu-1, in the order of the bus. An object with repeated
// keys is one claim, with these names as its keys. A text that opens with "withheld" stays.
//
// What was never observed stays empty in row.json: fences_held has no entry, and
// residency is unknown. The formats keep no chunks and no single decisions, so those
// counters are 0, and a task's totals are among the claims. places.go lists every key
// with its place, or the reason why it has none.
package legacy
