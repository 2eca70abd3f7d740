package energy

import "math"

// measurement is one source's window with the working behind it.
type measurement struct {
	Figures
	estimate
	// power is nil unless the source was read inside the span.
	power series
}

// measure takes the counter if it holds up, and otherwise sampled power.
func (k *track) measure(span Span, rules Rules) measurement {
	from, to, seconds := span.From.Seconds(), span.To.Seconds(), span.Seconds()
	var m measurement
	m.Samples, m.UnreadablePolls = len(k.readable.within(from, to)), len(k.failed.within(from, to))
	summary := Summary{Source: k.Source, Seconds: seconds, Samples: &m.Samples}
	short := summary.checkLength(rules)
	switch {
	case len(k.readable) == 0 && k.problem != "":
		return m.failed(fault(NoMeter, k.ID, "The source was never readable: %.200q.", k.problem))
	case len(k.readable) == 0:
		return m.failed(fault(NoMeter, k.ID, "The source was never read."))
	case m.Samples == 0 && seconds > 0 && seconds >= rules.least(k.Source):
		return m.failed(fault(WindowUncovered, k.ID, "The meter gave no sample inside the window (%d unreadable polls).", m.UnreadablePolls))
	case m.Samples == 0 || seconds == 0 || to <= from:
		return m.failed(fault(WindowShort, k.ID, "The window of %.4g s is too short to sample; this meter needs %.4g s.", seconds, rules.least(k.Source)))
	}

	var integrated estimate
	hasWatts := len(k.watts.within(from-k.averaging(), to)) > 0
	slow := k // as its power reading refreshes
	if hasWatts {
		m.RefreshSeconds = k.measuredRefresh(from, to, rules)
		slow = k.at(m.RefreshSeconds)
		m.power, integrated = k.watts, slow.integrate(from, to, rules)
	}
	counter, counts := k.unwrap(from, to, rules)
	if counts {
		if !hasWatts {
			m.power = k.rates(counter)
		}
		m.estimate = k.difference(counter, m.power, from, to, rules)
		// A counter that could not be read at an edge gives way to power. One
		// that stands still does not: the power is likely to be frozen too.
		lost := m.missed > rules.DoubtShare*m.joules && hasWatts && integrated.missed < m.missed/2
		counts = !lost
	}
	if len(k.counter) > 0 {
		summary.Method = Counter
		summary.held = k.counter.longestHold(from, to, min(seconds/2, rules.gap(k.Source)))
		counts = counts || summary.held > rules.hold(k.Source, Counter)
	}
	values := k.counter
	switch {
	case counts:
		m.Method = Counter
	case hasWatts:
		m.Method, m.estimate, values = Integrated, integrated, k.watts
		m.coarse += slow.lateness(from, to, rules)
		summary.Source = slow.Source
		if k.Estimate {
			m.Method = Estimated
		}
		summary.held = k.watts.longestHold(from, to, min(seconds/2, rules.hold(k.Source, m.Method)))
	case short != nil:
		return m.failed(short...)
	default:
		return m.failed(fault(WindowUncovered, k.ID, "The counter was reset or jumped inside the window, and there is no power reading to use instead."))
	}
	m.ValueChanges, m.MedianChangeSeconds = values.changes(from, to)
	if m.power != nil {
		low, high := m.power.extremes(from, to)
		m.MinWatts, m.PeakWatts = &low, &high
	}

	// Each check below means something only if those before it passed.
	summary.Method, summary.ValueChanges = m.Method, &m.ValueChanges
	summary.renewed = !counts && k.renewedThroughout(from, to, rules)
	faults := summary.Check(rules)
	if faults == nil {
		faults = k.checkDoubt(m, rules)
	}
	var disputed float64
	if faults == nil && counts && hasWatts {
		faults = k.checkAgreement(m.estimate, integrated, from, to, rules)
		if c, ok := k.compare(counter, slow, from, to, rules); ok && faults == nil {
			faults, disputed = k.checkLoss(c, rules), c.doubt(seconds)
			if c.apart > c.slack && c.beyond(rules.AgreeShare, 0, rules) {
				m.DisagreeShare = c.apart / c.joules
			}
		}
		if integrated.missed <= rules.DoubtShare*integrated.joules+k.averaging()**m.PeakWatts {
			m.IntegratedJoules = &integrated.joules
			summary.MeanWatts, summary.MinWatts, summary.PeakWatts = new(m.joules/seconds), m.MinWatts, m.PeakWatts
		}
		if faults == nil {
			faults = summary.Check(rules)
		}
	}
	if faults = append(faults, k.checkLimit(m, from, to, rules)...); faults == nil {
		m.setJoules(m.joules, m.doubt()+disputed, seconds)
	}
	m.Figures = m.with(faults...)
	return m
}

func (m measurement) failed(faults ...Fault) measurement {
	m.Figures = m.with(faults...)
	return m
}

func (k *track) checkDoubt(m measurement, rules Rules) []Fault {
	switch {
	case m.joules > 0 && m.doubt() <= rules.DoubtShare*m.joules:
		return nil
	case m.joules <= 0:
		return []Fault{fault(SensorStale, k.ID, "The sensor shows no energy at all, which no running device draws.")}
	case m.missed > m.coarse:
		return []Fault{fault(WindowUncovered, k.ID,
			"Gaps in the samples leave %.3g%% of the energy in doubt, above the limit of %.3g%% (%d unreadable polls).",
			100*m.doubt()/m.joules, 100*rules.DoubtShare, m.UnreadablePolls)}
	default:
		return []Fault{fault(WindowShort, k.ID,
			"The power changes between polls enough to leave %.3g%% of the energy in doubt, above the limit of %.3g%%; lengthen the window.",
			100*m.doubt()/m.joules, 100*rules.DoubtShare)}
	}
}

// checkAgreement allows for what honest hardware does: power that trails a
// step by half its averaging period, and a counter that is a refresh behind.
func (k *track) checkAgreement(counted, integrated estimate, from, to float64, rules Rules) []Fault {
	low, high := k.watts.extremes(from-rules.LagSeconds, to)
	allowed := rules.DisagreeShare*max(counted.joules, integrated.joules) +
		(high-low)*rules.LagSeconds/2 + high*k.refresh() + counted.doubt() + integrated.doubt()
	if rules.AgreeShare > 0 {
		allowed = max(allowed, rules.IdleWatts*(to-from)) // an idle card's two readings lie a few watts apart
	}
	if math.Abs(counted.joules-integrated.joules) <= allowed {
		return nil
	}
	return []Fault{fault(MetersDisagree, k.ID,
		"The counter gives %.4g J/s and sampled power gives %.4g W; one of them is wrong.",
		counted.joules/(to-from), integrated.joules/(to-from))}
}

// checkLoss is stricter with a counter that reads low, since that is how counters fail.
func (k *track) checkLoss(c comparison, rules Rules) []Fault {
	if !c.low || rules.LossShare <= 0 || !c.beyond(rules.LossShare, c.slack, rules) {
		return nil
	}
	return []Fault{fault(MetersDisagree, k.ID,
		"The counter is %.0f%% below sampled power of %.4g W. It loses energy when it is read often, so stop any other monitor of the GPU.",
		100*c.apart/c.joules, c.joules/c.seconds)}
}
