package identity

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
)

// shell runs a script in dir, away from the user's git settings.
func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@localhost", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@localhost"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func checkout(t *testing.T) string {
	needUnix(t)
	testenv.Tool(t, "git")
	dir := t.TempDir()
	shell(t, dir, "git init -q; mkdir sub; echo a >a; echo b >sub/b; echo '*.pyc' >.gitignore; git add .; git commit -qm one")
	return dir
}

func TestReadTree(t *testing.T) {
	const submodule = "git init -q mod; (cd mod; echo m >m; git add m; git commit -qm m); git add mod; git commit -qm two; "
	for _, tc := range []struct{ name, script, changed, untracked string }{
		{"pristine", "true", "", ""},
		{"touched", "touch -t 200101010000 a", "", ""},
		{"edited and deleted", "echo x >a; rm sub/b", "a sub/b", ""},
		{"staged", "git mv a c", "a c", "c"},
		{"ignored", "touch sub/x.pyc; mkdir models; touch models/1 models/2", "", "models/ sub/x.pyc"},
		{"untracked files hidden", "git config status.showUntrackedFiles no; touch new", "", "new"},
		{"assume-unchanged", "git update-index --assume-unchanged a; echo x >a", "a", ""},
		{"skip-worktree", "git update-index --skip-worktree a; echo x >a", "a", ""},
		{"work tree elsewhere", `git config core.worktree "$PWD/sub"`, "", ""},
		{"split index", "git config core.splitIndex true", "", ""},
		{"hooks, monitor and filter", `mkdir -p .git/hooks .git/info; h="$PWD/.git/hooks/post-index-change"
			printf '#!/bin/sh\ntouch "%s/ran"; echo a\n' "$PWD" >"$h"; chmod +x "$h"; echo x >a
			echo 'a filter=f' >.git/info/attributes; git config filter.f.clean "$h"; git config core.fsmonitor "$h"`, "a", ""},
		{"clean submodule", submodule, "", ""},
		{"changed submodule", submodule + "cd mod; git update-index --assume-unchanged m; echo x >m; touch n", "mod/m", "mod/n"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dir := checkout(t)
			shell(t, dir, tc.script)
			snapshot := func() (keys []string) {
				paths, err := Walk(dir)
				must(t, err)
				for _, path := range paths {
					_, st, _ := locate(path)
					keys = append(keys, path+" "+st.key())
				}
				return keys
			}
			before := snapshot()
			t.Setenv("GIT_DIR", t.TempDir())
			tree, err := ReadTree(t.Context(), dir)
			must(t, err)
			same(t, strings.Join(tree.Changed, " "), tc.changed)
			same(t, strings.Join(tree.Untracked, " "), tc.untracked)
			same(t, []bool{tree.Clean(), tree.Pristine()}, []bool{tc.changed == "", tc.changed+tc.untracked == ""})
			same(t, snapshot(), before)
		})
	}
}

func TestTreeHeadAndCounts(t *testing.T) {
	dir := checkout(t)
	linked := filepath.Join(t.TempDir(), "linked")
	head := shell(t, dir, "git worktree add -q '"+linked+"'; git rev-parse HEAD")
	for i := range maxListed + 5 {
		write(t, linked, fmt.Sprint(i), "")
	}
	tree, err := ReadTree(t.Context(), linked)
	must(t, err)
	same(t, []int{len(tree.Untracked), tree.UntrackedCount}, []int{maxListed, maxListed + 5})
	yes := []string{head, head[:7], strings.ToUpper(head)}
	for _, commit := range append([]string{"", head[:3], head + "0", head[1:]}, yes...) {
		same(t, tree.At(commit), slices.Contains(yes, commit))
	}
}

func TestFolderInsideAnotherCheckout(t *testing.T) {
	sub := filepath.Join(checkout(t), "sub")
	tree, err := ReadTree(t.Context(), sub)
	must(t, err)
	same(t, []bool{tree.Git, tree.Clean(), tree.Head != ""}, []bool{false, false, false})

	must(t, os.Mkdir(filepath.Join(sub, ".git"), 0o755))
	_, err = ReadTree(t.Context(), sub)
	wantError(t, err, "not a git repository")
}
