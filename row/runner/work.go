package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/tokenize"
)

// work is everything that a row asks.
type work struct {
	spec      *Spec
	workloads []Workload
	salt      string
	freshSalt bool
	leading   *leading // nil without fidelity
	reference *row.Reference
	own       OwnFiles
	given     []Workload // by a program

	unplanned    *work // as it was with its files read
	metered      bool
	suiteContext int // for which parts of the suite were left out

	// What the workloads add to the plan.
	generator   string
	sessionPlan *row.SessionPlan
	prompts     []identity.Digest
	tasks       []row.TaskPlan
	files       []identity.File // that the prompts and tasks came from
	findings    []row.Finding

	readPrompts []workload.Prompt
	readTasks   []*workload.Task
}

// newWork plans what the spec asks for, and then a program's own workloads.
func newWork(ctx context.Context, spec *Spec, own []Workload) (*work, error) {
	w := &work{spec: spec, findings: guessed(spec.EncodingGuess)}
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
		w.salt, w.freshSalt = freshSalt(), true
	}

	var err error
	if w.own, err = spec.ReadOwnFiles(); err != nil {
		return nil, err
	}
	if err := w.readFidelity(ctx); err != nil {
		return nil, err
	}
	w.given = own
	w.unplanned = new(*w)
	return w, w.plan()
}

// replan plans again, for a spec that has lost some of its work.
func (w *work) replan() error {
	unplanned, metered := w.unplanned, w.metered
	*w = *unplanned
	w.unplanned = unplanned
	err := w.plan()
	if metered {
		w.meter()
	}
	return err
}

func (w *work) plan() error {
	for _, plan := range w.builtIn() {
		list, err := plan()
		if err != nil {
			return err
		}
		w.workloads = append(w.workloads, list...)
	}
	for _, one := range w.given {
		if !validID.MatchString(string(one.Kind)) || one.Kind.BuiltIn() || len(one.Planned) == 0 || slices.ContainsFunc(one.Planned, func(batch []Job) bool { return len(batch) == 0 }) {
			return fmt.Errorf("the workload %q needs a kind of its own, in letters and digits, and its planned jobs", one.Kind)
		}
		one.Planned = slices.Clone(one.Planned)
		for i, batch := range one.Planned {
			one.Planned[i] = slices.Clone(batch)
		}
		w.workloads = append(w.workloads, one)
	}
	w.workloads = slices.DeleteFunc(w.workloads, func(one Workload) bool { return len(one.Planned) == 0 })
	for _, one := range w.workloads {
		for _, batch := range one.Planned {
			for i := range batch {
				batch[i].kind, batch[i].fresh = one.Kind, one.Spare
			}
		}
	}
	return w.foresee()
}

// meter adds the decode and prefill probes for their energy windows, if the spec has not asked for them.
func (w *work) meter() {
	if w.metered = true; !w.spec.Probes {
		w.workloads = slices.Insert(w.workloads, min(len(w.prompts), 1), w.windowed(workload.Decode), w.windowed(workload.Prefill))
	}
}

func (w *work) describe(p *row.Plan) {
	p.Generator, p.Salt, p.FreshSalt, p.Reference = w.generator, w.salt, w.freshSalt, w.reference
	p.Prompts, p.Tasks, p.Groups, p.Spares = w.prompts, w.tasks, w.groups(), w.spares()
	p.Sessions, p.Suite = w.sessionPlan, w.suitePlan()
	p.Traffic = w.spec.trafficPlan()
	if w.leading != nil {
		p.Fidelity = &w.leading.plan
	}
	for _, one := range w.workloads {
		if !one.Kind.BuiltIn() {
			p.Workloads = append(p.Workloads, row.WorkloadPlan{Kind: one.Kind, Traits: one.Traits})
		}
	}
}

// groups lists the runs that will be made, so that a journal without some of them shows it.
func (w *work) groups() []row.PlannedGroup {
	var groups []row.PlannedGroup
	index := map[row.Ask]int{}
	for _, j := range jobsOf(w.workloads) {
		if traits := j.kind.Traits(); traits.Scored || traits.Apart || traits.Sustained {
			continue
		}
		if _, seen := index[j.group()]; !seen {
			index[j.group()], groups = len(groups), append(groups, row.PlannedGroup{Workload: j.kind, Group: j.Prompt.Group, Depth: j.Prompt.Depth, Streams: j.streams})
		}
		groups[index[j.group()]].Runs++
	}
	return groups
}

// guessed gives the warning about a file's code page, if there is one.
func guessed(warning string) []row.Finding {
	if warning == "" {
		return nil
	}
	return []row.Finding{row.NewFinding(row.CodeEncodingGuessed, row.Warning, "", warning)}
}

// read notes a file that prompts came from.
func (w *work) read(path string, read identity.Digest, guess string) {
	w.findings = append(w.findings, guessed(guess)...)
	// A pipe cannot be read twice; the digests of its prompts and items stand for it.
	if isRegular(path) {
		w.files = append(w.files, identity.File{Role: row.RoleInput, Path: absolute(path), Want: read})
	}
}

// jobsOf returns the planned jobs of workloads, without those that only fill energy windows.
func jobsOf(workloads []Workload) []Job {
	var jobs []Job
	for _, one := range workloads {
		if !one.forEnergy {
			jobs = append(jobs, slices.Concat(one.Planned...)...)
		}
	}
	return jobs
}

// needed returns every job that must fit the context.
func (w *work) needed() []Job { return append(jobsOf(w.workloads), w.probe(workload.WarmUp, 0)) }

// longWarmUp returns a job that fills a batch, so that no measured prefill is
// the first to use one. It is no longer than the deepest prompt, and so fits the context.
func (w *work) longWarmUp(t *tokenize.Tokenizer) (_ Job, needed bool) {
	depth, most := 0, 0
	for _, j := range w.needed() {
		tokens := j.tokens(t)
		if depth, most = max(depth, cmp.Or(j.Prompt.Depth, tokens)), max(most, tokens); depth >= 2*batchTokens {
			break
		}
	}
	j := w.probe(workload.WarmUp, 0)
	j.MaxTokens, j.Think, j.fill = 1, false, true
	for depth = min(depth, batchTokens); depth > workload.MinDepth; {
		j.Prompt = workload.LongWarmUp(depth, w.salt)
		j.Prompt.Name = ""
		tokens := j.tokens(t)
		if tokens <= most {
			return j, true
		}
		depth = min(depth-1, depth*most/tokens)
	}
	return j, false
}

// partsRoom gives what a template may add to the tools of request bodies, which it lays out in its own way.
func (w *work) partsRoom() (most int) {
	for _, j := range jobsOf(w.workloads) {
		most = max(most, len(j.Prompt.Parts())/4)
	}
	return most
}

// longestJob returns the request that needs the most context, and the size of its prompt.
func (w *work) longestJob(t *tokenize.Tokenizer) (longest Job, prompt int) {
	for _, j := range w.needed() {
		n := j.tokens(t)
		if j.Reuse {
			n += 8 * len(j.Prompt.Messages) // a template's marks add up over many turns
		}
		if n+j.MaxTokens > prompt+longest.MaxTokens {
			longest, prompt = j, n
		}
	}
	return longest, prompt
}
