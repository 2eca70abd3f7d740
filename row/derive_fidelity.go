package row

import (
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/row/workload"
)

const (
	fidelityPath = "/fidelity"
	// mostLed bounds the replies of one row, and so the time that resampling takes.
	mostLed = 64
)

func (d *deriver) fidelity() {
	plan := d.plan.Fidelity
	if plan == nil || d.rules < 2 {
		return
	}
	f := &Fidelity{Mode: plan.Mode, Reference: plan.Reference}
	d.row.Fidelity = f
	against := d.weighLeading(plan)
	var agreed []float64
	var covered float64
	for _, led := range d.led[:min(len(d.led), mostLed)] {
		if first, ok := f.add(led, &covered); ok {
			agreed = append(agreed, float64(first))
		}
	}
	unled := !slices.ContainsFunc(d.led, func(led Led) bool {
		return led.Trace != nil || led.Ranks != nil || led.OtherTemplate && led.Agreed == nil
	})

	var forTop1, forKL, forFirst bar
	switch {
	case plan.Mode == FidelityRecord:
		f.Reference = FidelitySource{ID: d.row.ID}
		forTop1, forFirst = unavailable(CodeNotMeasured), unavailable(CodeNotMeasured)
		if unled && !against.stands() {
			d.note(CodeNoLogprobs, Warning, fidelityPath, "the engine cannot be led along given tokens, so the reference holds only its replies; rows scored against it get no KL divergence")
			d.lastCure(leadingCure)
		}
	case unled && !against.stands():
		forTop1 = unavailable(CodeNoLogprobs)
		d.note(CodeNoLogprobs, Warning, fidelityPath, "the engine cannot be led along given tokens, so only the first divergence of its own replies is given; one near tie decides that, and it cannot rank settings")
		d.lastCure(leadingCure)
	case plan.Mode != FidelityReference:
		forKL = unavailable(CodeNoLogprobs)
	}
	if !unled && !against.stands() && 2*f.Scored < max(f.Positions, 1) {
		against = withheld(CodeEvidenceMissing)
		d.note(CodeEvidenceMissing, Error, fidelityPath, "the engine gave usable alternatives at only %d of %d positions", f.Scored, f.Positions)
		d.lastCure(leadingCure)
	}
	d.incomplete = d.incomplete || against.stands()
	if slices.Sort(agreed); len(agreed) == 0 {
		agreed, forFirst = []float64{0}, strongest(forFirst, against, withheld(CodeEvidenceMissing))
	}
	f.FirstDivergence = d.figure(median(agreed), Tokens, forFirst, against)
	f.score(func(value float64, unit Unit) Figure {
		if unit == Nats {
			return d.figure(value, unit, forTop1, forKL, against)
		}
		return d.figure(value, unit, forTop1, against)
	})
	if f.KL.Status == Verified {
		f.Covered = new(covered / float64(f.Scored))
	}
	if f.Recorded = plan.Mode == FidelityRecord && !unled && !strongest(against, d.rowBar).stands(); f.Recorded {
		f.Reference.SHA256 = traceDigest(d.led)
	}
	if f.Top1.Status != Verified {
		f.Prompts, f.BestMissing = nil, 0
	}
	d.remarkOnFidelity(f, plan)
}

const leadingCure = "Use an engine that gives the log probabilities of a raw prompt's next token: llama-server, Ollama, vLLM or SGLang."

// weighLeading gives what speaks against all of a row's figures of fidelity.
func (d *deriver) weighLeading(plan *FidelityPlan) (against bar) {
	for i := range d.weighed {
		if w := &d.weighed[i]; w.Workload == WorkloadFidelity {
			d.explain(fidelityPath, w.subject(), w.content)
			against = strongest(append(barsOf(w.content), against)...)
		}
	}
	switch {
	case d.row.State != Ended:
		return withheld(CodeInterrupted)
	case len(d.led) != plan.Prompts || len(d.led) == 0 || len(d.led) > mostLed:
		d.note(CodeEvidenceMissing, Error, fidelityPath, "%d replies were to be led along, and the journal has %d", plan.Prompts, len(d.led))
		return withheld(CodeEvidenceMissing)
	case slices.ContainsFunc(d.led, func(led Led) bool { return !led.fits(plan.Mode) || (led.Agreed == nil) != (d.led[0].Agreed == nil) }):
		d.note(CodeEvidenceMissing, Error, fidelityPath, "the journal's replies were not all led in the one way that the plan names")
		return voided(CodeEvidenceMissing)
	case plan.Mode == FidelityReference && d.led[0].Trace != nil && traceDigest(d.led) != plan.Reference.SHA256:
		d.note(CodeEvidenceMissing, Error, fidelityPath, "the journal's copy of the reference does not have the reference's digest")
		return voided(CodeEvidenceMissing)
	case slices.ContainsFunc(d.led, func(led Led) bool { return led.OtherTemplate }):
		d.note(CodeTemplateDiffers, Error, fidelityPath, "this engine's chat template is not that of %s, or neither is known, so it cannot tell how much of that row's text this model would have written", plan.Reference.ID)
		return withheld(CodeTemplateDiffers)
	}
	return against
}

// fits reports whether it holds what a row of that mode observes, and nothing else.
func (led Led) fits(mode FidelityMode) bool {
	switch {
	case mode == FidelityRecord:
		return led.Agreed == nil && led.Ranks == nil && led.Top == nil
	case led.Agreed != nil:
		return led.Trace == nil && led.Ranks == nil && *led.Agreed >= 0 && *led.Agreed <= workload.FidelityTokens
	case mode == FidelityReference:
		return led.Trace != nil && led.Ranks == nil && len(led.Top) == len(led.Trace.Top)
	}
	return led.Trace == nil && len(led.Ranks) <= workload.FidelityTokens
}

// add counts one reply. It gives the number of its tokens before the first that differs, if any was compared.
func (f *Fidelity) add(led Led, covered *float64) (agreed int, compared bool) {
	if led.Agreed != nil {
		return *led.Agreed, true
	}
	p, ranks := PromptFidelity{Name: led.Name}, led.Ranks
	if led.Trace != nil {
		ranks = make([]int, len(led.Trace.Top))
		for i, reference := range led.Trace.Top {
			switch {
			case !reference.sound():
			case f.Mode == FidelityRecord:
				ranks[i] = 1
			case i < len(led.Top) && led.Top[i].sound():
				kl, share := divergence(reference, led.Top[i])
				ranks[i], p.KL, *covered = led.Top[i].rankOfBest(reference), p.KL+kl, *covered+share
			}
		}
	}
	for _, rank := range ranks {
		if rank > 0 {
			p.Positions++
		}
		if rank == 1 {
			p.Same++
		} else if rank > TopAlternatives {
			f.BestMissing++
		}
	}
	if f.Positions, f.Scored = f.Positions+len(ranks), f.Scored+p.Positions; p.Positions > 0 {
		f.Prompts = append(f.Prompts, p)
	}
	// Past a position that was not scored, nothing shows which difference was the first.
	if first := slices.IndexFunc(ranks, func(rank int) bool { return rank != 1 }); first >= 0 {
		return first, ranks[first] > 1
	}
	return len(ranks), p.Positions > 0
}

// score makes the two figures from the prompts' parts.
func (f *Fidelity) score(figure func(float64, Unit) Figure) {
	f.Top1 = estimate(figure(meanOver(f.Prompts, samePart), Ratio), f.Prompts, samePart)
	f.KL = estimate(figure(meanOver(f.Prompts, klPart), Nats), f.Prompts, klPart)
}

func (d *deriver) remarkOnFidelity(f *Fidelity, plan *FidelityPlan) {
	top1, ok := f.Top1.Get()
	if ok && 5*f.Scored < 4*f.Positions {
		d.note(CodeNoLogprobs, Warning, fidelityPath, "the engine could not be asked at %d of %d positions, which may be those where it departs most", f.Positions-f.Scored, f.Positions)
		d.lastCure("Score on an engine that takes token ids: llama-server, vLLM or SGLang.")
	}
	if ok && plan.Mode == FidelityOutputs {
		looped := ""
		if plan.Looped > 0 {
			looped = fmt.Sprintf(", without the outputs that loop (%d)", plan.Looped)
		}
		d.note(CodeNoLogprobs, Info, fidelityPath+"/kl", "%s recorded no reference, so this is only the share of its text that this model would have written%s. "+
			"Another quant, engine or device lowers it too, and it shows nobody's intent", plan.Reference.ID, looped)
		d.lastCure("None is needed. To read the figure, score a row of your own with the configuration that the other names.")
	}
	switch {
	case plan.LeastTop1 == 0 || d.row.State != Ended:
	case !ok:
		d.incomplete = true
		d.note(CodeFidelityLow, Error, fidelityPath+"/top1", "the spec asks for a fidelity of at least %g, and it is %s", plan.LeastTop1, f.Top1.Figure)
	case top1 < plan.LeastTop1:
		d.incomplete = true
		d.note(CodeFidelityLow, Error, fidelityPath+"/top1", "%s of the best tokens are the reference's, below the spec's least of %g", FormatValue(top1), plan.LeastTop1)
	}
}
