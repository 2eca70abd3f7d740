package row

import (
	"cmp"
	"fmt"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/limits"
	"github.com/benchrow/benchrow/tokenize"
)

// Thresholds are the limits that the rules apply. To change one, start from
// [DefaultThresholds]; one set looser than its default is always a warning.
// One that may be absent from JSON has its default when it is zero.
type Thresholds struct {
	// OutputCount is how far the engine's count of the output may lie from the recount.
	OutputCount tokenize.Tolerance `json:"output_count"`
	// PromptCount is how far its count of the prompt may lie from the recount plus the template.
	PromptCount tokenize.Tolerance `json:"prompt_count"`
	// TemplateTokens is the most that a chat template may add to a prompt.
	TemplateTokens int `json:"template_tokens"`
	// CacheSlackTokens is how many prompt tokens beyond the template's a cache may serve.
	CacheSlackTokens int `json:"cache_slack_tokens"`
	// CacheRateFactor is the multiple of its depth's median above which a prefill is taken for cached, if the engine does not say.
	CacheRateFactor float64 `json:"cache_rate_factor"`
	// LeastDecodeTokens is the shortest output that gives a decode rate.
	LeastDecodeTokens int `json:"least_decode_tokens" limit:"floor"`
	// BurstShare is the share of a stream's mean gap within which chunks count as having arrived with the first.
	BurstShare float64 `json:"burst_share" limit:"floor"`
	// ClockShort is how much shorter the stream may be than the engine's decode time.
	ClockShort Margin `json:"clock_short"`
	// ClockLong is how much longer it may be.
	ClockLong Margin `json:"clock_long"`
	// LeastSpanShare is the least share of the engine's time for a token that the stream must take, however short both are.
	LeastSpanShare float64 `json:"least_span_share" limit:"floor"`
	// LeastSpanSeconds is the least time that the stream must take if the engine gives no decode time.
	LeastSpanSeconds float64 `json:"least_span_s" limit:"floor"`
	// Reload is how much longer than at the warm-up the engine's load time may be before the model is taken to have been loaded again.
	Reload Margin `json:"reload"`
	// WholeShare is the least share of the expected GPU bytes that the engine's processes must hold.
	WholeShare float64 `json:"whole_share" limit:"floor"`
	// OutsideCPUShare is the share of the machine's CPU time above which other work is a warning.
	OutsideCPUShare float64 `json:"outside_cpu_share"`
	// SwappedMiB is the swap traffic in a workload above which it is a warning.
	SwappedMiB float64 `json:"swapped_mib"`
	// OutlierShare is how far from the median a run must lie, at least, to be pointed out.
	OutlierShare float64 `json:"outlier_share"`
	// ClockJumpSeconds is the step of the wall clock above which it is a warning.
	ClockJumpSeconds float64 `json:"clock_jump_s"`
	// LetterFloor is the probability given to a letter that is not in the engine's top list.
	LetterFloor float64 `json:"letter_floor"`
	// DecodeShare is how far a verified decode may lie from the pace at which the tokens left the engine.
	DecodeShare float64 `json:"decode_share,omitempty"`
	// TTFTShare is the share by which a lone stream's first chunk may be late.
	TTFTShare float64 `json:"ttft_share,omitempty"`
	// TTFTSeconds is the same limit in seconds; the larger one holds.
	TTFTSeconds float64 `json:"ttft_s,omitempty"`
	// OverheadSeconds is how much longer than twice its own account a launched engine may take to its first chunk.
	OverheadSeconds float64 `json:"overhead_s,omitempty"`
	// BacklogShare is the share of their usual time within which tokens are taken for a backlog.
	BacklogShare float64 `json:"backlog_share,omitempty" limit:"floor"`
	// DrainShare is the same for a steady stream, in which a slower drain shows.
	DrainShare float64 `json:"drain_share,omitempty" limit:"floor"`
	// UntimedShare is the most of a reply's tokens that a decode may leave out as delayed.
	UntimedShare float64 `json:"untimed_share,omitempty"`
	// HiccupSeconds is the longest delay that a busy system's scheduler causes by itself.
	HiccupSeconds float64 `json:"hiccup_s,omitempty"`
	// FastRate is the tokens a second above which an engine outruns the scheduler, so that its stream comes in lumps.
	FastRate float64 `json:"fast_rate,omitempty" limit:"floor"`
	// ReserveShare is the share of the limits on decode and TTFT that is kept in hand, since delays are estimated.
	ReserveShare float64 `json:"reserve_share,omitempty" limit:"floor"`
	// LoopShare is the share of an output that may repeat itself, or copy a generated prompt, before it is a loop.
	LoopShare float64 `json:"loop_share,omitempty"`
	// ShortShare is the share of its limit below which a reply is pointed out as short.
	ShortShare float64 `json:"short_share,omitempty" limit:"floor"`
	// DriftShare is the change from the first run to the last from which a clear trend is pointed out.
	DriftShare float64 `json:"drift_share,omitempty"`
	// SharedRateFactor is how many times as fast as fresh prompts one that opens like an earlier one may be read before it is taken for cached.
	SharedRateFactor float64 `json:"shared_rate_factor,omitempty"`
	// RiseShare is how far above idle a card that is not seen to hold the model must draw, to count as serving.
	RiseShare float64 `json:"rise_share,omitempty" limit:"floor"`
	// BehindShare is the share of a load's requests that benchrow itself may send or read late.
	BehindShare float64 `json:"behind_share,omitempty"`
	// SaturatedShare is the share of a rate's duration by which its replies may end late before it is saturated.
	SaturatedShare float64 `json:"saturated_share,omitempty"`
	// Energy holds the limits of energy windows.
	Energy energy.Rules `json:"energy"`
}

// Margin is a share of a time, plus a fixed allowance.
type Margin struct {
	// Share is the share.
	Share float64 `json:"share"`
	// Seconds is the allowance.
	Seconds float64 `json:"plus_s"`
}

func (m Margin) of(seconds float64) float64 { return m.Share*seconds + m.Seconds }

// DefaultThresholds returns the thresholds that apply unless a spec sets others.
//
// Why they are what they are:
//
//   - output_count: a model need not spell its text as the tokenizer would.
//   - prompt_count: builds of a tokenizer differ a little, and a template joins the text at its
//     edges.
//   - template_tokens: some templates hold a long system prompt.
//   - cache_slack_tokens: fresh prompts share the template's first tokens.
//   - cache_rate_factor: fresh prompts reach 2.5 times their depth's median, and full cache hits
//     mostly 9 times or more.
//   - shared_rate_factor: above that 2.5, and lower than cache_rate_factor since the shared opening
//     is evidence too.
//   - loop_share: a small trained model's natural answers repeat up to 0.04 of their stretches, and
//     its loops from 0.11.
//   - short_share: a shorter reply is other work than was asked.
//   - overhead_s: templating and tokenizing are not in an engine's times.
//   - clock_short: a busy machine delays the first chunk.
//   - clock_long: Ollama's own time is up to 17% short.
//   - least_span_share: in a very short decode, the 50 ms of clock_short would excuse anything.
//   - least_span_s: a buffered stream arrives within less.
//   - drift_share: a smaller trend is below the least effect of a comparison.
//   - saturated_share: it is the backlog that a rate a tenth above the capacity leaves.
//
// Two have a second use. untimed_share also bounds the share of a reply's time for which it may
// stand still without the engine's times to vouch for it. outlier_share is also the share of TTFT
// from which an engine's load time is pointed out.
func DefaultThresholds() Thresholds { return defaultsOf(RulesVersion) }

// FirstThresholds returns the defaults of version 1 of the rules, which no release changes.
// What must name a spec alike in every release, as a sweep's ids do, starts from them.
func FirstThresholds() Thresholds { return defaultsOf(1) }

// under gives the thresholds that a version of the rules applies: one that a
// journal is too old to hold, or that a program left at zero, has its default.
func (t Thresholds) under(version int) Thresholds {
	if version >= 2 {
		t.DecodeShare = cmp.Or(t.DecodeShare, 0.03)
		t.TTFTShare = cmp.Or(t.TTFTShare, 0.1)
		t.TTFTSeconds = cmp.Or(t.TTFTSeconds, 0.03)
		t.OverheadSeconds = cmp.Or(t.OverheadSeconds, 0.25)
		t.BacklogShare = cmp.Or(t.BacklogShare, 0.5)
		t.DrainShare = cmp.Or(t.DrainShare, 0.95)
		t.UntimedShare = cmp.Or(t.UntimedShare, 0.25)
		t.HiccupSeconds = cmp.Or(t.HiccupSeconds, 0.025)
		t.FastRate = cmp.Or(t.FastRate, 450)
		t.ReserveShare = cmp.Or(t.ReserveShare, 0.2)
		t.LoopShare = cmp.Or(t.LoopShare, 0.1)
		t.ShortShare = cmp.Or(t.ShortShare, 0.75)
		t.DriftShare = cmp.Or(t.DriftShare, 0.05)
		t.SharedRateFactor = cmp.Or(t.SharedRateFactor, 3)
		t.RiseShare = cmp.Or(t.RiseShare, 0.25)
		t.BehindShare = cmp.Or(t.BehindShare, 0.02)
		t.SaturatedShare = cmp.Or(t.SaturatedShare, 0.1)
		t.Energy = t.Energy.Or(energy.Rules{LagRefreshes: 2, AgreeShare: 0.03, LossShare: 0.04, LimitShare: 0.35, SpikeFactor: 2, PauseShare: 0.05})
	}
	return t
}

// looser describes each threshold that lets more pass than a version's default does.
func (t Thresholds) looser(version int) []string {
	return each.Map(limits.Looser(t, defaultsOf(version)), func(l limits.Limit) string {
		return fmt.Sprintf("%s is %g, against a default of %g", l.Name, l.Value, l.Default)
	})
}
