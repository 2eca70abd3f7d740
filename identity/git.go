package identity

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/program"
)

// git runs git on one checkout, with everything turned off that would write to
// it, run a program of its choosing, or point git somewhere else.
type git struct {
	program, dir string
	args, env    []string
}

func newGit(ctx context.Context, dir string) (*git, error) {
	path, err := program.Find("git")
	if err != nil {
		return nil, fmt.Errorf("it is a git checkout, so install git to have it checked: %w", err)
	}
	g := &git{program: path, dir: dir, args: []string{"--work-tree=" + dir}}
	g.env = slices.DeleteFunc(os.Environ(), func(kv string) bool { return strings.HasPrefix(kv, "GIT_") })
	g.env = append(g.env, "LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1",
		"GIT_ALLOW_PROTOCOL=none", "GIT_CEILING_DIRECTORIES="+filepath.Dir(dir))
	for _, setting := range []string{
		"core.hooksPath=" + os.DevNull, "core.fsmonitor=", "core.untrackedCache=false", "core.ignoreStat=false",
		"core.splitIndex=false", "core.sparseCheckout=false", "index.sparse=false",
	} {
		g.args = append(g.args, "-c", setting)
	}
	// Filters that the user set up for all checkouts, as Git LFS does, stay on.
	config, err := g.run(ctx, "config", "--list", "--name-only", "--show-scope", "-z")
	if err != nil {
		return nil, err
	}
	for pair := range slices.Chunk(splitNUL(config), 2) {
		scope, key := pair[0], pair[len(pair)-1]
		if scope == "global" || scope == "system" || !strings.HasPrefix(key, "filter.") {
			continue
		}
		if strings.Contains(key, "=") {
			return nil, fmt.Errorf("its git setting %q cannot be turned off: remove it", key)
		}
		driver := key[:strings.LastIndexByte(key, '.')]
		g.args = append(g.args, "-c", driver+".clean=", "-c", driver+".process=", "-c", driver+".required=false")
	}
	return g, nil
}

func (g *git) run(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, g.program, slices.Concat(g.args, args)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = g.dir, g.env, 5*time.Second
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		return "", fmt.Errorf("git %s: %s", args[0], plain.Clip(strings.Join(strings.Fields(string(exit.Stderr)), " "), 500))
	} else if err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return string(out), nil
}

// splitNUL splits a list in which a NUL ends each item.
func splitNUL(s string) []string {
	if s == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(s, "\x00"), "\x00")
}
