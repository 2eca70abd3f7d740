package runner

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/tokenize"
)

const (
	warmUpTokens   = 32
	batchTokens    = 2048 // the largest batch in which engines usually read a prompt
	answerTokens   = 8    // enough for a letter and a short lead-in
	leastTTFTRuns  = 12   // the least for which a 95th percentile says more than a median
	topLogprobs    = 20   // the most that Ollama gives
	generatorFiles = "file"
)

// A job is one request, with what the journal says it was for.
type job struct {
	ask     row.Ask
	request Request
	text    string
	task    int
	options int // of a task's item
	fill    bool
	extra   bool // a filler or a spare, which no plan counts
	// spare counts the row's spares from 1, and replaces is the index of the lost request among all that were sent.
	spare, replaces int
}

// work is everything that a row asks.
type work struct {
	spec      *Spec
	salt      string
	freshSalt bool
	generator string
	reference *row.Reference
	main      []job
	tasks     []row.TaskPlan
	items     [][]job         // for each task
	files     []identity.File // that the prompts and tasks came from
	metered   bool            // the decode and prefill probes run for their energy windows, if they fit

	findings    []row.Finding // about the files that were read
	readPrompts []workload.Prompt
	readTasks   []*workload.Task
}

func newWork(spec *Spec) (*work, error) {
	w := &work{spec: spec}
	w.guessed(spec.EncodingGuess)
	if spec.Reference != "" {
		ref, salt, err := row.ReadReference(spec.Reference)
		if err != nil {
			return nil, fmt.Errorf("the reference: %w", err)
		}
		w.reference, w.salt = &ref, salt
	}
	switch {
	case spec.Salt != nil:
		w.salt = *spec.Salt
	case spec.URL != "" && w.reference == nil:
		w.salt, w.freshSalt = strings.ToLower(rand.Text()[:12]), true
	}

	switch {
	case spec.Prompts != "":
		file, err := workload.ReadPrompts(spec.Prompts)
		if err != nil {
			return nil, err
		}
		if len(file.Prompts) > maxRuns {
			return nil, fmt.Errorf("%s has %d prompts, and a row holds at most %d; split the file", spec.Prompts, len(file.Prompts), maxRuns)
		}
		w.generator, w.readPrompts = generatorFiles, file.Prompts
		w.pin(file.Path, file.SHA256)
		w.guessed(file.EncodingGuess)
		for _, p := range file.Prompts {
			j := w.job(row.WorkloadPrompts, p, cmp.Or(p.MaxTokens, spec.MaxTokens))
			j.request.NaturalEnd = true
			w.main = append(w.main, j)
		}
	case !spec.NoLadder:
		w.generator = workload.Generator
		for _, p := range workload.Ladder(spec.Depths, spec.Repeats, w.salt) {
			w.main = append(w.main, w.job(row.WorkloadLadder, p, spec.MaxTokens))
		}
	}

	total := 0
	for _, path := range spec.Tasks {
		if err := w.addTask(path); err != nil {
			return nil, err
		}
		if total += len(w.items[len(w.items)-1]); total > maxItems {
			return nil, fmt.Errorf("the tasks have more than %d items, which is the most that a row holds; use --limit", maxItems)
		}
	}
	return w, nil
}

func (w *work) pin(path string, read identity.Digest) {
	// A pipe cannot be read twice; the digests of its prompts and items stand for it.
	if isRegular(path) {
		w.files = append(w.files, identity.File{Role: row.RoleInput, Path: absolute(path), Want: read})
	}
}

func (w *work) guessed(warning string) {
	if warning != "" {
		w.findings = append(w.findings, row.NewFinding(row.CodeEncodingGuessed, row.Warning, "", warning))
	}
}

func (w *work) addTask(path string) error {
	task, err := workload.ReadTask(path)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(w.tasks, func(t row.TaskPlan) bool { return t.Name == task.Name }) {
		return fmt.Errorf("two tasks are named %q; rename %s", task.Name, path)
	}
	if limit := w.spec.Limit; limit > 0 && limit < len(task.Items) {
		task.Items = task.Items[:limit]
	}
	w.pin(task.Path, task.SHA256)
	w.guessed(task.EncodingGuess)
	plan := row.TaskPlan{Name: task.Name, SHA256: task.SHA256, ItemsSHA256: task.ItemsDigest(), LeastAccuracy: w.spec.LeastAccuracy}
	if w.spec.Think {
		plan.ThinkBudgetTokens = w.spec.ThinkBudget
	}
	var jobs []job
	labelled := false
	for i, item := range task.Items {
		planned := row.Item{ID: item.ID, Options: len(item.Options)}
		if item.Answer != nil {
			planned.Answer, labelled = item.Letters()[*item.Answer], true
		}
		j := w.job(row.WorkloadTask, item.Prompt(), plan.ThinkBudgetTokens+answerTokens)
		j.ask.Repeat, j.ask.Name, j.task, j.options = i, "", len(w.tasks), len(item.Options)
		j.request.TopLogprobs, j.request.NaturalEnd = topLogprobs, true
		plan.Items, jobs = append(plan.Items, planned), append(jobs, j)
	}
	if plan.LeastAccuracy > 0 && !labelled {
		return fmt.Errorf("least_accuracy is set, but %s has no answers to score against", path)
	}
	w.tasks, w.items = append(w.tasks, plan), append(w.items, jobs)
	w.readTasks = append(w.readTasks, task)
	return nil
}

func (w *work) job(kind row.Workload, p workload.Prompt, maxTokens int) job {
	return job{
		ask:     row.Ask{Workload: kind, Name: p.Name, Depth: p.Depth, Repeat: p.Repeat, PromptSHA256: p.Digest()},
		request: Request{Messages: p.Messages, Body: p.Body, MaxTokens: maxTokens, Think: w.spec.Think},
		text:    p.Text(),
	}
}

// probe makes the nth prompt of a kind; no two are alike.
func (w *work) probe(kind workload.ProbeKind, n int) job {
	j := w.job(row.Workload(kind), workload.Probe(kind, n, w.salt), w.spec.MaxTokens)
	j.ask.Name, j.ask.Repeat = "", n
	switch kind {
	case workload.WarmUp:
		j.request.MaxTokens = warmUpTokens
	case workload.Prefill:
		// The one token must have text, and a thinking model's first is a tag.
		j.request.MaxTokens, j.request.Think = 1, false
	case workload.TTFT:
		j.request.MaxTokens, j.request.NaturalEnd = answerTokens, true
		if w.spec.Think {
			j.request.MaxTokens += w.spec.ThinkBudget
		}
	}
	return j
}

// sizes returns a job of every size that the spec asks for.
func (w *work) sizes() []job {
	jobs := slices.Concat(append([][]job{w.main, {w.probe(workload.WarmUp, 0)}}, w.items...)...)
	if w.spec.Probes {
		jobs = append(jobs, w.probe(workload.TTFT, 0), w.probe(workload.Prefill, 0))
	}
	if w.spec.Probes || len(w.spec.Concurrency) > 0 {
		jobs = append(jobs, w.probe(workload.Decode, 0))
	}
	return jobs
}

// longWarmUp returns a job that fills a batch, so that no measured prefill is
// the first to use one. It is no longer than the deepest prompt, and so fits the context.
func (w *work) longWarmUp(t *tokenize.Tokenizer) (_ job, needed bool) {
	depth, most := 0, 0
	for _, j := range w.sizes() {
		tokens := j.tokens(t)
		if depth, most = max(depth, cmp.Or(j.ask.Depth, tokens)), max(most, tokens); depth >= 2*batchTokens {
			break
		}
	}
	for depth = min(depth, batchTokens); depth > workload.MinDepth; {
		j := w.job(row.WorkloadWarmUp, workload.LongWarmUp(depth, w.salt), 1)
		j.ask.Name, j.fill, j.request.Think = "", true, false
		tokens := j.tokens(t)
		if tokens <= most {
			return j, true
		}
		depth = min(depth-1, depth*most/tokens)
	}
	return job{}, false
}

// interleaved returns the main jobs as they are sent. Each repeat of the ladder
// takes all depths, upwards and downwards in turn, so that a machine that
// drifts moves every depth alike.
func (w *work) interleaved() []job {
	jobs := slices.Clone(w.main)
	if w.mainKind() == row.WorkloadLadder {
		slices.SortStableFunc(jobs, func(a, b job) int {
			return cmp.Or(cmp.Compare(a.ask.Repeat, b.ask.Repeat), (1-a.ask.Repeat%2*2)*cmp.Compare(a.ask.Depth, b.ask.Depth))
		})
	}
	return jobs
}

// longest returns the sizes of the request that needs the most context, and its name.
func (w *work) longest(t *tokenize.Tokenizer) (prompt, output int, name string) {
	for _, j := range w.sizes() {
		if n := j.tokens(t); n+j.request.MaxTokens > prompt+output {
			prompt, output, name = n, j.request.MaxTokens, j.describe()
		}
	}
	return prompt, output, name
}

// tokens counts a job's prompt, or estimates it without a tokenizer.
func (j job) tokens(t *tokenize.Tokenizer) int {
	if t != nil {
		return t.Count(j.text)
	}
	return cmp.Or(j.ask.Depth, len(j.text)/4)
}

func (j job) describe() string {
	switch j.ask.Workload {
	case row.WorkloadLadder:
		return fmt.Sprintf("depth %d", j.ask.Depth)
	case row.WorkloadPrompts:
		return fmt.Sprintf("the prompt %q", j.ask.Name)
	case row.WorkloadTask:
		return fmt.Sprintf("item %d of task %d", j.ask.Repeat+1, j.task+1)
	case row.WorkloadConcurrency:
		return fmt.Sprintf("%d streams at once", j.ask.Streams)
	}
	return fmt.Sprintf("the %s probe", j.ask.Workload)
}

func (w *work) probes(kind workload.ProbeKind, n int) []job {
	jobs := make([]job, n)
	for i := range jobs {
		jobs[i] = w.probe(kind, i)
	}
	return jobs
}

func (w *work) mainKind() row.Workload {
	if w.generator == generatorFiles {
		return row.WorkloadPrompts
	}
	return row.WorkloadLadder
}
