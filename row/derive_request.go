package row

import (
	"fmt"
	"math"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/tokenize"
)

// A doubt is a bar with its explanation. One without a message is explained
// once for the whole row.
type doubt struct {
	bar
	message string
	cure    string // in place of the usual one
}

func doubtf(b bar, format string, args ...any) doubt {
	return doubt{bar: b, message: fmt.Sprintf(format, args...)}
}

func (d doubt) curedBy(cure string) doubt {
	d.cure = cure
	return d
}

// weighed is a request with what its evidence allows. Runs, tasks and energy
// windows all rest on it.
type weighed struct {
	*Request
	index  int // among the journal's requests
	about  string
	traits Traits
	count  *Count
	output *tokenize.Judgement

	content []doubt // against the prompt or the output being what was claimed
	timing  []doubt // against its times being the engine's alone
	rate    []doubt // against its decode rate, though true, being that of ordinary work
	prefill []doubt // against its prompt tokens having been computed

	sentBefore   bool // an earlier request had the same prompt
	cacheUnknown bool // nothing said whether a cache served it
	promptWork   int  // the prompt tokens to credit
	outputWork   int  // the output tokens to credit
	firstChunk   int  // those of them in the first chunk
}

// alone reports whether no other request of the row was in flight with it.
func (w *weighed) alone() bool { return w.Streams <= 1 && !w.traits.Overlap }

func barsOf(lists ...[]doubt) []bar {
	var bars []bar
	for _, list := range lists {
		for _, doubt := range list {
			bars = append(bars, doubt.bar)
		}
	}
	return bars
}

// explain turns doubts into findings.
func (d *deriver) explain(path, subject string, lists ...[]doubt) {
	for _, list := range lists {
		for _, doubt := range list {
			if doubt.message != "" && !d.imports() {
				d.note(doubt.reason, Error, path, "%s: %s", subject, doubt.message)
				if doubt.cure != "" {
					d.lastCure(doubt.cure)
				}
			}
		}
	}
}

// weighAll judges every request, the warm-up first: it shows what the chat template adds.
func (d *deriver) weighAll() {
	d.vocabulary()
	var warmLoad *float64
	sent := map[identity.Digest]bool{}
	d.weighed = make([]weighed, len(d.requests))
	for i, q := range d.requests {
		w := &d.weighed[i]
		w.Request, w.index, w.traits = q, i, d.traits(q.Workload)
		if d.row.Vocabulary != nil && i < len(d.recount.Counts) {
			if c := &d.recount.Counts[i]; c.PromptSHA256 == q.PromptSHA256 && c.OutputSHA256 == q.OutputSHA256 {
				w.count = c
			}
		}
		d.weighCounts(w)
		d.weighBody(w)
		w.sentBefore, sent[q.PromptSHA256] = sent[q.PromptSHA256], true
		// A broken reply lacks the engine's word on its cache, and has no figure to lose.
		if d.rules < 2 || !q.broken() && !w.traits.Reuses {
			d.weighCache(w)
		}
		d.weighRate(w)
		switch load := q.Report.LoadSeconds; {
		case q.Report.Restarted:
			w.timing = append(w.timing, doubtf(voided(CodeEngineRestarted), "the engine loaded the model again for this request"))
		case load != nil && warmLoad != nil && w.alone() && *load > *warmLoad+d.limits.Reload.of(*warmLoad):
			w.timing = append(w.timing, doubtf(voided(CodeEngineRestarted), "the engine spent %s s on loading, against %s s with the model resident", FormatValue(*load), FormatValue(*warmLoad)))
		}
		if f := d.rival(q.Span); f != nil {
			w.timing = append(w.timing, doubtf(voided(CodeForeignProcess), "%s was computing on %s", f.Process, f.Card))
		}
		if w.traits.WarmUp && !q.Fill {
			d.row.Load.WarmUpSeconds, warmLoad = new(q.Span.Seconds()), q.Report.LoadSeconds
			if len(w.content) == 0 {
				d.row.Load.TemplateTokens = new(max(*q.Report.PromptTokens-w.count.PromptTokens, 0))
			}
		}
	}
}

func (d *deriver) weighCounts(w *weighed) {
	report := w.Report
	var first doubt
	switch {
	case w.Error != "":
		first = doubtf(voided(CodeStreamIncomplete), "%s", w.Error)
	case report.Finish == "":
		first = doubtf(voided(CodeStreamIncomplete), "the stream ended before the engine said that it was done")
	case !w.orderly():
		first = doubtf(voided(CodeClockDisagrees), "its chunks do not lie in order within the request")
	case report.PromptTokens == nil || report.OutputTokens == nil:
		first = doubtf(withheld(CodeCountUnverified), "the engine did not report its token counts")
	case w.count == nil && d.row.Vocabulary != nil:
		first = doubtf(withheld(CodeCountUnverified), "the recount does not cover its prompt and output")
	case w.count == nil:
		first = doubt{bar: withheld(CodeCountUnverified)}
	default:
		d.weighPrompt(w)
		d.weighOutput(w)
		return
	}
	if w.broken() {
		first.cure = d.brokenCure(w)
	}
	w.content = append(w.content, first)
}

// broken reports whether the reply did not reach its end.
func (q *Request) broken() bool { return q.Error != "" || q.Report.Finish == "" }

// brokenCure is the cure for a broken reply, where the usual one does not fit.
func (d *deriver) brokenCure(w *weighed) string {
	switch {
	case d.row.State == Aborted:
		return "See the finding that says why the row did not end."
	case w.Report.RepeatLimit:
		return "Reword or leave out that prompt (a generated one changes with --salt), or measure the model on an engine without this limit."
	case w.refusedByEngine() && d.attached():
		return "If the prompt, its template and the output do not fit, raise --ctx, or the context that the server was started with; else mend what its answer names."
	case w.refusedByEngine():
		return "If the prompt, its template and the output do not fit, raise --ctx; else mend what the engine's answer names."
	case !d.attached():
		return "Read the engine's log in the bundle."
	}
	return ""
}

func (q *Request) orderly() bool {
	left := (q.Span.To - q.Span.From).Microseconds() + 1
	for _, gap := range q.ChunkGapsUS {
		if left -= gap; gap < 0 || left < 0 {
			return false
		}
	}
	return true
}

// perMessageTokens is the most that a chat template adds for each message after the first.
const perMessageTokens = 16

// lone reports whether a request is one generated message. Only that is sure to get the
// warm-up's template: a system message may replace a default one, and a body may bring tools.
func (q *Request) lone() bool { return q.Messages <= 1 && !q.Replayed && len(q.Unsent) == 0 }

// promptBounds gives the least and the most that a prompt of so many tokens becomes, before what
// the warm-up's template adds. A template lays out tools in its own way, or leaves them out.
func (q *Request) promptBounds(tokens, parts int) (least, most int) {
	return tokens - parts, tokens + max(q.Messages-1, 0)*perMessageTokens + partsRoom(parts)
}

func (d *deriver) weighPrompt(w *weighed) {
	claimed, counted := *w.Report.PromptTokens, w.count.PromptTokens
	tolerance := max(d.limits.PromptCount.Tokens, int(math.Ceil(d.limits.PromptCount.Share*float64(counted))))
	template := d.row.Load.TemplateTokens
	least, most := w.promptBounds(counted, w.count.PartTokens)
	least, most = least-tolerance, most+tolerance
	// The prefill probe is sent with thinking off.
	alike := template != nil && w.lone() && (!w.traits.OneToken || !d.plan.Options.Think)
	// Where the template is not known to the token, an excess could be its own, and another rule explains none.
	if d.rules >= 2 && w.count.Split != "" && (alike || claimed < least) {
		least, most = least+w.count.SplitTokens-counted, most+w.count.SplitTokens-counted
		d.noteSplit(w)
	}
	switch {
	case w.traits.WarmUp:
		most += d.limits.TemplateTokens
	case alike:
		least, most = least+*template, most+*template
	case template != nil:
		most += *template
	}
	w.promptWork = claimed
	switch {
	case w.Report.Truncated:
		w.content = append(w.content, doubtf(voided(CodePromptTruncated), "the engine says that it cut the prompt"))
	case claimed < least:
		w.content = append(w.content, doubtf(voided(CodePromptTruncated), "the engine read %d prompt tokens, but the text alone has %d", claimed, counted))
	case claimed > most && d.spellsOnly():
		w.prefill = append(w.prefill, unspelt("the engine claims %d prompt tokens, where the fewest that spell the text account for %d", claimed, most))
	case claimed > most && (alike || w.traits.WarmUp):
		w.content = append(w.content, doubtf(voided(CodeCountMismatch), "the engine claims %d prompt tokens, but text and template have at most %d", claimed, most))
	case claimed > most:
		w.prefill = append(w.prefill, doubtf(withheld(CodeCountUnverified), "the engine claims %d prompt tokens, and the recount accounts for at most %d", claimed, most).
			curedBy("Take prefill from generated prompts, without --prompts: the engine adds more to this prompt than a recount can check."))
	}
}

func (d *deriver) weighOutput(w *weighed) {
	if d.spellsOnly() && !w.count.IDsMatch {
		if !w.traits.WarmUp { // its prompt still shows what the template adds
			w.content = append(w.content, unspelt("the reply came without token ids that spell it"))
		}
		return
	}
	report, chunks := w.Report, len(w.ChunkGapsUS)
	claim := tokenize.Claim{
		Tokens: *report.OutputTokens, Limit: w.MaxTokens,
		HitLimit: report.Finish == FinishLength && w.MaxTokens > 0, ContextFull: report.Finish == FinishContext,
		Chunks: chunks, LogprobEntries: w.LogprobEntries, Hidden: report.HiddenTokens, ChunkTokens: w.count.ChunkTokens,
	}
	if w.loneToken() {
		claim.Hidden = max(claim.Hidden, 1)
	}
	if w.count.IDsMatch {
		claim.IDs = len(w.TokenIDs)
	}
	j, misspelt, seen := tokenize.Judge(claim, w.count.Output, d.limits.OutputCount), false, chunks
	if d.rules >= 2 {
		j, misspelt = tokenize.JudgeSpelling(claim, w.count.Output, d.limits.OutputCount)
		seen = claim.Seen(w.count.Output)
	}
	w.output = &j
	if j.Outcome == tokenize.Mismatch {
		w.content = append(w.content, doubtf(voided(CodeCountMismatch), "%s", j.Reason))
		return
	}
	// The tolerance decides whether the engine is believed, but never adds to
	// a figure: no more is credited than was seen or recounted.
	recounted := w.count.Output.Tokens
	if misspelt {
		// The recount is too high to keep the tokens without text out of the rate.
		recounted = max(w.count.Output.Fewest, claim.Tokens-max(claim.Hidden, 0))
		d.noteMisspelt(w)
	}
	w.outputWork = min(claim.Tokens, max(recounted, seen, claim.IDs))
	w.firstChunk = max(1, min(w.count.FirstChunkTokens, w.outputWork-(chunks-1)))
}
