package row

import (
	"fmt"

	"github.com/benchrow/benchrow/identity"
)

// WorkloadFidelity asks the prompts along whose replies models are led. Its requests enter no figure of speed.
const WorkloadFidelity Workload = "fidelity"

// TopAlternatives is how many of the likeliest tokens are kept for each position: the most that Ollama and vLLM give.
const TopAlternatives = 20

// FidelityMode says what a row does about fidelity. It is an open set.
type FidelityMode string

// The modes.
const (
	FidelityRecord    FidelityMode = "record"    // The row records a reference.
	FidelityReference FidelityMode = "reference" // It is led along a recorded reference.
	FidelityOutputs   FidelityMode = "outputs"   // It is led along the outputs of a row that recorded none.
)

// Fidelity says how far a configuration departs from another, when both are given the same tokens.
type Fidelity struct {
	// Mode says what the row did.
	Mode FidelityMode `json:"mode"`
	// Reference is the row that it is scored against, or itself if it is the reference.
	Reference FidelitySource `json:"reference"`
	// Recorded is true if this row holds a whole reference, with alternatives.
	Recorded bool `json:"recorded,omitempty"`
	// Top1 is the share of the scored positions at which both have the same best token.
	Top1 Estimate `json:"top1"`
	// KL is a lower bound of the mean KL divergence from the reference: tokens that either side does not list are lumped.
	KL Estimate `json:"kl"`
	// FirstDivergence is the median number of tokens before the first that differs, or of all tokens where none does.
	FirstDivergence Figure `json:"first_divergence"`
	// Positions counts the reference's tokens.
	Positions int `json:"positions"`
	// Scored counts those for which both sides gave alternatives.
	Scored int `json:"scored"`
	// BestMissing counts the scored ones at which the reference's best token was not among this row's alternatives.
	BestMissing int `json:"best_missing,omitempty"`
	// Covered is the mean share of the reference's probability in the tokens that both sides list.
	Covered *float64 `json:"covered,omitempty"`
	// Prompts divides verified figures by prompt.
	Prompts []PromptFidelity `json:"prompts,omitempty"`
}

// FidelitySource names what a row is scored against.
type FidelitySource struct {
	// ID names that row.
	ID string `json:"id"`
	// SHA256 covers its tokens and their alternatives, or else its outputs. Only scores with the same digest compare.
	SHA256 identity.Digest `json:"sha256,omitzero"`
}

// Estimate is a figure with its interval.
type Estimate struct {
	Figure
	// Interval comes from resampling whole prompts; absent for fewer than three.
	Interval *Interval `json:"interval,omitempty"`
}

// String gives a verified value with its interval.
func (e Estimate) String() string {
	if in := e.Interval; in != nil {
		return fmt.Sprintf("%s (%s-%s)", e.Figure, FormatValue(in.Low), FormatValue(in.High))
	}
	return e.Figure.String()
}

// PromptFidelity is one prompt's part in the figures.
type PromptFidelity struct {
	// Name names the prompt.
	Name string `json:"name"`
	// Positions counts its scored positions.
	Positions int `json:"positions"`
	// Same counts those with the same best token.
	Same int `json:"same"`
	// KL sums their divergences, in nats.
	KL float64 `json:"kl"`
}

// FidelityPlan describes the leading before it is done.
type FidelityPlan struct {
	// Mode says what the row is to do.
	Mode FidelityMode `json:"mode"`
	// Generator is the version of a reference's prompts.
	Generator string `json:"generator,omitempty"`
	// Reference is what the row is scored against.
	Reference FidelitySource `json:"reference,omitzero"`
	// Prompts counts the replies to be led along.
	Prompts int `json:"prompts"`
	// Looped counts the outputs that were left out because they loop.
	Looped int `json:"looped,omitempty"`
	// LeastTop1 is the share of equal best tokens below which the row is not valid.
	LeastTop1 float64 `json:"least_top1,omitempty"`
}

// Alternatives are the likeliest tokens at one position, the best first. It is empty if the engine could not be asked there.
type Alternatives struct {
	// IDs are the tokens.
	IDs []int32 `json:"ids,omitempty"`
	// Logprobs are their natural log probabilities, before any sampling.
	Logprobs []float32 `json:"logprobs,omitempty"`
}

// Trace is a reference for one prompt: a greedy reply, with the alternatives to each of its tokens.
type Trace struct {
	// PromptSHA256 covers the ids of the templated prompt.
	PromptSHA256 identity.Digest `json:"prompt_sha256"`
	// SpellingSHA256 covers the text of every id here, so that another vocabulary shows.
	SpellingSHA256 identity.Digest `json:"spelling_sha256"`
	// IDs are the reply's tokens.
	IDs []int32 `json:"ids"`
	// Top has an entry for each.
	Top []Alternatives `json:"top"`
}

// Led is what an engine made of one reply that it was led along.
type Led struct {
	// Name names the prompt.
	Name string `json:"name"`
	// Prompt is the templated prompt of a reference that is being recorded.
	Prompt string `json:"prompt,omitempty"`
	// Trace is the reference: this row's own, or a copy of the one that it is scored against.
	Trace *Trace `json:"trace,omitempty"`
	// Top has this engine's alternatives at each of the trace's tokens.
	Top []Alternatives `json:"top,omitempty"`
	// Ranks stands for both along another row's output, whose text it does not give away: for each token its place among
	// the alternatives from 1, or one more than they have places, or 0 if the engine could not be asked.
	Ranks []int `json:"ranks,omitempty"`
	// Agreed counts the tokens with which the own reply of an engine that cannot be led opens as the other does.
	Agreed *int `json:"agreed,omitempty"`
	// OtherTemplate is true if the two rows' chat templates make different prompts of it, where that matters.
	OtherTemplate bool `json:"other_template,omitempty"`
}

// traceDigest covers the references among what was led.
func traceDigest(all []Led) identity.Digest {
	var text []byte
	for _, led := range all {
		if led.Trace != nil {
			text = fmt.Appendln(text, led.Trace.PromptSHA256, led.Trace.SpellingSHA256, led.Trace.IDs, led.Trace.Top)
		}
	}
	return identity.Sum(text)
}
