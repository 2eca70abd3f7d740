package runner

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/gpuenv"
	"github.com/benchrow/benchrow/row"
)

// cacheVariable names the folder for compile caches, or is "off".
const cacheVariable = "BENCHROW_COMPILE_CACHE"

// compileCache is the folder in which one build of an engine keeps its kernels from row to row.
// Its path never changes, since some caches hold it. The zero value is none: kernels then go to the scratch folder.
type compileCache struct {
	dir string
	env []string
}

// findCompileCache names the cache of the build that pins describe. Variables that env has keep their values.
func findCompileCache(kind string, pins []identity.Pin, env map[string]string) (c compileCache) {
	root := os.Getenv(cacheVariable)
	if user, err := os.UserCacheDir(); err == nil {
		root = cmp.Or(root, filepath.Join(user, "benchrow", "compiled"))
	}
	var build []string
	for _, p := range pins {
		if p.Role == row.RoleEngine || p.Role == row.RoleLibrary {
			build = append(build, p.SHA256.String())
		}
	}
	if root == "" || root == "off" || len(build) == 0 {
		return c
	}
	slices.Sort(build)
	c.dir = filepath.Join(absolute(root), kind+"-"+identity.Sum([]byte(strings.Join(slices.Compact(build), " "))).Short())
	places := map[string]string{}
	for name, folder := range gpuenv.CacheFolders() {
		if _, set := env[name]; !set {
			places[name] = filepath.Join(c.dir, folder)
		}
	}
	c.env = pairs(places)
	return c
}

// make makes the folders, and shows that they take files.
func (c compileCache) make() error {
	for _, pair := range c.env {
		_, folder, _ := strings.Cut(pair, "=")
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
	}
	trial, err := os.MkdirTemp(c.dir, "")
	if err != nil {
		return err
	}
	return os.Remove(trial)
}

func (c compileCache) read(when row.Moment) *row.CompileCache {
	reading := &row.CompileCache{When: when}
	if when == row.AtStart {
		reading.Env = c.env
	}
	_ = filepath.WalkDir(c.dir, func(_ string, entry fs.DirEntry, err error) error { // what cannot be listed counts nothing
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				reading.Bytes += info.Size()
			}
		}
		return nil
	})
	return reading
}

// openCache gives the engine its compile cache, if there can be one. A dry run makes nothing.
func (t *launched) openCache(pins []identity.Pin) {
	log, cache := t.site.log, findCompileCache(t.plan.Kind, pins, t.env)
	if cache.dir == "" {
		return
	}
	if log.writer != nil {
		if err := cache.make(); err != nil {
			log.finding(row.Finding{Code: row.CodeWriteFailed, Severity: row.Warning, Path: "/load",
				Message: fmt.Sprint("there is no compile cache, so any kernels are compiled afresh: ", err), Cure: "Set " + cacheVariable + " to a folder that you can write to, or to off."})
			return
		}
	}
	t.cache = cache
	t.readCache(row.AtStart)
}

func (t *launched) readCache(when row.Moment) {
	if t.cache.dir != "" {
		t.site.log.note(row.Event{CompileCache: t.cache.read(when)})
	}
}
