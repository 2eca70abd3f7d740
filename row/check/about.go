package check

import (
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
)

// About is what a consistent bundle measured, under today's rules. Any other path has none of it.
type About struct {
	ID       string     `json:"id,omitempty"`
	Engine   Engine     `json:"engine,omitzero"`
	Model    Model      `json:"model,omitzero"`
	Hardware []string   `json:"hardware,omitempty"` // The cards that could hold the model, and then the CPU.
	Suite    *row.Suite `json:"suite,omitempty"`
	Figures  []Figure   `json:"figures,omitempty"`
}

// Engine names what was measured.
type Engine struct {
	Kind    string `json:"kind"`
	Version string `json:"version,omitempty"`
}

// Model is the model that was served.
type Model struct {
	row.Model
	SHA256 []identity.Digest `json:"sha256,omitempty"` // Of its pinned files.
}

// Figure is one of a row's main figures, with its status.
type Figure struct {
	Of   string `json:"of"`   // The work, such as "ladder 512".
	Name string `json:"name"` // Its key in row.json, such as decode.
	row.Figure
}

func about(r *row.Row) About {
	a := About{ID: r.ID, Engine: Engine{r.Kind, r.Engine.Version}, Model: Model{r.Model, pinned(r, row.RoleModel)}, Suite: r.Suite}
	if len(r.Posture) > 0 {
		for _, card := range r.Posture[0].Snapshot.Cards {
			if slices.Contains(r.Residency.Cards, card.UUID) {
				a.Hardware = append(a.Hardware, card.Name)
			}
		}
	}
	if r.Host.CPUModel != "" {
		a.Hardware = append(a.Hardware, r.Host.CPUModel)
	}
	add := func(of, name string, f row.Figure) {
		if f.Status != "" && f.Status != row.Unavailable {
			a.Figures = append(a.Figures, Figure{of, name, f})
		}
	}
	for _, g := range r.Groups {
		add(g.Name(), "decode", g.Decode.Figure)
		add(g.Name(), "prefill", g.Prefill.Figure)
		add(g.Name(), "ttft", g.TTFT.Figure)
		if g.Throughput != nil {
			add(g.Name(), "throughput", g.Throughput.Figure)
		}
	}
	for i, s := range r.Sessions {
		add(fmt.Sprint("session ", i+1), "reuse", s.Reuse)
	}
	for _, t := range r.Tasks {
		add("task "+t.Name, "accuracy", t.Accuracy)
	}
	if r.Traffic != nil {
		add("traffic", "capacity", r.Traffic.Capacity)
	}
	if f := r.Fidelity; f != nil && !f.Recorded {
		add("fidelity", "top1", f.Top1.Figure)
		add("fidelity", "kl", f.KL.Figure)
	}
	if r.Memory != nil {
		add("memory", "peak_ram", r.Memory.PeakRAM)
		add("memory", "peak_vram", r.Memory.PeakVRAM)
	}
	return a
}
