package compare

import (
	"fmt"

	"github.com/benchrow/benchrow/row"
)

// Flips counts the labelled items of a task that two sides answered differently. They occur at equal accuracy too.
type Flips struct {
	// Lost counts the items that the baseline got right more often than the side.
	Lost int `json:"lost"`
	// Gained counts those that the side got right more often.
	Gained int `json:"gained"`
	// Of counts all labelled items.
	Of int `json:"of"`
}

// String gives the counts in words.
func (f Flips) String() string {
	return fmt.Sprintf("of %d answers, %d turned wrong and %d right", f.Of, f.Lost, f.Gained)
}

// byItems tests the items in which two sides differ. With one row a side, that is McNemar's test.
func (e *Entry) byItems(base, s *sample) {
	f := &Flips{Of: base.summary.N}
	for i, was := range base.summary.Values {
		switch now := s.summary.Values[i]; {
		case now > was:
			f.Gained++
		case now < was:
			f.Lost++
		}
	}
	e.Flips, e.P = f, new(signTest(f.Gained, f.Lost))
	if e.Ratio == nil {
		return
	}
	// The change is the share of items that flip, times how far the flips lean one way.
	few, many := exactShare(f.Lost+f.Gained, f.Of)
	down, up := exactShare(f.Gained, f.Lost+f.Gained)
	down, up = (2*down-1) / *base.summary.Value, (2*up-1) / *base.summary.Value
	e.RatioInterval = holding(&row.Interval{Low: max(1+min(few*down, many*down), 0), High: 1 + max(few*up, many*up), Confidence: 1 - 2*alpha}, e.Ratio)
}

// summarizeItems scores each labelled item by the share of the rows that got
// it right. A repeated row mostly repeats its answers, so it adds no items.
func summarizeItems(parts []series) row.Summary {
	var hits []float64
	var sum row.Summary
	rows := 0.0
	for _, part := range parts {
		if part.summary.Status != row.Verified {
			continue
		}
		rows++
		item := 0
		for _, d := range part.task.Decisions {
			if d.Answer == "" {
				continue
			}
			if item == len(hits) {
				hits = append(hits, 0)
			}
			if d.Right() {
				hits[item]++
			}
			item++
		}
		// The span of the rows' own intervals: pooling must not narrow it.
		sum.Interval = span(sum.Interval, part.task.AccuracyInterval)
	}
	if len(hits) == 0 {
		return row.Summarize(row.Ratio, nil)
	}
	total := 0.0
	for i := range hits {
		total += hits[i]
		hits[i] /= rows
	}
	sum.Figure = row.Figure{Status: row.Verified, Value: new(total / rows / float64(len(hits))), Unit: row.Ratio}
	sum.N, sum.Of, sum.Values = len(hits), len(hits), hits
	return sum
}
