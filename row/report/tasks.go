package report

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/benchrow/benchrow/row"
)

func tasks(r *row.Row) section {
	if len(r.Tasks) == 0 || r.State == row.Refused {
		return section{}
	}
	s := section{Note: "No task has verified probabilities, so there is no reliability diagram."}
	scores := table{Head: []string{"Task", "Accuracy", "Brier score", "Calibration error", "Time", "Energy"}}
	if r.Energy.IncludesCPU() {
		scores.Head[len(scores.Head)-1] += ", with the CPU"
	}
	parts := table{Head: []string{"Check", "Right", "Missed"}}
	for i := range r.Tasks {
		t := &r.Tasks[i]
		for _, p := range t.Parts {
			parts.add(cell{Text: t.Name, Note: p.Name}, text(fmt.Sprintf("%d of %d", p.Correct, p.N)), text(cmp.Or(strings.Join(p.Missed, ", "), "none")))
		}
		name := text(t.Name)
		if name.Note = count(t.N, "item"); len(t.Decisions) > 0 {
			name.Note += fmt.Sprintf("; %d unparsed, %d refused, %d failed", t.Unparsed, t.Refused, t.Errors)
		}
		scores.add(name, accuracyCell(t), figureCell(t.Brier), figureCell(t.CalibrationError), figureCell(t.Time.Figure), figureCell(t.JoulesPerDecision))
		if t.Brier.Status == row.Verified && len(t.Reliability) > 0 {
			s.Note = "Each dot is a bin of answers, sized by their number. Below the diagonal the model is overconfident."
			s.Charts = append(s.Charts, reliability(t))
		}
	}
	if s.Tables = []table{scores}; len(parts.Rows) > 0 {
		s.Tables = append(s.Tables, parts)
	}
	return s
}

func reliability(t *row.Task) *chart {
	c := &chart{Title: "Reliability of " + t.Name, Unit: "share right", XLabel: "probability of the chosen letter", Class: "square",
		Legend: []key{{"run s0", "answers"}, {"stroke guide", "perfect calibration"}}}
	c.scaleX(1)
	c.scaleY(1)
	c.line([]point{{0, 0}, {1, 1}}, "guide dashed")
	for _, bin := range t.Reliability {
		if bin.N > 0 && bin.MeanP != nil && bin.Accuracy != nil {
			radius := 3 + math.Round(9*math.Sqrt(float64(bin.N)/float64(max(t.Calibrated, bin.N))))
			c.dot(point{*bin.MeanP, *bin.Accuracy}, radius, "run s0", fmt.Sprintf("probability %.1f to %.1f: %d of %d right", bin.Low, bin.High, bin.Correct, bin.N))
		}
	}
	return c
}
