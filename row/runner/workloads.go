package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

const (
	warmUpTokens   = 32
	batchTokens    = 2048 // the largest batch in which engines usually read a prompt
	answerTokens   = 8    // enough for a letter and a short lead-in
	topLogprobs    = 20   // the most that Ollama gives
	generatorFiles = "file"
)

// builtIn lists what a spec can ask for, in the order in which it runs. Each gives no workload unless it is asked for.
func (w *work) builtIn() []func() ([]Workload, error) {
	return []func() ([]Workload, error){w.promptFile, w.ladder, w.probes, w.concurrency, w.domains, w.sessions, w.scoredTasks, w.checks, w.traffic, w.fidelity}
}

func (w *work) promptFile() ([]Workload, error) {
	path, file := w.spec.Prompts, w.own.Prompts
	if file == nil {
		return nil, nil
	}
	if w.spec.Think && slices.ContainsFunc(file.Prompts, func(p workload.Prompt) bool { return p.Body != nil }) {
		const cure = "Put reasoning_effort into each body."
		if w.spec.ThinkLevel != "" {
			return nil, fmt.Errorf("--think-level cannot reach the request bodies in %s, which are sent as they stand; leave it out, and put reasoning_effort into each", path)
		}
		w.findings = append(w.findings, row.Finding{Code: row.CodeBodyUnsent, Severity: row.Info, Path: "/prompts", Cure: cure,
			Message: "--think does not change a request body: each says for itself whether the model reasons"})
	}
	w.generator, w.readPrompts = generatorFiles, file.Prompts
	w.read(file.Path, file.SHA256, file.EncodingGuess)
	own := Workload{Kind: row.WorkloadPrompts, Spare: func(lost workload.Prompt, _ int) workload.Prompt { return lost }}
	for _, p := range file.Prompts {
		w.prompts = append(w.prompts, p.Digest())
		own.Planned = append(own.Planned, []Job{{Prompt: p, MaxTokens: cmp.Or(p.MaxTokens, w.spec.MaxTokens), Think: w.spec.Think,
			NaturalEnd: true, label: fmt.Sprintf("the prompt %q", p.Name)}})
	}
	return []Workload{own}, nil
}

// ladder takes all depths in each repeat, upwards and downwards in turn, so that a machine that drifts moves every depth alike.
func (w *work) ladder() ([]Workload, error) {
	if w.spec.NoLadder || w.spec.Prompts != "" {
		return nil, nil
	}
	w.generator = workload.Generator
	ladder := Workload{Kind: row.WorkloadLadder, Spare: func(lost workload.Prompt, n int) workload.Prompt { return workload.LadderPrompt(lost.Depth, n, w.salt) }}
	for _, p := range workload.Ladder(w.spec.Depths, w.spec.Repeats, w.salt) {
		w.prompts = append(w.prompts, p.Digest())
		ladder.Planned = append(ladder.Planned, []Job{{Prompt: p, MaxTokens: w.spec.MaxTokens, Think: w.spec.Think, label: fmt.Sprint("depth ", p.Depth)}})
	}
	slices.SortStableFunc(ladder.Planned, func(x, y []Job) int {
		a, b := x[0].Prompt, y[0].Prompt
		return cmp.Or(cmp.Compare(a.Repeat, b.Repeat), (1-a.Repeat%2*2)*cmp.Compare(a.Depth, b.Depth))
	})
	return []Workload{ladder}, nil
}

// probe makes the nth job of a kind; no two are alike.
func (w *work) probe(kind workload.ProbeKind, n int) Job {
	j := Job{Prompt: workload.Probe(kind, n, w.salt), MaxTokens: w.spec.MaxTokens, Think: w.spec.Think, kind: row.Workload(kind), label: fmt.Sprintf("the %s probe", kind)}
	j.Prompt.Name = ""
	switch kind {
	case workload.WarmUp:
		j.MaxTokens = warmUpTokens
	case workload.Prefill:
		// The one token must have text, and a thinking model's first is a tag.
		j.MaxTokens, j.Think = 1, false
	case workload.TTFT:
		j.MaxTokens, j.NaturalEnd = answerTokens, true
		if w.spec.Think {
			j.MaxTokens, j.thinkBudget = j.MaxTokens+w.spec.ThinkBudget, w.spec.ThinkBudget
		}
	}
	return j
}

// series plans n probes of a kind, one after another.
func (w *work) series(kind workload.ProbeKind, n int) Workload {
	series := Workload{Kind: row.Workload(kind), Spare: func(_ workload.Prompt, n int) workload.Prompt { return workload.Probe(kind, n, w.salt) }}
	for i := range n {
		series.Planned = append(series.Planned, []Job{w.probe(kind, i)})
	}
	return series
}

func (w *work) probes() ([]Workload, error) {
	if !w.spec.Probes {
		return nil, nil
	}
	return []Workload{w.windowed(workload.Decode), w.windowed(workload.Prefill), w.series(workload.TTFT, max(w.spec.Repeats, row.WorkloadTTFT.Traits().LeastRuns))}, nil
}

// windowed runs a probe, each repeat in an energy window of its own, which
// further fresh prompts fill until it is long enough for its meters.
func (w *work) windowed(kind workload.ProbeKind) Workload {
	probe := w.series(kind, w.spec.Repeats)
	// A run that only an energy window asked for is no part of the row's identity.
	for _, batch := range probe.Planned {
		probe.forEnergy, batch[0].fill = !w.spec.Probes, !w.spec.Probes
	}
	probe.Run = func(ctx context.Context, a *Asker) error {
		s, first := a.s, probe.Planned[0][0]
		const template = 128
		if tokens, room := first.tokens(s.arm.plan.Tokenizer), w.spec.ContextTokens; probe.forEnergy && room > 0 && tokens+tokens/20+first.MaxTokens+template > room {
			s.log.finding(row.Finding{Code: row.CodeNotMeasured, Severity: row.Info, Path: "/energy", Cure: "Raise --ctx.",
				Message: fmt.Sprintf("%s does not fit the context of %d tokens, so its energy was not measured", first, room)})
			return nil
		}
		filler := len(probe.Planned) // so the runs' own prompts never depend on timing
		next := func() Job {
			j := w.probe(kind, filler)
			j.fill, j.extra, filler = true, true, filler+1
			return j
		}
		fill := func() (bool, error) {
			replies, err := s.ask(ctx, next())
			return err == nil && replies[0].Request.Error == "", err
		}
		if err := s.site.flank(ctx, fill); err != nil {
			return err
		}
		for repeat, batch := range probe.Planned {
			s.log.progress(first.String(), repeat+1, len(probe.Planned))
			err := s.inWindow(ctx, row.Window{Purpose: probe.Kind.Traits().Window}, func(from time.Duration) error {
				for j := batch[0]; ; j = next() {
					replies, err := s.ask(ctx, j)
					if err != nil || replies[0].Request.Error != "" || s.site.enough(from) {
						return err
					}
				}
			})
			if err != nil {
				return err
			}
		}
		return s.site.flank(ctx, fill)
	}
	return probe
}

func (w *work) concurrency() ([]Workload, error) {
	all, next := w.series(workload.Concurrent, 0), 0
	for _, streams := range w.spec.Concurrency {
		for repeat := range w.spec.Repeats {
			batch := make([]Job, streams)
			for i := range batch {
				batch[i] = w.probe(workload.Concurrent, next)
				batch[i].Prompt.Repeat, batch[i].streams, batch[i].label = repeat, streams, fmt.Sprint(streams, " streams at once")
				next++
			}
			all.Planned = append(all.Planned, batch)
		}
	}
	return []Workload{all}, nil
}
