package command

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/textfile"
)

// settle gives a command and those below it the same manners.
func settle(cmd *cli.Command) {
	cmd.DisableSliceFlagSeparator = true // a value may hold commas; see List
	cmd.OnUsageError = func(_ context.Context, c *cli.Command, err error, _ bool) error {
		return fmt.Errorf("%w (see `%s --help`)", reword(c, err), c.FullName())
	}
	if len(cmd.Commands) == 0 {
		// Its arguments are paths: one named "h" must not print the help and
		// pass, and one before --help is no topic.
		cmd.HideHelpCommand = true
		cmd.CommandNotFound = func(_ context.Context, c *cli.Command, _ string) {
			if c == c.Root() {
				_ = cli.ShowRootCommandHelp(c) // Run reports what could not be written
			} else {
				_ = cli.ShowSubcommandHelp(c)
			}
		}
	}
	for _, sub := range cmd.Commands {
		settle(sub)
		sub.Before = refuseEarlyFlags
	}
}

// refuseEarlyFlags stops `strata-row --json inspect`, whose flag would be lost.
func refuseEarlyFlags(ctx context.Context, cmd *cli.Command) (context.Context, error) {
	if args := Args(cmd); len(args) > 1 && args[1] != "--" && strings.HasPrefix(args[1], "-") {
		return ctx, fmt.Errorf("flags go after `%s`, and %s stands before it", cmd.FullName(), args[1])
	}
	return ctx, nil
}

var requiredFlag = regexp.MustCompile(`^Required flag "(.*)" not set$`)

// reword puts the parser's complaint in a user's terms.
func reword(cmd *cli.Command, err error) error {
	if m := requiredFlag.FindStringSubmatch(err.Error()); m != nil {
		return fmt.Errorf("--%s is missing; usage: %s %s", m[1], cmd.FullName(), cmd.ArgsUsage)
	}
	_, name, unknown := strings.Cut(err.Error(), "not defined: -")
	if !unknown {
		return err
	}
	var names []string
	for _, f := range cmd.Flags {
		names = append(names, f.Names()[0])
	}
	hint := ""
	switch nearest, likely := textfile.Nearest(name, names); {
	case strings.HasPrefix(cmd.ArgsUsage, "-- ") && cmd.Args().Present():
		hint = "; put -- before a command that has flags of its own"
	case likely:
		hint = "; did you mean --" + nearest + "?"
	case cmd.ArgsUsage == "" && cmd.UsageText == "" && len(cmd.Commands) > 0:
		hint = "; flags go after a command's name"
	}
	if len(name) > 1 {
		name = "-" + name
	}
	return errors.New("there is no flag -" + name + hint)
}

// Unknown is the error for a word that is none of cmd's commands.
func Unknown(cmd *cli.Command, word string) error {
	names := []string{"--version"}
	for _, sub := range cmd.Commands {
		names = append(names, sub.Name)
	}
	hint := ""
	if nearest, likely := textfile.Nearest(word, names); likely {
		hint = "; did you mean " + nearest + "?"
	}
	return fmt.Errorf("there is no command %q%s (see `%s --help`)", word, hint, cmd.FullName())
}
