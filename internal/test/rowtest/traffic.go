package rowtest

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

// Queue is a made-up server under traffic: it serves requests in the order of their coming, each at the journal's rates.
type Queue struct {
	row.TrafficPlan
	// Slots is the number that it serves at once; default: 1.
	Slots int
	// Late says how long after it was due the client began on request n of a point.
	Late func(point, n int) time.Duration
}

func (b *builder) traffic(t testing.TB) {
	if b.Traffic == nil {
		return
	}
	plan, interim := &b.Traffic.TrafficPlan, row.Interim{Tokenizer: b.tokenizer}
	for _, e := range b.journal {
		if e.Plan != nil {
			e.Plan.Traffic, e.Plan.Options.Slots = plan, cmp.Or(b.Traffic.Slots, 1)
		}
	}
	var points []row.TrafficPoint
	for load, more := plan.Next(nil); more; load, more = plan.Next(points) {
		b.offer(len(points), row.Offer{TrafficLoad: load, From: b.now})
		var err error
		points, err = interim.Points(t.Context(), b.journal)
		testenv.Check(t, err)
	}
}

func (b *builder) offer(point int, o row.Offer) {
	type pending struct {
		n          int
		due, began time.Duration
	}
	var queue []pending
	add := func(n int, due time.Duration) {
		next := pending{n, due, due}
		if b.Traffic.Late != nil {
			next.began += b.Traffic.Late(point, n)
		}
		queue = append(queue, next)
		slices.SortStableFunc(queue, func(x, y pending) int { return cmp.Compare(x.began, y.began) })
	}
	b.add(row.Event{Offer: &o})
	openers, end := b.Traffic.Schedule(point, o.TrafficLoad)
	for n, due := range openers {
		add(n, o.From+due)
	}
	free := make([]time.Duration, cmp.Or(b.Traffic.Slots, 1))
	for len(queue) > 0 {
		next, slot := queue[0], slices.Index(free, slices.Min(free))
		queue, b.now = queue[1:], max(next.began, free[slot])
		p := workload.TrafficPrompt(fmt.Sprint(point), b.Traffic.Depth(o.TrafficLoad, next.n), next.n, b.Salt)
		q := b.ask(row.WorkloadTraffic, p, b.OutputTokens, "")
		waited := (q.Span.From - next.began).Truncate(time.Microsecond)
		q.ChunkGapsUS[0] += waited.Microseconds()
		q.Span.From, q.Due, q.Arrival, free[slot] = q.Span.From-waited, next.due, &row.Arrival{Point: point, Began: next.began}, q.Span.To
		if due, again := b.Traffic.Again(point, o, next.n, q.Span.To, false); again {
			add(next.n+o.Users, due)
		}
	}
	b.now = max(slices.Max(free), o.From+end)
	if b.Cards > 0 {
		b.add(row.Event{Window: &row.Window{Purpose: row.TrafficWork, Task: point, Span: energy.Span{From: o.From, To: b.now}}})
	}
}
