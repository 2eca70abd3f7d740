package hubmodel

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/plain"
)

// Snapshot is a model's folder on this machine.
type Snapshot struct {
	// Dir is its absolute path.
	Dir string
	// Repository is ORG/NAME, and Revision the commit, if it lies in the hub's cache.
	Repository, Revision string
}

var cachedName = regexp.MustCompile(`^(?:hf://|(?:https?://)?(?:www\.)?(?:huggingface|hf)\.co/)?((?:\w[\w.-]*/)?\w[\w.-]*)(?:/|(?:@|/tree/)(\w[\w./-]*))?$`)

// Find gives the folder of a model, which is given as that folder, as a file in it, as
// its folder in the hub's cache, or as ORG/NAME[@REVISION]. It downloads nothing.
func Find(model string) (Snapshot, error) {
	if model == "" {
		return Snapshot{}, errors.New("no model is named; give a Hugging Face model's folder, or its name in the cache")
	}
	dir, err := filepath.Abs(model)
	if err != nil {
		return Snapshot{}, err
	}
	switch name := cachedName.FindStringSubmatch(model); {
	case files.IsDir(filepath.Join(dir, "snapshots")):
		dir, err = revision(dir, "")
	case files.IsDir(dir):
	case files.IsRegular(dir):
		dir = filepath.Dir(dir)
	case name == nil || strings.Contains(model, ".."):
		err = fmt.Errorf("there is no folder %s; give a Hugging Face model's folder, or its name in the cache", dir)
	default:
		dir = filepath.Join(cacheRoot(), "models--"+strings.ReplaceAll(name[1], "/", "--"))
		if !files.IsDir(dir) {
			return Snapshot{}, fmt.Errorf("%s is neither a folder nor a model in the Hugging Face cache (%s), and benchrow never downloads: get it with `%s`",
				model, cacheRoot(), download(name[1], name[2]))
		}
		dir, err = revision(dir, name[2])
	}
	if err != nil {
		return Snapshot{}, err
	}
	s := Snapshot{Dir: dir}
	if up := filepath.Dir(dir); filepath.Base(up) == "snapshots" {
		if s.Repository = repositoryOf(filepath.Dir(up)); s.Repository != "" {
			s.Revision = filepath.Base(dir)
		}
	}
	return s, nil
}

// Cure says how to get the files that a snapshot lacks.
func (s Snapshot) Cure() string {
	if s.Repository == "" {
		return "download or copy the folder again"
	}
	return "complete it with `" + download(s.Repository, s.Revision) + "`"
}

func download(repository, revision string) string {
	command := []string{"hf", "download", cmp.Or(repository, "NAME")}
	if revision != "" {
		command = append(command, "--revision", revision)
	}
	return plain.Command(command)
}

func repositoryOf(folder string) string {
	name, cached := strings.CutPrefix(filepath.Base(folder), "models--")
	if !cached {
		return ""
	}
	return strings.Replace(name, "--", "/", 1)
}

// cacheRoot follows huggingface_hub.
func cacheRoot() string {
	home, _ := os.UserHomeDir() // without one, nothing is found
	caches := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	hub := filepath.Join(cmp.Or(os.Getenv("HF_HOME"), filepath.Join(caches, "huggingface")), "hub")
	root := cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), hub)
	if rest, ok := strings.CutPrefix(root, "~/"); ok {
		root = filepath.Join(home, rest)
	}
	abs, _ := filepath.Abs(root)
	return cmp.Or(abs, root)
}

// revision finds a branch, a tag or the start of a commit. With none wanted it is main, or else the only snapshot.
func revision(folder, want string) (string, error) {
	commit := want
	if ref, err := files.Read(filepath.Join(folder, "refs", cmp.Or(want, "main")), 256); err == nil {
		commit = strings.TrimSpace(string(ref))
	}
	entries, _ := os.ReadDir(filepath.Join(folder, "snapshots")) // an unreadable folder has none
	var found []string
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), commit) && !strings.HasPrefix(e.Name(), ".") {
			found = append(found, e.Name())
		}
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("%s has no snapshot of %s, and benchrow never downloads: get it with `%s`", folder, cmp.Or(want, "main"), download(repositoryOf(folder), want))
	case 1:
		return filepath.Join(folder, "snapshots", found[0]), nil
	}
	return "", fmt.Errorf("%s has %d snapshots; name one, such as %s", folder, len(found), filepath.Join(folder, "snapshots", found[0]))
}
