package row

import "fmt"

// CeilingSpec says how fast a machine could possibly decode. Without it, there is
// a ceiling only for a model that is whole on cards whose driver gives their bandwidth.
type CeilingSpec struct {
	// RoundsPerSecond is the most decoding rounds that fit into a second.
	RoundsPerSecond float64 `json:"rounds_per_s,omitempty"`
	// BandwidthGBPerSecond is that of the memory which holds the model, all cards together or else the host's; default: the driver's figure.
	BandwidthGBPerSecond float64 `json:"bandwidth_gb_per_s,omitempty"`
	// WindowTokens is the most tokens that a round can yield; default: the engine's figure, or 1 without drafts.
	WindowTokens int `json:"window_tokens,omitempty"`
}

// Ceiling is a physical limit on decode rates. A rate above it is void.
type Ceiling struct {
	// RoundsPerSecond is the most decoding rounds that fit into a second.
	RoundsPerSecond float64 `json:"rounds_per_s"`
	// WindowTokens is the most tokens that a round can yield; absent if unknown.
	WindowTokens int `json:"window_tokens,omitempty"`
	// UncountedDrafts is true if the engine may speculate without saying so. A run without a count of drafts then has no ceiling.
	UncountedDrafts bool `json:"uncounted_drafts,omitempty"`
	// Source says where the number of rounds came from.
	Source string `json:"source"`
}

// Limits are one run's two ceilings.
type Limits struct {
	// TokensPerRound is generated / (generated - accepted drafts); absent where that is undefined.
	TokensPerRound *float64 `json:"tokens_per_round,omitempty"`
	// RoundCeiling is the tokens per round times the ceiling's rounds.
	RoundCeiling *float64 `json:"round_ceiling_tok_s,omitempty"`
	// WindowCeiling is the window times the ceiling's rounds.
	WindowCeiling *float64 `json:"window_ceiling_tok_s,omitempty"`
}

// Limits gives the ceilings of a run that generated so many tokens. accepted
// counts its accepted drafts, and is nil if the engine reports none. The zero
// Ceiling gives the tokens per round alone.
func (c Ceiling) Limits(generated int, accepted *int) Limits {
	var l Limits
	// Accepted drafts include those cut off by the end of the reply, so they
	// can equal or exceed what was generated.
	if accepted != nil && *accepted >= 0 && generated > *accepted {
		l.TokensPerRound = new(float64(generated) / float64(generated-*accepted))
	}
	if c.RoundsPerSecond <= 0 || c.RoundsPerSecond > 1e12 {
		return l
	}
	if l.TokensPerRound != nil {
		l.RoundCeiling = new(*l.TokensPerRound * c.RoundsPerSecond)
	}
	switch {
	case c.WindowTokens > 0:
		l.WindowCeiling = new(float64(c.WindowTokens) * c.RoundsPerSecond)
	case accepted == nil && !c.UncountedDrafts:
		l.WindowCeiling = new(c.RoundsPerSecond)
	}
	return l
}

// Exceeded reports whether a rate in tokens per second is above a ceiling,
// and says which in a sentence.
func (l Limits) Exceeded(rate float64) (why string, above bool) {
	switch {
	case l.WindowCeiling != nil && rate > *l.WindowCeiling:
		return fmt.Sprintf("%s tok/s is above the window's ceiling of %s tok/s", FormatValue(rate), FormatValue(*l.WindowCeiling)), true
	case l.RoundCeiling != nil && rate > *l.RoundCeiling:
		return fmt.Sprintf("%s tok/s is above the ceiling of %s tok/s for this run's tokens per round", FormatValue(rate), FormatValue(*l.RoundCeiling)), true
	}
	return "", false
}
