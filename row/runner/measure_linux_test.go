package runner_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-6*math.Abs(b) }

func TestProbes(t *testing.T) {
	r := parallel(t)
	r.spec.Probes, r.spec.NoLadder, r.script.Delay = true, true, 5*time.Millisecond
	got := r.run().Is(row.Ended, row.VerdictValid)
	var names []string
	for _, g := range got.Groups {
		names = append(names, fmt.Sprint(g.Name(), " ", g.Verified))
	}
	if want := []string{"decode 3", "prefill 3", "ttft 12"}; !slices.Equal(names, want) || len(got.Runs) > 0 {
		t.Fatalf("the groups are %q, want %q", names, want)
	}
	decode, prefill, ttft := got.Groups[0], got.Groups[1], got.Groups[2]
	if decode.Decode.MoreNeeded != 3 || prefill.Decode.Status != row.Unavailable || math.Abs(*prefill.PromptTokens-3000) > 300 {
		t.Errorf("decode %+v, prefill %+v", decode, prefill)
	}
	// The empty chunk that opens each reply comes at once, and must start no clock.
	if ttft.TTFT.Interval == nil || *ttft.TTFT.Min < 0.005 {
		t.Errorf("TTFT is %+v, the least %g s", ttft.TTFT, *ttft.TTFT.Min)
	}
	if got.Load.ColdSeconds == nil || got.Load.WarmUpSeconds == nil {
		t.Errorf("the load is %+v", got.Load)
	}
	seen := map[identity.Digest]bool{}
	for _, q := range got.Requests() {
		if seen[q.PromptSHA256] {
			t.Errorf("a %s prompt was sent twice", q.Workload)
		}
		seen[q.PromptSHA256] = true
	}
}

func TestChunksAreNotTokens(t *testing.T) {
	r := parallel(t)
	r.script.Pace, r.script.ChunkTokens = 100*time.Millisecond, 4
	r.spec.MaxTokens, r.spec.Repeats = 64, 1
	got := r.run().Is(row.Ended, row.VerdictValid)
	run, span := got.Runs[0], 0.0
	for _, us := range got.Requests(row.WorkloadLadder)[0].ChunkGapsUS[1:] {
		span += float64(us) / 1e6
	}
	rate := value(t, run.Decode)
	t.Logf("%.2f tok/s", rate)
	if run.Chunks != 16 || run.DecodeTokens != 60 || !near(rate, 60/span) || rate < 20 || rate > 80 {
		t.Errorf("%d tokens in %d chunks over %g s give %g tok/s; want about 40", run.DecodeTokens, run.Chunks, span, rate)
	}
}

func TestReasoningComesBeforeTheAnswer(t *testing.T) {
	r := parallel(t)
	r.spec.Think, r.script.ThinkTokens, r.script.Pace = true, 10, 5*time.Millisecond
	got := r.run().Is(row.Ended, row.VerdictValid)
	for i, run := range got.Runs {
		q := got.Requests(row.WorkloadLadder)[i]
		if first, answer := value(t, run.TTFT), value(t, run.FirstAnswer); *q.FirstAnswerChunk != 10 || answer <= first || answer < 0.05 || run.DecodeTokens != 15 {
			t.Errorf("the first token came at %g s, and the answer at %g s in chunk %d", first, answer, *q.FirstAnswerChunk)
		}
	}
}

func TestConcurrency(t *testing.T) {
	for name, script := range map[string]fakeengine.Script{"parallel": {Together: 3}, "queued": {Queue: true}} {
		t.Run(name, func(t *testing.T) {
			r := parallel(t)
			r.script, r.script.Pace = script, 10*time.Millisecond
			r.spec.NoLadder, r.spec.Concurrency = true, []int{3}
			got := r.run().Is(row.Ended, row.VerdictValid)
			g := got.Groups[0]
			if g.Runs != 9 || g.Throughput.N != 3 || got.Engine.Options.Slots != 3 {
				t.Fatalf("got %+v", g)
			}
			if total := value(t, g.Throughput.Figure); !script.Queue {
				got.Lacks(row.CodeRequestsQueued)
			} else if got.Has(row.CodeRequestsQueued, row.Warning, "of 3 streams"); total > 16/0.15 {
				t.Errorf("three queued replies of 150 ms gave %g tok/s in all", total)
			}
		})
	}
}

const task = `question,A,B,C,answer
One?,x,y,z,A
Two?,x,y,z,B
Three?,x,y,z,A
Four?,x,y,z,A
Five?,x,y,z,B
`

func TestTasks(t *testing.T) {
	for name, script := range map[string]fakeengine.Script{"plain": {}, "logprobs": {Logprobs: true}, "after reasoning": {Logprobs: true, ThinkTokens: 5}} {
		t.Run(name, func(t *testing.T) {
			r := parallel(t)
			r.script, r.spec.Think = script, script.ThinkTokens > 0
			r.spec.NoLadder, r.spec.Tasks, r.spec.Limit = true, []string{r.write("quiz.csv", task)}, 4
			got := r.run().Is(row.Ended, row.VerdictValid)
			quiz := got.Tasks[0]
			if quiz.N != 4 || len(got.Requests(row.WorkloadTask)) != 4 || value(t, quiz.Accuracy) != 0.75 {
				t.Errorf("got %+v", quiz)
			}
			// A is 0.7 and B 0.3, so a right answer scores 0.18 and a wrong one 0.98.
			if !script.Logprobs {
				if got.Has(row.CodeNoLogprobs, row.Info); quiz.Brier.Status != row.Unavailable {
					t.Errorf("Brier is %s", quiz.Brier)
				}
			} else if !near(value(t, quiz.Brier), 0.38) || !near(value(t, quiz.CalibrationError), 0.05) || quiz.FlooredLetters != 4 {
				t.Errorf("Brier %s, calibration error %s, %d floored letters", quiz.Brier, quiz.CalibrationError, quiz.FlooredLetters)
			}
		})
	}
}

func TestTaskBeyondItsBudgetOrBelowItsAccuracy(t *testing.T) {
	r := parallel(t)
	r.script.ThinkTokens, r.spec.Think, r.spec.ThinkBudget = 100, true, 10
	r.spec.NoLadder, r.spec.Tasks, r.spec.LeastAccuracy = true, []string{r.write("quiz.csv", task)}, 0.5
	r.run().Is(row.Ended, row.VerdictIncomplete).Has(row.CodeItemsRefused, row.Warning, "5 of 5").Has(row.CodeAccuracyLow, row.Error)
}

// watched is an arm that notes whether the bundle changed while a request was under way.
type watched struct {
	fakeengine.Engine
	r       *rig
	mu      sync.Mutex
	sizes   string
	timing  atomic.Int64
	batches int
}

func (w *watched) Generate(ctx context.Context, x *runner.Exchange, request runner.Request) (row.Report, error) {
	look := func(step int64) {
		w.mu.Lock()
		defer w.mu.Unlock()
		sizes := ""
		for _, name := range []string{row.JournalFile, row.LogFile} {
			if info, err := os.Stat(filepath.Join(w.r.spec.Out, name)); err == nil {
				sizes += fmt.Sprint(info.Size(), " ")
			}
		}
		if w.timing.Add(step) == 1 && step == 1 {
			w.sizes = sizes
			w.batches++
		} else if sizes == "" || sizes != w.sizes {
			w.r.Errorf("the bundle went from %s to %s bytes while a request was timed", w.sizes, sizes)
		}
	}
	look(1)
	defer look(-1)
	return w.Engine.Generate(ctx, x, request)
}

// Hashing, journalling and syncing a reply go together, and tokenizing and
// pinning report progress, so these two checks cover all of the heavy work.
func TestNothingHeavyHappensWhileARequestIsTimed(t *testing.T) {
	r := parallel(t)
	w := &watched{r: r, Engine: fakeengine.Engine{Script: fakeengine.Script{Queue: true}}}
	r.engine, r.spec.Concurrency, r.spec.Tasks = w, []int{3}, []string{r.write("quiz.csv", task)}
	r.options.Driver = newCards(t, 1)
	r.options.Progress = func(p runner.Progress) {
		if w.timing.Load() > 0 {
			t.Errorf("%q was drawn while a request was timed", p.Step)
		}
	}
	got := r.run().Is(row.Ended, row.VerdictValid)
	if w.batches < 12 {
		t.Errorf("only %d batches were watched", w.batches)
	}
	requests := got.Requests()
	for _, e := range got.Journal {
		for _, q := range requests {
			if q.Span.From < e.At && e.At < q.Span.To {
				t.Errorf("an event was made during a %s request: %+v", q.Workload, e)
			}
		}
		if e.Recount != nil && e.At < requests[len(requests)-1].Span.To {
			t.Error("the recount came before the last request")
		}
	}
}
