package faulttest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// digests gives those of the bundle's files, by name.
func (r *rig) digests() map[string]string {
	entries, err := os.ReadDir(r.spec.Out)
	r.check(err)
	files := map[string]string{}
	for _, e := range entries {
		data, err := os.ReadFile(filepath.Join(r.spec.Out, e.Name()))
		r.check(err)
		files[e.Name()] = identity.Sum(data).String()
	}
	return files
}

func TestRecountOnAFullDisk(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	r := newRig(t)
	r.smallDisk("out")
	r.spec.Guard.DiskFloorMiB = 1
	r.run()
	r.check(os.WriteFile(filepath.Join(r.spec.Out, row.SignatureFile), []byte("signed"), 0o644))
	before := r.digests()
	r.fill("out/ballast", 17)
	ballast, err := os.Stat(r.path("out/ballast"))
	r.check(err)

	// A page more is free at each try, so that every step gets to fail.
	var said string
	for size := ballast.Size(); ; size -= int64(os.Getpagesize()) {
		r.check(os.Truncate(r.path("out/ballast"), size))
		_, err := runner.Recount(t.Context(), r.spec.Out, r.spec.Model)
		if err == nil {
			break
		}
		if diff := cmp.Diff(before, r.digests()); diff != "" || !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("%v\n%s", err, diff)
		}
		said += err.Error()
	}
	for _, step := range []string{row.RowFile, "report.html", row.SumsFile} {
		if !strings.Contains(said, step) {
			t.Errorf("the disk was never full for %s", step)
		}
	}
	fakeengine.Verified(t, r.spec.Out).Is(row.Ended, row.VerdictValid)
	if after := r.digests(); len(after) != len(before)-1 || after[row.JournalFile] == before[row.JournalFile] {
		t.Errorf("after the recount there is %v", after)
	}
}

func TestARowOfNewerRulesIsNotRewritten(t *testing.T) {
	r := parallel(t)
	r.run()
	var sums strings.Builder
	for name := range r.digests() {
		path := filepath.Join(r.spec.Out, name)
		data, err := os.ReadFile(path)
		r.check(err)
		data = regexp.MustCompile(`"rules": ?\d+`).ReplaceAll(data, fmt.Append(nil, `"rules":`, row.RulesVersion+1))
		r.check(os.WriteFile(path, data, 0o644))
		if name != row.SumsFile {
			fmt.Fprintf(&sums, "%s  %s\n", identity.Sum(data), name)
		}
	}
	r.check(os.WriteFile(filepath.Join(r.spec.Out, row.SumsFile), []byte(sums.String()), 0o644))
	before := r.digests()
	if _, err := runner.Recount(t.Context(), r.spec.Out, r.spec.Model); !errors.Is(err, row.ErrTooNew) || !cmp.Equal(before, r.digests()) {
		t.Errorf("recounting: %v", err)
	}
	r.check(os.Remove(filepath.Join(r.spec.Out, row.SumsFile)))
	before = r.digests()
	if _, err := runner.Recover(t.Context(), r.spec.Out); !errors.Is(err, row.ErrTooNew) || !cmp.Equal(before, r.digests()) {
		t.Errorf("recovering: %v", err)
	}
}

func TestDryRunOnAReadOnlyDisk(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	r := newRig(t)
	r.smallDisk("out")
	r.check(syscall.Mount("", r.path("out"), "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	for _, out := range []string{"out", "out/a/b"} {
		r.spec.Out = r.path(out)
		if r.start("--dry-run"); r.exit() != command.BadInput || !strings.Contains(r.err.String(), "could not be written to "+r.spec.Out+":") {
			t.Errorf("it said:\n%s", &r.err)
		}
	}
}

func TestARowThatLaunchesNothingClearsADeadRowsCgroup(t *testing.T) {
	r := parallel(t)
	r.startUntil(fakeengine.Streaming(1))
	made := r.cgroups()
	r.check(r.cmd.Process.Kill())
	r.exit()
	if len(made) == 0 {
		t.Skip("there are no cgroups to be had")
	}
	// It is turned away for its folder, before any sandbox could sweep.
	if r.start(); r.exit() != command.BadInput {
		t.Fatalf("it said:\n%s", &r.err)
	}
	if _, err := os.Stat(made[0]); err == nil {
		t.Errorf("%s is left", made[0])
	}
}
