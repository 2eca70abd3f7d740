package compare

import (
	"errors"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// Comparison is the result of [Rows].
type Comparison struct {
	// Metric is what was compared.
	Metric Metric `json:"metric"`
	// LowerIsBetter is true for joules and times.
	LowerIsBetter bool `json:"lower_is_better"`
	// LeastEffect is the smallest change, as a share of the baseline, that is called better or worse.
	LeastEffect float64 `json:"least_effect"`
	// Sides are the rows, or the pools of rows, in the order given. The first is the baseline.
	Sides []Side `json:"sides"`
	// Differences lists what is not the same on all sides.
	Differences []Difference `json:"differences"`
	// Groups hold the figures.
	Groups []Group `json:"groups"`
	// Floors says, for fidelity, what each reference's own configuration scored against it.
	Floors []Floor `json:"floors,omitempty"`
	// Gate is the outcome of the regression gate, if one was set.
	Gate *Gate `json:"gate,omitempty"`
	// Notes says what else a reader should know, such as a row that gave no figure.
	Notes []string `json:"notes,omitempty"`
}

// Check reports why the comparison means nothing, whatever its figures: it has one side, or its sides were asked different things.
func (c *Comparison) Check() error {
	measured := func(s Side) bool {
		return c.has(func(e Entry) bool { return e.Side == s.Name && e.Outcome != NoFigure })
	}
	switch {
	case len(c.Sides) == 1 && len(c.Sides[0].Rows) > 1:
		return errors.New("all the rows are in one pool, so there is nothing to set it against; pool by something in which they differ")
	case len(c.Sides) == 1:
		return errors.New("these are all the same row; name another to set it against")
	case c.has(func(e Entry) bool { return e.Outcome == DifferentPrompts }):
		return errors.New("the rows were asked different prompts; run them again with --reference, or pass --allow-different-prompts")
	case c.Metric == Fidelity && !c.has(Entry.compared) && !slices.ContainsFunc(c.Sides, func(s Side) bool { return !measured(s) }):
		return errors.New("the rows have different fidelity references; run them with --fidelity-to one and the same row")
	case !c.has(Entry.compared) && !slices.ContainsFunc(c.Sides, func(s Side) bool { return !measured(s) }):
		return errors.New("the rows have no prompts in common; run them at the same depths or tasks, or pass --allow-different-prompts to pair equally many groups in order")
	}
	return nil
}

// Passed reports whether the comparison means something, two sides have verified figures, and the gate, if any, passed.
func (c *Comparison) Passed() bool {
	return c.Check() == nil && c.has(Entry.compared) && (c.Gate == nil || c.Gate.Passed)
}

func (c *Comparison) has(such func(Entry) bool) bool {
	return slices.ContainsFunc(c.Groups, func(g Group) bool { return slices.ContainsFunc(g.Entries, such) })
}

func (e Entry) compared() bool {
	return slices.Contains([]Outcome{Better, Worse, NoDifference, Undecided}, e.Outcome)
}

// Side is one row, or a pool of repeated rows.
type Side struct {
	// Name is unique among the sides.
	Name string `json:"name"`
	// Rows are the ids of its rows.
	Rows []string `json:"rows"`
	// Simulated is true if its engine or a card was a stand-in.
	Simulated bool `json:"simulated"`
	// Residency says where its model was.
	Residency residency.Verdict `json:"residency"`
}

// Difference is one way in which the sides differ.
type Difference struct {
	// Name says what differs, such as "model digest".
	Name string `json:"name"`
	// Values has one entry for each side.
	Values []string `json:"values"`
}

// Group holds the figures of one workload at one depth, of one task, or of one kind of energy window.
type Group struct {
	// Name names it, such as "ladder 4096".
	Name string `json:"name"`
	// Clock is the clock that its figures are on: benchrow, or none.
	Clock string `json:"clock"`
	// LowerIsBetter is the comparison's, but for fidelity, whose groups differ in it.
	LowerIsBetter bool `json:"lower_is_better"`
	// Entries has one entry for each side that has the group.
	Entries []Entry `json:"entries"`
}

// Outcome says how a side stands against the baseline.
type Outcome string

// The outcomes.
const (
	Baseline         Outcome = "baseline"          // It is the first side with verified figures in the group.
	Better           Outcome = "better"            // There are enough runs, significance and the least effect.
	Worse            Outcome = "worse"             // The same, in the other direction.
	NoDifference     Outcome = "no-difference"     // There are enough runs, but no significance or too small an effect.
	Undecided        Outcome = "undecided"         // There are too few runs, only one side is simulated, the launches were disturbed, a capacity is only a lower bound, or two rows claim to be one.
	NoFigure         Outcome = "no-figure"         // The side has no verified figure.
	DifferentPrompts Outcome = "different-prompts" // It was asked other prompts than the baseline, and was not compared.
)

// Entry is one side's figures in a group, and how they stand against the baseline's.
type Entry struct {
	// Side is the side's name.
	Side string `json:"side"`
	// Prompts names the prompt set.
	Prompts string `json:"prompts"`
	// Summary describes the side's verified figures. For accuracy it counts items, and its value is their mean.
	Summary row.Summary `json:"summary"`
	// Outcome says how the side stands.
	Outcome Outcome `json:"outcome"`
	// Reason says why it is neither better nor worse.
	Reason string `json:"reason,omitempty"`
	// Ratio is the side's value over the baseline's, also where lower is better.
	Ratio *float64 `json:"ratio,omitempty"`
	// RatioInterval bounds the ratio. No side is better or worse while it holds 1.
	RatioInterval *row.Interval `json:"ratio_interval,omitempty"`
	// P is the chance of so clear a difference between sides that do not differ.
	P *float64 `json:"p,omitempty"`
	// Same is true if the sides are shown to be the same: the ratio's whole interval lies within the least effect, or for fidelity within the floor.
	Same bool `json:"same"`
	// Basis says what the test counted, and so how far the outcome holds.
	Basis Basis `json:"basis,omitempty"`
	// Launches counts the side's rows that have a verified figure.
	Launches int `json:"launches"`
	// Pairs counts the pairs of launches, if they were compared in pairs.
	Pairs int `json:"pairs,omitempty"`
	// Disturbed says why the launches allow no verdict, such as a busy host.
	Disturbed string `json:"disturbed,omitempty"`
	// Needs says what would decide it, if the side is not better, worse or the same.
	Needs string `json:"needs,omitempty"`
	// Flips counts the answers that changed, for accuracy.
	Flips *Flips `json:"flips,omitempty"`
	// Quality says what the better of the two lost in quality, or that this was not measured. It is absent if both ran the same weights and cache, and neither has a score.
	Quality string `json:"quality,omitempty"`

	noLoss        bool // its fidelity is shown to be no worse
	enough        bool // the gate may take its ratio
	baseUnbounded bool // but the true one may be any lower
}

// Basis says what a test counted.
type Basis string

// The bases of a test.
const (
	ByPairs    Basis = "pairs"           // Launches that were run in turns, pair by pair.
	ByLaunches Basis = "launches"        // Launches that were not run in turns, so that a change of the machine looks like an effect.
	ByRuns     Basis = "within-launches" // The runs of one launch a side. The outcome holds within those launches only.
	ByItems    Basis = "items"           // A task's items, or the prompts of a fidelity reference.
)

// Verdict gives the outcome in words, with how far it holds.
func (e Entry) Verdict() string {
	text := strings.ReplaceAll(string(e.Outcome), "-", " ")
	switch {
	case e.Same:
		text = "the same"
	case e.Outcome == NoDifference:
		text = "no difference shown"
	}
	text += scope(e)
	if e.Reason != "" {
		text += ": " + e.Reason
	}
	return text
}

// scope ends a claim that rests on some entries with the limit of the weakest.
func scope(entries ...Entry) string {
	on := func(basis Basis) bool {
		return slices.ContainsFunc(entries, func(e Entry) bool { return e.decided() && e.Basis == basis })
	}
	switch {
	case on(ByRuns):
		return ", within these launches only"
	case on(ByLaunches):
		return ", but not launched in turns"
	}
	return ""
}

func (e Entry) decided() bool { return e.Same || e.Outcome == Better || e.Outcome == Worse }

// Gate is the outcome of a regression gate.
type Gate struct {
	// FailBelow is the least share of the baseline's performance that passes.
	FailBelow float64 `json:"fail_below"`
	// Passed is true if every side was shown to reach it, in every group of the baseline.
	Passed bool `json:"passed"`
	// Failures says what fell short, and what could not be shown.
	Failures []string `json:"failures,omitempty"`
	// Doubts says what keeps the gate's result from being shown: a missing figure, a disturbed launch,
	// or an interval that holds FailBelow. It is empty if some side is shown to fall short.
	Doubts []string `json:"doubts,omitempty"`
}
