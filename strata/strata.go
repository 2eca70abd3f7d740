package strata

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/benchrow/benchrow/internal/python"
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
	context, threads int
	noLargePages     *bool // nil if the engine's environment is not known
}

func (e *engine) Plan(ctx context.Context, setup *runner.Setup) (plan *runner.Plan, err error) {
	spec := &setup.Spec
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
		plan.Tokenizer, plan.TokenizerError = nil, errors.New("no_recount is set")
	}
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
