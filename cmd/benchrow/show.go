package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
	"github.com/benchrow/benchrow/row/runner/armcmd"
	"github.com/benchrow/benchrow/row/show"
)

func showCommand() *cli.Command {
	return &cli.Command{
		Name: "show", ArgsUsage: "ROW...",
		Usage: "print finished rows, their claims or answers, or a table for a post",
		Description: `The bundles must verify. Figures are those of today's rules.

Examples:
  benchrow show rows/before
  benchrow show rows/before --claims --answers
  benchrow show rows/* --format markdown`,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "claims", HideDefault: true, Usage: "also print the numbers that were claimed but not verified"},
			&cli.BoolFlag{Name: "answers", HideDefault: true, Usage: "also print the replies, with each task item's key and outcome"},
			formatFlag(),
			&cli.BoolFlag{Name: "json", HideDefault: true, Usage: "print the same as JSON"},
		},
		Action: command.Taking(1, -1, runShow),
	}
}

func formatFlag() cli.Flag {
	return &cli.StringFlag{Name: "format", Value: "text", Usage: "the `FORMAT`: text, or markdown for a short table to post"}
}

// wantsMarkdown reads formatFlag, which the named switches do not go with.
func wantsMarkdown(cmd *cli.Command, without ...string) (bool, error) {
	switch format := cmd.String("format"); format {
	case "text":
		return false, nil
	case string(compare.Markdown):
		if name := each.First(without, cmd.Bool); name != nil {
			return false, errors.New("--format markdown prints only the table of verified figures; leave out either it or --" + *name)
		}
		return true, nil
	default:
		return false, fmt.Errorf("there is no format %q; choose text or markdown, or see benchrow export", format)
	}
}

type shownRow struct {
	Row     *row.Row      `json:"row"`
	Claims  []show.Claim  `json:"claims,omitempty"`
	Answers []show.Answer `json:"answers,omitempty"`
}

func runShow(ctx context.Context, cmd *cli.Command, paths []string) error {
	markdown, err := wantsMarkdown(cmd, "claims", "answers", "json")
	if err != nil {
		return err
	}
	var shown []shownRow
	err = row.LoadEach(ctx, paths, func(r *row.Row, journal row.Journal) {
		s := shownRow{Row: r}
		if cmd.Bool("claims") {
			s.Claims = show.Claims(r, journal)
		}
		if cmd.Bool("answers") {
			s.Answers = show.Answers(r, journal)
		}
		shown = append(shown, s)
	})
	if err != nil {
		return refused(err)
	}
	if markdown {
		answer, err := compare.Rank(each.Map(shown, func(s shownRow) *row.Row { return s.Row }), compare.Options{})
		if err == nil {
			_, err = io.WriteString(command.Stdout(cmd), answer.Markdown())
		}
		return err
	}
	return command.Show(cmd, shown, func(w io.Writer) {
		for i, s := range shown {
			if i > 0 {
				fmt.Fprintln(w)
			}
			armcmd.PrintRow(w, s.Row)
			if cmd.Bool("claims") {
				printClaims(w, s)
			}
			if cmd.Bool("answers") {
				printReplies(w, s.Answers)
			}
		}
	})
}

func printClaims(w io.Writer, s shownRow) {
	fmt.Fprintln(w)
	if len(s.Claims) == 0 {
		command.Printf(w, "Claims: no run has a rate that was claimed and not verified.")
	} else {
		command.Printf(w, "CLAIMS, NOT VERIFIED: do not quote these as results.")
		table := [][]string{{"of", "by", "in the row", "claim"}}
		for _, c := range s.Claims {
			table = append(table, []string{plain.Clip(c.Of, 80), string(c.By), c.Figure.String(), "claimed " + plain.Clip(c.Claimed, 80)})
		}
		command.PrintTable(w, table)
	}
	if from := s.Row.Imported; from != nil {
		command.Printf(w, "All else that the publisher wrote is in the bundle's %s.", from.File)
	}
}

func printReplies(w io.Writer, answers []show.Answer) {
	// The margin keeps a reply from passing for a line of benchrow's.
	quote := func(margin, text string) {
		for line := range strings.Lines(text) {
			fmt.Fprintln(w, margin+plain.Lines(strings.TrimSuffix(line, "\n")))
		}
	}
	if len(answers) == 0 {
		fmt.Fprintln(w, "\nAnswers: the row has no replies.")
	}
	for _, a := range answers {
		head := a.Of
		if a.Decision != nil {
			head += ": " + a.Outcome()
		}
		switch {
		case a.Error != "":
			head += "; failed: " + a.Error
		case a.Finish == row.FinishLength || a.Finish == row.FinishContext:
			head += "; ended at its limit"
		}
		fmt.Fprintln(w)
		command.Printf(w, "%s", head)
		quote("  reasoning | ", a.Reasoning)
		quote("  | ", a.Text)
		if a.Absent {
			fmt.Fprintln(w, "  (the bundle does not hold the text)")
		} else if a.Text == "" {
			fmt.Fprintln(w, "  (no answer text)")
		}
	}
}

// printPost gives the answer and its table in Markdown.
func printPost(w io.Writer, c *compare.Comparison, a *compare.Answer) {
	if c.Check() == nil && len(a.Configurations) > 1 {
		fmt.Fprintln(w, plain.Markdown(strings.Join(append([]string{a.Sentence}, a.Caveats...), " "))+"\n")
	}
	fmt.Fprint(w, a.Markdown())
}
