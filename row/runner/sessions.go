package runner

import (
	"cmp"
	"fmt"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

const (
	usualTurns  = 6
	maxSessions = 64
	maxTurns    = 256
)

// fillSessions lets either of the two keys ask for sessions.
func (s *Spec) fillSessions() {
	if s.Sessions != 0 || s.Turns != 0 {
		s.Sessions, s.Turns = cmp.Or(s.Sessions, 1), cmp.Or(s.Turns, usualTurns)
	}
}

func (s *Spec) checkSessions(reject func(bool, string, ...any)) {
	if s.Sessions == 0 {
		return
	}
	reject(s.Sessions < 1 || s.Sessions > maxSessions, "sessions is %d; it must be from 1 to %d", s.Sessions, maxSessions)
	reject(s.Turns < 2 || s.Turns > maxTurns, "turns is %d; it must be from 2 to %d", s.Turns, maxTurns)
	// Each turn is journalled with its whole history.
	turns := float64(s.Turns)
	tokens := float64(s.Sessions) * turns * float64(s.Depths[0]) * (1 + turns/16)
	reject(tokens*leastBytesPerToken > maxPromptBytes || float64(s.Sessions)*turns > maxRuns,
		"%d sessions of %d turns from %d tokens on are too much for one row; lower sessions, turns or the first of depths", s.Sessions, s.Turns, s.Depths[0])
}

func (w *work) sessions() ([]Workload, error) {
	n := w.spec.Sessions
	if n == 0 {
		return nil, nil
	}
	w.sessionPlan = &row.SessionPlan{Generator: workload.SessionGenerator, Sessions: n, Turns: w.spec.Turns, Depth: w.spec.Depths[0]}
	all := Workload{Kind: row.WorkloadSession}
	for i, p := range workload.Sessions(n, w.spec.Turns, w.spec.Depths[0], w.salt) {
		all.Planned = append(all.Planned, []Job{{Prompt: p, MaxTokens: w.spec.MaxTokens, Think: w.spec.Think, Reuse: true,
			label: fmt.Sprintf("turn %d of session %d", i/n+1, i%n+1)}})
	}
	return []Workload{all}, nil
}
