package row

import "slices"

// speculated reports whether the engine counted drafts in any run. It may give no count for a reply in which it found nothing to draft.
func (r *Row) speculated() bool {
	return slices.ContainsFunc(r.Counted(), func(run Run) bool { return run.Drafts != nil && run.Drafts.Offered > 0 })
}

// countDrafts says how speculation fared in the runs whose rate stands, which leaves out replies that loop.
func (g *Group) countDrafts(runs []*Run, speculated bool) {
	if !speculated || g.Decode.Status == Unavailable {
		return
	}
	var tokens, rounds, offered, accepted float64
	var impossible, undrafted bar
	for _, r := range runs {
		if r.Decode.Status != Verified || r.OutputTokens == nil {
			continue
		}
		var drafts Drafts
		if r.Drafts != nil {
			drafts = *r.Drafts
		}
		if drafts.Accepted < 0 || drafts.Accepted > drafts.Offered {
			impossible = withheld(CodeCountUnverified)
		}
		// Accepted drafts include those that the end of the reply cut off.
		tokens, rounds = tokens+float64(*r.OutputTokens), rounds+float64(max(*r.OutputTokens-drafts.Accepted, 1))
		offered, accepted = offered+float64(drafts.Offered), accepted+float64(drafts.Accepted)
	}
	if offered == 0 && tokens > 0 {
		undrafted = unavailable(CodeNotMeasured)
	}
	g.TokensPerRound = new(figure(tokens/rounds, Ratio, g.Decode.bar(), impossible))
	g.Acceptance = new(figure(accepted/offered, Ratio, g.Decode.bar(), impossible, undrafted))
}

// uncountedDrafts withholds a group's figures of speculation if an engine that drafts in every reply gave no count for one.
func (d *deriver) uncountedDrafts(g *Group, runs []*Run, path string) {
	uncounted := func(r *Run) bool { return r.Decode.Status == Verified && r.Drafts == nil }
	if g.TokensPerRound == nil || g.TokensPerRound.Status != Verified || !d.drafted(&Request{}) || !slices.ContainsFunc(runs, uncounted) {
		return
	}
	g.withholdDrafts()
	d.note(CodeCountUnverified, Warning, path+"/tokens_per_round", "%s: the engine speculates, but gave no count of drafts for some runs", g.Name())
	d.lastCure("Let benchrow launch the engine, and ask one request at a time; the rates do not rest on this count.")
}

func (g *Group) withholdDrafts() {
	g.TokensPerRound, g.Acceptance = new(figure(0, Ratio, withheld(CodeCountUnverified))), new(figure(0, Ratio, withheld(CodeCountUnverified)))
}

// rememberedDrafts warns that a server may know a domain's replies from an earlier row, since no salt changes what they ask.
func (d *deriver) rememberedDrafts(g *Group, path string) {
	if d.attached() && g.Workload.Traits().Natural && g.Acceptance != nil && g.Acceptance.Status == Verified {
		d.note(CodePromptRepeated, Warning, path, "%s: if the server has answered these prompts before, an n-gram drafter may remember its replies", g.Name())
		d.lastCure("Restart the server before each row with --domains, or let benchrow launch it.")
	}
}
