package residency

import (
	"context"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/internal/plain"
)

// Verdict says where a model is.
type Verdict string

// The verdicts.
const (
	// Whole means all of it is on the cards that may hold it.
	Whole Verdict = "whole"
	// Partial means some of it is on a card, and some is not where it should be.
	Partial Verdict = "partial"
	// CPU means none of it is on a card.
	CPU Verdict = "cpu"
	// Unknown means the evidence is missing, or contradicts itself.
	Unknown Verdict = "unknown"
)

const (
	// DefaultLeastShare is the share of the expected bytes that a whole model's
	// processes must hold. Engines keep a little, such as embeddings, on the host.
	DefaultLeastShare = 0.9
	// DefaultContextBytes is the most memory on one card that is put down to a
	// bare GPU context.
	DefaultContextBytes = 768 * mib
)

// Claim is what an engine says of its own residency. The zero Claim means that
// there was no engine to ask.
type Claim struct {
	// Verdict is the engine's account: unknown if it was asked and gave none.
	Verdict Verdict `json:"verdict,omitempty"`
	// GPUBytes is what the engine says it put on the cards.
	GPUBytes *int64 `json:"gpu_bytes,omitempty"`
	// TotalBytes is what the engine says the loaded model takes in all.
	TotalBytes *int64 `json:"total_bytes,omitempty"`
	// Detail says where the claim comes from.
	Detail string `json:"detail,omitempty"`
}

// Evidence is everything that [Judge] weighs.
type Evidence struct {
	// Before was taken before loading. It serves only for the boards' growth, so
	// it may be missing, or already hold the model.
	Before Snapshot `json:"before"`
	// After was taken with the model loaded.
	After Snapshot `json:"after"`
	// PIDs lists the engine's processes.
	PIDs []int `json:"pids,omitempty"`
	// Cards lists the UUIDs of the cards that may hold the model; empty means any.
	Cards []string `json:"cards,omitempty"`
	// ExpectedBytes is what a whole model puts on the cards: usually its weights.
	ExpectedBytes int64 `json:"expected_bytes"`
	// Claim is what the engine says.
	Claim Claim `json:"claim"`
	// LeastShare is the share of ExpectedBytes that must be held; 0 means 0.9.
	LeastShare float64 `json:"least_share,omitempty"`
	// ContextBytes is the most on one card that may be a bare GPU context;
	// 0 means 768 MiB.
	ContextBytes int64 `json:"context_bytes,omitempty"`
}

// Judgement is a verdict with the figures behind it.
type Judgement struct {
	// Verdict says where the model is.
	Verdict Verdict `json:"verdict"`
	// Reason says why.
	Reason string `json:"reason"`
	// OwnBytes is what the engine's processes hold on the allowed cards.
	OwnBytes *int64 `json:"own_bytes,omitempty"`
	// Cards has the figures of every card.
	Cards []CardUse `json:"cards,omitempty"`
	// Mismatch says what the engine holds on cards that were not allowed. It is
	// empty if it holds nothing there.
	Mismatch string `json:"mismatch,omitempty"`
	// Simulated means that the evidence came from a stand-in.
	Simulated bool `json:"simulated,omitempty"`
}

// CardUse is what an engine took of one card.
type CardUse struct {
	// UUID identifies the card.
	UUID string `json:"uuid"`
	// Allowed means that the card may hold the model.
	Allowed bool `json:"allowed"`
	// OwnBytes is what the engine's processes hold on it.
	OwnBytes *int64 `json:"own_bytes,omitempty"`
	// BoardGrowthBytes is the change in its used memory, whoever caused it.
	BoardGrowthBytes *int64 `json:"board_growth_bytes,omitempty"`
}

// JudgePIDs reads the driver and judges, from that alone, whether some
// processes hold a model of expectedBytes on any cards. A driver that fails
// gives Unknown, with the failure as the reason.
func JudgePIDs(ctx context.Context, driver Driver, expectedBytes int64, pids ...int) Judgement {
	return Judge(Evidence{After: Read(ctx, driver), PIDs: pids, ExpectedBytes: expectedBytes})
}

// Judge joins the memory that the driver attributes to the engine's processes
// with the engine's claim. Whole always needs the driver, and the engine's
// agreement if there is an engine to ask. An engine that admits to less is
// believed unless the driver contradicts it. Board totals never make a model
// whole.
func Judge(e Evidence) Judgement { return latest.Judge(e) }

// Judge does what the function [Judge] does, under this version of the rules.
func (r Rules) Judge(e Evidence) Judgement {
	if !(e.LeastShare > 0) {
		e.LeastShare = DefaultLeastShare
	}
	if e.ContextBytes <= 0 {
		e.ContextBytes = DefaultContextBytes
	}
	t := r.attribute(e)
	j := Judgement{Cards: t.cards, Mismatch: t.mismatch, Simulated: e.Before.Simulated || e.After.Simulated}
	if t.blind != "" {
		j.Verdict, j.Reason = judgeBlind(e, t.blind)
	} else {
		j.OwnBytes = &t.allowed
		j.Verdict, j.Reason = judgeSeen(e, t)
	}
	if j.Mismatch != "" {
		j.Reason += "; " + j.Mismatch
	}
	if e.Claim.Detail != "" {
		j.Reason += " (engine: " + e.Claim.Detail + ")"
	}
	return j
}

// verdict is the claim as far as its own figures bear it out.
func (c Claim) verdict() Verdict {
	if c == (Claim{}) {
		return ""
	}
	if !slices.Contains([]Verdict{Whole, Partial, CPU}, c.Verdict) {
		return Unknown
	}
	if c.Verdict == Whole && c.GPUBytes != nil && c.TotalBytes != nil && *c.GPUBytes < *c.TotalBytes {
		return Partial
	}
	return c.Verdict
}

// judgeBlind decides when the driver cannot say what the processes hold.
func judgeBlind(e Evidence, why string) (Verdict, string) {
	switch claim := e.Claim.verdict(); {
	case claim == Partial:
		return Partial, "the engine says that part of the model is not on a GPU; " + why
	case claim == CPU && (e.After.NoGPU() || len(e.After.Cards) > 0 && len(e.PIDs) > 0):
		return CPU, "the engine says that the model is on the CPU; " + why
	case claim == CPU:
		return Unknown, "the engine says that the model is on the CPU, which cannot be checked: " + why
	case claim == Whole && whyTooFew(e) != "":
		return Partial, "the engine says that the model is on a GPU, but " + whyTooFew(e) + "; " + why
	case claim == Whole:
		return Unknown, "the engine says that the model is on a GPU, which cannot be checked: " + why
	}
	return Unknown, why
}

// judgeSeen decides when the driver's account of the processes is complete.
func judgeSeen(e Evidence, t tally) (Verdict, string) {
	claim := e.Claim.verdict()
	least := e.LeastShare * float64(e.ExpectedBytes)
	all := add(t.allowed, t.stray)
	contexts := mul(e.ContextBytes, t.holders)
	holds := "the engine's processes hold " + plain.Bytes(t.allowed)
	if len(e.Cards) > 0 {
		holds += " on the chosen GPUs"
	}
	if e.ExpectedBytes > 0 {
		holds += fmt.Sprintf(", %.0f%% of the %s expected", 100*float64(t.allowed)/float64(e.ExpectedBytes), plain.Bytes(e.ExpectedBytes))
	}

	switch {
	case t.holders == 0 && (claim == Whole || claim == Partial):
		return Unknown, "the engine says that the model is on a GPU, but its processes hold nothing on any GPU that can be read"
	case t.holders == 0:
		if claim == Unknown {
			return Unknown, "the engine's processes hold nothing on any GPU that can be read, and the engine does not say where the model is"
		}
		return CPU, "the engine's processes hold nothing on any GPU"
	case claim == CPU && e.ExpectedBytes > 0 && float64(all-contexts) >= least:
		return Unknown, "the engine says that the model is on the CPU, yet its processes hold " + plain.Bytes(all) + " of GPU memory, enough for all of it"
	case claim == CPU:
		return CPU, "the engine says that the model is on the CPU; its " + plain.Bytes(all) + " of GPU memory is put down to a context and buffers"
	case claim == Partial:
		return Partial, "the engine says that part of the model is not on a GPU; " + holds
	case e.ExpectedBytes <= 0:
		return Unknown, holds + ", but the size of the model was not given"
	case whySpilled(e, t.allowed) != "":
		return Partial, holds + ", and " + whySpilled(e, t.allowed)
	case float64(all) < least && all <= contexts && all < e.ExpectedBytes/4:
		return CPU, holds + ", no more than a GPU context takes"
	case float64(t.allowed) < least:
		return Partial, fmt.Sprintf("%s; whole needs %g%%", holds, float64(int(e.LeastShare*1000+0.5))/10)
	case t.mismatch != "":
		return Partial, holds
	case claim == Unknown:
		return Unknown, holds + ", but the engine gives no evidence that all of the model is there"
	case claim == Whole:
		return Whole, holds + ", and the engine agrees"
	case all <= contexts:
		return Unknown, holds + ", but a GPU context alone can take that much, and there is no engine's word"
	}
	return Whole, holds
}
