package runner

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// arm is an engine with its plan and its server. It asks the untimed questions, each within its limit.
type arm struct {
	engine Engine
	plan   *Plan
	server *Server
	limits *row.Guard
	log    *rowLog
	target target
	ready  bool

	counter counter
}

// await waits until the model can serve.
func (a *arm) await(ctx context.Context) error {
	limit := seconds(a.limits.ReadySeconds)
	waiting, cancel := a.log.clock.within(ctx, limit, context.DeadlineExceeded)
	defer cancel()
	switch err := a.engine.Ready(waiting, a.server); {
	case err != nil && waiting.Err() != nil && ctx.Err() == nil:
		return stopf(row.CodeGuardTripped, "the engine was not ready within %s (ready_s): %v%s", limit, err, a.server.logTail())
	case err != nil:
		return a.cause(ctx, err)
	}
	a.ready = true
	return nil
}

// cause gives what best explains a failed request: a stop, or the engine's exit.
func (a *arm) cause(ctx context.Context, err error) error {
	exit := a.target.exited(ctx)
	return cmp.Or(context.Cause(ctx), exit, err)
}

// claim records what the engine says of itself, and returns the files that came to exist with the launch.
func (a *arm) claim(ctx context.Context, when row.Moment) ([]identity.File, error) {
	limit := seconds(a.limits.SilenceSeconds)
	asking, cancel := a.log.clock.within(ctx, limit, stopf(row.CodeGuardTripped, "the engine did not answer for %s (silence_s)", limit))
	defer cancel()
	claim, err := a.engine.Claim(asking, a.server)
	if err != nil {
		return nil, cmp.Or(context.Cause(asking), err)
	}
	claim.When, claim.Residency.Verdict = when, cmp.Or(claim.Residency.Verdict, residency.Unknown)
	a.log.secrets.hideIn(&claim)
	if err := checkDetail(claim.Detail); err != nil {
		claim.Detail = nil
		a.log.finding(row.Finding{Code: row.CodeSettingUnread, Severity: row.Warning, Path: "/engine",
			Message: fmt.Sprint("the engine's own details were left out: ", err)})
	}
	a.log.note(row.Event{Claim: &claim.Claim})
	a.log.finding(claim.Findings...)
	return claim.Files, nil
}

// checkDetail refuses what would make the journal unreadable, and so the bundle unsealable.
func checkDetail(detail []byte) error {
	if detail == nil {
		return nil
	}
	duplicates, err := jsontree.Check(detail, jsontree.Limits{MaxBytes: 8 << 20, MaxDepth: 24, MaxValues: 1 << 17})
	if err == nil && len(duplicates) > 0 {
		err = fmt.Errorf("duplicate key %q", duplicates[0].Key)
	}
	return err
}

// within limits a step of the close to most, or to less if the row did not reach its end.
func (a *arm) within(ctx context.Context, how ending, most time.Duration) (context.Context, context.CancelFunc) {
	if how != measured {
		most = hurry
	}
	return a.log.clock.within(ctx, most, context.DeadlineExceeded)
}

// lastClaim reports whether the engine still answers at the close.
func (a *arm) lastClaim(ctx context.Context, how ending) bool {
	ctx, cancel := a.within(ctx, how, 2*seconds(a.limits.SilenceSeconds))
	defer cancel()
	_, err := a.claim(ctx, row.AtClose)
	if err != nil && how == measured {
		a.log.finding(stopf(row.CodeEngineFailed, "the engine did not answer at the close: %v%s", err, a.server.logTail()).finding)
	}
	return err == nil
}

func (a *arm) unload(ctx context.Context, how ending) {
	ctx, cancel := a.within(ctx, how, min(time.Minute, seconds(a.limits.SilenceSeconds)))
	defer cancel()
	if err := a.engine.Unload(ctx, a.server); err != nil && how == measured {
		a.log.finding(row.NewFinding(row.CodeEngineFailed, row.Warning, "/state", fmt.Sprint("the engine did not unload the model: ", err)))
	}
}
