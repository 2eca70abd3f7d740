package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/tokenize"
)

// Workload is one kind of work that a row asks of the engine. The runner times
// its requests, journals them and replaces lost ones, and each becomes a run.
type Workload struct {
	// Kind names it in the row.
	Kind row.Workload
	// Traits tell the rules how to read its requests. A built-in kind has its own.
	Traits row.Traits
	// Planned has a job for each request that it will make; those of one entry are sent together.
	// The context and the room in the bundle follow from them.
	Planned [][]Job
	// Run asks, where that depends on the replies or the time; the planned jobs then only stand
	// for the requests' number, depths and sizes. Without it they are asked in turn.
	Run func(ctx context.Context, a *Asker) error
	// Spare gives a fresh prompt, number n of its depth, for a run that a disturbance cost. Without it none is replaced.
	Spare func(lost workload.Prompt, n int) workload.Prompt

	forEnergy bool // it runs only for its energy windows
}

// Job is one request. Runs whose prompts have the same group and depth form a group.
type Job struct {
	// Prompt is what is asked.
	Prompt workload.Prompt
	// MaxTokens limits the output, reasoning included.
	MaxTokens int
	// Think asks the model to reason first.
	Think bool
	// NaturalEnd lets the model stop where it likes.
	NaturalEnd bool
	// Reuse lets the engine serve the prompt's opening from its cache.
	Reuse bool
	// Due is how long after the call of [Asker.Ask] it is sent; 0 is now.
	Due time.Duration

	kind    row.Workload
	fresh   func(workload.Prompt, int) workload.Prompt // its workload's Spare
	label   string                                     // in messages, if the depth and the name do not say enough
	streams int
	task    int
	item    *row.Item // of a task
	fill    bool      // it is no run
	extra   bool      // a filler or a spare, which no plan counts
	// spare counts the row's spares from 1, and replaces is the index of the lost request among all that were sent.
	spare, replaces int
	thinkBudget     int

	// Only traffic has these.
	arrival  *row.Arrival
	answered func()               // is called at its first output
	whole    func(read time.Time) // is called by [Exchange.Complete]
	lasts    float64              // the seconds of its load
}

// Reply is what the engine answered to a job.
type Reply struct {
	// Thinking is the reasoning, and Text the answer.
	Thinking, Text string
	// Request is the journal's record. It says if the reply is not whole, and must not be changed.
	Request *row.Request
}

// Asker is a workload's way to ask. It is not safe for concurrent use.
type Asker struct {
	s *schedule
	w *Workload
}

// Ask sends each job when it is due, and returns their replies, in the same order, once all
// have ended. A broken reply is an observation; the error is for what ends the row, and Run should return it.
func (a *Asker) Ask(ctx context.Context, jobs ...Job) ([]Reply, error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	jobs = slices.Clone(jobs)
	for i := range jobs {
		jobs[i].kind, jobs[i].fresh = a.w.Kind, a.w.Spare
	}
	replies, err := a.s.ask(ctx, jobs...)
	if err != nil {
		return nil, err
	}
	return replies, a.s.checkpoint(ctx)
}

func (j Job) ask() row.Ask {
	p := j.Prompt
	return row.Ask{Workload: j.kind, Name: p.Name, Group: p.Group, Depth: p.Depth, Repeat: p.Repeat, Streams: j.streams, PromptSHA256: p.Digest()}
}

func (j Job) request() Request {
	r := Request{Messages: j.Prompt.Messages, Body: j.Prompt.Body, MaxTokens: j.MaxTokens, Think: j.Think, ThinkBudget: j.thinkBudget, NaturalEnd: j.NaturalEnd, Reuse: j.Reuse}
	if j.lettered() {
		r.TopLogprobs = topLogprobs
	}
	return r
}

func (j Job) lettered() bool { return j.item != nil && j.item.Options > 0 }

// tokens counts a job's prompt, or estimates it without a tokenizer.
func (j Job) tokens(t *tokenize.Tokenizer) int {
	if t != nil {
		return t.Count(j.Prompt.Text())
	}
	if parts := len(j.Prompt.Parts()); parts > 0 {
		return max(j.Prompt.Depth, (len(j.Prompt.Text())+parts/2)/4) // JSON has short tokens
	}
	return cmp.Or(j.Prompt.Depth, len(j.Prompt.Text())/4)
}

// String names the job in messages.
func (j Job) String() string { return cmp.Or(j.label, fmt.Sprintf("the %s workload", j.kind)) }
