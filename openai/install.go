package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/program"
	"github.com/benchrow/benchrow/internal/python"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/sandbox"
)

// maxLoose is the most source files that are pinned one by one.
const maxLoose = 256

var errNoModule = errors.New("is not installed")

// install is a launched server's Python.
type install struct {
	python, version string // the interpreter's version, and that of the server's package
	packages        []string
}

// findPython gives the interpreter of the environment that is named, or else of the one whose program is on PATH.
func findPython(named, usual string) (string, error) {
	candidates := []string{usual, "python3", "python"}
	if named != "" {
		candidates = []string{named}
	}
	for _, name := range candidates {
		path, err := program.Find(name)
		if name == named && files.IsDir(name) {
			path, err = filepath.Abs(name)
		}
		if err == nil && python.In(path) != "" {
			return python.In(path), nil
		}
	}
	return "", fmt.Errorf("no Python environment was found by %s; give --engine its folder or its interpreter", cmp.Or(named, "the program "+usual))
}

// pinPython pins an interpreter and its packages, and returns the interpreter itself. A package is pinned by its installer's
// record of digests, and a source file on its own if that record does not cover it. module is the server's package, or "".
func (e *engine) pinPython(ctx context.Context, plan *runner.Plan, path, module string) (string, error) {
	interpreter := python.Interpreter{Path: path, Unfenced: e.spec.NoSandbox, Inputs: e.spec.Inputs}
	env, err := interpreter.Environment(ctx, e.spec.Env, cmp.Or(module, "json"))
	if _, refused := errors.AsType[*sandbox.RefusedError](err); refused {
		return path, nil // the runner refuses the row, and says how to get a sandbox
	}
	if err != nil {
		return "", err
	}
	if env.Module == "" {
		return "", fmt.Errorf("%s %w in the Python at %s", module, errNoModule, path)
	}
	packages, err := env.Packages(ctx)
	if err != nil {
		return "", err
	}
	interpreter.Path, e.install.python = env.Executable, env.Version
	plan.Env["PATH"] = onPath(env.Executable, "")
	plan.Inputs = slices.Concat(plan.Inputs, interpreter.Prefixes(), env.Path)
	plan.Files = append(plan.Files, identity.File{Role: row.RoleEngine, Path: env.Executable})

	var loose []string
	folders, covered := filepath.SplitList(e.spec.Env["PYTHONPATH"]), module == ""
	for _, p := range packages {
		e.install.packages, loose = append(e.install.packages, p.Name+"=="+p.Version), append(loose, p.Changed...)
		role := row.RoleLibrary
		if p.Holds {
			role, covered = row.RoleEngine, true
		}
		if p.Holds || p.Name == module && e.install.version == "" {
			e.install.version = p.Version
		}
		if p.Record != "" {
			plan.Files = append(plan.Files, identity.File{Role: role, Path: p.Record})
		}
	}
	if !covered { // as in an editable install
		folders = append(folders, env.Module)
	}
	found, err := identity.Walk(folders...)
	if err != nil {
		return "", err
	}
	loose = append(loose, slices.DeleteFunc(found, func(path string) bool { return !strings.HasSuffix(path, ".py") })...)
	slices.Sort(loose)
	if loose = slices.Compact(loose); len(loose) > maxLoose {
		plan.Findings = append(plan.Findings, row.Finding{Code: row.CodeUnpinned, Severity: row.Warning, Path: "/identity/pins",
			Message: fmt.Sprintf("no package's record covers %d Python files, such as %s, and only %d of them are hashed", len(loose), loose[maxLoose], maxLoose),
			Cure:    "Install the packages from wheels, or name their checkout with --source."})
	}
	for _, path := range loose[:min(len(loose), maxLoose)] {
		plan.Files = append(plan.Files, identity.File{Role: row.RoleLibrary, Path: path})
	}
	return env.Executable, nil
}
