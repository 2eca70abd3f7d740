package strata

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/program"
	"github.com/benchrow/benchrow/row"
)

// tree is a checkout or a release download of Strata.
type tree struct{ root, server string }

func treeAt(root string) (tree, bool) {
	for _, name := range []string{"serve/server.py", "terminal/serve/server.py"} {
		if server := filepath.Join(root, name); root != "" && files.IsRegular(server) {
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

func (t tree) findPython(given string) (string, error) {
	if given != "" {
		path, err := program.Find(given)
		if err != nil {
			return "", fmt.Errorf("--python: %w", err)
		}
		return path, nil
	}
	for _, name := range []string{".venv/bin/python", ".venv/bin/python3"} {
		if path := filepath.Join(t.root, name); files.IsRegular(path) {
			return path, nil
		}
	}
	if venv := filepath.Join(t.root, ".venv", "bin", "python"); files.IsLink(venv) {
		return "", fmt.Errorf("%s leads to a Python that is gone; run Strata's setup again, or name one with --python", venv)
	}
	path, err := program.Find("python3")
	if err != nil {
		return "", fmt.Errorf("%s has no .venv, and python3 is not on PATH; run Strata's setup, or name a Python with --python", t.root)
	}
	return path, nil
}
