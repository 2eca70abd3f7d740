// Package python holds what the arms need of an engine's Python.
package python

import (
	"bytes"
	"context"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/sandbox"
)

// Interpreter is a Python. Its path keeps its links, by which a virtual environment finds itself.
type Interpreter struct {
	Path     string
	Unfenced bool
	// Inputs are further folders that it must see.
	Inputs []string
}

// Prefixes are the folders that hold the interpreter's libraries.
func (p Interpreter) Prefixes() []string {
	paths := []string{p.Path}
	if real, err := filepath.EvalSymlinks(p.Path); err == nil {
		paths = append(paths, real)
	}
	for i, path := range paths {
		if paths[i] = filepath.Dir(path); filepath.Base(paths[i]) == "bin" {
			paths[i] = filepath.Dir(paths[i])
		}
	}
	return slices.Compact(paths)
}

// Version asks the interpreter, behind the same fence as the server. It is empty if that fails.
func (p Interpreter) Version(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	out, _ := p.run(ctx, nil, "--version")
	line, _, _ := bytes.Cut(out, []byte("\n"))
	if version, ok := strings.CutPrefix(string(line), "Python "); ok {
		return version
	}
	return ""
}

// run returns the start of what the interpreter prints.
func (p Interpreter) run(ctx context.Context, env []string, args ...string) ([]byte, error) {
	var out firstBytes
	box, err := sandbox.Start(ctx, sandbox.Config{
		Argv: append([]string{p.Path}, args...), Env: append([]string{"PATH=/usr/local/bin:/usr/bin:/bin", "PYTHONDONTWRITEBYTECODE=1"}, env...),
		Inputs: append(p.Prefixes(), p.Inputs...), Stdout: &out, Unfenced: p.Unfenced || runtime.GOOS != "linux",
	})
	if err != nil {
		return nil, err
	}
	select {
	case <-box.Done():
	case <-ctx.Done():
	}
	box.Close()
	return out, context.Cause(ctx)
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (f *firstBytes) Write(p []byte) (int, error) {
	*f = append(*f, p[:min(len(p), 64<<10-len(*f))]...)
	return len(p), nil
}
