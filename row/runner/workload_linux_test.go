package runner_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
)

func saying(n int, text string) runner.Job {
	return runner.Job{Prompt: workload.Prompt{Repeat: n, Messages: []workload.Message{{Role: "user", Content: text}}}, MaxTokens: 16}
}

func TestAMadeUpWorkloadSeesItsReplies(t *testing.T) {
	r := parallel(t)
	standIn := strings.Repeat("word ", 40)
	r.options.Workloads = []runner.Workload{{
		Kind: "echo", Traits: row.Traits{Given: true, NoDecode: true},
		Planned: [][]runner.Job{{saying(0, standIn)}, {saying(1, standIn)}},
		Run: func(ctx context.Context, a *runner.Asker) error {
			first, err := a.Ask(ctx, saying(0, "Say something."))
			if err == nil {
				_, err = a.Ask(ctx, saying(1, "You said:"+first[0].Text))
			}
			return err
		},
	}}
	got := r.run().Is(row.Ended, row.VerdictValid)
	asked, texts := got.Requests("echo"), got.Journal.Texts()
	if len(asked) != 2 || texts[asked[1].PromptSHA256] != "You said:"+texts[asked[0].OutputSHA256] {
		t.Fatalf("asked %+v", asked)
	}
	// Its traits reach the rules: no decode is wanted, and its prompts may have been cached.
	if g := got.Groups[1]; g.Name() != "echo" || g.Verified != 2 || g.Decode.Status != row.Unavailable || g.TTFT.Status == row.Unavailable {
		t.Errorf("got %+v", g)
	}
}

func TestAMadeUpWorkloadAsksWhenItIsDue(t *testing.T) {
	r := parallel(t)
	var jobs []runner.Job
	for i := range 3 {
		jobs = append(jobs, saying(i, fmt.Sprint("Count to ", i)))
	}
	jobs[0].Due = 2 * time.Hour
	r.options.Workloads = []runner.Workload{{Kind: "arrivals", Traits: row.Traits{Given: true, Overlap: true}, Planned: [][]runner.Job{jobs}}}
	// The warm-ups and the ladder come first. The last job waits at the gate until its time has passed.
	r.spec.Depths, r.spec.Repeats = []int{32}, 1
	gate := r.startUntil(fakeengine.Asked(3))
	r.pass(2 * time.Hour)
	gate.Open()
	got := r.wait().Is(row.Ended, row.VerdictValid)
	asked := got.Requests("arrivals")
	if last := asked[len(asked)-1]; len(asked) != 3 || last.Repeat != 0 || last.Due < 2*time.Hour || asked[0].Due != 0 {
		t.Errorf("asked %+v", asked)
	}
}

func TestAWorkloadThatSkipsItsPlanIsNotValid(t *testing.T) {
	r := parallel(t)
	r.options.Workloads = []runner.Workload{{Kind: "lazy", Planned: [][]runner.Job{{saying(0, "One.")}, {saying(1, "Two.")}},
		Run: func(ctx context.Context, a *runner.Asker) error {
			_, err := a.Ask(ctx, saying(0, "One."))
			return err
		}}}
	r.run().Is(row.Ended, row.VerdictIncomplete).Has(row.CodeEvidenceMissing, row.Error, "lazy has 1 runs")

	r.options.Workloads[0].Kind, r.spec.Out = row.WorkloadLadder, ""
	if _, err := runner.DryRun(t.Context(), &fakeengine.Engine{}, r.spec, r.options); err == nil || !strings.Contains(err.Error(), "a kind of its own") {
		t.Errorf("a built-in kind gave %v", err)
	}
}
