// Gpucheck tests benchrow's reading of a real GPU against what is known by other
// means: posture against nvidia-smi, attributed memory against an allocation,
// and the energy counter against integrated power, at several rates. The allocation and the load
// run in the sandbox, through the CUDA driver API, so it needs no toolkit.
//
// It exits 0 only if every check passed, and writes what it read to a
// redacted trace, which -replay judges again.
//
// # The checks
//
//	posture      every posture field of every card agrees with nvidia-smi
//	sandbox      the load runs behind a proved network namespace
//	context      a bare CUDA context is attributed to the load, and is within residency.DefaultContextBytes
//	attribution  a 2 GiB allocation shows in the load's processes to within 64 MiB, and is judged whole
//	energy       over 15 s of filling that memory, the counter and integrated power are within 5%
//	activity     the load shows as work; this also times the guard's poll
//	rates        the counter is within 5% at a row's 0.5 Hz; it is also tried at 1, 2, 10 and 50 Hz
//	release      the memory comes back when the load ends
//
// It needs no checkout and no network. The trace is under 100 KiB, and a test replays each one in testdata/traces.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/nvml"
	"github.com/benchrow/benchrow/residency"
)

type settings struct {
	trace, card string
	replay      string
	perRate     time.Duration
	mebibytes   int64
	window      time.Duration
	rampUp      time.Duration
	unfenced    bool
}

func main() {
	if len(os.Args) == 4 && os.Args[1] == loadCommand {
		if err := load(os.Args[2], os.Args[3]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var s settings
	flags := flag.NewFlagSet("gpucheck", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&s.trace, "trace", "gpu-check.json", "the `file` to write the trace to")
	flags.StringVar(&s.card, "card", "", "the card's `index` or UUID (default: a quiet one)")
	flags.Int64Var(&s.mebibytes, "mib", 2048, "the size of the allocation, from 1024 MiB")
	flags.DurationVar(&s.window, "window", 15*time.Second, "how long to measure the load, from 5s")
	flags.DurationVar(&s.rampUp, "ramp-up", 3*time.Second, "how long the load runs before that")
	flags.DurationVar(&s.perRate, "per-rate", 8*time.Second, "how long to try the counter at each poll rate")
	flags.StringVar(&s.replay, "replay", "", "judge the trace in `file` again, and read no card")
	flags.BoolVar(&s.unfenced, "no-sandbox", false, "run the load unfenced, which fails the sandbox check alone")
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	if flags.NArg() > 0 || s.mebibytes < 1024 || s.mebibytes > 1<<20 || s.window < 5*time.Second {
		flags.Usage()
		return 2
	}
	judge := checkMachine
	if s.replay != "" {
		judge = replay
	}
	passed, err := judge(ctx, s, stdout)
	if err != nil {
		fmt.Fprintln(stderr, "gpucheck:", err)
	}
	if err != nil || !passed {
		return 1
	}
	return 0
}

func checkMachine(ctx context.Context, s settings, out io.Writer) (passed bool, err error) {
	lib, err := nvml.Open()
	if err != nil {
		return false, fmt.Errorf("no GPU to check: %w", err)
	}
	defer lib.Close()
	t := &trace{Started: time.Now().UTC(), Simulated: lib.Simulated(), Before: residency.Read(ctx, lib), AllocatedBytes: s.mebibytes << 20}
	if t.Card, err = choose(t.Before, s.card); err != nil {
		return false, err
	}
	t.introduce(out)
	passed = true
	report := func(c check) { t.Checks, passed = append(t.Checks, c), c.print(out) && passed }
	report(checkPosture(ctx, lib, t))
	if err := underLoad(ctx, lib, s, t, report); err != nil {
		report(check{"load", false, err.Error()})
	}
	if err := t.write(s.trace); err != nil {
		return false, fmt.Errorf("writing the trace: %w", err)
	}
	fmt.Fprintf(out, "trace: %s, which holds no UUID, program name or path; send it whether or not the checks passed\n", s.trace)
	return passed, nil
}

func replay(_ context.Context, s settings, out io.Writer) (passed bool, err error) {
	t, err := readTrace(s.replay)
	if err != nil {
		return false, err
	}
	t.introduce(out)
	passed = true
	for _, c := range t.replay() {
		passed = c.print(out) && passed
	}
	return passed, nil
}

func (t *trace) introduce(out io.Writer) {
	card, _ := t.Before.Card(t.Card)
	fmt.Fprintln(out, plain.Text(card.Name+", driver "+t.Before.DriverVersion))
	if t.Simulated {
		fmt.Fprintln(out, "SIMULATED: a stand-in library is answering, so this says nothing of any GPU")
	}
}

func (c check) print(out io.Writer) (passed bool) {
	word := "FAIL"
	if c.Passed {
		word = "ok  "
	}
	fmt.Fprintln(out, plain.Text(fmt.Sprintf("%s %-12s %s", word, c.Name, c.Detail)))
	return c.Passed
}

func choose(s residency.Snapshot, card string) (string, error) {
	if len(s.Cards) == 0 {
		return "", fmt.Errorf("no GPU to check: %s", s.Unavailable)
	}
	var sel residency.Selection
	if card != "" {
		sel.Cards = []string{card}
	}
	if visible, ok := os.LookupEnv("CUDA_VISIBLE_DEVICES"); ok {
		sel.Visible = &visible
	}
	cards, err := residency.Choose(s, sel)
	if err != nil {
		return "", err
	}
	if len(cards) == 0 {
		return "", errors.New("no GPU to check: CUDA_VISIBLE_DEVICES grants none")
	}
	return cards[0], nil
}
