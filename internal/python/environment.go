package python

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/program"
)

var interpreterName = regexp.MustCompile(`^python[\d.]*t?(\.exe)?$`)

// Of gives the interpreter that a program is, or that its first line names; "" for any other program.
func Of(path string) string {
	if interpreterName.MatchString(filepath.Base(path)) {
		return path
	}
	f, _, err := files.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	line, _ := bufio.NewReader(io.LimitReader(f, 4096)).ReadString('\n')
	if line, isScript := strings.CutPrefix(line, "#!"); isScript {
		for word := range strings.FieldsSeq(line) {
			if interpreterName.MatchString(filepath.Base(word)) {
				found, _ := program.Find(word)
				return found
			}
		}
	}
	return ""
}

// In gives the interpreter of an environment, which is named by its folder, its
// interpreter or one of its programs; "" if there is none.
func In(path string) string {
	if found := Of(path); found != "" {
		return found
	}
	if real, err := filepath.EvalSymlinks(path); err == nil && !files.IsDir(path) {
		path = filepath.Dir(real)
	}
	for _, name := range []string{"bin/python3", "python3", "Scripts/python.exe", "python.exe"} {
		if found, err := program.Find(filepath.Join(path, name)); err == nil {
			return found
		}
	}
	return ""
}

// Environment is where an interpreter finds its code.
type Environment struct {
	// Executable is the interpreter itself, where a shim stood before it.
	Executable string `json:"executable"`
	Version    string `json:"version"`
	// Path lists the folders that it imports from.
	Path []string `json:"path"`
	// Module is the folder of the package that was asked for; "" if it is not installed.
	Module string `json:"module"`
}

// describe imports nothing of the package that it looks for.
const describe = `import importlib.util, json, os, sys
sys.path = [p for p in sys.path if os.path.isdir(p)]
spec = importlib.util.find_spec(sys.argv[1])
print("\n" + json.dumps({"executable": sys.executable, "version": sys.version.split()[0], "path": sys.path,
    "module": os.path.dirname(spec.origin) if spec and spec.origin else ""}))`

// Environment asks the interpreter, under those of the server's variables that steer imports, for a top-level package.
func (p Interpreter) Environment(ctx context.Context, env map[string]string, module string) (Environment, error) {
	var pairs []string
	for name, value := range env {
		if strings.HasPrefix(name, "PY") || name == "LD_LIBRARY_PATH" {
			pairs = append(pairs, name+"="+value)
		}
	}
	for _, folder := range filepath.SplitList(env["PYTHONPATH"]) {
		if !filepath.IsAbs(folder) || !files.IsDir(folder) {
			return Environment{}, fmt.Errorf("PYTHONPATH has %q, which is not the whole path of a folder; correct it in --env", folder)
		}
		p.Inputs = append(p.Inputs, folder)
	}
	pairs = append(pairs, "HOME="+os.DevNull) // the server does not get the user's own packages either
	out, err := p.run(ctx, pairs, "-c", describe, module)
	if err != nil {
		return Environment{}, err
	}
	out = bytes.TrimSpace(out)
	var e Environment
	if json.Unmarshal(out[bytes.LastIndexByte(out, '\n')+1:], &e) != nil || e.Executable == "" {
		return e, fmt.Errorf("%s does not run as Python 3; name a working environment with --engine", p.Path)
	}
	return e, nil
}
