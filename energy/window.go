package energy

import (
	"cmp"
	"fmt"
	"slices"
)

// Status says whether a figure stands.
type Status string

// The statuses.
const (
	// Verified means that the figure stands.
	Verified Status = "verified"
	// Withheld means that there is too little evidence.
	Withheld Status = "withheld"
	// Void means that there is contrary evidence.
	Void Status = "void"
	// Unavailable means that there is no instrument.
	Unavailable Status = "unavailable"
)

// Method is how joules were obtained.
type Method string

// The methods, from the best to the weakest.
const (
	// Counter is the difference of the source's energy counter.
	Counter Method = "counter"
	// Integrated is the integral of sampled power.
	Integrated Method = "integrated power"
	// Estimated is the integral of a power that was itself worked out.
	Estimated Method = "estimate"
)

// Code names a kind of fault.
type Code string

// The faults.
const (
	// WindowShort means that the window is too short for its meter.
	WindowShort Code = "window-short"
	// WindowUncovered means that samples or the window miss part of the work.
	WindowUncovered Code = "window-uncovered"
	// SensorStale means that the sensor stopped taking new values.
	SensorStale Code = "sensor-stale"
	// PeakBelowMean means that the mean lies outside the sampled range.
	PeakBelowMean Code = "peak-below-mean"
	// BoxBelowBoards means that a box reads less than the cards in it.
	BoxBelowBoards Code = "box-below-boards"
	// IdleUnsettled means that the draw moved during an idle window.
	IdleUnsettled Code = "idle-unsettled"
	// MetersDisagree means that a counter and sampled power differ.
	MetersDisagree Code = "meters-disagree"
	// PowerImplausible means that the sensor reads what its device cannot draw.
	PowerImplausible Code = "power-implausible"
	// WindowPaused means that too much of the window lies between its pieces of work.
	WindowPaused Code = "window-paused"
	// NoMeter means that no instrument measured what was asked for.
	NoMeter Code = "no-meter"
)

// Status returns the status of a figure that has this fault.
func (c Code) Status() Status {
	switch c {
	case PeakBelowMean, BoxBelowBoards, MetersDisagree, PowerImplausible:
		return Void
	case NoMeter:
		return Unavailable
	default:
		return Withheld
	}
}

// Fault is one reason why a figure does not stand.
type Fault struct {
	// Code is the kind of fault.
	Code Code `json:"code"`
	// Source is the ID of the source at fault, if it is one source.
	Source string `json:"source,omitempty"`
	// Message is a sentence with the evidence.
	Message string `json:"message"`
}

func fault(code Code, source, format string, args ...any) Fault {
	return Fault{code, source, fmt.Sprintf(format, args...)}
}

// Figures is what was measured over a window, for one source or for a sum.
type Figures struct {
	// Status says whether the joules and the mean stand.
	Status Status `json:"status"`
	// Faults says why they do not. The first fault decides the status.
	Faults []Fault `json:"faults,omitempty"`
	// Method is how the joules were obtained; for a sum, its weakest method.
	Method Method `json:"method,omitempty"`
	// Joules is the gross energy. Only verified figures have it.
	Joules *float64 `json:"joules,omitempty"`
	// DoubtJoules is how much of that depends on what happened between polls, on a late sensor,
	// and on whether the counter or the power is right. It leaves out the sensor's gain.
	DoubtJoules *float64 `json:"doubt_joules,omitempty"`
	// IntegratedJoules is integrated power, beside a verified counter figure.
	IntegratedJoules *float64 `json:"integrated_joules,omitempty"`
	// MeanWatts is the joules over the window's length.
	MeanWatts *float64 `json:"mean_watts,omitempty"`
	// MinWatts is the lowest power seen, and never above the mean.
	MinWatts *float64 `json:"min_watts,omitempty"`
	// PeakWatts is the highest power seen, and never below the mean. For a sum
	// it is the peak of the summed power.
	PeakWatts *float64 `json:"peak_watts,omitempty"`
	// Samples counts the readable polls inside the window.
	Samples int `json:"samples"`
	// UnreadablePolls counts the polls inside the window that gave no value.
	UnreadablePolls int `json:"unreadable_polls"`
	// ValueChanges counts the polls at which the method's value was new.
	ValueChanges int `json:"value_changes"`
	// MedianChangeSeconds is the median time between those polls; for a sum,
	// that of its slowest source.
	MedianChangeSeconds *float64 `json:"median_s_between_changes,omitempty"`
	// RefreshSeconds is the time between the power's new values, if that is longer than its source declares.
	RefreshSeconds float64 `json:"refresh_s,omitempty"`
	// DisagreeShare is how far the counter lies from sampled power, if that is beyond [Rules.AgreeShare].
	DisagreeShare float64 `json:"disagree_share,omitempty"`
}

// SourceWindow is one source's part of a window.
type SourceWindow struct {
	// Source is the ID of the source.
	Source string `json:"source"`
	Figures
}

// Window is the energy of some sources over a span. Its own figures are their
// sum, which stands only if every one of them does.
type Window struct {
	// Span is the time measured.
	Span Span `json:"span"`
	// Seconds is the span's length.
	Seconds float64 `json:"seconds"`
	// BusyShare is the share of the span in which work was running.
	BusyShare *float64 `json:"busy_share,omitempty"`
	// PauseJoules is the part of the joules that is put down to pauses between the pieces of work.
	PauseJoules float64 `json:"pause_joules,omitempty"`
	Figures
	// Sources holds each source's figures.
	Sources []SourceWindow `json:"sources,omitempty"`
}

// String gives the window's energy, or why it has none.
func (w Window) String() string {
	if w.Status == Verified && w.Joules != nil && w.MeanWatts != nil {
		return fmt.Sprintf("%.1f J in %.2f s, at %.1f W, by %s", *w.Joules, w.Seconds, *w.MeanWatts, w.Method)
	}
	text := string(w.Status)
	for _, f := range w.Faults {
		text += "; " + f.Message
	}
	return text
}

// Has reports whether one of the faults has the code.
func (f Figures) Has(code Code) bool {
	return slices.ContainsFunc(f.Faults, func(x Fault) bool { return x.Code == code })
}

// with adds faults, sets the status, and removes what no longer stands.
func (f Figures) with(faults ...Fault) Figures {
	f.Faults = slices.Concat(f.Faults, faults)
	if len(f.Faults) == 0 {
		f.Status = Verified
		return f
	}
	gravest := []Status{Void, Unavailable, Withheld}
	slices.SortStableFunc(f.Faults, func(a, b Fault) int {
		return slices.Index(gravest, a.Code.Status()) - slices.Index(gravest, b.Code.Status())
	})
	f.Status = f.Faults[0].Code.Status()
	f.Joules, f.DoubtJoules, f.IntegratedJoules, f.MeanWatts = nil, nil, nil, nil
	return f
}

// with adds faults of the whole window, which bring down each source too.
func (w Window) with(faults ...Fault) Window {
	w.Figures = w.Figures.with(faults...)
	w.Sources = slices.Clone(w.Sources)
	for i := range w.Sources {
		w.Sources[i].Figures = w.Sources[i].with(faults...)
	}
	return w
}

// setJoules stores an energy with its mean. The true range holds the mean, so
// a sampled range that falls short of it is widened.
func (f *Figures) setJoules(joules, doubt, seconds float64) {
	mean := joules / seconds
	f.Joules, f.DoubtJoules, f.MeanWatts = &joules, &doubt, &mean
	if f.MinWatts != nil && f.PeakWatts != nil {
		f.MinWatts, f.PeakWatts = new(min(*f.MinWatts, mean)), new(max(*f.PeakWatts, mean))
	}
}

// Covering returns the window with its busy share, given when the work ran.
// It is withheld if the work reaches outside it.
func (w Window) Covering(work []Span, rules Rules) Window {
	inside, all := w.Span.busy(work)
	if w.Seconds > 0 {
		w.BusyShare = new(min(inside/w.Seconds, 1))
	}
	return w.with(checkCover("", inside, all, rules)...)
}

// WithoutPauses returns a window that knows its busy share with the energy of its pauses set apart, at the idle draw
// if that is known, or the lowest seen. No sensor resolves a short pause, whose draw may be as high as the mean,
// so the window is withheld if that leaves too much open. Pauses within [Rules.UncoveredShare] stay in.
func (w Window) WithoutPauses(idleWatts *float64, rules Rules) Window {
	if rules.PauseShare <= 0 || w.BusyShare == nil || w.Joules == nil || w.MinWatts == nil || *w.BusyShare <= 0 || 1-*w.BusyShare <= rules.UncoveredShare {
		return w
	}
	share, floor := 1-*w.BusyShare, min(*w.MinWatts, *cmp.Or(idleWatts, w.MinWatts))
	if share*(*w.MeanWatts-floor) > max(rules.PauseShare, rules.DoubtShare)**w.MeanWatts {
		return w.with(fault(WindowPaused, "", "No work ran for %.0f%% of the window, and what was drawn then cannot be told from the work's energy.", 100*share))
	}
	w.PauseJoules = share * w.Seconds * floor
	return w
}

// AgainstBoards returns a box's window, void if it reads less than the cards
// in it drew over the same span. It needs both to be verified to tell.
func (w Window) AgainstBoards(boards Window, rules Rules) Window {
	if w.MeanWatts == nil || boards.MeanWatts == nil {
		return w
	}
	return w.with(CheckBox(*w.MeanWatts, *boards.MeanWatts, rules)...)
}

// Net returns the window's joules above the idle window's mean power. It
// reports false unless both are verified and have the same sources.
func (w Window) Net(idle Window) (joules float64, ok bool) {
	same := slices.EqualFunc(w.Sources, idle.Sources, func(a, b SourceWindow) bool { return a.Source == b.Source })
	if !same || w.Joules == nil || idle.MeanWatts == nil {
		return 0, false
	}
	return NetJoules(*w.Joules, w.Seconds, *idle.MeanWatts), true
}

// NetJoules returns gross energy less what idling would have taken in the same
// time. It is negative if the work drew less than the idle did.
func NetJoules(joules, seconds, idleWatts float64) float64 {
	return joules - idleWatts*seconds
}
