// Package command holds what benchrow's commands share: signals, exit codes,
// usage errors, completion, and printing that is safe on a terminal.
package command

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/secret"
)

// The exit codes beside 0.
const (
	Failed   = 1 // the command worked, and the answer is no
	BadInput = 2 // bad usage, or input that cannot be read
)

// Exit ends a command with a code. Any other error ends it with BadInput.
type Exit struct {
	Code int
	Err  error // printed, unless nil
}

func (e *Exit) Error() string {
	if e.Err == nil {
		return fmt.Sprint("exit code ", e.Code)
	}
	return e.Err.Error()
}

func (e *Exit) Unwrap() error { return e.Err }

// Fail ends a command with Failed; err may be nil if the output has said why.
func Fail(err error) error { return &Exit{Code: Failed, Err: err} }

// OneStop is the time within which signals count as one. timeout signals its
// child and then its group, and a closing terminal sends SIGHUP and SIGTERM.
const OneStop = 500 * time.Millisecond

// Main runs a command as the process, and exits. The first SIGINT, SIGTERM or
// SIGHUP ends the command's context; a later SIGINT or SIGTERM exits at once.
func Main(cmd *cli.Command) {
	// With a handler, a closed stdout is an error to report and not a death in mid-row.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		cancel(fmt.Errorf("%w (signal: %v)", errInterrupted, <-signals))
		first := time.Now()
		for s := range signals {
			if s != syscall.SIGHUP && time.Since(first) > OneStop {
				os.Exit(Failed) // a sandbox dies with its supervisor
			}
		}
	}()
	os.Exit(Run(ctx, cmd, os.Args, os.Stdout, os.Stderr))
}

var errInterrupted = errors.New("interrupted")

// Run runs a command with the given arguments and streams, and returns its exit code.
func Run(ctx context.Context, cmd *cli.Command, args []string, stdout, stderr io.Writer) int {
	out := &checkedWriter{w: stdout}
	cmd.Writer, cmd.ErrWriter = out, stderr
	cmd.Version, cmd.EnableShellCompletion = version(), true
	cmd.ConfigureShellCompletionCommand = configureCompletion
	cmd.ExitErrHandler = func(context.Context, *cli.Command, error) {}
	cmd.Metadata = map[string]any{argsKey: args}
	settle(cmd)

	err := cmd.Run(ctx, args)
	code := 0
	switch exit, ok := errors.AsType[*Exit](err); {
	case ok:
		code, err = exit.Code, exit.Err
	case err == nil:
	case errors.Is(err, out.err): // it stopped short of its answer
		code, err = Failed, nil
	case ctx.Err() != nil:
		code, err = Failed, context.Cause(ctx)
	default:
		code = BadInput
	}
	// A reader that has seen enough, as head has, is no fault.
	if out.err != nil && err == nil && !errors.Is(out.err, syscall.EPIPE) {
		code, err = max(code, Failed), fmt.Errorf("the output could not be written: %w", out.err)
	}
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintf(stderr, "%s: %s\n", cmd.Name, plain.Text(strings.TrimSuffix(line, "\n")))
		}
	}
	return code
}

const argsKey = "args"

// Args returns the command line as the user typed it.
func Args(cmd *cli.Command) []string {
	args, _ := cmd.Root().Metadata[argsKey].([]string)
	return args
}

// AfterMark gives the words after "--": as flags for an engine if they open with one, and else as a command.
func AfterMark(cmd *cli.Command) (flags, command []string) {
	args := Args(cmd)
	switch mark := slices.Index(args, "--"); {
	case mark < 0 || mark == len(args)-1:
		return nil, nil
	case strings.HasPrefix(args[mark+1], "-"):
		return args[mark+1:], nil
	default:
		return nil, args[mark+1:]
	}
}

// List returns the values of a repeatable flag, each split at its commas.
func List(cmd *cli.Command, name string) []string {
	var all []string
	for _, value := range cmd.StringSlice(name) {
		for item := range strings.SplitSeq(value, ",") {
			if item = strings.TrimSpace(item); item != "" {
				all = append(all, item)
			}
		}
	}
	return all
}

// Files is List for paths, which may have commas of their own: of the pieces between commas, the longest run that names a file is one.
func Files(cmd *cli.Command, name string) []string {
	var all []string
	for _, value := range cmd.StringSlice(name) {
		for pieces := strings.Split(value, ","); len(pieces) > 0; {
			n := len(pieces)
			path := func() string { return strings.TrimSpace(strings.Join(pieces[:n], ",")) }
			for ; n > 1; n-- {
				if _, err := os.Stat(path()); err == nil {
					break
				}
			}
			if path() != "" {
				all = append(all, path())
			}
			pieces = pieces[n:]
		}
	}
	return all
}

// Operands returns a command's arguments if there are from least to most of
// them; a negative most is no limit.
func Operands(cmd *cli.Command, least, most int) ([]string, error) {
	args := cmd.Args().Slice()
	switch {
	case most >= 0 && len(args) > most:
		return nil, fmt.Errorf("unexpected argument %q (see `%s --help`)", secret.Blot(args[most]), cmd.FullName())
	case len(args) < least:
		return nil, fmt.Errorf("usage: %s %s (see `%s --help`)", cmd.FullName(), cmd.ArgsUsage, cmd.FullName())
	}
	return args, nil
}

// Taking makes an action of a function that needs from least to most [Operands].
func Taking(least, most int, act func(context.Context, *cli.Command, []string) error) cli.ActionFunc {
	return func(ctx context.Context, cmd *cli.Command) error {
		args, err := Operands(cmd, least, most)
		if err != nil {
			return err
		}
		return act(ctx, cmd, args)
	}
}

// Show prints a result: the document under --json, and otherwise its text.
func Show(cmd *cli.Command, document any, text func(io.Writer)) error {
	if cmd.Bool("json") {
		return PrintJSON(Stdout(cmd), document)
	}
	text(Stdout(cmd))
	return nil
}

// Open opens a file, or for "-" the standard input, whose reads end with ctx:
// otherwise the first Ctrl-C would do nothing to a command that waits for it.
func Open(ctx context.Context, cmd *cli.Command, path string) (io.ReadCloser, error) {
	if path != "-" {
		return os.Open(path)
	}
	r, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })
	go func() {
		defer stop()
		_, err := io.Copy(w, cmd.Root().Reader)
		w.CloseWithError(cmp.Or(context.Cause(ctx), err))
	}()
	return r, nil
}

// Stdout is where results go.
func Stdout(cmd *cli.Command) io.Writer { return cmd.Root().Writer }

// Stderr is where progress goes.
func Stderr(cmd *cli.Command) io.Writer { return cmd.Root().ErrWriter }

// Printf prints a line in which nothing can act on a terminal.
func Printf(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, plain.Text(fmt.Sprintf(format, args...)))
}

// PrintTable prints rows of cells in columns, safely.
func PrintTable(w io.Writer, rows [][]string) {
	tw := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		safe := make([]string, len(cells))
		for i, cell := range cells {
			safe[i] = plain.Text(cell)
		}
		fmt.Fprintln(tw, strings.Join(safe, "\t"))
	}
	tw.Flush()
}

// PrintJSON writes one JSON document that is safe on a terminal.
func PrintJSON(w io.Writer, v any) error {
	var buf strings.Builder
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(v); err != nil {
		return err
	}
	// The encoder escapes only the controls below the space; terminals also act on these.
	var out strings.Builder
	for _, r := range buf.String() {
		if r >= 0x7f && r <= 0x9f {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// checkedWriter keeps its first error, so that printing code need not check each write.
type checkedWriter struct {
	w   io.Writer
	err error
}

func (c *checkedWriter) Write(p []byte) (n int, err error) {
	if c.err == nil {
		n, c.err = c.w.Write(p)
	}
	return n, c.err
}

func version() string {
	self := identity.Self()
	text := cmp.Or(self.Version, "(devel)")
	if self.Commit != "" {
		text += ", commit " + self.Commit
	}
	return text + ", " + self.GoVersion
}
