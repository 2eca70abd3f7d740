package strata

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/program"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/sandbox"
)

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// tree is a checkout or a release download of Strata.
type tree struct{ root, server string }

func treeAt(root string) (tree, bool) {
	for _, name := range []string{"serve/server.py", "terminal/serve/server.py"} {
		if server := filepath.Join(root, name); root != "" && isFile(server) {
			return tree{root, server}, true
		}
	}
	return tree{}, false
}

// findTree takes the spec's source, or looks where a config points.
func findTree(source string, c *config) (tree, error) {
	if source != "" {
		t, ok := treeAt(absolute("", source))
		if !ok {
			return t, fmt.Errorf("%s has no serve/server.py; --source takes the top of Strata's tree", source)
		}
		return t, nil
	}
	roots := []string{c.cwd}
	if c.path != "" {
		roots = append(roots, filepath.Dir(c.path))
	}
	for dir, up := filepath.Dir(c.exe), 0; up < 3; dir, up = filepath.Dir(dir), up+1 {
		roots = append(roots, dir)
	}
	if build, err := identity.ReadBuild(c.exe, ""); err == nil {
		roots = append(roots, build.CMakeHome)
	}
	for _, root := range roots {
		if t, ok := treeAt(root); ok {
			return t, nil
		}
	}
	return tree{}, errors.New("there is no serve/server.py in the config's cwd, beside the config or above the engine; name Strata's tree with --source")
}

// files lists the server's own code, which in a release download no commit vouches for.
func (t tree) files() []identity.File {
	serve := filepath.Dir(t.server)
	paths, _ := identity.Walk(serve, filepath.Join(filepath.Dir(serve), "tools")) // tools may be absent
	var files []identity.File
	for _, path := range paths {
		name, ext := filepath.Base(path), filepath.Ext(path)
		// Of the tools, the server imports only those named so.
		ours := strings.HasPrefix(path, serve+string(filepath.Separator)) || strings.HasPrefix(name, "strata_")
		if ours && (ext == ".py" || ext == ".jinja") && !strings.HasPrefix(name, "test_") {
			files = append(files, identity.File{Role: row.RoleLibrary, Path: path})
		}
	}
	return files
}

// python is the interpreter of the server. Its path keeps its links, by which a virtual environment finds itself.
type python struct {
	path     string
	unfenced bool
}

func (t tree) findPython(given string) (string, error) {
	if given != "" {
		path, err := program.Find(given)
		if err != nil {
			return "", fmt.Errorf("--python: %w", err)
		}
		return path, nil
	}
	for _, name := range []string{".venv/bin/python", ".venv/bin/python3"} {
		if path := filepath.Join(t.root, name); isFile(path) {
			return path, nil
		}
	}
	if venv := filepath.Join(t.root, ".venv", "bin", "python"); isLink(venv) {
		return "", fmt.Errorf("%s leads to a Python that is gone; run Strata's setup again, or name one with --python", venv)
	}
	path, err := program.Find("python3")
	if err != nil {
		return "", fmt.Errorf("%s has no .venv, and python3 is not on PATH; run Strata's setup, or name a Python with --python", t.root)
	}
	return path, nil
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// prefixes are the folders that hold the interpreter's libraries.
func (p python) prefixes() []string {
	paths := []string{p.path}
	if real, err := filepath.EvalSymlinks(p.path); err == nil {
		paths = append(paths, real)
	}
	for i, path := range paths {
		if paths[i] = filepath.Dir(path); filepath.Base(paths[i]) == "bin" {
			paths[i] = filepath.Dir(paths[i])
		}
	}
	return slices.Compact(paths)
}

// version asks the interpreter, behind the same fence as the server. It is empty if that fails.
func (p python) version(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var out firstBytes
	box, err := sandbox.Start(ctx, sandbox.Config{
		Argv: []string{p.path, "--version"}, Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin", "PYTHONDONTWRITEBYTECODE=1"},
		Inputs: p.prefixes(), Stdout: &out, Unfenced: p.unfenced,
	})
	if err != nil {
		return ""
	}
	select {
	case <-box.Done():
	case <-ctx.Done():
	}
	box.Close()
	line, _, _ := bytes.Cut(out, []byte("\n"))
	if version, ok := strings.CutPrefix(string(line), "Python "); ok {
		return quote(version)
	}
	return ""
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (f *firstBytes) Write(p []byte) (int, error) {
	*f = append(*f, p[:min(len(p), 256-len(*f))]...)
	return len(p), nil
}
