package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
	"golang.org/x/sync/errgroup"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/legacy"
	"github.com/benchrow/benchrow/row/publish"
	"github.com/benchrow/benchrow/row/report"
	"github.com/benchrow/benchrow/row/runner/armcmd"
	"github.com/benchrow/benchrow/schema"
)

func verifyCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "verify", ArgsUsage: "PATH...",
		Usage: "check bundles, a lone row.json, or a row in a reference format",
		Description: `A bundle is a folder or a zip. Verifying shows that a row follows from its evidence, not that
its publisher was honest. It exits 0 if every path is consistent, whatever its verdict; 1 if one
is not, or an audited file has errors; and 2 if one cannot be read.

Examples:
  benchrow verify rows/*
  benchrow verify download.zip --signers allowed_signers --require-valid
  benchrow verify rows/strata-1 --model model.gguf
  benchrow verify published/ollama-row.json --json`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "model", TakesFile: true, Usage: "redo the recount with the model's `GGUF` file, or its tokenizer folder"},
			&cli.StringFlag{Name: "signers", TakesFile: true, Usage: "fail unless signed by a key in `FILE`, in ssh-keygen's format of allowed signers"},
			&cli.BoolFlag{Name: "require-valid", Usage: "fail unless the verdict is valid, under the row's own rules and under today's"},
			&cli.BoolFlag{Name: "json", Usage: "print one JSON document"},
		},
		Action: verifyAction,
	}, {
		Name: "import", ArgsUsage: "FILE --out DIR",
		Usage: "turn a row in a reference format into a bundle",
		Description: `The bundle keeps the file, and has the audit's findings. Every figure is withheld: importing
verifies nothing. It exits 0 once the bundle is written, whatever the audit found.

Example:
  benchrow import published/ollama-row.json --out rows/imported`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", Required: true, TakesFile: true, Usage: "write the bundle to `DIR`, which must be new or empty"},
			&cli.BoolFlag{Name: "json", Usage: "print the row as JSON"},
		},
		Action: importAction,
	}}
}

func importAction(ctx context.Context, cmd *cli.Command) error {
	args, err := command.Operands(cmd, 1, 1)
	if err != nil {
		return err
	}
	out, dir := command.Stdout(cmd), cmd.String("out")
	if dir == "" {
		return errors.New("--out is empty; name a new folder for the bundle")
	}
	if err := command.OutsideBundles(filepath.Join(dir, "..")); err != nil {
		return err
	}
	r, err := legacy.Import(ctx, args[0], dir, report.View())
	if errors.Is(err, legacy.ErrUnknownFormat) {
		return fmt.Errorf("%w%s", err, otherReader(args[0]))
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

// verifyResult is what is kept of one path. It holds no row and no journal, so
// that any number of paths fit into memory.
type verifyResult struct {
	Path          string        `json:"path"`
	OK            bool          `json:"ok"`
	Consistent    bool          `json:"consistent"`
	Verdict       row.Verdict   `json:"verdict,omitempty"`
	VerdictToday  row.Verdict   `json:"verdict_today,omitempty"`
	TooNew        bool          `json:"too_new,omitempty"`
	Unchecked     []string      `json:"unchecked,omitempty"`
	Simulated     bool          `json:"simulated"`
	Signer        string        `json:"signer,omitempty"`
	Format        legacy.Format `json:"format,omitempty"`
	Error         string        `json:"error,omitempty"`
	Findings      []row.Finding `json:"findings"`
	RowFindings   []row.Finding `json:"row_findings,omitempty"`
	FindingsToday []row.Finding `json:"findings_today,omitempty"`

	headline string
	valid    bool
}

type pathVerifier struct {
	options      row.VerifyOptions
	signers      string
	requireValid bool
}

func verifyAction(ctx context.Context, cmd *cli.Command) error {
	paths, err := command.Operands(cmd, 1, -1)
	if err != nil {
		return err
	}
	for _, name := range []string{"model", "signers"} {
		// An unset shell variable must not turn a check off.
		if _, err := os.Stat(cmd.String(name)); cmd.IsSet(name) && err != nil {
			return fmt.Errorf("--%s %q cannot be read: %w", name, cmd.String(name), errors.Unwrap(err))
		}
	}
	v := pathVerifier{
		options:      row.VerifyOptions{Model: cmd.String("model"), Validator: &schema.Validator{}},
		signers:      cmd.String("signers"),
		requireValid: cmd.Bool("require-valid"),
	}
	var (
		out, asJSON = command.Stdout(cmd), cmd.Bool("json")
		results     []verifyResult
		passed      int
		unreadable  []error
	)
	if len(paths) > 1 { // With a heap this small, the collector would run several times for each bundle.
		defer debug.SetGCPercent(debug.SetGCPercent(300))
	}
	for _, pending := range v.start(ctx, paths) {
		var r verifyResult
		select {
		case r = <-pending:
		case <-ctx.Done():
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if r.OK {
			passed++
		}
		if r.Error != "" {
			unreadable = append(unreadable, errors.New(r.Error))
		}
		if asJSON {
			results = append(results, r)
		} else {
			r.print(out, len(paths) == 1)
		}
	}
	switch {
	case asJSON && len(paths) == 1:
		err = command.PrintJSON(out, results[0])
	case asJSON:
		err = command.PrintJSON(out, struct {
			OK      bool           `json:"ok"`
			Results []verifyResult `json:"results"`
		}{passed == len(paths), results})
	case len(paths) > 1:
		command.Printf(out, "%d of %d passed", passed, len(paths))
	}
	if err == nil && len(unreadable) == 0 && passed < len(paths) {
		return command.Fail(nil)
	}
	return errors.Join(append(unreadable, err)...)
}

// start checks the paths on every core, and gives a channel for each result.
func (v pathVerifier) start(ctx context.Context, paths []string) []chan verifyResult {
	results := make([]chan verifyResult, len(paths))
	for i := range results {
		results[i] = make(chan verifyResult, 1)
	}
	go func() {
		var workers errgroup.Group
		workers.SetLimit(min(runtime.GOMAXPROCS(0), 8)) // each holds a journal
		for i := 0; i < len(paths) && ctx.Err() == nil; i++ {
			workers.Go(func() error {
				results[i] <- v.check(ctx, paths[i])
				return nil
			})
		}
	}()
	return results
}

func (v pathVerifier) check(ctx context.Context, path string) verifyResult {
	r, err := v.verify(ctx, path)
	if err == nil {
		err = v.signature(ctx, path, &r)
	}
	if err != nil {
		r = verifyResult{Error: err.Error()}
	}
	r.Path, r.Findings = path, append([]row.Finding{}, r.Findings...)
	if r.OK && v.requireValid && !r.valid {
		r.OK, r.headline = false, r.headline+"; FAILED --require-valid"
	}
	return r
}

func (v pathVerifier) signature(ctx context.Context, path string, r *verifyResult) error {
	signer, findings, err := publish.CheckSignature(ctx, path, v.signers)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	r.Findings = append(r.Findings, findings...)
	switch {
	case row.HasError(findings):
		r.OK, r.headline = false, r.headline+"; SIGNATURE FAILED"
	case signer != "" && r.Consistent: // what was signed is the checksums, not files that differ from them
		r.Signer, r.headline = signer, r.headline+"; signed by "+signer
	}
	return nil
}

func (v pathVerifier) verify(ctx context.Context, path string) (verifyResult, error) {
	found, err := row.Verify(ctx, path, v.options)
	switch info, absent := os.Stat(path); {
	case errors.Is(absent, fs.ErrNotExist):
		return verifyResult{}, fmt.Errorf("there is no file or folder %q; name a bundle, its zip or a row.json", path)
	case errors.Is(err, row.ErrNotRow) && absent == nil && info.IsDir():
		return verifyResult{}, fmt.Errorf("%w; if it holds bundles, name those: %s", err, filepath.Join(path, "*"))
	case errors.Is(err, row.ErrNotRow) && absent == nil && !strings.HasSuffix(path, ".zip"):
		return v.audit(path, err)
	case err != nil:
		return verifyResult{}, err
	}
	r := verifyResult{Findings: found.Findings, Simulated: found.Row != nil && found.Row.Simulated}
	if found.TooNew {
		r.TooNew, r.headline = true, "too new for this release, so it was not checked; update benchrow"
		return r, nil
	}
	if !found.OK {
		r.headline = "INCONSISTENT; none of its figures can be trusted"
		return r, nil
	}
	r.OK, r.Consistent, r.Verdict, r.RowFindings = true, true, found.Row.Verdict, found.Row.Findings
	r.valid, r.Unchecked = found.Valid(), found.Unchecked
	r.headline = "consistent; verdict " + armcmd.Headline(found.Row)
	if now := found.Current; now != nil && now.Verdict != r.Verdict {
		r.VerdictToday = now.Verdict
		r.headline += fmt.Sprintf("; %s under today's rules", now.Verdict)
		// The reasons are among today's findings, which the row's own lack.
		for _, f := range now.Findings {
			if f.Severity == row.Error && !slices.Contains(r.RowFindings, f) {
				r.FindingsToday = append(r.FindingsToday, f)
			}
		}
	}
	if found.Journal == nil {
		r.headline = "consistent with itself; stated verdict " + armcmd.Headline(found.Row)
	}
	return r, nil
}

// audit tries the reference formats on a file that is no row of ours, for the reason notRow.
func (v pathVerifier) audit(path string, notRow error) (verifyResult, error) {
	audited, err := legacy.Audit(path)
	if errors.Is(err, legacy.ErrUnknownFormat) {
		if cure := otherReader(path); cure != "" {
			return verifyResult{}, fmt.Errorf("%s is not a row%s", path, cure)
		}
		return verifyResult{}, fmt.Errorf("%w\nnor is it a bundle, or a row.json with the schema %s", err, row.Schema)
	}
	if err != nil {
		return verifyResult{}, fmt.Errorf("%w\n%w%s", notRow, err, otherReader(path))
	}
	if v.options.Model != "" {
		return verifyResult{}, fmt.Errorf("%s is in a reference format, which keeps no texts to recount; leave out --model", path)
	}
	sound, outcome := !row.HasError(audited.Findings), "no error"
	if !sound {
		outcome = "ERRORS"
	}
	return verifyResult{
		OK: sound, Consistent: sound, Format: audited.Format, Findings: audited.Findings,
		headline: fmt.Sprintf("audited as %s: %s; %d figures recomputed, none verified", audited.Format, outcome, audited.Recomputed),
	}, nil
}

// otherReader says what to do with a file that verify does not read.
func otherReader(path string) string {
	switch name := filepath.Base(path); {
	case slices.Contains([]string{row.LogFile, row.JournalFile, row.SumsFile, row.SignatureFile}, name):
		return "; this is one file of a bundle; name the bundle's folder"
	case strings.EqualFold(filepath.Ext(name), ".log"):
		return "; if this is a log of Strata, read it with `strata-row inspect " + path + "`"
	}
	return ""
}

// print shows a result. Among several, a row's own findings are cut to its errors.
func (r verifyResult) print(w io.Writer, alone bool) {
	if r.Error != "" {
		if !alone {
			command.Printf(w, "%s: UNREADABLE", r.Path)
		}
		return
	}
	command.Printf(w, "%s: %s", r.Path, r.headline)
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
