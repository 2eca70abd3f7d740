package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/row"
)

// checkFree refuses a folder that holds anything, or that lies within one of the bundles.
func checkFree(out string, bundles []string) error {
	entries, err := os.ReadDir(out)
	switch {
	case len(entries) > 0:
		return fmt.Errorf("%w: %s holds other files, and a site is never overwritten; choose a new or empty folder", row.ErrOccupied, out)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot use %s for the site: %w", out, err)
	}
	dir, err := filepath.Abs(out)
	if err != nil {
		return err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		here, err := os.Stat(dir)
		for _, bundle := range bundles {
			if info, _ := os.Stat(bundle); err == nil && os.SameFile(here, info) {
				return fmt.Errorf("%s lies within the bundle %s, which would no longer verify; choose a folder outside it", out, bundle)
			}
		}
	}
	return nil
}

// A stage is where a site is built, out of sight and on the file system of its place.
type stage struct {
	out, private, dir string
	within            bool // out is an empty folder that exists, perhaps a mount or somebody's working folder
}

func newStage(out string) (*stage, error) {
	s := &stage{out: filepath.Clean(out)}
	parent := filepath.Dir(s.out)
	if _, err := os.Stat(s.out); err == nil {
		parent, s.within = s.out, true
	}
	err := os.MkdirAll(parent, 0o777)
	if err == nil {
		s.private, err = os.MkdirTemp(parent, ".benchrow-publish-")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make the site's folder: %w", err)
	}
	s.dir = filepath.Join(s.private, "site")
	if err := os.Mkdir(s.dir, 0o777); err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func (s *stage) remove() { _ = os.RemoveAll(s.private) }

func (s *stage) commit(ctx context.Context) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if !s.within {
		return os.Rename(s.dir, s.out) // it fails if anything has taken the name meanwhile
	}
	if others, err := os.ReadDir(s.out); err != nil || len(others) != 1 {
		return errors.Join(fmt.Errorf("%w: %s was written to meanwhile; choose another folder", row.ErrOccupied, s.out), err)
	}
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for i, e := range entries {
		if err := os.Rename(filepath.Join(s.dir, e.Name()), filepath.Join(s.out, e.Name())); err != nil {
			for _, moved := range entries[:i] {
				err = errors.Join(err, os.RemoveAll(filepath.Join(s.out, moved.Name())))
			}
			return err
		}
	}
	return nil
}

var (
	unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	deviceName   = regexp.MustCompile(`^(?:com|lpt)\d$`)
)

// folderName makes of a row's id a name that is safe on any system and in a
// URL. It has no dot, so it is never that of a zip or of the site's own files.
func folderName(id string, taken func(string) bool) string {
	name := strings.Trim(unsafeInName.ReplaceAllString(id, "-"), "-_")
	name = name[:min(len(name), 80)]
	if slices.Contains([]string{"", "con", "prn", "aux", "nul"}, lower(name)) || deviceName.MatchString(lower(name)) {
		name = strings.TrimSuffix("row-"+name, "-")
	}
	free := name
	for n := 2; taken(free); n++ {
		free = fmt.Sprintf("%s-%d", name, n)
	}
	return free
}
