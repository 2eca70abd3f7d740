package faulttest

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/sandbox"
)

func TestOrdinaryUser(t *testing.T) {
	r := parallel(t)
	r.unprivileged()
	got := r.run().Is(row.Ended, row.VerdictValid)
	if !slices.Contains(got.FencesHeld, sandbox.NetNS) {
		t.Errorf("the fences held are %v", got.FencesHeld)
	}
	if slices.Contains(got.FencesHeld, sandbox.IPFilter) {
		return // the test itself runs behind one
	}
	r.spec.Out += "2"
	r.run("--require", "ip_filter").Is(row.Refused, row.VerdictVoid).Has(row.CodeFenceOpen, row.Error, "ip_filter", "system unit")
	if out := r.out.String(); !strings.Contains(out, "IPAddressDeny") || strings.Contains(out, "--no-sandbox") {
		t.Errorf("it printed:\n%s", out)
	}
}

func TestNoBubblewrap(t *testing.T) {
	for name, script := range map[string]string{"not found": "", "No permissions": "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n"} {
		t.Run(name, func(t *testing.T) {
			r := parallel(t)
			r.env = append(r.env, "PATH="+r.folder("bin"))
			if script != "" {
				r.install("bin/bwrap", strings.NewReader(script))
			}
			own := r.path(program) + " --spec spec.json --label 'my row' --no-sandbox"
			r.run("--label", "my row").Is(row.Refused, row.VerdictVoid).Has(row.CodeFenceOpen, row.Error, name, own)
			if !strings.Contains(r.out.String(), own) {
				t.Errorf("it printed:\n%s", &r.out)
			}
			r.run("--demo", "--require", "netns").Is(row.Refused, row.VerdictVoid).Hides("--no-sandbox")
			r.run("--label", "my row", "--no-sandbox").Is(row.Ended, row.VerdictValid).Has(row.CodeFenceOpen, row.Warning, "without a sandbox")

			r.spec.Out += "2"
			got := r.run("--demo").Is(row.Ended, row.VerdictValid).Has(row.CodeFenceOpen, row.Warning, "without a sandbox", "demo", name)
			if len(got.FencesHeld) > 0 || !strings.Contains(r.out.String(), "without a sandbox") {
				t.Errorf("fences %v; it printed:\n%s", got.FencesHeld, &r.out)
			}
		})
	}
}

func TestClosedStdout(t *testing.T) {
	r := parallel(t)
	reader, writer, err := os.Pipe()
	r.check(err)
	defer writer.Close()
	r.stdout = writer
	gate := r.startUntil(fakeengine.Asked(1))
	r.check(reader.Close())
	gate.Open()
	if code := r.exit(); code != command.Failed || !strings.Contains(r.err.String(), "sealed in "+r.spec.Out) {
		t.Errorf("exit code %d:\n%s", code, &r.err)
	}
	fakeengine.Verified(t, r.spec.Out).Is(row.Ended, row.VerdictValid)
}

func TestEngineTextCannotDriveTheTerminal(t *testing.T) {
	for name, script := range map[string]fakeengine.Script{"refusal": {Refuse: fakeengine.Asked(2)}, "death": {Die: fakeengine.Starting}} {
		t.Run(name, func(t *testing.T) {
			r := parallel(t)
			r.script, r.script.Noise = script, "\x1b]0;title\a\x1b[2J\u009b31m\r"
			for _, args := range [][]string{nil, {"--json"}} {
				r.spec.Out += "x"
				got := r.run(args...)
				if shown := r.out.String() + r.err.String() + got.File(row.LogFile); strings.ContainsAny(shown, "\x1b\a\u009b\r") || !strings.Contains(r.out.String(), "0;title") {
					t.Errorf("it showed %q", shown)
				}
				if args != nil && !json.Valid([]byte(r.out.String())) {
					t.Errorf("stdout is not one JSON document: %s", &r.out)
				}
			}
		})
	}
}

// inOwnMounts runs the calling test again in a mount namespace of its own, and
// reports whether this is that second run.
func inOwnMounts(t *testing.T) bool {
	const variable = "BENCHROW_OWN_MOUNTS"
	if os.Getenv(variable) != "" {
		return true
	}
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	out, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		t.Fatalf("%s", out)
	} else if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()+" ") {
		t.Skipf("there is no mount namespace to be had: %v %s", err, out)
	}
	return false
}

// smallDisk mounts 16 MiB on one of the rig's folders.
func (r *rig) smallDisk(name string) {
	if err := syscall.Mount("tmpfs", r.path(name), "tmpfs", 0, "size=16m"); err != nil {
		r.Skipf("cannot mount a small disk: %v", err)
	}
	r.Cleanup(func() { r.check(syscall.Unmount(r.path(name), syscall.MNT_DETACH)) })
}

// fill writes a file of so many MiB, or as much as fits.
func (r *rig) fill(name string, mib int) {
	_ = os.WriteFile(r.path(name), make([]byte, mib<<20), 0o644)
}

func TestDiskFloor(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	for _, disk := range []string{"out", "tmp"} {
		r := newRig(t)
		r.smallDisk(disk)
		r.run().Is(row.Refused, row.VerdictVoid).Has(row.CodeAdmissionRefused, row.Error, "under the floor")
		r.spec.Guard.DiskFloorMiB = 8
		r.startUntil(fakeengine.Streaming(2))
		r.fill(disk+"/ballast", 12)
		r.exit()
		r.check(os.Remove(r.path(disk + "/ballast")))
		if got := r.wait().Is(row.Aborted, row.VerdictVoid).Has(row.CodeGuardTripped, row.Error, "MiB of disk was free, below the floor of 8 MiB"); finished(got) != 1 {
			t.Errorf("%d finished runs", finished(got))
		}
	}
}

func TestDiskFull(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	r := newRig(t)
	r.smallDisk("out")
	r.spec.Guard.DiskFloorMiB, r.spec.Depths = 1, []int{2048}
	gate := r.startUntil(fakeengine.Streaming(2))
	r.fill("out/ballast", 17)
	gate.Open()
	if code, said := r.exit(), r.err.String(); code != command.Failed || !strings.Contains(said, "no space left") || !strings.Contains(said, "benchrow recover "+r.spec.Out) {
		t.Errorf("exit code %d:\n%s", code, said)
	}
	if out, err := r.recover(); err == nil || !strings.Contains(string(out), "no space left") {
		t.Errorf("recovering on the full disk: %v, %s", err, out)
	}
	r.check(os.Remove(r.path("out/ballast")))
	got := r.recovered().Is(row.Aborted, row.VerdictVoid)
	if finished(got) < 1 || !strings.Contains(got.File("engine.log"), "starting") {
		t.Errorf("%d finished runs", finished(got))
	}

	// Full from the outset, it records nothing, and that blocks no retry.
	r.spec.Out += "2"
	r.fill("out/ballast", 17)
	if r.start(); r.exit() != command.Failed || !strings.Contains(r.err.String(), "no space left") {
		t.Errorf("it said:\n%s", &r.err)
	}
	r.check(os.Remove(r.path("out/ballast")))
	r.run().Is(row.Ended, row.VerdictValid)
}

func TestDiskThatIsFullForAWhile(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	r := newRig(t)
	r.smallDisk("out")
	r.spec.Guard.DiskFloorMiB, r.spec.Depths, r.spec.NoSandbox = 1, []int{2048}, true
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	_, err := runner.Run(t.Context(), &fakeengine.Engine{}, r.spec, runner.Options{Progress: func(p runner.Progress) {
		if p.Phase == row.PhaseMeasure && p.Done == 2 {
			r.fill("out/ballast", 17)
		} else if p.Step == "recounting" {
			r.check(os.Remove(r.path("out/ballast")))
		}
	}})
	r.check(err)
	got := fakeengine.Verified(t, r.spec.Out).Is(row.Aborted, row.VerdictVoid)
	if slices.ContainsFunc(got.Findings, func(f row.Finding) bool { return f.Code == row.CodeGuardTripped }) {
		return // the guard's poll came first
	}
	if got.Has(row.CodeWriteFailed, row.Error, "no space left"); finished(got) != 2 {
		t.Errorf("%d finished runs; the one that the disk refused at first should be among them", finished(got))
	}
}
