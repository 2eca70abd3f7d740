package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/nvml"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/sandbox"
)

// underLoad takes the payload through its steps, and checks the card at each.
func underLoad(ctx context.Context, lib *nvml.Library, s settings, t *trace, report func(check)) error {
	scratch, err := os.MkdirTemp("", "gpucheck-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	log, err := os.Create(filepath.Join(scratch, "log"))
	if err != nil {
		return err
	}
	defer log.Close()

	recorder := energy.Start(ctx, time.Now(), lib.Meter(t.Card))
	defer func() {
		recorder.Stop()
		t.Sources, t.Samples = recorder.Sources(), recorder.Drain()
	}()
	box, err := launch(ctx, s, t, scratch, log)
	refused, unfenced := errors.AsType[*sandbox.RefusedError](err)
	if unfenced {
		report(check{"sandbox", false, refused.Error()})
		s.unfenced = true
		box, err = launch(ctx, s, t, scratch, log)
	}
	if err != nil {
		return err
	}
	defer box.Close()
	if !unfenced {
		report(checkSandbox(box.Proofs()))
	}

	reach := func(step string) error {
		err := await(ctx, box.Done(), scratch, step)
		if err != nil {
			said, _ := os.ReadFile(log.Name())
			return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(said)))
		}
		return nil
	}
	if err := reach(stepContext); err != nil {
		return err
	}
	if t.PIDs, err = box.PIDs(); err != nil {
		return err
	}
	t.Context = residency.Read(ctx, lib)
	t.Began = recorder.Mark()
	if err := mark(scratch, stepAllocate); err != nil {
		return err
	}
	if err := reach(stepLoaded); err != nil {
		return err
	}
	t.Allocated = residency.Read(ctx, lib)
	report(checkContext(t))
	report(checkAttribution(t))

	if err := pause(ctx, box.Done(), s.rampUp); err != nil {
		return err
	}
	from := recorder.Mark()
	if err := pause(ctx, box.Done(), s.window); err != nil {
		return err
	}
	t.Load = recorder.Window(ctx, from, recorder.Mark())
	report(checkEnergy(t))

	recorder.Stop()
	t.Working, t.UsageSeconds = residency.Read(ctx, lib), timeUsage(ctx, lib)
	report(checkActivity(t))
	for _, hertz := range sweptRates {
		r, ok, err := tryRate(ctx, box.Done(), lib.Meter(t.Card), hertz, s.perRate)
		if err != nil {
			return err
		}
		if !ok {
			break
		}
		t.Rates = append(t.Rates, r)
	}
	report(checkRates(t))

	box.Kill()
	report(awaitRelease(ctx, lib, t))
	return box.Close()
}

func launch(ctx context.Context, s settings, t *trace, scratch string, log *os.File) (*sandbox.Box, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cfg := sandbox.Config{
		Argv:    []string{self, loadCommand, scratch, strconv.FormatInt(t.AllocatedBytes, 10)},
		Env:     []string{"CUDA_VISIBLE_DEVICES=" + t.Card},
		Scratch: scratch, Stdout: log, Stderr: log, Unfenced: s.unfenced,
	}
	// It gets what a row's engine would.
	if cfg.Inputs = machine.NVIDIA().LibraryPath(); len(cfg.Inputs) > 0 {
		cfg.Env = append(cfg.Env, "LD_LIBRARY_PATH="+strings.Join(cfg.Inputs, ":"))
	}
	return sandbox.Start(ctx, cfg)
}

// pause waits, and fails if the payload ends meanwhile.
func pause(ctx context.Context, ended <-chan struct{}, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ended:
		return errors.New("the load ended early")
	case <-ctx.Done():
		return ctx.Err()
	}
}
