package runner_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// replaces lists what each spare stands for.
func replaces(r *row.Row) []string {
	var list []string
	for _, spare := range r.SpareRuns {
		list = append(list, fmt.Sprint(spare.Spare, " ", spare.Replaces))
	}
	return list
}

func TestSpares(t *testing.T) {
	for name, c := range map[string]struct {
		edit     func(*rig)
		buffered []int
		verdict  row.Verdict
		want     []string
	}{
		"a lost spare has a spare": {func(*rig) {}, []int{2, 4}, row.VerdictValid, []string{"1 /runs/1", "2 /runs/1"}},
		"depths in turn":           {func(r *rig) { r.spec.Depths = []int{64, 128} }, []int{2}, row.VerdictValid, []string{"1 /runs/3"}},
		"too few":                  {func(r *rig) { r.spec.Spares = new(1) }, []int{1, 2}, row.VerdictIncomplete, []string{"1 /runs/0"}},
		"none":                     {func(r *rig) { r.spec.Spares = new(0) }, []int{1}, row.VerdictIncomplete, nil},
		"a probe":                  {func(r *rig) { r.spec.NoLadder, r.spec.Probes = true, true }, []int{3}, row.VerdictValid, []string{"1 /probe_runs/2"}},
		"a batch": {func(r *rig) { r.spec.NoLadder, r.spec.Concurrency = true, []int{2} }, []int{3}, row.VerdictValid,
			[]string{"1 /probe_runs/2", "1 /probe_runs/3"}},
		"a prompt file": {func(r *rig) {
			r.spec.Prompts = r.write("p.jsonl", `{"prompt":"one"}`+"\n"+`{"prompt":"two"}`+"\n")
		}, []int{2}, row.VerdictValid, []string{"1 /runs/1"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallel(t)
			r.script.Buffered = c.buffered
			c.edit(r)
			got := r.run().Is(row.Ended, c.verdict)
			list := replaces(got.Row)
			if slices.Sort(list); !slices.Equal(list, c.want) {
				t.Errorf("the spares are %q, want %q", list, c.want)
			}
			if c.verdict != row.VerdictValid {
				got.Has(row.CodeRunsLost, row.Warning, "spares replaced")
				return
			}
			if got.Has(row.CodeRunsLost, row.Info, "spares replaced"); row.HasError(got.Findings) {
				t.Errorf("a loss that was made good is an error: %+v", got.Findings)
			}
			for _, g := range got.Groups {
				if g.Verified != g.Runs || g.TTFT.N != g.Runs || g.Lost != g.Replaced || (g.Streams > 0 && g.Throughput.N != 3) {
					t.Errorf("got %+v", g)
				}
			}
			seen := map[identity.Digest]bool{}
			for _, q := range got.Requests() {
				if seen[q.PromptSHA256] != (q.Spare > 0 && q.Workload == row.WorkloadPrompts) {
					t.Errorf("%+v, spare %d: sent before: %t", q.Ask, q.Spare, seen[q.PromptSHA256])
				}
				seen[q.PromptSHA256] = true
			}
		})
	}
}

func TestDepthsTakeTurns(t *testing.T) {
	r := parallel(t)
	r.spec.Depths = []int{128, 64, 96}
	got := r.run().Is(row.Ended, row.VerdictValid)
	var sent, listed []int
	for i, q := range got.Requests(row.WorkloadLadder) {
		sent, listed = append(sent, q.Depth), append(listed, got.Runs[i].Depth)
	}
	if !slices.Equal(sent, []int{64, 96, 128, 128, 96, 64, 64, 96, 128}) || !slices.IsSorted(listed) {
		t.Errorf("sent %v, listed %v", sent, listed)
	}
}

func TestWarmUpFillsABatch(t *testing.T) {
	for deepest, want := range map[int]int{32: 32, 500: 500, 5000: 2048} {
		t.Run(fmt.Sprint(deepest), func(t *testing.T) {
			r := parallel(t)
			r.spec.Depths, r.spec.Repeats = []int{deepest}, 1
			got := r.run().Is(row.Ended, row.VerdictValid)
			warmUps := got.Requests(row.WorkloadWarmUp)
			last := warmUps[len(warmUps)-1]
			if last.Depth > want || last.Depth < want*9/10 || (len(warmUps) > 1 && *last.Report.PromptTokens > *got.Runs[0].PromptTokens) || *got.Load.TemplateTokens != fakeengine.TemplateTokens {
				t.Errorf("the last warm-up has depth %d and %d tokens; the template %d", last.Depth, *last.Report.PromptTokens, *got.Load.TemplateTokens)
			}
		})
	}
}

func TestThinkTagsInTheText(t *testing.T) {
	r := parallel(t)
	r.script = fakeengine.Script{ThinkTokens: 20, ThinkTags: true, Logprobs: true, Pace: 5 * time.Millisecond}
	r.spec.MaxTokens = 32
	r.spec.Think, r.spec.Tasks, r.spec.Limit = true, []string{r.write("quiz.csv", task)}, 4
	got := r.run().Is(row.Ended, row.VerdictValid)
	if q := got.Requests(row.WorkloadLadder)[0]; *q.FirstAnswerChunk != 20 || value(t, got.Runs[0].FirstAnswer) < 0.1 {
		t.Errorf("the answer began in chunk %d, at %s", *q.FirstAnswerChunk, got.Runs[0].FirstAnswer)
	}
	if quiz := got.Tasks[0]; value(t, quiz.Accuracy) != 0.75 || !near(value(t, quiz.Brier), 0.38) {
		t.Errorf("got %+v", quiz)
	}
}

func TestWorkBeyondABundleIsRefused(t *testing.T) {
	for want, spec := range map[string]runner.Spec{
		"MiB of prompts":       {Depths: []int{1 << 20}, Repeats: 110},
		"too much for one row": {Depths: []int{32}, Repeats: 3000, Probes: true},
	} {
		if _, err := runner.DryRun(t.Context(), &fakeengine.Engine{}, spec, runner.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("no %q in: %v", want, err)
		}
	}
}

func TestAFullBundleStopsTheRowInOrder(t *testing.T) {
	r := parallel(t)
	r.spec.Repeats = 200
	var writer *row.Writer
	r.options.OnCreated(func(w *row.Writer) { writer = w })
	r.options.Progress = func(p runner.Progress) {
		if p.Phase == row.PhaseMeasure && p.Done == 1 {
			// Each comma is taken for a value of row.json, which leaves room for a few dozen runs.
			padding := row.Finding{Code: row.CodeHostBusy, Severity: row.Info, Message: strings.Repeat(",", 725_000)}
			if err := writer.Append(row.Event{Time: time.Now(), Finding: &padding}); err != nil {
				t.Error(err)
			}
		}
	}
	got := r.run().Is(row.Aborted, row.VerdictVoid).Has(row.CodeBundleFull, row.Error, "row.json")
	if n := len(got.Runs); n == 0 || n >= 200 || got.Runs[n-1].Recount == nil {
		t.Errorf("%d runs were kept", n)
	}
}

func TestLiveTellsOfASlowRun(t *testing.T) {
	r := parallel(t)
	r.script.Pace = 5 * time.Millisecond
	var mu sync.Mutex
	var last runner.Live
	r.options.Live = func(l runner.Live) {
		mu.Lock()
		defer mu.Unlock()
		last = l
	}
	until := func(what string, ok func(runner.Live) bool) {
		fakeengine.Eventually(t, what, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return ok(last)
		})
	}
	streaming := r.gate(fakeengine.Streaming(2))
	asked := r.startUntil(fakeengine.Asked(2))
	until("the prefill shows", func(l runner.Live) bool {
		return l.Requests == 1 && l.Chunks == 0 && l.Waited > time.Second && l.Elapsed > l.Waited && l.Left > 0
	})
	asked.Open()
	until("the tokens show", func(l runner.Live) bool { return l.Chunks == 8 })
	streaming.Open()
	r.wait()
}
