package sweep

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/program"
)

// launch runs the before-command, the arm, which writes its bundle to out, and
// the after-command. started says whether the arm got to try.
func (s *Sweep) launch(ctx context.Context, f folder, j job, out, reference string, left *leftovers, o Options) (started bool, err error) {
	log, err := os.OpenFile(f.log(j.ID), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return false, err
	}
	defer log.Close()
	fmt.Fprintf(log, "== %s %s\n", time.Now().UTC().Format(time.RFC3339), filepath.Base(out))
	args, err := s.writeSpec(f, j, out, reference)
	path := ""
	if err == nil {
		path, err = program.Arm(j.cell.Program)
	}
	if err != nil {
		fmt.Fprintln(log, err)
		return false, err
	}
	explain := func(what string, err error) error {
		if err != nil {
			err = fmt.Errorf("%s failed (%w)%s", what, err, lastLine(log))
			fmt.Fprintln(log, "==", err)
		}
		return err
	}

	env := append(os.Environ(), "BENCHROW_ROW="+j.ID, "BENCHROW_KIND="+j.Kind, "BENCHROW_LABEL="+j.Label)
	for name, value := range j.cell.Variables {
		env = append(env, name+"="+value)
	}
	// It puts the machine back, so it also follows a failure or an interrupt.
	if s.plan.After != "" {
		defer func() {
			if err := explain("the after-command", left.shell(context.WithoutCancel(ctx), s.plan.After, s.plan.WorkDir, env, log)); err != nil {
				o.say("%s: %v", j.ID, err)
			}
		}()
	}
	if s.plan.Before != "" {
		if err := left.shell(ctx, s.plan.Before, s.plan.WorkDir, env, log); err != nil {
			return false, explain("the before-command", err)
		}
	}

	arm := exec.CommandContext(ctx, path, args...)
	arm.Dir, arm.Stdout, arm.Stderr, arm.SysProcAttr = s.plan.WorkDir, log, log, ownGroup()
	arm.Cancel = func() error { return program.AskToClose(arm.Process) }
	// The signal for a parent's death is sent when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err = explain(filepath.Base(path), arm.Run())
	// Its exit code 2 means that it wrote nothing, and what lies at out is an earlier refusal.
	return arm.ProcessState != nil && arm.ProcessState.ExitCode() != 2 || isUnsealed(out), err
}

// writeSpec writes the spec of one attempt, and gives the arm's arguments. The spec may hold a key, so only its owner
// can read it. Meters of which a bundle would hide a part go among the arguments instead.
func (s *Sweep) writeSpec(f folder, j job, out, reference string) (args []string, err error) {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(j.cell.Spec, &keys); err != nil {
		return nil, err
	}
	if j.Role != "" {
		if err := s.plan.Fidelity.forFidelity(keys, j, reference); err != nil {
			return nil, err
		}
	}
	if keys["meter"] != nil && j.cell.unstored != nil {
		delete(keys, "meter")
		args = each.Map(j.cell.unstored, func(url string) string { return "--meter=" + url })
	}
	for key, value := range map[string]string{"id": filepath.Base(out), "label": j.Label, "out": out} {
		keys[key], _ = json.Marshal(value) // a string always marshals
	}
	data, err := json.MarshalIndent(keys, "", "  ")
	if err != nil {
		return nil, err
	}
	path := f.path("specs", filepath.Base(out)+".json")
	return append([]string{"--spec", path}, args...), files.Write(path, append(data, '\n'), 0o600)
}

// lastLine gives a program's last words, as the end of a message.
func lastLine(log *os.File) string {
	info, err := log.Stat()
	if err != nil {
		return ""
	}
	tail := make([]byte, min(info.Size(), 2048))
	n, _ := log.ReadAt(tail, info.Size()-int64(len(tail)))
	tail = bytes.TrimSpace(tail[:n])
	line := string(tail[bytes.LastIndexByte(tail, '\n')+1:])
	if line == "" || strings.HasPrefix(line, "== ") {
		return ""
	}
	return ": " + plain.Clip(line, 400)
}
