package command

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/urfave/cli/v3"
)

type refusing struct{ err error }

func (r refusing) Write([]byte) (int, error) { return 0, r.err }

func TestAClosedPipeEndsQuietly(t *testing.T) {
	for name, c := range map[string]struct {
		out    error
		answer func(writeErr error) error
		code   int
		says   bool
	}{
		"yes":            {syscall.EPIPE, func(error) error { return nil }, 0, false},
		"no":             {syscall.EPIPE, func(error) error { return Fail(nil) }, Failed, false},
		"no answer yet":  {syscall.EPIPE, func(err error) error { return fmt.Errorf("export: %w", err) }, Failed, false},
		"on a full disk": {syscall.ENOSPC, func(error) error { return nil }, Failed, true},
	} {
		var stderr strings.Builder
		code := Run(t.Context(), &cli.Command{Name: "tool", Action: func(_ context.Context, cmd *cli.Command) error {
			_, err := fmt.Fprintln(Stdout(cmd), "a line")
			return c.answer(err)
		}}, []string{"tool"}, refusing{c.out}, &stderr)
		if code != c.code || (stderr.Len() > 0) != c.says {
			t.Errorf("%s: exit code %d, and it said %q", name, code, &stderr)
		}
	}
}
