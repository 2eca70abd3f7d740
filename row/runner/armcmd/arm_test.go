package armcmd_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/armcmd"
)

// expect runs an arm that stops where its engine would be made.
func expect(t *testing.T, words string, args ...string) {
	t.Helper()
	var out strings.Builder
	arm := armcmd.Arm{Name: "some-row", Engine: func(context.Context) (runner.Engine, error) { return nil, errors.New("the flags were accepted") }}
	if code := arm.Run(t.Context(), append([]string{arm.Name}, args...), nil, &out, &out); code != armcmd.BadInput || !strings.Contains(out.String(), words) {
		t.Errorf("%q exits %d, and should exit 2 and say %q:\n%s", args, code, words, out.String())
	}
}

func TestAnEmptyFlagTurnsNoCheckOff(t *testing.T) {
	for _, name := range []string{"--spec", "--out", "--require", "--reference", "--sums", "--commit", "--tasks", "--cards"} {
		expect(t, name+" is empty", name, "")
	}
	expect(t, "the flags were accepted", "--salt", "", "--label", "", "--require", "whole", "--sums", "a")
}

func TestFlagsOverrideTheFileOnlyWhereGiven(t *testing.T) {
	var spec struct {
		runner.Spec
		Own struct {
			Store string `json:"store"`
			Note  string `json:"note"`
			Fast  bool   `json:"fast"`
		} `json:"own"`
	}
	path := filepath.Join(t.TempDir(), "spec.toml")
	if err := os.WriteFile(path, []byte("repeats = 3\nlabel = 'file'\n[own]\nstore = 'file'\nnote = 'file'\nfast = true\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	g := armcmd.EngineFlags
	armcmd.Arm{
		Name: "some-row", File: &spec, Spec: &spec.Spec,
		Flags:  []armcmd.Flag{g.Path("store", "", &spec.Own.Store), g.Text("note", "", &spec.Own.Note), g.Bool("fast", "", &spec.Own.Fast)},
		Engine: func(context.Context) (runner.Engine, error) { return nil, errors.ErrUnsupported },
	}.Run(t.Context(), []string{"some-row", "--spec", path, "--label", "flag", "--store", "flag", "--fast=false"}, nil, io.Discard, io.Discard)
	if got := fmt.Sprintf("%d %s %v", spec.Repeats, spec.Label, spec.Own); got != "3 flag {flag file false}" {
		t.Errorf("the spec has %s", got)
	}
}

func TestATaskFilesNameMayHaveAComma(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("a, b.csv", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	var spec runner.Spec
	armcmd.Arm{Name: "some-row", File: &spec, Spec: &spec, Engine: func(context.Context) (runner.Engine, error) { return nil, errors.ErrUnsupported }}.
		Run(t.Context(), []string{"some-row", "--tasks", "c.csv, a, b.csv,d.csv", "--fields", "question=q", "--fields", "choices=a+b"}, nil, io.Discard, io.Discard)
	if got := fmt.Sprintf("%q %s", spec.Tasks, spec.Fields); got != `["c.csv" "a, b.csv" "d.csv"] question=q,choices=a+b` {
		t.Errorf("the spec has %s", got)
	}
}

func TestFlagsAfterTheMarkAreTheEngines(t *testing.T) {
	var spec runner.Spec
	armcmd.Arm{Name: "some-row", File: &spec, Spec: &spec, Engine: func(context.Context) (runner.Engine, error) { return nil, errors.ErrUnsupported }}.
		Run(t.Context(), []string{"some-row", "--engine-arg=-v", "--", "-fa", "on", "--threads", "3"}, nil, io.Discard, io.Discard)
	if got := strings.Join(spec.EngineArgs, " "); got != "-v -fa on --threads 3" || spec.Threads != 0 {
		t.Errorf("the engine gets %q, and the row %d threads", got, spec.Threads)
	}
	expect(t, `unexpected argument "serve"`, "--", "serve")
	expect(t, `unexpected argument "stray"`, "stray", "--", "-fa")
}
