package row

import (
	"cmp"
	"slices"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row/workload"
)

// Task summarises one scored task.
type Task struct {
	// Name names the task.
	Name string `json:"name"`
	// Generator is the version of a generated check; absent for a file.
	Generator string `json:"generator,omitempty"`
	// SHA256 is the digest of its file.
	SHA256 identity.Digest `json:"sha256,omitzero"`
	// ItemsSHA256 covers the items that were asked, however the file spells them.
	ItemsSHA256 identity.Digest `json:"items_sha256,omitzero"`
	// N counts the items.
	N int `json:"n"`
	// Reached counts those that got a whole reply.
	Reached int `json:"reached"`
	// Labelled counts those that have a right answer.
	Labelled int `json:"labelled"`
	// Correct counts those answered rightly; absent unless the accuracy is verified.
	Correct *int `json:"correct,omitempty"`
	// Unparsed counts replies without a letter, or without the number or text that was asked for. They count as wrong, and stay out of calibration.
	Unparsed int `json:"unparsed"`
	// Refused counts items that the engine or the thinking budget left without an answer. They count as wrong.
	Refused int `json:"refused"`
	// RefusedByReason divides them.
	RefusedByReason []Refusals `json:"refused_by_reason,omitempty"`
	// Errors counts requests that failed. With any, the accuracy is not verified.
	Errors int `json:"errors"`
	// Accuracy is the correct items over the labelled ones.
	Accuracy Figure `json:"accuracy"`
	// AccuracyInterval is Wilson's score interval.
	AccuracyInterval *Interval `json:"accuracy_interval,omitempty"`
	// Parts divide the verified accuracy of a generated check.
	Parts []Part `json:"parts,omitempty"`
	// Calibrated counts the labelled, parsed items that have probabilities.
	Calibrated int `json:"calibrated"`
	// Brier is the squared error of the probabilities, summed over options and averaged over the calibrated items.
	Brier Figure `json:"brier"`
	// CalibrationError is the expected calibration error: the bins' gaps, weighted by their items.
	CalibrationError Figure `json:"calibration_error"`
	// Reliability has ten bins of the chosen letter's probability.
	Reliability []Bin `json:"reliability,omitempty"`
	// FlooredRows counts items in which a letter was outside the engine's top list.
	FlooredRows int `json:"floored_rows"`
	// FlooredLetters counts those letters; each got the threshold letter_floor.
	FlooredLetters int `json:"floored_letters"`
	// PromptTokens is the engine's count over all items.
	PromptTokens int `json:"prompt_tokens"`
	// OutputTokens is the engine's count over all items.
	OutputTokens int `json:"output_tokens"`
	// Time summarises the seconds from each request to the end of its reply.
	Time Summary `json:"time"`
	// JoulesPerDecision is the gross energy of the serving cards over the items.
	JoulesPerDecision Figure `json:"joules_per_decision"`
	// NetJoulesPerDecision is the same, less their idle draw with the model resident.
	NetJoulesPerDecision Figure `json:"net_joules_per_decision"`
	// Decisions has one entry for each item that was asked.
	Decisions []Decision `json:"decisions,omitempty"`
}

// Refusals counts the items refused for one reason.
type Refusals struct {
	// Reason is "think-budget", or "http-" and a status.
	Reason string `json:"reason"`
	// Count counts them.
	Count int `json:"count"`
}

// Bin is one tenth of the range of probabilities.
type Bin struct {
	// Low is its lower edge, which belongs to it.
	Low float64 `json:"lo"`
	// High is its upper edge, which belongs only to the last bin.
	High float64 `json:"hi"`
	// N counts its items.
	N int `json:"n"`
	// Correct counts those answered rightly.
	Correct int `json:"correct"`
	// SumP sums their probabilities.
	SumP float64 `json:"sum_p"`
	// MeanP is their mean probability.
	MeanP *float64 `json:"mean_p,omitempty"`
	// Accuracy is the share answered rightly.
	Accuracy *float64 `json:"accuracy,omitempty"`
	// Gap is the mean probability less the accuracy.
	Gap *float64 `json:"gap,omitempty"`
}

// Outcome says what became of one item. It is an open set.
type Outcome string

// The outcomes of an item.
const (
	OutcomeAnswered Outcome = "answered"
	OutcomeUnparsed Outcome = "unparsed"
	OutcomeRefused  Outcome = "refused"
	OutcomeError    Outcome = "error"
)

// Decision is what the model made of one item.
type Decision struct {
	Item
	// Outcome says what became of it.
	Outcome Outcome `json:"outcome"`
	// Letter is the model's answer.
	Letter string `json:"letter,omitempty"`
	// Value is its answer to an item that has a kind, in the spelling of the right one.
	Value string `json:"value,omitempty"`
	// Failed is the first step at which its tool calls are wrong.
	Failed workload.Step `json:"failed,omitempty"`
	// Probabilities has one entry for each option; they add up to 1.
	Probabilities []float64 `json:"probabilities,omitempty"`
}

// Right reports whether the model gave a right answer.
func (d Decision) Right() bool {
	return d.Outcome == OutcomeAnswered && slices.Contains(d.Accepted(), cmp.Or(d.Letter, d.Value))
}
