package row

import (
	"math"
	"slices"

	seeded "github.com/benchrow/benchrow/internal/prose"
)

// sound reports whether the alternatives can be the top of a distribution. An engine that gives them after sampling has only one.
func (a Alternatives) sound() bool {
	if len(a.IDs) < 2 || len(a.IDs) > TopAlternatives || len(a.Logprobs) != len(a.IDs) {
		return false
	}
	var mass float64
	for i, l := range a.Logprobs {
		if mass += math.Exp(float64(l)); i > 0 && l > a.Logprobs[i-1] || slices.Contains(a.IDs[:i], a.IDs[i]) {
			return false
		}
	}
	const rounding = 0.02 // of an engine that works in 16 bits
	return mass <= 1+rounding && a.Logprobs[1] > leastLogprob
}

// leastLogprob is far below what a softmax gives. Engines write such a number for a probability of zero.
const leastLogprob = -1000

// Rank gives a token's place among the alternatives, from 1, which equals share. It is
// one more than [TopAlternatives] if they lack the token, and 0 if they are of no use.
func (a Alternatives) Rank(id int32) int {
	switch at := slices.Index(a.IDs, id); {
	case !a.sound():
		return 0
	case at < 0:
		return TopAlternatives + 1
	default:
		return slices.Index(a.Logprobs, a.Logprobs[at]) + 1
	}
}

// rankOfBest gives the place of a sound reference's best token. Logits of 16 bits often tie, and any of the tied is the best.
func (a Alternatives) rankOfBest(reference Alternatives) int {
	rank := a.Rank(reference.IDs[0])
	for i := 1; i < len(reference.IDs) && reference.Logprobs[i] == reference.Logprobs[0]; i++ {
		rank = min(rank, a.Rank(reference.IDs[i]))
	}
	return rank
}

// divergence gives a lower bound of KL(p‖q), and the share of p that it rests on. All tokens
// that either side lacks are lumped into one, which by the log-sum inequality can only lower it.
func divergence(p, q Alternatives) (kl, covered float64) {
	restP, restQ := 1.0, 1.0
	for i, id := range p.IDs {
		if at := slices.Index(q.IDs, id); at >= 0 && min(p.Logprobs[i], q.Logprobs[at]) > leastLogprob {
			logP, logQ := float64(p.Logprobs[i]), float64(q.Logprobs[at])
			kl += float64(math.Exp(logP) * (logP - logQ)) // the conversion keeps a processor from fusing the two steps
			restP, restQ = restP-math.Exp(logP), restQ-math.Exp(logQ)
		}
	}
	// A remainder this small is lost in the rounding of the listed tokens.
	const rounding = 1e-5
	if restP > rounding {
		kl += float64(restP * math.Log(restP/max(restQ, rounding)))
	}
	return max(kl, 0), min(1-restP, 1)
}

// meanOver gives a sum over prompts for each of their positions.
func meanOver(prompts []PromptFidelity, part func(PromptFidelity) float64) float64 {
	sum, positions := 0.0, 0
	for _, p := range prompts {
		sum, positions = sum+part(p), positions+p.Positions
	}
	return sum / float64(positions)
}

func samePart(p PromptFidelity) float64 { return float64(p.Same) }
func klPart(p PromptFidelity) float64   { return p.KL }

// estimate gives a verified figure the interval that resampling whole prompts shows, since a prompt's positions are alike.
func estimate(f Figure, prompts []PromptFidelity, part func(PromptFidelity) float64) Estimate {
	const draws, leastPrompts = 2000, 3
	if f.Status != Verified || len(prompts) < leastPrompts {
		return Estimate{Figure: f}
	}
	random, means, sample := seeded.NewRandom("fidelity"), make([]float64, draws), make([]PromptFidelity, len(prompts))
	for i := range means {
		for n := range sample {
			sample[n] = prompts[random.Below(len(prompts))]
		}
		means[i] = meanOver(sample, part)
	}
	slices.Sort(means)
	return Estimate{f, &Interval{Low: means[draws/40], High: means[draws-1-draws/40], Confidence: confidence}}
}
