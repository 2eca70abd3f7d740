package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"strconv"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row/publish"
	"github.com/benchrow/benchrow/row/runner/armcmd"
)

func publishCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "publish", ArgsUsage: "DIR... --out SITE",
		Usage: "write a static site of redacted rows that still verify",
		Description: `The site has a board, a Markdown table, and each row as a folder and a zip. Host and user
names, home paths, GPU UUIDs, bus ids, addresses, ports and secrets are replaced by aliases,
and listed here. The originals are only read, and nothing is uploaded.

Examples:
  benchrow publish rows/* --out site
  benchrow publish more/* --out site --add
  benchrow publish rows/* --out site --sign ~/.ssh/id_ed25519
  benchrow publish rows/private-task --out site --no-texts --hide project-heron`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", Required: true, TakesFile: true, Usage: "the `SITE`'s folder, which must be absent or empty without --add"},
			&cli.BoolFlag{Name: "add", Usage: "add the rows to the site that is there, if any"},
			&cli.StringFlag{Name: "sign", TakesFile: true, Usage: "sign each bundle with this SSH `KEY`"},
			&cli.BoolFlag{Name: "no-texts", Usage: "leave out the prompts, the outputs and the engine's logs"},
			&cli.BoolFlag{Name: "allow-simulated", Usage: "publish simulated rows too; they stay marked"},
			&cli.StringSliceFlag{Name: "hide", Usage: "also replace this `TEXT` wherever it stands"},
			&cli.StringSliceFlag{Name: "keep-env", Usage: "let the value of the variable `NAME` pass"},
			&cli.BoolFlag{Name: "json", Usage: "print the result as JSON"},
		},
		Action: command.Taking(1, -1, func(ctx context.Context, cmd *cli.Command, paths []string) error {
			if cmd.IsSet("sign") && cmd.String("sign") == "" {
				return errors.New("--sign is empty; name an SSH key, or leave the flag out")
			}
			result, err := publish.Site(ctx, bundlesOf(cmd, paths), publish.Options{
				Out: cmd.String("out"), Add: cmd.Bool("add"), SignKey: cmd.String("sign"), NoTexts: cmd.Bool("no-texts"), AllowSimulated: cmd.Bool("allow-simulated"),
				Hide: cmd.StringSlice("hide"), KeepEnv: command.List(cmd, "keep-env"),
			})
			if err != nil {
				return refused(err)
			}
			return command.Show(cmd, result, func(w io.Writer) { printSite(w, result) })
		}),
	}}
}

func printSite(w io.Writer, result *publish.Result) {
	printCopies(w, result)
	if result.Kept > 0 {
		command.Printf(w, "rows: %d kept, %d added", result.Kept, len(result.Rows))
	}
	command.Printf(w, "site: %s", filepath.Join(result.Dir, publish.IndexFile))
}

func printCopies(w io.Writer, result *publish.Result) {
	table := [][]string{{"replaced", "value", "by", "times"}}
	for _, r := range result.Replaced {
		table = append(table, []string{r.Kind, plain.Clip(r.Value, 48), cmp.Or(r.Alias, "(removed)"), strconv.Itoa(r.Count)})
	}
	if len(result.Replaced) > 0 {
		command.PrintTable(w, table)
	} else {
		command.Printf(w, "Nothing had to be replaced.")
	}
	for _, note := range result.Notes {
		command.Printf(w, "note: %s", note)
	}
	command.Printf(w, "")
	for _, r := range result.Rows {
		command.Printf(w, "%s: %s", filepath.Join(result.Dir, r.Folder), armcmd.Headline(r.Row))
	}
}
