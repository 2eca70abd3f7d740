package energy

// Summary is a window known only by its totals, such as one that another tool
// published. Leave out what is not known: the rules that need it are skipped.
type Summary struct {
	// Source describes the sensor. Its Kind is enough.
	Source Source
	// Method is how the energy was obtained; the default is integrated power.
	Method Method
	// Seconds is the window's length.
	Seconds float64
	// WorkSeconds is the length of the work that its energy is charged to.
	WorkSeconds *float64
	// Samples counts the polls of one source.
	Samples *int
	// ValueChanges counts the polls that gave a new value. Without it, a
	// minimum equal to the peak shows that there were none.
	ValueChanges *int
	// MeanWatts, MinWatts and PeakWatts describe the power.
	MeanWatts, MinWatts, PeakWatts *float64

	// held is the longest that a trace shows the value standing still.
	held float64
	// renewed is true if the trace shows the sensor measuring all the while.
	renewed bool
}

// Check returns the summary's faults. Every window of a [Trace] passes through
// it too.
func (s Summary) Check(rules Rules) []Fault {
	faults := s.checkLength(rules)
	if s.WorkSeconds != nil {
		faults = append(faults, checkCover(s.Source.ID, s.Seconds, *s.WorkSeconds, rules)...)
	}
	faults = append(faults, s.checkStale(rules)...)
	return append(faults, s.checkRange(rules)...)
}

func (s Summary) checkLength(rules Rules) []Fault {
	if least := rules.least(s.Source); !(s.Seconds > 0 && s.Seconds >= least) {
		return []Fault{fault(WindowShort, s.Source.ID,
			"The window lasts %.4g s and this meter needs %.4g s; repeat the work until it is that long.", s.Seconds, least)}
	}
	if s.Samples != nil && *s.Samples < rules.LeastSamples {
		return []Fault{fault(WindowShort, s.Source.ID,
			"The window has %d samples and needs %d; lengthen it or poll more often.", *s.Samples, rules.LeastSamples)}
	}
	return nil
}

// checkStale is strict with a box, which repeats its last value for as long as
// it has no new one. A card may well be steady for a few seconds.
func (s Summary) checkStale(rules Rules) []Fault {
	still := s.MinWatts != nil && s.PeakWatts != nil && *s.MinWatts == *s.PeakWatts && s.Method != Counter
	if s.ValueChanges != nil {
		still = *s.ValueChanges == 0
	}
	still = still && (s.Samples == nil || *s.Samples > 1)
	held := s.held
	if still {
		held = max(held, s.Seconds)
	}
	if !s.renewed && (held > rules.hold(s.Source, s.Method) || still && s.Source.Kind == Box) {
		return []Fault{fault(SensorStale, s.Source.ID,
			"The sensor held one value for %.4g s, so nothing shows that it followed the load.", held)}
	}
	return nil
}

func (s Summary) checkRange(rules Rules) []Fault {
	switch {
	case s.MeanWatts == nil:
		return nil
	case rules.AgreeShare > 0 && s.Method == Counter && s.MinWatts != nil && s.PeakWatts != nil &&
		*s.MeanWatts >= *s.MinWatts-rules.IdleWatts && *s.MeanWatts <= *s.PeakWatts+rules.IdleWatts:
		return nil
	case s.PeakWatts != nil && *s.MeanWatts > *s.PeakWatts*(1+rules.PeakShare):
		return []Fault{fault(PeakBelowMean, s.Source.ID,
			"The peak of %.4g W is below the mean of %.4g W, so they do not describe the same thing.", *s.PeakWatts, *s.MeanWatts)}
	case s.MinWatts != nil && *s.MeanWatts < *s.MinWatts*(1-rules.PeakShare):
		return []Fault{fault(PeakBelowMean, s.Source.ID,
			"The minimum of %.4g W is above the mean of %.4g W, so they do not describe the same thing.", *s.MinWatts, *s.MeanWatts)}
	}
	return nil
}

func checkCover(source string, covered, work float64, rules Rules) []Fault {
	if covered >= work*(1-rules.UncoveredShare) {
		return nil
	}
	return []Fault{fault(WindowUncovered, source,
		"The window covers %.4g s of %.4g s of work, so its energy is not the work's.", covered, work)}
}

// CheckBox returns a fault if a box's mean power is below that of its cards.
func CheckBox(boxWatts, boardsWatts float64, rules Rules) []Fault {
	if boxWatts >= boardsWatts*(1-rules.BoxShare) {
		return nil
	}
	return []Fault{fault(BoxBelowBoards, "",
		"The whole machine reads %.4g W while its GPUs alone draw %.4g W; its meter lags, or does not feed this machine.", boxWatts, boardsWatts)}
}
