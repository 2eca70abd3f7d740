package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/check"
	"github.com/benchrow/benchrow/row/legacy"
	"github.com/benchrow/benchrow/row/report"
	"github.com/benchrow/benchrow/row/runner/armcmd"
)

func verifyCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "verify", ArgsUsage: "PATH...",
		Usage: "check bundles, a site, a sweep's folder, a lone row.json, or a result file of another tool",
		Description: `A bundle is a folder or a zip. Verifying shows that a row follows from its evidence, not that
its publisher was honest. It exits 0 if every path is consistent, whatever its verdict; 1 if one
is not, fails a demand, or is an audited file with errors; and 2 if one cannot be read.

Examples:
  benchrow verify rows/*
  benchrow verify download.zip --signers allowed_signers --require-valid
  benchrow verify submissions/* --policy policy.toml --markdown > summary.md
  benchrow verify rows/strata-1 --model model.gguf
  benchrow verify published/ollama-row.json --json`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "model", TakesFile: true, Usage: "redo the recount with the model at `PATH`: a GGUF file, a tokenizer.json, or a model's or tokenizer's folder"},
			&cli.StringFlag{Name: "signers", TakesFile: true, Usage: "fail unless signed by a key in `FILE`, in ssh-keygen's format of allowed signers"},
			&cli.BoolFlag{Name: "require-valid", Usage: "fail unless the verdict is valid, under the row's own rules and under today's"},
			&cli.StringFlag{Name: "policy", TakesFile: true, Usage: "fail unless a bundle meets the demands in `FILE`, which is TOML or JSON"},
			&cli.BoolFlag{Name: "markdown", Usage: "print a summary for a pull request"},
			&cli.BoolFlag{Name: "json", Usage: "print one JSON document"},
		},
		Action: command.Taking(1, -1, verifyAction),
	}, {
		Name: "import", ArgsUsage: "FILE --out DIR",
		Usage: "turn a result file of another tool into a bundle",
		Description: `The bundle keeps the file, and has the audit's findings. Every figure is withheld: importing
verifies nothing. It exits 0 once the bundle is written, whatever the audit found.

Example:
  benchrow import published/ollama-row.json --out rows/imported`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", Required: true, TakesFile: true, Usage: "write the bundle to `DIR`, which must be new or empty"},
			&cli.BoolFlag{Name: "json", Usage: "print the row as JSON"},
		},
		Action: command.Taking(1, 1, importAction),
	}}
}

func importAction(ctx context.Context, cmd *cli.Command, args []string) error {
	out, dir := command.Stdout(cmd), cmd.String("out")
	if dir == "" {
		return errors.New("--out is empty; name a new folder for the bundle")
	}
	r, err := legacy.Import(ctx, args[0], dir, report.View())
	if errors.Is(err, legacy.ErrUnknownFormat) {
		return fmt.Errorf("%w%s", err, present.PathHint(args[0]))
	}
	if err != nil {
		return err
	}
	if cmd.Bool("json") {
		return command.PrintJSON(out, r)
	}
	command.Printf(out, "%s: imported %s; verdict %s", dir, r.ID, armcmd.Headline(r))
	armcmd.PrintFindings(out, r.Findings)
	return nil
}

func verifyAction(ctx context.Context, cmd *cli.Command, given []string) error {
	for _, name := range []string{"model", "signers", "policy"} {
		// An unset shell variable must not turn a check off.
		if _, err := os.Stat(cmd.String(name)); cmd.IsSet(name) && err != nil {
			return fmt.Errorf("--%s %q cannot be read: %w", name, cmd.String(name), errors.Unwrap(err))
		}
	}
	policy := check.Policy{RequireValid: cmd.Bool("require-valid"), Signers: cmd.String("signers"), Model: cmd.String("model")}
	asMarkdown := cmd.Bool("markdown")
	if asMarkdown && cmd.Bool("json") {
		return errors.New("--markdown and --json both print the result; choose one")
	}
	if cmd.IsSet("policy") {
		var err error
		if policy.Demands, err = check.ReadDemands(cmd.String("policy")); err != nil {
			return err
		}
	}
	paths, unchecked := check.Expand(given)
	alone := len(given) == 1 && paths[0] == given[0]
	if len(unchecked) > 0 {
		command.Printf(command.Stderr(cmd), "not rows, and so not checked: %s", strings.Join(unchecked, ", "))
	}
	var (
		out, asJSON = command.Stdout(cmd), cmd.Bool("json")
		results     []check.Result
		passed      int
		unreadable  []error
	)
	if len(paths) > 1 { // With a heap this small, the collector would run several times for each bundle.
		defer debug.SetGCPercent(debug.SetGCPercent(300))
	}
	for r := range check.Paths(ctx, paths, policy) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if r.OK {
			passed++
		}
		unreadable = append(unreadable, r.Err)
		switch {
		case asJSON || asMarkdown:
			r.Row, r.Current = nil, nil // so that any number of results fit into memory
			results = append(results, r)
		case r.Err == nil:
			printChecked(out, r, alone)
		case !alone:
			command.Printf(out, "%s: UNREADABLE", r.Path)
		}
	}
	var err error
	switch {
	case asMarkdown:
		err = check.WriteMarkdown(out, results)
	case asJSON && alone:
		err = command.PrintJSON(out, results[0])
	case asJSON:
		err = command.PrintJSON(out, struct {
			OK      bool           `json:"ok"`
			Results []check.Result `json:"results"`
		}{passed == len(paths), results})
	case !alone:
		command.Printf(out, "%d of %d passed", passed, len(paths))
	}
	if err = errors.Join(append(unreadable, err)...); err == nil && passed < len(paths) {
		return command.Fail(nil)
	}
	return err
}

func headline(r check.Result) (text string) {
	switch {
	case r.Format != "" && r.Consistent:
		text = fmt.Sprintf("audited as %s: no error; %d figures recomputed, none verified", r.Format, r.Recomputed)
	case r.Format != "":
		text = fmt.Sprintf("audited as %s: ERRORS; %d figures recomputed, none verified", r.Format, r.Recomputed)
	case r.TooNew:
		text = "too new for this release, so it was not checked; update benchrow"
	case !r.Consistent:
		text = "INCONSISTENT; none of its figures can be trusted"
	case r.Current == nil:
		text = "consistent with itself; stated verdict " + armcmd.Headline(r.Row)
	default:
		text = "consistent; verdict " + armcmd.Headline(r.Row)
	}
	if r.VerdictToday != "" {
		text += fmt.Sprintf("; %s under today's rules", r.VerdictToday)
	}
	if r.Signer != "" {
		text += "; signed by " + r.Signer
	}
	if r.BadSignature {
		text += "; SIGNATURE FAILED"
	} else if len(r.Unmet) > 0 {
		text += "; FAILED the policy"
	} else if r.Consistent && !r.OK {
		text += "; FAILED --require-valid"
	}
	return text
}

// printChecked shows a result. Among several, a row's own findings are cut to its errors.
func printChecked(w io.Writer, r check.Result, alone bool) {
	command.Printf(w, "%s: %s", r.Path, headline(r))
	for _, u := range r.Unmet {
		command.Printf(w, "  does not meet %s: %s", u.Demand, u.Reason)
	}
	if len(r.Unchecked) > 0 {
		command.Printf(w, "  unchecked but for their checksums: %s", strings.Join(r.Unchecked, ", "))
	}
	armcmd.PrintFindings(w, r.Findings)
	if len(r.FindingsToday) > 0 {
		fmt.Fprintln(w, "What today's rules find:")
		armcmd.PrintFindings(w, r.FindingsToday)
	}
	own := r.RowFindings
	if !alone {
		own = slices.DeleteFunc(slices.Clone(own), func(f row.Finding) bool { return f.Severity != row.Error })
	}
	if len(own) > 0 {
		fmt.Fprintln(w, "The row's own findings:")
		armcmd.PrintFindings(w, own)
	}
}
