package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/report"
)

func reportCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "report", ArgsUsage: "DIR... --out FILE",
		Usage: "show rows as one HTML file",
		Description: `Each bundle, a folder or a zip, must verify. Over several rows the report opens with an
overview. It is not redacted; ` + "`benchrow publish`" + ` makes what is fit to share.

Example:
  benchrow report rows/* --out night.html`,
		Flags: []cli.Flag{&cli.StringFlag{Name: "out", Required: true, TakesFile: true, Usage: "the `FILE` to write, or - for stdout; only an HTML file is replaced"}},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			paths, err := command.Operands(cmd, 1, -1)
			if err != nil {
				return err
			}
			out := cmd.String("out")
			if err := checkReportFile(out); err != nil {
				return err
			}
			var entries []report.Entry
			err = row.LoadEach(ctx, paths, func(r *row.Row, j row.Journal) { entries = append(entries, report.Entry{Row: r, Journal: j}) })
			if errors.Is(err, row.ErrInconsistent) {
				return command.Fail(err)
			}
			if err != nil {
				return err
			}
			if out == "-" {
				return report.Write(command.Stdout(cmd), entries...)
			}
			var page bytes.Buffer
			if err := errors.Join(report.Write(&page, entries...), os.MkdirAll(filepath.Dir(out), 0o777)); err != nil {
				return err
			}
			if err := files.Write(out, page.Bytes(), 0o644); err != nil {
				return err
			}
			command.Printf(command.Stdout(cmd), "report: %s", out)
			return nil
		},
	}}
}

// checkReportFile keeps a slip of --out from spoiling a bundle or another file.
func checkReportFile(out string) error {
	if out == "-" {
		return nil
	}
	if out == "" {
		return errors.New("--out is empty; name a file such as report.html")
	}
	if err := command.OutsideBundles(filepath.Dir(out)); err != nil {
		return err
	}
	if info, err := os.Stat(out); err == nil && (!info.Mode().IsRegular() || (info.Size() > 0 && !slices.Contains([]string{".html", ".htm"}, filepath.Ext(out)))) {
		return fmt.Errorf("%s exists and is no HTML file; name a file such as report.html, or - for stdout", out)
	}
	return nil
}
