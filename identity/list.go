package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/files"
)

// Walk lists the files under paths: argument by argument, a folder's files
// sorted by path. A named path is followed wherever it leads. Inside a folder,
// links to files are listed, while links to folders, dangling links, pipes,
// sockets and devices are left out. With an error, which names every path that
// could not be read, it still returns the files that it found.
func Walk(paths ...string) ([]string, error) {
	var files []string
	var errs []error
	var visit func(dir string)
	visit = func(dir string) {
		entries, err := os.ReadDir(dir)
		errs = append(errs, err)
		if !os.IsPathSeparator(dir[len(dir)-1]) {
			dir += string(filepath.Separator)
		}
		for _, entry := range entries {
			// Not Join, whose cleaning changes the meaning of "link/..".
			switch path := dir + entry.Name(); entry.Type() {
			case fs.ModeDir:
				visit(path)
			case 0:
				files = append(files, path)
			case fs.ModeSymlink:
				if info, err := os.Stat(path); errors.Is(err, fs.ErrPermission) {
					errs = append(errs, err)
				} else if err == nil && info.Mode().IsRegular() {
					files = append(files, path)
				}
			}
		}
	}
	for _, path := range paths {
		switch info, err := os.Stat(path); {
		case err != nil:
			errs = append(errs, err)
		case info.IsDir():
			start := len(files)
			visit(path)
			slices.Sort(files[start:])
		default:
			files = append(files, path)
		}
	}
	return files, errors.Join(errs...)
}

var shardName = regexp.MustCompile(`(?s)^(.*)-(\d{5})-of-(\d{5})(\.gguf)$`)

// Shards returns the files of a GGUF model, given the first. A model that is
// not named NAME-00001-of-0000N.gguf is its own only shard.
func Shards(first string) ([]string, error) {
	m := shardName.FindStringSubmatch(first)
	if m == nil {
		if _, _, err := locate(first); err != nil {
			return nil, fmt.Errorf("model %s: %w", first, files.Bare(err))
		}
		return []string{first}, nil
	}
	number, _ := strconv.Atoi(m[2])
	count, _ := strconv.Atoi(m[3])
	name := func(n int) string { return fmt.Sprintf("%s-%05d-of-%s%s", m[1], n, m[3], m[4]) }
	if number < 1 || number > count {
		return nil, fmt.Errorf("%s cannot be shard %d of %d: restore the name it was published under", first, number, count)
	}
	if number != 1 {
		return nil, fmt.Errorf("%s is shard %d of %d: give the first, %s", first, number, count, name(1))
	}
	var shards, missing []string
	for n := 1; n <= count; n++ {
		shards = append(shards, name(n))
		if _, _, err := locate(name(n)); err != nil {
			missing = append(missing, fmt.Sprintf("%s (%s)", name(n), cause(err)))
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("the model is missing %d of its %d shards, which must all be in one folder: %s",
			len(missing), count, strings.Join(missing[:min(len(missing), 8)], ", "))
	}
	return shards, nil
}
