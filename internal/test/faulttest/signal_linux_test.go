package faulttest

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/row"
)

func TestSignalClosesTheRowInOrder(t *testing.T) {
	for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(sent.String(), func(t *testing.T) {
			if sent == syscall.SIGHUP && signal.Ignored(sent) {
				t.Skip("under nohup a row rightly ignores it")
			}
			r := parallel(t)
			r.script.Child = true
			r.startUntil(fakeengine.Streaming(3))
			r.signal(sent)
			got := r.wait().Is(row.Aborted, row.VerdictVoid).Has(row.CodeInterrupted, row.Error, "during measure", sent.String())
			if finished(got) != 2 || got.Engine.Exit.String() != "exit code 0" || len(got.FencesHeld) == 0 {
				t.Errorf("%d finished runs, the engine ended with %s, fences %v", finished(got), got.Engine.Exit, got.FencesHeld)
			}
		})
	}
}

func TestSignalDuringTheCloseCostsNothing(t *testing.T) {
	for _, at := range []fakeengine.Point{fakeengine.Claiming(1), fakeengine.Unloading, fakeengine.Stopping} {
		t.Run(string(at), func(t *testing.T) {
			r := parallel(t)
			gate := r.startUntil(at)
			r.signal(syscall.SIGINT)
			r.untilSaid("interrupt again")
			gate.Open()
			r.wait().Is(row.Ended, row.VerdictValid)
		})
	}
}

func TestOneStopThatArrivesAsTwoSignals(t *testing.T) {
	for _, pair := range [][2]syscall.Signal{{syscall.SIGTERM, syscall.SIGTERM}, {syscall.SIGINT, syscall.SIGINT}, {syscall.SIGINT, syscall.SIGTERM}} {
		t.Run(fmt.Sprint(pair), func(t *testing.T) {
			r := parallel(t)
			gate := r.startUntil(fakeengine.Claiming(1))
			r.signal(pair[0])
			time.Sleep(20 * time.Millisecond) // or the kernel would make one of them
			r.signal(pair[1])
			r.untilSaid("interrupt again")
			gate.Open()
			r.wait().Is(row.Ended, row.VerdictValid)
		})
	}
}

func TestSecondInterruptKillsAtOnce(t *testing.T) {
	r := parallel(t)
	r.script.Child = true
	r.startUntil(fakeengine.Claiming(1)) // where an orderly close would wait for minutes
	r.signal(syscall.SIGINT)
	r.untilSaid("interrupt again")
	time.Sleep(2 * command.OneStop)
	r.signal(syscall.SIGINT)
	if code := r.exit(); code != command.Failed {
		t.Errorf("exit code %d", code)
	}
	if got := r.recovered().Is(row.Aborted, row.VerdictVoid); finished(got) != 3 {
		t.Errorf("%d finished runs", finished(got))
	}
}

func TestKilledSupervisor(t *testing.T) {
	for name, args := range map[string][]string{"fenced": nil, "unfenced": {"--no-sandbox"}} {
		t.Run(name, func(t *testing.T) {
			r := parallel(t)
			const secret = "hf_0123456789"
			r.script.Child, r.script.Noise = true, "noise"
			r.startUntil(fakeengine.Streaming(3), append(args, "--env", "HF_TOKEN="+secret)...)
			if n := len(r.processes()); n < 3 {
				t.Errorf("only %d processes can be seen, so their absence would show nothing", n)
			}
			group, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", r.enginePID()))
			if strings.Contains(string(group), "/benchrow-") && len(r.cgroups()) == 0 {
				t.Errorf("the engine's cgroup cannot be seen, so its absence would show nothing: %s", group)
			}
			r.check(r.cmd.Process.Kill())
			r.exit()

			journal, err := os.OpenFile(filepath.Join(r.spec.Out, row.JournalFile), os.O_WRONLY|os.O_APPEND, 0)
			r.check(err)
			_, err = journal.WriteString(`{"t_ns":1,"request":{"workload":"lad`)
			r.check(err)
			r.check(journal.Close())
			if out, err := r.command("--spec", "spec.json").CombinedOutput(); err == nil || !strings.Contains(string(out), "benchrow recover") {
				t.Errorf("a retry in that folder: %v, %s", err, out)
			}

			got := r.recovered().Is(row.Aborted, row.VerdictVoid).Has(row.CodeInterrupted, row.Error, "during measure")
			if finished(got) != 2 || !strings.Contains(got.File("engine.log"), "HF_TOKEN=[secret]") {
				t.Errorf("%d finished runs, and the log is %q", finished(got), got.File("engine.log"))
			}
			got.Hides(secret)
		})
	}
}
