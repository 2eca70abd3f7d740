package row

import "github.com/benchrow/benchrow/identity"

// WorkloadSession is the workload of agent-like conversations. Its requests are the turns of [Row.Sessions].
const WorkloadSession Workload = "session"

// SessionPlan describes the sessions before they are run. They take turns: request n is turn n / sessions of session n % sessions.
type SessionPlan struct {
	// Generator is the version of their text.
	Generator string `json:"generator"`
	// Sessions counts them.
	Sessions int `json:"sessions"`
	// Turns counts the requests of each.
	Turns int `json:"turns"`
	// Depth is the nominal length of each opening, in tokens.
	Depth int `json:"depth"`
}

// Session is one agent-like conversation.
type Session struct {
	// Depth is the nominal length of its opening, in tokens.
	Depth int `json:"depth"`
	// Time sums the seconds from each turn's request to the end of its reply.
	Time Figure `json:"time"`
	// Reuse is the cached tokens of its turns over their reusable ones, from 0 to 1.
	Reuse Figure `json:"reuse"`
	// Turns are its requests, in order.
	Turns []Turn `json:"turns"`
}

// Turn is one request of a session.
type Turn struct {
	// Name says how its prompt differs from the one before: opening, append or edit.
	Name string `json:"name"`
	// PromptSHA256 is the digest of the untemplated message text.
	PromptSHA256 identity.Digest `json:"prompt_sha256,omitzero"`
	// PromptTokens is the engine's count of the templated prompt.
	PromptTokens *int `json:"prompt_tokens,omitempty"`
	// ReusableTokens counts those with which an earlier request of any session opened too, by the recount plus the template's measured tokens.
	ReusableTokens *int `json:"reusable_tokens,omitempty"`
	// CachedTokens is the engine's count of those that it did not compute again.
	CachedTokens *int `json:"cached_tokens,omitempty"`
	// OutputTokens is the engine's count of the output.
	OutputTokens *int `json:"output_tokens,omitempty"`
	// TTFT is the time from the request to the first chunk with output.
	TTFT Figure `json:"ttft"`
	// Decode is the rate of the output after that chunk.
	Decode Figure `json:"decode"`
	// Time is the time from the request to the end of the reply.
	Time Figure `json:"time"`
}

// totals gives the values of a session's figures, from its turns. No turn is credited with more than it could reuse.
func (s *Session) totals() (seconds, reuse float64) {
	cached, reusable := 0, 0
	for _, t := range s.Turns {
		took, _ := t.Time.Get()
		seconds += took
		if t.CachedTokens != nil && t.ReusableTokens != nil {
			cached, reusable = cached+min(max(*t.CachedTokens, 0), *t.ReusableTokens), reusable+*t.ReusableTokens
		}
	}
	return seconds, float64(cached) / float64(reusable)
}
