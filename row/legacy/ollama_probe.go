package legacy

import (
	"math"
	"slices"

	"github.com/benchrow/benchrow/row"
)

// repeatRateFactor is how many times as fast as the fresh prompts a prompt must
// be read to be taken for cached, once the counts show that it was sent before.
// Without that evidence it takes the threshold cache_rate_factor.
const repeatRateFactor = 2

// probeSeconds is the time from a probe's first request to its last reply.
func probeSeconds(probe node) float64 {
	runs := probe.get("runs").items()
	if len(runs) == 0 {
		return math.NaN()
	}
	return runs[len(runs)-1].get("end_epoch").number() - runs[0].get("start_epoch").number()
}

// promptSeconds is the engine's time for a run's prompt, in either spelling.
func promptSeconds(run node) float64 {
	if s := run.get("prompt_eval_s").number(); known(s) {
		return s
	}
	return run.get("server_prompt_eval_ms").number() / 1000
}

func (a *auditor) probe(probe node, tasks []node) {
	runs := probe.get("runs").items()
	var ttfts, rates []float64
	for _, run := range runs {
		tokens, decode := run.get("eval_count").number(), run.get("decode_tok_s")
		rate := run.get("prompt_eval_count").number() / promptSeconds(run)
		a.follows(decode, tokens/run.get("eval_s").number(), "eval_count / eval_s")
		a.follows(run.get("prefill_tok_s"), rate, "prompt_eval_count / prompt_eval_s")
		if known(decode.number()) && tokens < float64(a.limits.LeastDecodeTokens) {
			a.note(row.CodeTooFewTokens, row.Error, decode.path, "%s tok/s rests on an output of %g, and a decode rate needs %d tokens",
				row.FormatValue(decode.number()), tokens, a.limits.LeastDecodeTokens)
		}
		ttfts, rates = append(ttfts, run.get("ttft_s").number()), append(rates, rate)
	}
	a.caches(probe, runs, rates, tasks)

	median, p95 := summarize(ttfts)
	a.follows(probe.get("median_s"), median, "the median of the runs")
	a.percentile(probe.get("p95_s"), ttfts, p95)
}

// percentile tells a p95 by another convention from a wrong one. Every
// convention lies between the neighbours of the nearest rank.
func (a *auditor) percentile(figure node, values []float64, want float64) {
	stated := figure.number()
	if known(stated) && known(want) && !near(stated, want) {
		sorted := slices.Sorted(slices.Values(values))
		at := slices.Index(sorted, want)
		low, high := sorted[max(at-1, 0)], sorted[min(at+1, len(sorted)-1)]
		if stated >= low && stated <= high || near(stated, low) || near(stated, high) {
			a.Recomputed++
			a.note(row.CodePercentileDiffers, row.Warning, figure.path, "the p95 of %d values is given as %s s; by nearest rank it is %s s",
				len(values), row.FormatValue(stated), row.FormatValue(want))
			return
		}
	}
	a.follows(figure, want, "the p95 of the runs")
}

// caches looks for prompts that a cache served. The format records neither
// prompt digests nor cached tokens.
func (a *auditor) caches(probe node, runs []node, rates []float64, tasks []node) {
	repeats, task := repeatedPrompts(runs, tasks)
	usual := typical(rates[repeats:])
	for i, run := range runs {
		if !run.get("prefill_tok_s").stated() && !run.get("ttft_s").stated() {
			continue
		}
		cached := func(format string, args ...any) { a.note(row.CodePromptCached, row.Error, run.path, format, args...) }
		switch {
		case i < repeats && rates[i] > repeatRateFactor*usual:
			cached("task %.40s had sent this prompt before, and it was read at %s tok/s against %s for the fresh ones", task, row.FormatValue(rates[i]), row.FormatValue(usual))
		case i < repeats && !known(usual):
			cached("task %.40s had sent this prompt before, and no fresh prompt shows that it was read again", task)
		case i > 0 && probe.get("prompt").stated():
			cached("the probe repeats one prompt, so the time to read it is no prefill")
		case known(rates[i]) && rates[i] > a.limits.CacheRateFactor*usual:
			cached("its prompt was read at %s tok/s against %s for its peers, which suggests a cache", row.FormatValue(rates[i]), row.FormatValue(usual))
		}
	}
}

// repeatedPrompts counts the opening runs that repeat the items of an earlier
// task: as many prompts, with exactly the same tokens in all.
func repeatedPrompts(runs, tasks []node) (repeats int, name string) {
	for _, task := range tasks {
		n, window := orZero(task.get("summary", "n").count()), task.get("board_task_window_epoch").items()
		if n <= repeats || n > len(runs) || len(window) > 0 && window[0].number() > runs[0].get("start_epoch").number() {
			continue
		}
		if sum(runs[:n], "prompt_eval_count") == task.get("summary", "prompt_tokens_total").number() {
			repeats, name = n, task.key
		}
	}
	return repeats, name
}
