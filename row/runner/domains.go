package runner

import (
	"fmt"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

// domains takes the domains in turn, so that drift moves all alike. Half of their prompts are kept for spares.
func (w *work) domains() ([]Workload, error) {
	if !w.spec.Domains {
		return nil, nil
	}
	spent := map[string]int{}
	all := Workload{Kind: row.WorkloadDomain, Spare: func(lost workload.Prompt, _ int) workload.Prompt {
		spent[lost.Group]++
		return workload.Domain(lost.Group).Prompt(workload.DomainPrompts/2+spent[lost.Group]-1, w.salt)
	}}
	for n := range min(w.spec.Repeats, workload.DomainPrompts/2) {
		for _, d := range workload.Domains() {
			all.Planned = append(all.Planned, []Job{{Prompt: d.Prompt(n, w.salt), MaxTokens: w.spec.MaxTokens, Think: w.spec.Think, NaturalEnd: true, label: fmt.Sprint("the domain ", d)}})
		}
	}
	return []Workload{all}, nil
}
