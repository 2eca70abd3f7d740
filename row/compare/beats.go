package compare

// beats reports whether a is shown to be better than b in something, and to be
// no worse in anything that b has a figure for. What is in doubt beats nothing.
func (k *ranking) beats(a, b *pool) bool {
	if a.typical.Simulated != b.typical.Simulated || !k.servesAsWell(a, b) {
		return false
	}
	gains, timed := false, false
	for _, m := range []Metric{Decode, Prefill, Throughput, Energy} {
		for _, theirs := range b.of(m) {
			if !theirs.verified() || m == Energy && theirs.group != k.energy || m == Throughput && !theirs.ofStreams() {
				continue
			}
			ours := a.in(m, theirs.group)
			if !ours.verified() {
				return false
			}
			e := k.against(theirs, ours)
			if !k.noWorse(e, m) {
				return false
			}
			gains, timed = gains || e.Outcome == Better, true
		}
	}
	// Sizes hardly move between launches, so they are taken as they are.
	for _, of := range []func(*pool) Measure{
		(*pool).size, func(p *pool) Measure { return p.in(RAM, peak).measure("") }, func(p *pool) Measure { return p.in(VRAM, peak).measure("") },
	} {
		theirs, has := of(b).Get()
		ours, known := of(a).Get()
		if has && (!known || ours > theirs*(1+k.leastEffect)) {
			return false
		}
		gains = gains || has && ours < theirs*(1-k.leastEffect)
	}
	q := k.quality(a, b)
	return timed && q.kept && (gains || q.gained)
}

// noWorse reports whether an entry's interval rules out a loss of the least effect.
func (j judge) noWorse(e Entry, m Metric) bool {
	in := e.RatioInterval
	switch {
	case e.Outcome == Better:
		return true
	case e.Outcome != NoDifference || e.Disturbed != "" || in == nil:
		return false
	case m.lowerIsBetter():
		return in.High < 1+j.leastEffect
	}
	return in.Low > 1-j.leastEffect
}
