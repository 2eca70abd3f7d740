package identity

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/files"
)

// Tree is the state of a source tree.
type Tree struct {
	// Path is the tree's absolute path with symbolic links resolved.
	Path string `json:"path"`
	// Git says that the folder is the top of a git checkout. It is false for a release download.
	Git bool `json:"git"`
	// Head is the commit that is checked out.
	Head string `json:"head,omitempty"`
	// Changed lists up to 100 tracked files that differ from that commit.
	Changed []string `json:"changed,omitempty"`
	// ChangedCount is how many tracked files differ, listed or not.
	ChangedCount int `json:"changed_count,omitempty"`
	// Untracked lists up to 100 untracked or ignored paths. A folder with nothing tracked is one path.
	Untracked []string `json:"untracked,omitempty"`
	// UntrackedCount is how many such paths there are, listed or not.
	UntrackedCount int `json:"untracked_count,omitempty"`
}

const maxListed = 100

// Clean reports whether the tree is a git checkout with no tracked file changed.
func (t Tree) Clean() bool { return t.Git && len(t.Changed) == 0 && t.ChangedCount == 0 }

// Pristine reports whether the tree is clean and has no untracked or ignored file.
func (t Tree) Pristine() bool { return t.Clean() && len(t.Untracked) == 0 && t.UntrackedCount == 0 }

// At reports whether HEAD is commit, given in full or by four or more digits.
func (t Tree) At(commit string) bool {
	return t.Git && len(commit) >= 4 && strings.HasPrefix(t.Head, strings.ToLower(commit))
}

// ReadTree reads the state of the source tree whose top is dir, submodules
// included. A folder with no .git of its own is not a git tree, even inside
// another checkout, and needs no git program.
//
// Files are compared with HEAD by content, so no flag in the index hides a
// change, and the files that a sparse checkout leaves out count as changed.
// Nothing is written to the tree, and none of its hooks, file monitors or
// filters is run.
func ReadTree(ctx context.Context, dir string) (Tree, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return Tree{}, fmt.Errorf("source tree %s: %w", dir, files.Bare(err))
	}
	if !info.IsDir() {
		return Tree{}, fmt.Errorf("source tree %s: it is not a folder", dir)
	}
	var t Tree
	if t.Path, err = realPath(dir); err != nil {
		return Tree{}, err
	}
	if _, err := os.Lstat(filepath.Join(t.Path, ".git")); errors.Is(err, fs.ErrNotExist) {
		return t, nil
	}
	t.Git = true
	if t.Head, err = t.scan(ctx, ""); err != nil {
		return Tree{}, fmt.Errorf("source tree %s: %w", dir, err)
	}
	t.Changed, t.ChangedCount = shortList(t.Changed)
	t.Untracked, t.UntrackedCount = shortList(t.Untracked)
	return t, nil
}

func shortList(paths []string) ([]string, int) {
	slices.Sort(paths)
	paths = slices.Compact(paths)
	return paths[:min(len(paths), maxListed)], len(paths)
}

// scan adds the differences of the checkout at prefix, and returns its HEAD.
func (t *Tree) scan(ctx context.Context, prefix string) (string, error) {
	g, err := newGit(ctx, filepath.Join(t.Path, prefix))
	if err != nil {
		return "", err
	}
	out, err := g.run(ctx, "rev-parse", "--verify", "HEAD^{commit}")
	if err != nil {
		return "", fmt.Errorf("no commit is checked out: %w", err)
	}
	head := strings.TrimSpace(out)
	staged, err := g.run(ctx, "diff-index", "--cached", "--name-only", "-z", "--ignore-submodules=dirty", head, "--")
	if err != nil {
		return "", err
	}
	for _, name := range splitNUL(staged) {
		t.Changed = append(t.Changed, prefix+name)
	}

	// A new index, kept elsewhere, has neither flags nor timestamps to trust.
	scratch, err := os.MkdirTemp("", "benchrow-index-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	index, err := filepath.Abs(filepath.Join(scratch, "index"))
	if err != nil {
		return "", err
	}
	g.env = append(g.env, "GIT_INDEX_FILE="+index)
	if _, err := g.run(ctx, "read-tree", "--no-recurse-submodules", head); err != nil {
		return "", err
	}
	status, err := g.run(ctx, "status", "--porcelain", "-z", "--no-renames", "--ignored", "--untracked-files=normal", "--ignore-submodules=dirty")
	if err != nil {
		return "", err
	}
	for _, line := range splitNUL(status) {
		switch {
		case len(line) < len("XY a"):
			return "", fmt.Errorf("git status printed %q", line)
		case line[0] == '?' || line[0] == '!':
			t.Untracked = append(t.Untracked, prefix+line[3:])
		default:
			t.Changed = append(t.Changed, prefix+line[3:])
		}
	}
	return head, t.scanSubmodules(ctx, g, prefix)
}

// scanSubmodules looks into each submodule here, since git would do so with the
// submodule's own index and settings.
func (t *Tree) scanSubmodules(ctx context.Context, g *git, prefix string) error {
	entries, err := g.run(ctx, "ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	for _, entry := range splitNUL(entries) {
		if !strings.HasPrefix(entry, "160000 ") {
			continue
		}
		_, name, _ := strings.Cut(entry, "\t")
		dir := filepath.Join(g.dir, name)
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() || !filepath.IsLocal(name) {
			continue // already listed as changed
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			if _, err := t.scan(ctx, prefix+name+"/"); err != nil {
				return err
			}
		} else if inside, _ := os.ReadDir(dir); len(inside) > 0 {
			t.Untracked = append(t.Untracked, prefix+name+"/")
		}
	}
	return nil
}
