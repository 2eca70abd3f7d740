package row

import (
	"cmp"
	"fmt"

	"github.com/benchrow/benchrow/energy"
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
	LeastDecodeTokens int `json:"least_decode_tokens"`
	// BurstShare is the share of a stream's mean gap within which chunks count as having arrived with the first.
	BurstShare float64 `json:"burst_share"`
	// ClockShort is how much shorter the stream may be than the engine's decode time.
	ClockShort Margin `json:"clock_short"`
	// ClockLong is how much longer it may be.
	ClockLong Margin `json:"clock_long"`
	// LeastSpanShare is the least share of the engine's time for a token that the stream must take, however short both are.
	LeastSpanShare float64 `json:"least_span_share"`
	// LeastSpanSeconds is the least time that the stream must take if the engine gives no decode time.
	LeastSpanSeconds float64 `json:"least_span_s"`
	// Reload is how much longer than at the warm-up the engine's load time may be before the model is taken to have been loaded again.
	Reload Margin `json:"reload"`
	// WholeShare is the least share of the expected GPU bytes that the engine's processes must hold.
	WholeShare float64 `json:"whole_share"`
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
	BacklogShare float64 `json:"backlog_share,omitempty"`
	// DrainShare is the same for a steady stream, in which a slower drain shows.
	DrainShare float64 `json:"drain_share,omitempty"`
	// UntimedShare is the most of a reply's tokens that a decode may leave out as delayed.
	UntimedShare float64 `json:"untimed_share,omitempty"`
	// HiccupSeconds is the longest delay that a busy system's scheduler causes by itself.
	HiccupSeconds float64 `json:"hiccup_s,omitempty"`
	// LoopShare is the share of an output that may repeat itself, or copy a generated prompt, before it is a loop.
	LoopShare float64 `json:"loop_share,omitempty"`
	// ShortShare is the share of its limit below which a reply is pointed out as short.
	ShortShare float64 `json:"short_share,omitempty"`
	// DriftShare is the change from the first run to the last from which a clear trend is pointed out.
	DriftShare float64 `json:"drift_share,omitempty"`
	// SharedRateFactor is how many times as fast as fresh prompts one that opens like an earlier one may be read before it is taken for cached.
	SharedRateFactor float64 `json:"shared_rate_factor,omitempty"`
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
func DefaultThresholds() Thresholds { return defaultsOf(RulesVersion) }

// FirstThresholds returns the defaults of version 1 of the rules, which no release changes.
// What must name a spec alike in every release, as a sweep's ids do, starts from them.
func FirstThresholds() Thresholds { return defaultsOf(1) }

// A laterLimit is a threshold that the first rules did not have.
type laterLimit struct {
	name     string
	value    *float64
	standard float64
	floor    bool // a lower value is the looser one
}

func (t *Thresholds) later() []laterLimit {
	return []laterLimit{
		{"decode_share", &t.DecodeShare, 0.03, false},
		{"ttft_share", &t.TTFTShare, 0.1, false},
		{"ttft_s", &t.TTFTSeconds, 0.03, false},
		{"overhead_s", &t.OverheadSeconds, 0.25, false},
		{"backlog_share", &t.BacklogShare, 0.5, true},
		{"drain_share", &t.DrainShare, 0.95, true},
		{"untimed_share", &t.UntimedShare, 0.25, false},
		{"hiccup_s", &t.HiccupSeconds, 0.025, false},
		{"loop_share", &t.LoopShare, 0.1, false},
		{"short_share", &t.ShortShare, 0.75, true},
		{"drift_share", &t.DriftShare, 0.05, false},
		{"shared_rate_factor", &t.SharedRateFactor, 3, false},
	}
}

// under gives the thresholds that a version of the rules applies: one that a
// journal is too old to hold, or that a program left at zero, has its default.
func (t Thresholds) under(version int) Thresholds {
	def := defaultsOf(version)
	for i, l := range def.later() {
		value := t.later()[i].value
		*value = cmp.Or(*value, *l.value)
	}
	return t
}

// looser describes each threshold that lets more pass than a version's default does.
func (t Thresholds) looser(version int) []string {
	def := defaultsOf(version)
	var out []string
	note := func(loose bool, name string, got, want float64) {
		if loose {
			out = append(out, fmt.Sprintf("%s is %g, against a default of %g", name, got, want))
		}
	}
	atMost := func(name string, got, want float64) { note(got > want, name, got, want) }
	atLeast := func(name string, got, want float64) { note(got < want, name, got, want) }

	atMost("output_count.share", t.OutputCount.Share, def.OutputCount.Share)
	atMost("output_count.tokens", float64(t.OutputCount.Tokens), float64(def.OutputCount.Tokens))
	atMost("prompt_count.share", t.PromptCount.Share, def.PromptCount.Share)
	atMost("prompt_count.tokens", float64(t.PromptCount.Tokens), float64(def.PromptCount.Tokens))
	atMost("template_tokens", float64(t.TemplateTokens), float64(def.TemplateTokens))
	atMost("cache_slack_tokens", float64(t.CacheSlackTokens), float64(def.CacheSlackTokens))
	atMost("cache_rate_factor", t.CacheRateFactor, def.CacheRateFactor)
	atLeast("least_decode_tokens", float64(t.LeastDecodeTokens), float64(def.LeastDecodeTokens))
	atLeast("burst_share", t.BurstShare, def.BurstShare)
	atMost("clock_short.share", t.ClockShort.Share, def.ClockShort.Share)
	atMost("clock_short.plus_s", t.ClockShort.Seconds, def.ClockShort.Seconds)
	atMost("clock_long.share", t.ClockLong.Share, def.ClockLong.Share)
	atMost("clock_long.plus_s", t.ClockLong.Seconds, def.ClockLong.Seconds)
	atLeast("least_span_share", t.LeastSpanShare, def.LeastSpanShare)
	atLeast("least_span_s", t.LeastSpanSeconds, def.LeastSpanSeconds)
	atMost("reload.share", t.Reload.Share, def.Reload.Share)
	atMost("reload.plus_s", t.Reload.Seconds, def.Reload.Seconds)
	atLeast("whole_share", t.WholeShare, def.WholeShare)
	atMost("outside_cpu_share", t.OutsideCPUShare, def.OutsideCPUShare)
	atMost("swapped_mib", t.SwappedMiB, def.SwappedMiB)
	atMost("outlier_share", t.OutlierShare, def.OutlierShare)
	atMost("clock_jump_s", t.ClockJumpSeconds, def.ClockJumpSeconds)
	atMost("letter_floor", t.LetterFloor, def.LetterFloor)
	for i, l := range t.later() {
		if want := *def.later()[i].value; l.floor {
			atLeast(l.name, *l.value, want)
		} else {
			atMost(l.name, *l.value, want)
		}
	}
	for _, l := range t.Energy.LooserThan(def.Energy) {
		note(true, "energy."+l.Name, l.Value, l.Default)
	}
	return out
}
