package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/arms"
	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/runner"
)

func machineCommands() []*cli.Command {
	ups := func() cli.Flag { return &cli.StringFlag{Name: "nut", Usage: "also read the UPS at `UPS@HOST:PORT`"} }
	meter := func() cli.Flag {
		return &cli.StringSliceFlag{Name: "meter", Usage: "also read the whole machine's power from `URL`: " + machine.URLForms + "; repeatable"}
	}
	return []*cli.Command{{
		Name: "meter", ArgsUsage: "-- CMD...",
		Usage: "measure the energy of any command",
		Description: `It gives what the GPUs, the processors and a plug or a UPS drew while the command ran, whoever used them.
A figure that a meter cannot bear out, as for a command of a second, is withheld.
Signals are passed on, and the exit code is the command's. The figures follow the command's output.

Examples:
  benchrow meter -- llama-bench -m model.gguf
  benchrow meter --meter shelly://plug.lan -- make
  benchrow meter --cards 0 --nut rack@localhost --json -- python train.py > energy.json`,
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "cards", Usage: "the `GPUS` to read, by index or UUID (default: all that are granted, as by CUDA_VISIBLE_DEVICES)"}, meter(), ups(),
			&cli.BoolFlag{Name: "json", Usage: "print the figures as JSON, and send the command's output to stderr"},
		},
		Action: command.Taking(1, -1, runMeter),
	}, {
		Name:  "doctor",
		Usage: "show what this machine can prove, and how to get the rest",
		Description: `It tests network isolation, the GPUs and the power meters, and looks for the engines. It exits 0 whatever it finds.

Examples:
  benchrow doctor
  benchrow doctor --meter shelly://plug.lan --json`,
		Flags:  []cli.Flag{meter(), ups(), &cli.BoolFlag{Name: "json", Usage: "print the checks as JSON"}},
		Action: runDoctor,
	}}
}

const simulatedCards = "SIMULATED: a stand-in for the driver answered for the GPUs."

func instruments(cmd *cli.Command) machine.Options {
	return machine.Options{Addresses: map[string]string{"nut": cmd.String("nut")}, URLs: cmd.StringSlice("meter")}
}

func runMeter(ctx context.Context, cmd *cli.Command, args []string) error {
	meters := machine.Open(instruments(cmd))
	defer meters.Close()
	if err := meters.OpenMeters(ctx); err != nil {
		return err
	}

	child := exec.Command(args[0], args[1:]...)
	child.Stdin, child.Stdout, child.Stderr = cmd.Root().Reader, command.Stdout(cmd), command.Stderr(cmd)
	if cmd.Bool("json") {
		child.Stdout = child.Stderr
	} else if child.Stderr == io.Writer(os.Stderr) {
		child.Stdout = os.Stdout // the file itself, or the command would see a pipe in place of a terminal
	}
	// From here on, what a signal means is the command's to decide.
	signals := make(chan os.Signal, 4)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) {
			signal.Reset(s)
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)

	m, err := meters.Measure(ctx, child, signals, command.List(cmd, "cards")...)
	if err != nil {
		return err
	}
	err = command.Show(cmd, m, func(w io.Writer) { printMeasurement(w, m) })
	if m.ExitCode != 0 {
		return &command.Exit{Code: m.ExitCode, Err: err}
	}
	return err
}

func printMeasurement(w io.Writer, m *machine.Measurement) {
	command.Printf(w, "ran for %s s, exit code %d", row.FormatValue(m.Seconds), m.ExitCode)
	table := [][]string{{"source", "status", "joules", "mean W", "peak W", "method"}}
	var reasons []string
	add := func(name string, f energy.Figures) {
		cells := []string{name, string(f.Status), "-", "-", "-", "-"}
		if f.Status == energy.Verified {
			for i, value := range []*float64{f.Joules, f.MeanWatts, f.PeakWatts} {
				if value != nil {
					cells[2+i] = row.FormatValue(*value)
				}
			}
			cells[5] = string(f.Method)
		}
		table = append(table, cells)
	}
	for _, total := range m.Meters {
		for _, source := range total.Sources {
			add(strings.Join(strings.Fields(fmt.Sprint(present.Name(total.Kind), " ", source.ID, " ", source.Name)), " "), source.Figures)
		}
		if len(total.Sources) == 0 {
			add(present.Name(total.Kind), total.Figures)
		} else if len(total.Sources) > 1 && total.Kind != energy.Box {
			add(present.Name(total.Kind)+" total", total.Figures)
		}
		faults := total.Faults
		for i := 1; i < len(total.Sources) && total.Kind == energy.Box; i++ {
			faults = slices.Concat(faults, total.Sources[i].Faults)
		}
		for _, fault := range faults {
			reasons = append(reasons, fmt.Sprintf("%s: %s: %s", strings.TrimSpace(present.Name(total.Kind)+" "+fault.Source), fault.Code, fault.Message))
		}
	}
	command.PrintTable(w, table)
	for _, reason := range reasons {
		command.Printf(w, "%s", reason)
	}
	if m.Simulated {
		command.Printf(w, simulatedCards)
	}
}

// checkName puts a check's name in plain words. Those that --require takes keep their name too.
func checkName(name string) string {
	return cmp.Or(map[string]string{
		"netns": "network namespace (netns)", "ip_filter": "IP filter (ip_filter)", "cgo": "NVIDIA support", "cards": "GPUs",
		"process_memory": "GPU memory by process", "energy_counter": "GPU energy counter", "rapl": "CPU energy (RAPL)",
		"nut": "UPS (NUT)", "meter": "smart plug", "guard": "safety limits",
	}[name], name)
}

func runDoctor(ctx context.Context, cmd *cli.Command) error {
	if _, err := command.Operands(cmd, 0, 0); err != nil {
		return err
	}
	var engines []machine.Program
	for _, arm := range arms.All() {
		engines = append(engines, arm.Engines...)
	}
	checkup := runner.Examine(ctx, runner.Options{Machine: instruments(cmd)}, engines...)
	if err := context.Cause(ctx); err != nil {
		return err
	}
	w := command.Stdout(cmd)
	if cmd.Bool("json") {
		return command.PrintJSON(w, checkup)
	}
	var table [][]string
	for _, c := range checkup.Checks {
		if table = append(table, []string{checkName(c.Name), string(c.State), c.Detail}); c.Cure != "" {
			table = append(table, []string{"", "", "cure: " + c.Cure})
		}
	}
	command.PrintTable(w, table)
	if checkup.Simulated {
		command.Printf(w, simulatedCards)
	}
	return nil
}
