package identity

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/benchrow/benchrow/internal/files"
)

// Build says which source tree an executable's CMake build tree was set up from.
// It cannot show that the executable was rebuilt after the tree last changed.
type Build struct {
	// Executable is the program's path as it was given.
	Executable string `json:"executable"`
	// RealPath is its absolute path with symbolic links resolved.
	RealPath string `json:"real_path"`
	// CMakeCache is the CMakeCache.txt beside or above it, if there is one.
	CMakeCache string `json:"cmake_cache,omitempty"`
	// CMakeHome is the source tree that this file names, with symbolic links resolved.
	CMakeHome string `json:"cmake_home,omitempty"`
	// Source is the source tree that was expected, with symbolic links resolved.
	Source string `json:"source,omitempty"`
}

// BuildMatch says how a build tree relates to the expected source tree.
type BuildMatch string

// The relations between a build tree and a source tree.
const (
	BuildMatches   BuildMatch = "matches"       // the build tree names the source tree
	BuildOtherTree BuildMatch = "other-tree"    // it names another
	BuildNoTree    BuildMatch = "no-build-tree" // there is no build tree, or no source tree to compare it with
)

// Match compares the recorded paths. It does not touch the machine.
func (b Build) Match() BuildMatch {
	switch {
	case b.CMakeCache == "" || b.Source == "":
		return BuildNoTree
	case b.CMakeHome == b.Source:
		return BuildMatches
	}
	return BuildOtherTree
}

const (
	buildLevels   = 4 // build/tools/NAME/Release is as deep as CMake projects put programs
	maxCMakeBytes = 32 << 20
	maxCMakeLine  = 1 << 20
)

// ReadBuild looks for CMakeCache.txt in the folder of exe's real path and the
// three above it. Finding none is not an error. sourceDir may be empty. The
// file is read up to 32 MiB, with lines of up to 1 MiB.
func ReadBuild(exe, sourceDir string) (Build, error) {
	b := Build{Executable: exe}
	var err error
	if b.RealPath, _, err = locate(exe); err != nil {
		return Build{}, fmt.Errorf("executable %s: %w", exe, files.Bare(err))
	}
	if sourceDir != "" {
		if b.Source, err = realPath(sourceDir); err != nil {
			return Build{}, fmt.Errorf("source tree %s: %w", sourceDir, files.Bare(err))
		}
	}
	dir := b.RealPath
	for range buildLevels {
		dir = filepath.Dir(dir)
		path := filepath.Join(dir, "CMakeCache.txt")
		f, err := openRegular(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var home string
		if err == nil {
			home, err = cmakeHome(f)
			f.Close()
		}
		if err != nil {
			return Build{}, fmt.Errorf("%s: %w", path, files.Bare(err))
		}
		resolved, _ := realPath(home) // The tree that it names may be gone.
		b.CMakeCache, b.CMakeHome = path, cmp.Or(resolved, home)
		break
	}
	return b, nil
}

func cmakeHome(r io.Reader) (string, error) {
	lines := bufio.NewScanner(io.LimitReader(r, maxCMakeBytes))
	lines.Buffer(nil, maxCMakeLine)
	for lines.Scan() {
		if rest, ok := strings.CutPrefix(lines.Text(), "CMAKE_HOME_DIRECTORY:"); ok {
			if _, home, _ := strings.Cut(rest, "="); home != "" {
				return home, nil
			}
		}
	}
	return "", cmp.Or(lines.Err(), errors.New("it has no CMAKE_HOME_DIRECTORY: run cmake again"))
}
