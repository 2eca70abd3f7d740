package runner

import (
	"context"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
)

// A target is the engine's server: one that the runner launches, or one that already runs.
type target interface {
	// locate settles where the server is or will be, and the cards that it may use.
	locate(ctx context.Context, setup *Setup) error
	// adopt settles what depends on the engine's plan.
	adopt(ctx context.Context, plan *Plan) error
	describe(plan *row.Plan)
	// inspect adds its own observations to the preflight's.
	inspect(pins []identity.Pin)
	start(ctx context.Context) error
	// loaded is called once the model has served the warm-up.
	loaded(ctx context.Context) error
	// exited gives a dying engine a moment to be seen dead, since its exit explains
	// more than the broken connection that came first. It returns nil if it lives.
	exited(ctx context.Context) error
	// stop ends what start began. pids are the processes that the engine had.
	stop(ctx context.Context, how ending, pids []int)
	release()
}

func newTarget(site *site, server *Server, command []string) target {
	if site.spec.URL != "" {
		return &attached{site: site, server: server}
	}
	return &launched{site: site, server: server, command: command}
}

func refuseFence(log *rowLog, message, cure string) {
	log.finding(row.Finding{Code: row.CodeFenceOpen, Severity: row.Error, Path: "/fences_held", Message: message, Cure: cure})
}
