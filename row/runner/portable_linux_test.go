package runner_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/sweep"
)

func TestOtherSystemsLaunchUnfenced(t *testing.T) {
	t.Run("a row", func(t *testing.T) {
		r := parallel(t)
		r.options.OnSystem("darwin")
		got := r.run().Is(row.Ended, row.VerdictValid).Has(row.CodeFenceOpen, row.Warning, "ran without a sandbox", "darwin")
		if len(got.FencesHeld) > 0 {
			t.Errorf("it holds %v", got.FencesHeld)
		}
		r.spec.Out, r.spec.Require = filepath.Join(r.dir, "fenced"), []row.Requirement{row.RequireNetNS}
		r.run().Has(row.CodeFenceOpen, row.Error, "needs Linux")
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

// TestPortableArm is the arm of the sweep below, as a child process.
func TestPortableArm(t *testing.T) {
	if flag.NArg() != 2 {
		t.Skip("it runs as a child process")
	}
	r := newRig(t)
	r.options.OnSystem("darwin")
	testenv.Check(t, runner.ReadSpec(flag.Arg(1), &r.spec))
	r.run()
}

func TestOtherSystemsSweep(t *testing.T) {
	r := parallel(t)
	self, err := os.Executable()
	testenv.Check(t, err)
	arm, file := filepath.Join(r.dir, "arm"), filepath.Join(r.dir, "sweep.toml")
	testenv.Check(t, os.WriteFile(arm, []byte("#!/bin/sh\nexec "+plain.Command([]string{self})+` -test.run '^TestPortableArm$' -- "$@"`), 0o755))
	testenv.Check(t, os.WriteFile(file, fmt.Appendf(nil, "base = {kind = 'fake', model = %q}\nmatrix.max_tokens = [16, 24]", r.spec.Model), 0o644))
	s, err := sweep.Load(file, sweep.Arm{Kind: "fake", Program: arm})
	testenv.Check(t, err)
	out := filepath.Join(r.dir, "out")
	result, err := s.Run(t.Context(), out, sweep.Options{})
	testenv.Check(t, err)
	bundles, _ := filepath.Glob(filepath.Join(out, "*", "*", "row.json"))
	if len(result.Rows) != 2 || len(bundles) != 2 {
		t.Fatalf("%+v left %v", result.Rows, bundles)
	}
	for _, bundle := range bundles {
		fakeengine.Verified(t, filepath.Dir(bundle)).Is(row.Ended, row.VerdictValid).Has(row.CodeFenceOpen, row.Warning, "ran without a sandbox", "darwin")
	}
}
