package row

import (
	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/tokenize"
)

// RulesVersion names today's rules, which [Derive] applies.
//
// Every released version stays derivable, so that its rows verify. A change that
// gives another row for the same journal is therefore made under a new version:
// raise this once between releases, add its defaults to defaultsOf, and guard the
// change with `d.rules >= N`. The rules include all that Derive calls: the pure
// functions of energy, residency, tokenize and identity, sandbox's Fence.Checks,
// and the intervals of golang.org/x/perf. Only the prose of an older version may
// be reworded, since verifying shows it from the derivation.
//
// testdata/rules.golden holds what today's rules say of the stored journals. After raising the
// version, write it again with `go test ./row -run TodaysRules -update`.
const RulesVersion = 2

// defaultsOf gives the default thresholds of a version of the rules. They are
// written out, since the evidence packages' own defaults are today's.
func defaultsOf(version int) Thresholds {
	t := Thresholds{
		OutputCount:       tokenize.Tolerance{Share: 0.03, Tokens: 4},
		PromptCount:       tokenize.Tolerance{Share: 0.02, Tokens: 8},
		TemplateTokens:    2048,
		CacheSlackTokens:  16,
		CacheRateFactor:   5,
		LeastDecodeTokens: 8,
		BurstShare:        0.5,
		ClockShort:        Margin{Share: 0.05, Seconds: 0.05},
		ClockLong:         Margin{Share: 0.25, Seconds: 0.1},
		LeastSpanShare:    0.5,
		LeastSpanSeconds:  0.02,
		Reload:            Margin{Share: 3, Seconds: 1},
		WholeShare:        0.9,
		OutsideCPUShare:   0.25,
		SwappedMiB:        64,
		OutlierShare:      0.2,
		ClockJumpSeconds:  2,
		LetterFloor:       1e-9,
		Energy: energy.Rules{
			LeastSeconds: 5, LeastRefreshes: 20, LeastSamples: 5,
			DoubtShare: 0.01, GapSeconds: 0.5, GapIntervals: 3, UncoveredShare: 0.01,
			StaleSeconds: 12, StallSeconds: 2, StaleRefreshes: 10,
			WrapFactor: 2, JumpWatts: 20000,
			LagSeconds: 1, DisagreeShare: 0.1, PeakShare: 0.1, BoxShare: 0.1,
			IdleShare: 0.1, IdleWatts: 3,
		},
	}
	return t.under(version)
}
