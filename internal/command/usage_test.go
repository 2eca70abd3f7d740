package command

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"
)

// tool has commands, which print their arguments.
func tool() *cli.Command {
	echo := func(_ context.Context, cmd *cli.Command) error {
		Printf(Stdout(cmd), "ran on %q", cmd.Args().Slice())
		return nil
	}
	return &cli.Command{
		Name:   "tool",
		Action: func(_ context.Context, cmd *cli.Command) error { return Unknown(cmd, cmd.Args().First()) },
		Commands: []*cli.Command{
			{Name: "verify", Usage: "check bundles", Flags: []cli.Flag{&cli.BoolFlag{Name: "json"}, &cli.StringFlag{Name: "model"}}, Action: echo},
			{Name: "meter", ArgsUsage: "-- CMD...", Action: echo},
			{Name: "import", ArgsUsage: "FILE --out DIR", Flags: []cli.Flag{&cli.StringFlag{Name: "out", Required: true}}, Action: echo},
		},
	}
}

// arm has flags, and commands only if it is given some.
func arm(commands ...*cli.Command) *cli.Command {
	return &cli.Command{
		Name: "some-row", Usage: "measure something", Commands: commands,
		Flags: []cli.Flag{&cli.BoolFlag{Name: "json"}, &cli.StringFlag{Name: "depths"}},
	}
}

func expect(t *testing.T, cmd *cli.Command, code int, words string, args ...string) string {
	t.Helper()
	var out strings.Builder
	if got := Run(t.Context(), cmd, append([]string{cmd.Name}, args...), &out, &out); got != code || !strings.Contains(out.String(), words) {
		t.Errorf("%q exits %d, and should exit %d and say %q:\n%s", args, got, code, words, out.String())
	}
	return out.String()
}

func TestAPathIsNeverAHelpTopic(t *testing.T) {
	expect(t, tool(), 0, `ran on ["h"]`, "verify", "h")
	expect(t, tool(), 0, `ran on ["a" "help"]`, "verify", "a", "help", "--json")
	expect(t, tool(), 0, "tool verify - check bundles", "verify", "rows/a", "--help")
	expect(t, tool(), 0, "tool verify - check bundles", "help", "verify")
	expect(t, arm(), 0, "some-row - measure something", "qwen3:8b", "--help")
}

func TestSlipsAreNamedWithTheirCure(t *testing.T) {
	expect(t, tool(), 2, "did you mean verify?", "verfy")
	expect(t, tool(), 2, "did you mean --version?", "version")
	expect(t, tool(), 2, "no flag --moedl; did you mean --model?", "verify", "--moedl", "m")
	expect(t, tool(), 2, "no flag -l; put -- before", "meter", "ls", "-l")
	expect(t, tool(), 2, "flags go after", "--json", "verify", "a")
	expect(t, tool(), 2, "--out is missing; usage: tool import FILE --out DIR", "import", "a")
	expect(t, arm(tool().Commands[0]), 2, "flags go after `some-row verify`", "--json", "verify", "a")
}

func TestCompletionInAPlainBash(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip(err)
	}
	for line, want := range map[string]string{
		"tool ve":                   "verify",
		"tool verify a --mo":        "--model",
		"tool verify m":             "", // files
		"tool completion b":         "bash",
		"some-row --demo --dep":     "--depths",
		"some-row --model a.gguf c": "",
	} {
		cmd := tool()
		if !strings.HasPrefix(line, cmd.Name) {
			cmd = arm()
		}
		script := expect(t, cmd, 0, "complete ", "completion", "bash") +
			`COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); spec=($(complete -p "$COMP_WORDS")); "${spec[${#spec[@]}-2]}"; printf %s "${COMPREPLY[*]}"`
		got, err := exec.CommandContext(t.Context(), bash, "--norc", "-c", script, "bash", line).CombinedOutput()
		if err != nil || string(got) != want {
			t.Errorf("%q completes to %q (%v), want %q", line, got, err, want)
		}
	}
}

func TestAnInterruptEndsTheWaitForInput(t *testing.T) {
	terminal, keyboard := io.Pipe()
	defer keyboard.Close()
	ctx, interrupt := context.WithCancelCause(t.Context())
	stdin, err := Open(ctx, &cli.Command{Reader: terminal}, "-")
	if err != nil {
		t.Fatal(err)
	}
	interrupt(errInterrupted)
	if _, err := io.ReadAll(stdin); !errors.Is(err, errInterrupted) {
		t.Errorf("reading ends with %v", err)
	}
}
