package runner_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

func TestRecoverFromEveryCut(t *testing.T) {
	r := parallel(t)
	whole := r.run().Is(row.Ended, row.VerdictValid)
	lines := strings.SplitAfter(whole.File(row.JournalFile), "\n")
	for n := 1; n < len(lines); n++ {
		dir := filepath.Dir(r.write("cut/"+row.JournalFile, strings.Join(lines[:n], "")+lines[n][:len(lines[n])/2]))
		if _, err := runner.Recover(t.Context(), dir); err != nil {
			t.Fatalf("cut after line %d: %v", n, err)
		}
		got, kept := fakeengine.Verified(t, dir), &fakeengine.Sealed{Journal: whole.Journal[:n]}
		if len(got.Runs) != len(kept.Requests(row.WorkloadLadder)) || !strings.HasPrefix(got.File(row.JournalFile), strings.Join(lines[:n], "")) {
			t.Errorf("cut after line %d: %d runs were kept", n, len(got.Runs))
		}
		switch {
		case !kept.Journal.Ended():
			got.Is(row.Aborted, row.VerdictVoid).Has(row.CodeInterrupted, row.Error, "recovered")
		case n < len(lines)-1:
			got.Is(row.Ended, row.VerdictIncomplete).Has(row.CodeCountUnverified, row.Error, "benchrow recount")
		default:
			got.Is(row.Ended, row.VerdictValid)
		}
		r.check(os.RemoveAll(dir))
	}
}

func TestRecoverLeavesLiveAndSealedBundlesAlone(t *testing.T) {
	r := parallel(t)
	untouched := func(want error) {
		t.Helper()
		before := listing(t, r.spec.Out)
		if _, err := runner.Recover(t.Context(), r.spec.Out); !errors.Is(err, want) || before != listing(t, r.spec.Out) {
			t.Errorf("got %v, want %v and no change", err, want)
		}
	}
	gate := r.startUntil(fakeengine.Streaming(2))
	untouched(row.ErrLive)

	// A copy has no lock, but the work folder that it names is still in use.
	copied := filepath.Join(r.dir, "copy")
	r.check(os.CopyFS(copied, os.DirFS(r.spec.Out)))
	_, err := runner.Recover(t.Context(), copied)
	r.check(err)

	gate.Open()
	if log := r.wait().Is(row.Ended, row.VerdictValid).File("engine.log"); log == "" {
		t.Error("the live row lost its log")
	}
	untouched(runner.ErrSealed)
}

func TestKilledBeforeTheFirstLine(t *testing.T) {
	for name, journal := range map[string]string{"empty": "", "torn": `{"t_ns":12,"ti`} {
		t.Run(name, func(t *testing.T) {
			r := parallel(t)
			r.write("row/"+row.JournalFile, journal)
			r.write("row/"+row.LogFile, "")
			if _, err := runner.Recover(t.Context(), r.spec.Out); err == nil || !strings.Contains(err.Error(), "run it again") {
				t.Errorf("got %v", err)
			}
			r.run().Is(row.Ended, row.VerdictValid)
		})
	}
}

func TestOnlyAbandonedWorkFoldersAreSwept(t *testing.T) {
	r := newRig(t)
	host, err := os.Hostname()
	r.check(err)
	awaited := filepath.Dir(r.write("killed/"+row.JournalFile, "{}\n"))
	stays := map[string]bool{}
	plant := func(name, lock, bundle string, stay bool) {
		r.write("tmp/"+name+"/inputs/model.gguf", "large")
		r.write("tmp/"+name+"/lock", lock)
		if bundle != "" {
			r.write("tmp/"+name+"/mark.json", `{"id": "x", "bundle": "`+bundle+`"}`)
		}
		stays[name] = stay
	}
	plant("benchrow-work-unmarked", host, "", false)
	plant("benchrow-work-bundle-gone", host, filepath.Join(r.dir, "gone"), false)
	plant("benchrow-work-awaited", host, awaited, true)
	plant("benchrow-work-other-host", "not-"+host, "", true)
	plant("somebody-elses", host, "", true)
	r.check(os.Mkdir(filepath.Join(r.dir, "tmp/benchrow-work-bare"), 0o700))
	stays["benchrow-work-bare"] = false

	t.Setenv("TMPDIR", filepath.Join(r.dir, "tmp"))
	r.run().Is(row.Ended, row.VerdictValid)
	for name, want := range stays {
		if _, err := os.Stat(filepath.Join(r.dir, "tmp", name)); (err == nil) != want {
			t.Errorf("%s: %v; should it stay: %v", name, err, want)
		}
	}
}
