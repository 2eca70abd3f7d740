package drm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// text reads a file without the space around it. Its error names the file, but not its folder.
func text(path ...string) (string, error) {
	data, err := os.ReadFile(filepath.Join(path...))
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		if errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.EPERM) {
			return "", fmt.Errorf("%s: the GPU is asleep", filepath.Base(failure.Path))
		}
		return "", fmt.Errorf("%s: %w", filepath.Base(failure.Path), failure.Err)
	}
	return strings.TrimSpace(string(data)), err
}

// number reads a file that holds a count.
func number(path ...string) (int64, error) {
	s, err := text(path...)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseUint(s, 10, 62)
	if err != nil {
		return 0, fmt.Errorf("%s: %.20q is no count", filepath.Base(path[len(path)-1]), s)
	}
	return int64(n), nil
}

// fields reads a file of lines that hold a key, a separator and a value. One that cannot be read has none.
func fields(separator string, path ...string) map[string]string {
	all, _ := text(path...)
	found := map[string]string{}
	for line := range strings.Lines(all) {
		if key, value, ok := strings.Cut(line, separator); ok {
			found[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return found
}

// entries lists the paths in a folder whose names are a prefix and a number.
func entries(dir, prefix string) (paths []string) {
	all, _ := os.ReadDir(dir)
	for _, entry := range all {
		if _, ok := numberAfter(prefix, entry.Name()); ok {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func numberAfter(prefix, name string) (int, bool) {
	digits, ok := strings.CutPrefix(name, prefix)
	n, err := strconv.ParseUint(digits, 10, 31)
	return int(n), ok && err == nil
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}
