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

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/row"
)

// checkFree refuses a folder that holds anything but what a killed publish
// left, which it clears, or that lies within a bundle.
func checkFree(out string) error {
	if err := row.OutsideBundles(out); err != nil {
		return err
	}
	clearStages(filepath.Dir(filepath.Clean(out)), false)
	clearStages(out, true)
	entries, err := os.ReadDir(out)
	switch i := slices.IndexFunc(entries, isStage); {
	case i >= 0:
		return fmt.Errorf("%w: another publish seems to be writing to %s; wait for it, or if there is none, delete %s", row.ErrOccupied, out, filepath.Join(out, entries[i].Name()))
	case len(entries) > 0:
		return fmt.Errorf("%w: %s holds other files, and a site is never overwritten; choose a new or empty folder, or add to a site with --add", row.ErrOccupied, out)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot use %s for the site: %w", out, err)
	}
	return nil
}

// A stage is where a site is built, out of sight and on the file system of its
// place. Whoever has one holds its lock, which ends with the process.
type stage struct {
	out, private, dir string
	within            bool // out is an empty folder that exists, perhaps a mount or somebody's working folder
	adding            bool // out may hold a site, whose pages are replaced
	lock              *os.File
}

const (
	stagePrefix = ".benchrow-publish-"
	// movesFile lists the site's entries while they are moved out of the stage one by one.
	movesFile = "moves"
)

func isStage(e fs.DirEntry) bool { return e.IsDir() && strings.HasPrefix(e.Name(), stagePrefix) }

func newStage(out string) (s *stage, err error) {
	out = filepath.Clean(out)
	parent := filepath.Dir(out)
	if _, err := os.Stat(out); err == nil {
		parent = out
	}
	if err = os.MkdirAll(parent, 0o777); err == nil {
		for range 3 { // another publish may clear a stage in the instant before it is locked
			if s, err = makeStage(parent); err == nil {
				s.out, s.within = out, parent == out
				return s, nil
			}
		}
	}
	return nil, fmt.Errorf("cannot make the site's folder: %w", err)
}

func makeStage(parent string) (*stage, error) {
	private, err := os.MkdirTemp(parent, stagePrefix)
	if err != nil {
		return nil, err
	}
	s, err := openStage(private)
	if err != nil {
		_ = os.Remove(private)
		return nil, err
	}
	if err = files.TryLock(s.lock); !errors.Is(err, files.ErrLocked) { // some file systems have no locks
		err = os.Mkdir(s.dir, 0o777)
	}
	if err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func openStage(private string) (*stage, error) {
	lock, err := os.OpenFile(filepath.Join(private, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	return &stage{out: filepath.Dir(private), private: private, dir: filepath.Join(private, "site"), lock: lock}, err
}

// clearStages removes the stages in dir whose process is gone. One that had
// moved out a part of its site takes that along, and goes only if dir isOut.
func clearStages(dir string, isOut bool) {
	entries, _ := os.ReadDir(dir) // no folder, nothing to clear
	for _, e := range slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !isStage(e) }) {
		s, err := openStage(filepath.Join(dir, e.Name()))
		if err != nil {
			continue
		}
		if files.TryLock(s.lock) == nil && (isOut || len(s.moved()) == 0) {
			s.remove()
		} else {
			s.lock.Close()
		}
	}
}

// moved lists the entries that have left the stage, unless all have: then the site is whole.
func (s *stage) moved() []string {
	if left, _ := os.ReadDir(s.dir); len(left) == 0 {
		return nil
	}
	moves, _ := files.Read(filepath.Join(s.private, movesFile), 16<<20) // no list, no moves
	return slices.DeleteFunc(strings.Fields(string(moves)), func(name string) bool {
		_, err := os.Lstat(filepath.Join(s.dir, name))
		return err == nil || name != filepath.Base(name) || !filepath.IsLocal(name)
	})
}

// remove takes away the stage, and any part of a site that has left it.
func (s *stage) remove() {
	for _, name := range s.moved() {
		_ = os.RemoveAll(filepath.Join(s.out, name))
	}
	_ = os.Remove(filepath.Join(s.private, movesFile))
	_ = os.RemoveAll(s.dir)
	s.lock.Close()
	_ = os.RemoveAll(s.private)
}

func (s *stage) commit(ctx context.Context) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if !s.within {
		return os.Rename(s.dir, s.out) // it fails if anything has taken the name meanwhile
	}
	if others, err := os.ReadDir(s.out); err != nil || (len(others) != 1 && !s.adding) {
		return errors.Join(fmt.Errorf("%w: %s was written to meanwhile; choose another folder", row.ErrOccupied, s.out), err)
	}
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	// What is new goes first, and is taken back if the rest does not follow. The pages that link to it replace the old ones last.
	var names, pages []string
	for _, name := range each.Map(entries, fs.DirEntry.Name) {
		switch _, err := os.Lstat(filepath.Join(s.out, name)); {
		case err != nil:
			names = append(names, name)
		case name == IndexFile || name == TableFile || strings.HasSuffix(name, pageEnd):
			pages = append(pages, name)
		default:
			return fmt.Errorf("%w: %s was written to meanwhile; publish again", row.ErrOccupied, s.out)
		}
	}
	if err := files.Write(filepath.Join(s.private, movesFile), []byte(strings.Join(names, "\n")), 0o600); err != nil {
		return err
	}
	for _, name := range append(names, pages...) {
		if err := os.Rename(filepath.Join(s.dir, name), filepath.Join(s.out, name)); err != nil {
			return err
		}
	}
	return nil
}

var (
	unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	deviceName   = regexp.MustCompile(`^(?:com|lpt)\d$`)
)

// folders holds the names that are taken, in lower case, each with the last number that was tried after it.
type folders map[string]int

// name makes of a row's id a free name that is safe on any system and in a
// URL. It has no dot, so it is never that of a zip or of the site's own files.
func (taken folders) name(id string) string {
	name := strings.Trim(unsafeInName.ReplaceAllString(id, "-"), "-_")
	name = name[:min(len(name), 80)]
	if slices.Contains([]string{"", "con", "prn", "aux", "nul"}, lower(name)) || deviceName.MatchString(lower(name)) {
		name = strings.TrimSuffix("row-"+name, "-")
	}
	free := name
	for taken[lower(free)] > 0 {
		taken[lower(name)]++
		free = fmt.Sprintf("%s-%d", name, taken[lower(name)])
	}
	taken[lower(free)] = 1
	return free
}
