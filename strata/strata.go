package strata

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/python"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// Kind names this arm in a row and in a spec.
const Kind = "strata"

// Options are the arm's own part of a spec.
type Options struct {
	// Config is the strata-MODEL.json that Strata's setup wrote. It is only read. Without it, the spec gives source, engine and engine_args.
	Config string `json:"config,omitempty" spec:"path"`
	// Python runs the server; default: the one in the tree's .venv, or python3 on PATH.
	Python string `json:"python,omitempty" spec:"path-if-exists"`
	// Tokenizer is the folder with vocab.json; default: the config's, or the pack's.
	Tokenizer string `json:"tokenizer,omitempty" spec:"path"`
	// NoRecount leaves the recount to a later `benchrow recount`. Until then the row is incomplete.
	NoRecount bool `json:"no_recount,omitempty"`
}

// New returns the arm for one row.
func New(options Options) runner.Engine { return &engine{options: options} }

type engine struct {
	options Options

	// Settled by Defaults.
	vendor    string // empty unless the config names a back end
	slotsOpen bool

	// Settled by Plan.
	detail  Detail
	asked   asked
	python  *python.Interpreter // nil for the stand-in and for a server that already runs
	standIn bool
	context int
	told    []string // the findings made so far

	mu sync.Mutex
	watch
}

// asked holds what is read back from the engine.
type asked struct {
	context, threads, replicas int
	kv                         row.KVType
	level                      row.ThinkLevel
	noLargePages               *bool // nil if the engine's environment is not known
}

func (e *engine) Plan(ctx context.Context, setup *runner.Setup) (plan *runner.Plan, err error) {
	spec := &setup.Spec
	if err := checkKnobs(spec); err != nil {
		return nil, err
	}
	// A folder in Strata's own form is the server's too, and not only the recount's.
	if spec.Tokenizer != "" && files.IsRegular(filepath.Join(spec.Tokenizer, "token_type.json")) {
		e.options.Tokenizer = spec.Tokenizer
	}
	switch {
	case spec.Demo && (e.options.Config != "" || spec.Model != "" || spec.Engine != ""):
		return nil, errors.New("the demo brings its own engine and model; drop --demo, or --config, --model and --engine")
	case spec.URL != "":
		plan, err = e.planAttached(ctx, setup)
	default:
		plan, err = e.planLaunch(setup)
	}
	if err != nil {
		return nil, err
	}
	if e.options.NoRecount {
		plan.Tokenizer, plan.TokenizerError, spec.Tokenizer = nil, errors.New("no_recount is set"), ""
	}
	plan.Takes, plan.Tuning, plan.Lines = append(plan.Takes, row.KnobKVType, row.KnobThinkLevel), []string{"STRATA_"}, e.detail.planLines()
	e.asked.kv, e.asked.level = spec.KVType, spec.ThinkLevel
	e.context, e.standIn = plan.ContextTokens, plan.Simulated
	return plan, nil
}

// Ready waits for the port, which opens only once the engine has loaded.
func (e *engine) Ready(ctx context.Context, server *runner.Server) error {
	err := server.Await(ctx, func() error {
		var h health
		if err := server.Get(ctx, "/health", &h); err != nil {
			return err
		}
		// Somebody's own server may have unloaded an idle model; the warm-up loads it again.
		if h.unloaded() && server.Launched() {
			return errors.New("/health says that the model is not loaded")
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w%s", err, e.lastWords())
	}
	m := readMetrics(ctx, server)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.begin(server, m)
	return nil
}

// Unload does nothing: Strata frees its model when it stops, and a server that already ran is left as it was.
func (e *engine) Unload(context.Context, *runner.Server) error { return nil }
