package row

import (
	"context"

	"github.com/benchrow/benchrow/tokenize"
)

// Interim judges the requests of a row that is still running, by the rules of [Derive], so that
// a runner knows what to ask next. One value serves one journal as it grows,
// and tokenizes each request once.
type Interim struct {
	// Tokenizer is the model's own.
	Tokenizer *tokenize.Tokenizer

	recount Recount
}

// Lost lists the places that a disturbance cost and no spare has made good. A
// place is one request or a batch, given as indexes among the journal's requests.
func (in *Interim) Lost(ctx context.Context, journal Journal) ([][]int, error) {
	d, err := in.judge(ctx, journal)
	if err != nil {
		return nil, err
	}
	s, planned := d.row.settle(), d.planned()
	var places [][]int
	for from, to := range s.places {
		if lost(s.runs[from:to]...) {
			var place []int
			for _, w := range planned[from:to] {
				place = append(place, w.index)
			}
			places = append(places, place)
		}
	}
	return places, nil
}

// Points gives the points of traffic so far, without their energy, for [TrafficPlan.Next].
func (in *Interim) Points(ctx context.Context, journal Journal) ([]TrafficPoint, error) {
	d, err := in.judge(ctx, journal)
	if err != nil || d.plan.Traffic == nil {
		return nil, err
	}
	d.traffic()
	return d.row.Traffic.Points, nil
}

func (in *Interim) judge(ctx context.Context, journal Journal) (*deriver, error) {
	o, err := gather(journal)
	if err != nil {
		return nil, err
	}
	more, err := countFrom(ctx, journal, in.Tokenizer, len(in.recount.Counts))
	if err != nil {
		return nil, err
	}
	in.recount.Vocabulary = more.Vocabulary
	in.recount.extend(more)
	o.recount = &in.recount

	// Only the runs are judged: what could void the whole row is not known before its close.
	d := &deriver{observed: o, rules: RulesVersion, limits: o.start.Thresholds.under(RulesVersion), row: &Row{Rules: RulesVersion}}
	d.describe()
	d.runs()
	return d, nil
}

func (r *Recount) extend(more *Recount) {
	r.Counts, r.Chunks = append(r.Counts, more.Counts...), append(r.Chunks, more.Chunks...)
}
