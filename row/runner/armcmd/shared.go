package armcmd

import (
	"context"
	"io"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row/runner"
)

// SharedFlags lists the flags that all arms have, for a command that passes them on to [ParseFlags].
func SharedFlags() []cli.Flag { return parsersOf(sharedFlags(new(runner.Spec))) }

// ParseFlags gives the spec that such flags alone make. It reads no file, and does not check the spec.
func ParseFlags(args ...string) (s runner.Spec, err error) {
	flags := sharedFlags(&s)
	cmd := &cli.Command{Flags: parsersOf(flags), DisableSliceFlagSeparator: true, HideHelp: true, Writer: io.Discard, ErrWriter: io.Discard,
		Action: func(_ context.Context, cmd *cli.Command) error { return applyFlags(cmd, flags) }}
	err = cmd.Run(context.Background(), append([]string{"arm"}, args...))
	return s, err
}

func parsersOf(flags []Flag) []cli.Flag {
	return each.Map(flags, func(f Flag) cli.Flag { return f.flag })
}
