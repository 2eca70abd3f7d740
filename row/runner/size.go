package runner

import (
	"slices"
	"time"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

// Size is roughly how much work a row is.
type Size struct {
	// PromptTokens are those that the engine reads, and OutputTokens those that it writes.
	PromptTokens, OutputTokens int
	// Offered is how long traffic lasts, and Metered the least that the energy windows take if there is a meter.
	Offered, Metered time.Duration
}

// Size estimates a checked spec's work from nominal lengths, without making a prompt. own is what [Spec.ReadOwnFiles] gave.
func (s Spec) Size(own OwnFiles) (size Size) {
	const itemTokens, domainTokens, toolTokens, bytesPerToken, windowSeconds = 300, 300, 800, 4, 5
	s = s.withDefaults()
	add := func(requests, prompt, output int) {
		size.PromptTokens, size.OutputTokens = size.PromptTokens+requests*prompt, size.OutputTokens+requests*output
	}
	answer := answerTokens
	if s.Think {
		answer += s.ThinkBudget / 2
	}
	limited := func(n int) int {
		if s.Limit > 0 {
			return min(n, s.Limit)
		}
		return n
	}
	add(1, min(slices.Max(s.Depths), batchTokens), warmUpTokens)
	for _, depth := range s.Depths {
		if !s.NoLadder && s.Prompts == "" {
			add(s.Repeats, depth, s.MaxTokens)
		}
		if slices.Contains(s.Checks, workload.CheckRecall) {
			add(limited(10), depth, answer)
		}
	}
	if own.Prompts != nil {
		for _, p := range own.Prompts.Prompts {
			add(1, 0, s.MaxTokens)
			for _, m := range p.Messages {
				add(1, len(m.Content)/bytesPerToken, 0)
			}
		}
	}
	for _, task := range own.Tasks {
		add(len(task.Items), itemTokens, answer)
	}
	if slices.Contains(s.Checks, workload.CheckTools) {
		add(limited(24), toolTokens, 6*answerTokens+answer)
	}
	if s.Probes {
		add(s.Repeats, 3000, s.MaxTokens)
		add(max(s.Repeats, row.WorkloadTTFT.Traits().LeastRuns), itemTokens, answer)
	}
	add(len(s.Concurrency)*s.Repeats, 0, 2*s.MaxTokens)
	if s.Domains {
		add(len(workload.Domains())*min(s.Repeats, workload.DomainPrompts/2), domainTokens, s.MaxTokens)
	}
	add(s.Sessions, s.Depths[0], 0)
	add(s.Sessions*s.Turns, s.Depths[0]/8, s.MaxTokens)
	if s.Fidelity || s.FidelityTo != "" {
		add(limited(len(workload.FidelityPrompts())), itemTokens, 2*workload.FidelityTokens)
	}
	if t := s.trafficPlan(); t != nil {
		loads := len(t.Loads)
		if t.Search != "" {
			loads += row.MostSearchPoints / 2
		}
		size.Offered = seconds(float64(loads) * t.DurationSeconds)
	}
	if !s.NoEnergy && !s.Demo {
		size.Metered = seconds(float64(2*s.Repeats+3) * windowSeconds) // of both probes, and of idling
	}
	return size
}
