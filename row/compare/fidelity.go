package compare

import "github.com/benchrow/benchrow/row"

// Floor is what a fidelity reference's own configuration scored against it in another launch.
type Floor struct {
	// Reference is the id of the reference's row.
	Reference string `json:"reference"`
	// Rows are the ids of the other launches.
	Rows []string `json:"rows"`
	// Top1 is their share of positions with the same best token.
	Top1 Measure `json:"top1"`
	// KL is their divergence.
	KL Measure `json:"kl"`
}

func floors([]*row.Row) []Floor { return nil }

func (k *ranking) fidelity(*pool) (top1, kl Measure, reference bool) {
	return (*sample)(nil).measure(row.Ratio), (*sample)(nil).measure(""), false
}
