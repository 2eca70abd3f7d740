// Package rerun repeats the work of somebody else's row on this machine.
//
// A row is a stranger's data. Only numbers, words from short lists and the texts of prompts are taken from it: no
// program, argument, variable, address, meter, path, request body, limit of the guard or choice about the sandbox.
//
// These are the row's: the generated workloads, suite, salt, traffic and a fidelity reference; and the context, slots,
// threads, batch, KV type, flash attention, thinking, spares and least accuracy. Its thresholds are not taken. Its own
// prompts and tasks are rebuilt from its texts. Of a request body only plain messages are sent, and one with tools or a
// template is left out. A score of fidelity needs [Options.FidelityTo]. A row of the demo needs no model, and needs the
// sandbox unless [Options.Demo] is set.
package rerun

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/program"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// Options are what you bring to a rerun.
type Options struct {
	Model      string // Your copy of the model. Only a row of the demo needs none.
	Demo       bool   // Run the demo's model, and as any demo, go on unfenced if there is no sandbox.
	Kind       string // The arm; default: the row's.
	FidelityTo string // Your copy of the bundle that the row was scored against.
}

// Plan is a row's work, ready to be run here.
type Plan struct {
	Spec    runner.Spec `json:"spec"`               // It may be changed, and given to [runner.Run] or [Plan.Run].
	LeftOut []Gap       `json:"left_out,omitempty"` // What was not taken from the row, or cannot be repeated.

	row      *row.Row
	plan     *row.Plan
	requests []*row.Request // those that were planned
	texts    map[identity.Digest]string
	dir      string

	allPrompts bool // none of its own prompts was left out
}

// Gap is something of the row that the rerun lacks.
type Gap struct {
	What   string `json:"what"` // It may quote the row.
	Reason string `json:"reason"`
}

func (p *Plan) leave(missing bool, reason, format string, args ...any) {
	if missing {
		p.LeftOut = append(p.LeftOut, Gap{plain.Clip(fmt.Sprintf(format, args...), 200), reason})
	}
}

// Read verifies a bundle, and plans its work again. The prompt and task files that the
// bundle's texts give are written to dir, an empty folder that must stay until the row has run.
func Read(ctx context.Context, path, dir string, o Options) (*Plan, error) {
	r, journal, err := row.Load(ctx, path, row.VerifyOptions{})
	if err != nil {
		return nil, err
	}
	planned := each.First(journal, func(e row.Event) bool { return e.Plan != nil })
	if r.Imported != nil || r.State != row.Ended || planned == nil {
		return nil, fmt.Errorf("%s was imported or did not end, so it does not hold its work; name a row that benchrow ran to its end", path)
	}
	p := &Plan{row: r, plan: planned.Plan, requests: plannedIn(journal), texts: journal.Texts()}
	if p.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	p.Spec = runner.Spec{Kind: cmp.Or(o.Kind, r.Kind), Model: absolute(o.Model), Demo: o.Demo, FidelityTo: absolute(o.FidelityTo)}
	p.settings()
	p.generated()
	if err := errors.Join(p.promptFile(), p.taskFiles()); err != nil {
		return nil, err
	}
	p.gates(absolute(path))
	if o.Model == "" && !o.Demo {
		if !slices.ContainsFunc(r.Findings, func(f row.Finding) bool { return f.Code == row.CodeRandomWeights }) {
			return nil, fmt.Errorf("a row does not choose what is opened here; name your copy of its model with --model. It ran %q%s", plain.Clip(r.Model.Name, 200),
				strings.Join(each.Map(modelFiles(r), func(d string) string { return ", SHA-256 " + d }), ""))
		}
		// A demo would go on unfenced, which is not for the row to decide.
		p.Spec.Demo, p.Spec.Require = true, []row.Requirement{row.RequireNetNS}
	}
	if err := p.Spec.Check(); err != nil {
		lacks := each.Map(p.LeftOut, func(g Gap) string { return "\nleft out: " + g.What + ": " + g.Reason })
		return nil, fmt.Errorf("%s cannot be repeated: %w%s", path, err, strings.Join(lacks, ""))
	}
	return p, nil
}

// absolute keeps a path's meaning in a spec that lies elsewhere. A name that is no path stays.
func absolute(name string) string {
	if _, err := os.Stat(name); err == nil {
		if path, err := filepath.Abs(name); err == nil {
			return path
		}
	}
	return name
}

func plannedIn(journal row.Journal) (requests []*row.Request) {
	for _, e := range journal {
		if q := e.Request; q != nil && !q.Fill && q.Spare == 0 && q.Workload != row.WorkloadWarmUp && q.Workload != row.WorkloadTraffic {
			requests = append(requests, q)
		}
	}
	return requests
}

func modelFiles(r *row.Row) (digests []string) {
	for _, pin := range r.Identity.Pins {
		if pin.Role == row.RoleModel && pin.OK() {
			digests = append(digests, pin.SHA256.String())
		}
	}
	slices.Sort(digests)
	return digests
}

// settings takes those that mean the same on every engine, and names the rest.
func (p *Plan) settings() {
	s, r, o := &p.Spec, p.row, p.plan.Options
	s.ContextTokens, s.MaxTokens, s.Slots, s.Spares = o.ContextTokens, o.MaxTokens, o.Slots, r.Spares
	s.Think, s.ThinkLevel, s.FlashAttention, s.KVType, s.Batch = o.Think, o.ThinkLevel, o.FlashAttention, o.KVType, o.Batch
	s.Tag = map[string]string{"rerun_of": plain.Clip(r.ID, 128)}
	if o.Threads <= runtime.NumCPU() {
		s.Threads = o.Threads
	}
	p.leave(s.Threads != o.Threads, "this machine has fewer CPUs", "%d threads", o.Threads)

	const never = "a row never decides that; give your own after --"
	args, env := slices.Concat(o.EngineArgs, r.Engine.Config.EngineArgs), slices.Concat(o.Env, r.Engine.Config.Env, r.Engine.Variables.Env)
	p.leave(len(args) > 0, never, "the engine's arguments %s", plain.Command(args))
	p.leave(len(env) > 0, never, "the variables %s", plain.Command(env))
	p.leave(len(r.Engine.Config.Options) > 0, never, "the engine's own options %s", plain.Command(r.Engine.Config.Options))
	p.leave(p.plan.URL != "", never, "the address of its server")
	p.leave(p.plan.URL == "" && len(r.Engine.SandboxCommand) == 0, never, "running without the sandbox")
	p.leave(slices.ContainsFunc(r.Findings, func(f row.Finding) bool { return f.Code == row.CodeThresholdLoosened }), "the defaults apply", "its loosened thresholds")
	p.leave(true, "yours are used instead", "its engine (%s), GPUs, meters, digests, requirements, speed ceiling and safety limits", strings.TrimSpace(r.Kind+" "+r.Engine.Version))
}

// Save writes the spec beside its files, and gives its path.
func (p *Plan) Save() (string, error) {
	return p.write("spec.json", p.Spec)
}

func (p *Plan) write(name string, document any) (string, error) {
	data, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return "", err
	}
	path := filepath.Join(p.dir, name)
	return path, os.WriteFile(path, append(data, '\n'), 0o600)
}

// Run runs the spec with an arm's program, such as llama-row, and your further arguments for it. When
// ctx ends, the row is closed in order. If the arm exits with another code than 0, the error is an [*exec.ExitError].
func (p *Plan) Run(ctx context.Context, arm string, args []string, stdout, stderr io.Writer) error {
	path, err := program.Arm(arm)
	if err != nil {
		return err
	}
	spec, err := p.Save()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, path, append([]string{"--spec", spec}, args...)...)
	cmd.Stdout, cmd.Stderr, cmd.Cancel = stdout, stderr, func() error { return program.AskToClose(cmd.Process) }
	return cmd.Run()
}

// Likeness says how far a rerun did what the row did.
type Likeness struct {
	Requests  int  `json:"requests"`   // The row's planned requests, without traffic, whose number depends on speed.
	Repeated  int  `json:"repeated"`   // Those that the rerun sent too, with the same prompt and limit.
	SameModel bool `json:"same_model"` // Both pin the same files of the model.
}

// Against holds the bundle of a rerun against the row.
func (p *Plan) Against(ctx context.Context, path string) (Likeness, error) {
	r, journal, err := row.Load(ctx, path, row.VerifyOptions{})
	if err != nil {
		return Likeness{}, err
	}
	type request struct {
		workload        row.Workload
		prompt          identity.Digest
		streams, tokens int
	}
	key := func(q *row.Request) request { return request{q.Workload, q.PromptSHA256, q.Streams, q.MaxTokens} }
	sent := map[request]int{}
	for _, q := range plannedIn(journal) {
		sent[key(q)]++
	}
	l := Likeness{Requests: len(p.requests), SameModel: len(modelFiles(r)) > 0 && slices.Equal(modelFiles(r), modelFiles(p.row))}
	for _, q := range p.requests {
		if sent[key(q)]--; sent[key(q)] >= 0 {
			l.Repeated++
		}
	}
	return l, nil
}
