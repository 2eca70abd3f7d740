package row

import (
	"fmt"
	"slices"
)

// loop says how an output loops; it is empty if it does not.
func (d *deriver) loop(w *weighed) string {
	switch c := w.count; {
	case c == nil || len(w.content) > 0:
	case !w.traits.Given && c.CopiedShare >= d.limits.LoopShare && c.CopiedShare > c.RepeatedShare:
		return fmt.Sprintf("%.0f%% of the output copies the prompt", c.CopiedShare*100)
	case c.RepeatedShare >= d.limits.LoopShare:
		return fmt.Sprintf("%.0f%% of the output repeats itself", c.RepeatedShare*100)
	}
	return ""
}

// drafted reports whether an engine speculated in a request. One that gives no
// count did if its rounds can yield several tokens.
func (d *deriver) drafted(q *Request) bool {
	offered, accepted := q.Report.DraftsOffered, q.Report.DraftsAccepted
	if offered == nil && accepted == nil {
		return slices.ContainsFunc(d.claims, func(c Claim) bool { return c.WindowTokens > 1 && !c.Simulated })
	}
	return (offered != nil && *offered > 0) || (accepted != nil && *accepted > 0)
}

// weighRate doubts a decode rate that the engine owes to text that it could foresee.
func (d *deriver) weighRate(w *weighed) {
	if d.rules < 2 || len(w.content) > 0 || w.traits.NoDecode {
		return
	}
	drafted, loop := d.drafted(w.Request), d.loop(w)
	switch {
	case drafted && w.sentBefore:
		repeated := doubtf(withheld(CodePromptRepeated), "the same prompt was sent before, and a drafter may remember the reply")
		if w.Spare != 0 {
			repeated.cure = spareRepeats
		}
		w.rate = append(w.rate, repeated)
	case loop == "":
	case drafted:
		w.rate = append(w.rate, doubtf(withheld(CodeOutputLooped), "%s, which drafts foresee far better than ordinary text", loop).curedBy(loopCure(w.traits)))
	case slices.ContainsFunc(d.claims, func(c Claim) bool { return c.CachesExperts }):
		w.rate = append(w.rate, doubtf(withheld(CodeOutputLooped), "%s, which keeps to the cached experts far more than ordinary text", loop).curedBy(loopCure(w.traits)))
	}
}

const spareRepeats = "Run the row again: the spare of a file's prompt has to repeat it."

func loopCure(t Traits) string {
	switch {
	case t.Natural:
		return "None is needed while half of the group's replies have a rate; otherwise lower --max-tokens."
	case t.Given:
		return "Use prompts that this model answers without looping, or lower their limit so that the reply ends before the loop."
	case t.Main:
		return CodeOutputLooped.Cure()
	}
	return "Probes, streams and energy windows use generated prompts: lower --max-tokens, or take this figure without drafts or an expert cache. For decode, use --prompts FILE."
}

// medianOutput gives the median of the engine's output counts in the runs that have a verified time, which the first rules did not state.
func medianOutput(runs []*Run, rules int) *float64 {
	var counts []float64
	for _, r := range runs {
		if r.OutputTokens != nil && (r.TTFT.Status == Verified || r.Decode.Status == Verified) {
			counts = append(counts, float64(*r.OutputTokens))
		}
	}
	if rules < 2 || len(counts) == 0 {
		return nil
	}
	slices.Sort(counts)
	return new(median(counts))
}

// oddOutputs names, once for a group, the replies that looped at no cost to
// their rate, and those that ended early.
func (d *deriver) oddOutputs(g *Group, requests []*weighed, path string) {
	if d.rules < 2 || d.imports() || d.traits(g.Workload).NoDecode {
		return
	}
	var loops []string
	var short []*weighed
	for _, w := range requests {
		if loop := d.loop(w); loop != "" && len(w.rate) == 0 {
			loops = append(loops, loop)
		}
		if len(w.content) == 0 && float64(*w.Report.OutputTokens) < d.limits.ShortShare*float64(w.MaxTokens) {
			short = append(short, w)
		}
	}
	if len(loops) > 0 {
		d.note(CodeOutputLooped, Info, path, "%s: %d of %d replies loop; in the first, %s", g.Name(), len(loops), len(requests), loops[0])
		d.lastCure("None is needed: without drafts or cached experts, a loop changes no rate.")
	}
	if len(short) == 0 {
		return
	}
	least := slices.MinFunc(short, func(a, b *weighed) int { return *a.Report.OutputTokens - *b.Report.OutputTokens })
	message := fmt.Sprintf("%s: %d of %d replies ended well before their limit, the shortest after %d of %d tokens", g.Name(), len(short), len(requests), *least.Report.OutputTokens, least.MaxTokens)
	if !d.traits(g.Workload).Given {
		d.note(CodeOutputShort, Warning, path, "%s", message)
		if 2*len(short) <= len(requests) {
			d.lastCure("None is needed while enough runs have a rate; otherwise raise --repeats, or draw other prompts with --salt.")
		}
		return
	}
	d.note(CodeOutputShort, Info, path, "%s", message)
	d.lastCure("None is needed: these prompts may end as the model likes. Compare with rows whose replies are as long.")
}
