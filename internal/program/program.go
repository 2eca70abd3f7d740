// Package program finds the outside programs that benchrow runs.
package program

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Find returns the absolute path of a program. A bare name is looked for on
// PATH and then beside the running executable, where `make` links the tools
// that it installs.
func Find(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err == nil {
		return filepath.Abs(path)
	}
	if self, selfErr := os.Executable(); selfErr == nil && filepath.Base(name) == name {
		if beside, besideErr := exec.LookPath(filepath.Join(filepath.Dir(self), name)); besideErr == nil {
			return beside, nil
		}
	}
	return "", err
}

// Engine finds an engine's program and follows its links to the file that is
// pinned and run. The cure is shown if there is no such program.
func Engine(name, cure string) (string, error) {
	path, err := Find(name)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", fmt.Errorf("the program %s was not found, or cannot be run; %s", name, cure)
	}
	// Every command in /snap/bin is a link to snap itself, which picks the program by the link's name.
	if filepath.Base(path) == "snap" {
		return "", fmt.Errorf("%s is a link to the launcher %s, not the engine itself; name the engine's own file under /snap with --engine, or measure its running server with --url", name, path)
	}
	return path, nil
}
