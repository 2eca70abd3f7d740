package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/sandbox"
)

const (
	// attributionSlackBytes allows for page tables and the driver's own kernels.
	attributionSlackBytes = 64 << 20
	// energyShare is how far the counter and integrated power may differ.
	energyShare = 0.05
)

func checkSandbox(proofs []sandbox.Proof) check {
	if slices.ContainsFunc(proofs, func(p sandbox.Proof) bool { return p.Fence == sandbox.NetNS && p.Holds() }) {
		return check{"sandbox", true, "the load runs in a proved network namespace"}
	}
	return check{"sandbox", false, "the load runs with no proved network namespace"}
}

func (t *trace) judge(s residency.Snapshot) residency.Judgement {
	return residency.Judge(residency.Evidence{Before: t.Before, After: s, PIDs: t.PIDs, Cards: []string{t.Card}, ExpectedBytes: t.AllocatedBytes})
}

// checkContext tests the allowance that verdicts make for a bare context.
func checkContext(t *trace) check {
	j := t.judge(t.Context)
	if j.OwnBytes == nil {
		return check{"context", false, j.Reason}
	}
	return check{"context", *j.OwnBytes > 0 && *j.OwnBytes <= residency.DefaultContextBytes,
		fmt.Sprintf("a bare context holds %d MiB, and is allowed %d MiB", *j.OwnBytes>>20, residency.DefaultContextBytes>>20)}
}

func checkAttribution(t *trace) check {
	bare, loaded := t.judge(t.Context), t.judge(t.Allocated)
	if bare.OwnBytes == nil || loaded.OwnBytes == nil {
		return check{"attribution", false, loaded.Reason}
	}
	grown := *loaded.OwnBytes - *bare.OwnBytes
	near := max(grown-t.AllocatedBytes, t.AllocatedBytes-grown) <= attributionSlackBytes
	return check{"attribution", near && loaded.Verdict == residency.Whole,
		fmt.Sprintf("allocated %d MiB; the load's processes grew by %d MiB; verdict %s", t.AllocatedBytes>>20, grown>>20, loaded.Verdict)}
}

func checkEnergy(t *trace) check {
	w := t.Load
	if len(w.Faults) > 0 {
		return check{"energy", false, fmt.Sprintf("%s: %s", w.Faults[0].Code, w.Faults[0].Message)}
	}
	if w.Method != energy.Counter || w.Joules == nil || w.IntegratedJoules == nil {
		return check{"energy", false, fmt.Sprintf("the card does not give both a counter and power; its method is %q", w.Method)}
	}
	apart := math.Abs(*w.Joules-*w.IntegratedJoules) / *w.Joules
	return check{"energy", apart <= energyShare,
		fmt.Sprintf("%.1f J by counter and %.1f J by power over %.1f s, %.2f%% apart (limit %g%%); power is new every %g s", *w.Joules, *w.IntegratedJoules, w.Seconds, 100*apart, 100*energyShare, max(w.RefreshSeconds, 0.1))}
}

func checkRelease(t *trace) check {
	r := residency.Released(t.Before, t.After, []string{t.Card}, t.PIDs)
	return check{"release", r.State == residency.ReleaseFreed, r.Reason}
}

// awaitRelease gives the driver a few seconds to clean up after the payload.
func awaitRelease(ctx context.Context, driver residency.Driver, t *trace) check {
	for deadline := time.Now().Add(10 * time.Second); ; {
		t.After = residency.Read(ctx, driver)
		if c := checkRelease(t); c.Passed || time.Now().After(deadline) || pause(ctx, nil, 200*time.Millisecond) != nil {
			return c
		}
	}
}
