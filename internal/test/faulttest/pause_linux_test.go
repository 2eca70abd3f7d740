package faulttest

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/row"
)

func TestAStoppedSupervisorBlamesNobody(t *testing.T) {
	const limit, pause = 5, 7 * time.Second
	for _, point := range []fakeengine.Point{fakeengine.Loading, fakeengine.Asked(2), fakeengine.Streaming(2), fakeengine.Claiming(0)} {
		t.Run(string(point), func(t *testing.T) {
			r := parallel(t)
			r.spec.Guard = row.Guard{SilenceSeconds: limit, ReadySeconds: limit, RuntimeSeconds: pause.Seconds()}
			gate := r.startUntil(point)
			r.check(r.cmd.Process.Signal(syscall.SIGSTOP))
			time.Sleep(pause / 2)
			gate.Open()
			time.Sleep(pause / 2)
			r.check(r.cmd.Process.Signal(syscall.SIGCONT))
			<-r.done
			got := fakeengine.Verified(t, r.spec.Out).Lacks(row.CodeGuardTripped)
			noted := slices.ContainsFunc(got.Journal, func(e row.Event) bool {
				var total time.Duration
				for _, p := range e.Pauses {
					total += p.To - p.From
				}
				return total > pause*9/10
			})
			if timed := point == fakeengine.Asked(2) || point == fakeengine.Streaming(2); got.State != row.Ended || noted != timed {
				t.Errorf("the row is %s; the pause is in its journal: %t", got.State, noted)
			}
		})
	}
}
