// Package program finds the outside programs that benchrow runs.
package program

import (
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
