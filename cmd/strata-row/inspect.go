package main

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner/armcmd"
	"github.com/benchrow/benchrow/strata"
)

func inspectCommand() *cli.Command {
	return &cli.Command{
		Name: "inspect", Usage: "read a log that Strata wrote: where the model ran, requests, and what is wrong with them", ArgsUsage: "LOG",
		Description: `LOG is the engine's log, the server's output, or - for standard input. It exits 1 if a rate is above a ceiling.

Examples:
  strata-row inspect ~/Strata/strata-iq3_s.log
  strata-row inspect server.out --ceiling 2084 --json`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "ceiling", Usage: "report each decode rate above `TOK_S`"},
			&cli.StringFlag{Name: "rounds", Usage: "hold each request to both ceilings that `N` rounds a second give"},
			&cli.BoolFlag{Name: "json", Usage: "print everything as JSON", HideDefault: true},
		},
		Action: command.Taking(1, 1, inspect),
	}
}

func inspect(ctx context.Context, cmd *cli.Command, paths []string) (err error) {
	var options strata.InspectOptions
	if options.TokensPerSecond, err = rate(cmd, "ceiling"); err != nil {
		return err
	}
	if options.RoundsPerSecond, err = rate(cmd, "rounds"); err != nil {
		return err
	}
	log, err := readLog(ctx, cmd, paths[0])
	if err != nil {
		return err
	}
	in := log.Inspect(options)
	err = command.Show(cmd, in, func(w io.Writer) { printInspection(w, in) })
	if err != nil || row.HasError(in.Findings) {
		return command.Fail(err)
	}
	return nil
}

func rate(cmd *cli.Command, flag string) (float64, error) {
	if !cmd.IsSet(flag) {
		return 0, nil
	}
	n, err := strconv.ParseFloat(cmd.String(flag), 64)
	if err != nil || !(n > 0 && n <= 1e12) {
		return 0, fmt.Errorf("--%s needs a number above 0, not %q", flag, cmd.String(flag))
	}
	return n, nil
}

func readLog(ctx context.Context, cmd *cli.Command, path string) (*strata.Log, error) {
	r, err := command.Open(ctx, cmd, path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	log, err := strata.ReadLog(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if log.Empty() {
		return nil, fmt.Errorf(`%s shows no start or request of Strata's; give the file that "log" names in its config, or the server's output`, path)
	}
	return log, nil
}

func printInspection(w io.Writer, in strata.Inspection) {
	command.Printf(w, "runs on: %s (%s)", present.RunsOn(in.Residency.Verdict), in.Residency.Reason)
	if n := len(in.Starts); n > 0 {
		last := in.Starts[n-1]
		table := [][]string{{"start", fmt.Sprintf("%d of %d, from line %d", n, n, last.Line)}}
		var windows []string
		for _, window := range last.Windows {
			windows = append(windows, fmt.Sprint(window.Tokens, " tokens"))
		}
		for _, fact := range [][]string{
			{"engine", last.Version}, {"GPU", last.GPU}, {"arena", last.ArenaLine}, {"window", strings.Join(windows, ", ")},
			{"experts", count(last.TotalExperts)}, {"cache slots", count(last.CacheSlots)}, {"batch slots", count(last.BatchSlots)},
			{"borrowed slots", count(last.BorrowSlots)}, {"pool workers", count(last.PoolWorkers)},
		} {
			if fact[1] != "" && fact[1] != "-" {
				table = append(table, fact)
			}
		}
		command.PrintTable(w, table)
	}
	fmt.Fprintln(w)
	printRequests(w, in.Requests)
	if len(in.Findings) > 0 {
		fmt.Fprintln(w)
		armcmd.PrintFindings(w, in.Findings)
	}
}

func printRequests(w io.Writer, requests []strata.InspectedRequest) {
	const shown = 20
	if len(requests) == 0 {
		fmt.Fprintln(w, "No request finished.")
		return
	}
	table := [][]string{{"line", "start", "prompt", "reused", "generated", "claimed tok/s", "tokens/round", "hit rate", "PCIe share"}}
	for _, q := range requests[max(len(requests)-shown, 0):] {
		generated, rate := fmt.Sprint(q.Generated), number("%.1f", q.DecodeRate, 1)
		if q.AtLeast {
			generated += " or more"
		}
		if q.Batched {
			rate = "batched"
		}
		table = append(table, []string{
			fmt.Sprint(q.Line), fmt.Sprint(q.Start + 1), count(q.PromptTokens), count(q.Reused), generated,
			rate, number("%.3f", q.TokensPerRound, 1), number("%.1f%%", q.HitRate, 100), number("%.1f%%", q.PCIeShare, 100),
		})
	}
	command.PrintTable(w, table)
	if len(requests) > shown {
		fmt.Fprintf(w, "The last %d of %d requests; --json lists them all.\n", shown, len(requests))
	}
	fmt.Fprintln(w, "The rates are Strata's own claims: a log has no text to recount.")
}

func count(n *int) string {
	if n == nil {
		return "-"
	}
	return strconv.Itoa(*n)
}

func number(format string, v *float64, scale float64) string {
	if v == nil {
		return "-"
	}
	return fmt.Sprintf(format, *v*scale)
}
