package runner_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/row"
)

func TestOtherSystemsLaunchUnfenced(t *testing.T) {
	t.Run("a row", func(t *testing.T) {
		r := parallel(t)
		r.options.OnSystem("darwin")
		got := r.run().Is(row.Ended, row.VerdictValid).Has(row.CodeFenceOpen, row.Warning, "ran unfenced", "darwin")
		if len(got.FencesHeld) > 0 {
			t.Errorf("it holds %v", got.FencesHeld)
		}
		r.spec.Out, r.spec.Require = filepath.Join(r.dir, "fenced"), []row.Requirement{row.RequireNetNS}
		r.run().Has(row.CodeFenceOpen, row.Error, "need Linux")
	})
	t.Run("an interrupted row", func(t *testing.T) {
		r := parallel(t)
		r.options.OnSystem("windows")
		r.startUntil(fakeengine.Loading)
		r.cancel()
		got := r.wait()
		if env := got.Journal[1].Plan.Env; got.State != row.Aborted || !slices.Contains(env, "TEMP="+filepath.Join(got.Journal[0].Start.WorkDir, "scratch")) {
			t.Errorf("it is %s, and its engine had %v", got.State, env)
		}
	})
}
