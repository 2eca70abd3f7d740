package sweep

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/runner"
)

// A cost is what the time of a cell's rows follows from.
type cost struct {
	Timed    runner.Size `json:"timed"`
	Fidelity runner.Size `json:"fidelity"`
	Bytes    int64       `json:"bytes"` // that a token reads; 0 if unknown
}

// A pace is what a kind of machine is taken to do.
type pace struct {
	name           string
	bytesPerSecond float64
	promptFactor   float64 // prompts are read so many times as fast as replies are written
	metered        bool
}

func paceHere(ctx context.Context) pace {
	m := machine.Open(machine.Options{})
	defer m.Close()
	if cards := len(m.Devices(ctx)) > 0; cards || m.HasUnlisted() {
		return pace{"a current GPU", 500e9, 40, cards}
	}
	return pace{"a processor", 20e9, 5, false}
}

// guess gives a row's time from its token counts.
func (p pace) guess(j job) time.Duration {
	const usualBytes, leastPerToken, launch, loadBytesPerSecond = 5e9, 0.002, 8, 1e9
	size, bytes := j.cell.Cost.Timed, cmp.Or(float64(j.cell.Cost.Bytes), usualBytes)
	if j.Role != "" {
		size = j.cell.Cost.Fidelity
	}
	tokens := float64(size.OutputTokens) + float64(size.PromptTokens)/p.promptFactor
	seconds := launch + bytes/loadBytesPerSecond + tokens*max(bytes/p.bytesPerSecond, leastPerToken) + size.Offered.Seconds()
	if p.metered {
		seconds += size.Metered.Seconds()
	}
	return time.Duration(min(seconds, 1e5) * float64(time.Second))
}

// Estimate is how long the rows that are not finished are expected to take here.
type Estimate struct {
	// Rows counts them.
	Rows int `json:"rows"`
	// Seconds is their time, with the cool-downs.
	Seconds float64 `json:"seconds"`
	// Basis says what it rests on.
	Basis string `json:"basis"`
}

// String gives it as a sentence.
func (e Estimate) String() string {
	about := fmt.Sprintf("%.1f hours", e.Seconds/3600)
	switch {
	case e.Rows == 0:
		return "No row is left to run."
	case e.Seconds < 90:
		about = "a minute"
	case e.Seconds < 100*60:
		about = fmt.Sprintf("%.0f minutes", e.Seconds/60)
	}
	rows := fmt.Sprint(e.Rows, " rows")
	if e.Rows == 1 {
		rows = "1 row"
	}
	return fmt.Sprintf("%s to run: expected to take about %s, %s.", rows, about, e.Basis)
}

// Estimate works from token counts, and corrects them by the time that finished rows took. statuses are those of [Sweep.Status].
func (s *Sweep) Estimate(ctx context.Context, statuses []Status) Estimate {
	return s.estimate(paceHere(ctx), s.jobs(), statuses, 0)
}

// estimate counts the rows from the one at next on.
func (s *Sweep) estimate(p pace, jobs []job, statuses []Status, next int) Estimate {
	type work struct {
		cell  *cell
		timed bool
	}
	known := map[work]time.Duration{}
	var took, guessed float64
	for i, status := range statuses[:min(len(statuses), len(jobs))] {
		j := jobs[i]
		switch w := (work{j.cell, j.Role == ""}); {
		case status.State == Finished && status.took > 0:
			known[w], took, guessed = status.took, took+status.took.Seconds(), guessed+p.guess(j).Seconds()
		case i < next && (status.State == Failed || status.State == Refused):
			known[w] = 0 // as it will be again
		}
	}
	e, scale := Estimate{Basis: "by a rough guess from token counts, for " + p.name}, 1.0
	if took > 0 {
		e.Basis, scale = "going by the finished ones", took/guessed
	}
	for i, j := range jobs {
		if i < next || i < len(statuses) && statuses[i].State == Finished {
			continue
		}
		if e.Rows++; e.Rows > 1 {
			e.Seconds += s.plan.Cooldown.Seconds()
		}
		if d, ok := known[work{j.cell, j.Role == ""}]; ok {
			e.Seconds += d.Seconds()
		} else {
			e.Seconds += scale * p.guess(j).Seconds()
		}
	}
	return e
}
