package compare_test

import (
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

// Alone, both servers decode 100 tok/s. Of four requests, one serves each in turn at that rate, and the other all at once at half of it.
func TestAServerThatQueuesDoesNotBeatOneThatBatches(t *testing.T) {
	t.Parallel()
	server := func(name string, delay func(q *row.Request, place int)) *row.Row {
		j := rowtest.Journal(t, rowtest.Options{ID: name, Label: name, Depths: []int{64}, Streams: 4, Jitter: 0.002})
		for i, q := range rowtest.Requests(j, row.WorkloadConcurrency) {
			delay(q, i%4)
		}
		return rowtest.Derive(t, j)
	}
	queues := server("queues", func(q *row.Request, place int) {
		wait := time.Duration(place) * 660 * time.Millisecond
		q.ChunkGapsUS[0], q.Span.To = q.ChunkGapsUS[0]+wait.Microseconds(), q.Span.To+wait
	})
	batches := server("batches", func(q *row.Request, _ int) {
		for i, us := range q.ChunkGapsUS[1:] {
			q.ChunkGapsUS[i+1], q.Span.To = 2*us, q.Span.To+time.Duration(us)*time.Microsecond
		}
		q.Report.DecodeSeconds, q.Report.PromptSeconds = nil, nil
	})
	a := ranked(t, queues, batches)
	for _, c := range a.Configurations {
		if len(c.BeatenBy) > 0 {
			t.Errorf("%s, with %s for all streams, is beaten by %q", c.Name, c.Groups[1].Total, c.BeatenBy)
		}
	}
	const want = "batches has the highest total speed (200"
	says(t, strings.Join(a.Caveats, " "), want)
	queues.Groups, batches.Groups = queues.Groups[1:], batches.Groups[1:]
	says(t, ranked(t, queues, batches).Sentence, want)
}
