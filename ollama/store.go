package ollama

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/hubmodel"
	"github.com/benchrow/benchrow/internal/textfile"
)

// store is the folder of a model store.
type store string

// stores lists where a model may be, in the order in which to look.
func stores() []store {
	dirs := []string{os.Getenv("OLLAMA_MODELS")}
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, filepath.Join(home, ".ollama", "models"))
	}
	units, _ := filepath.Glob("/etc/systemd/system/ollama.service.d/*.conf") // the pattern is well-formed
	for _, unit := range append(units, "/etc/systemd/system/ollama.service", "/usr/lib/systemd/system/ollama.service") {
		if text, err := files.Read(unit, 1<<20); err == nil {
			dirs = append(dirs, unitStore(string(text)))
		}
	}
	dirs = append(dirs, "/usr/share/ollama/.ollama/models", "/var/lib/ollama/.ollama/models", "/var/lib/ollama/models", "/var/snap/ollama/common/models")
	var found []store
	for _, dir := range dirs {
		if abs, err := filepath.Abs(dir); dir != "" && err == nil && !slices.Contains(found, store(abs)) {
			found = append(found, store(abs))
		}
	}
	return found
}

var unitModels = regexp.MustCompile(`(?m)^\s*Environment=.*?(?:"OLLAMA_MODELS=([^"]+)"|OLLAMA_MODELS="([^"]+)"|OLLAMA_MODELS=([^\s"]+))`)

// unitStore returns the store that a systemd unit names, or "".
func unitStore(unit string) string {
	all := unitModels.FindAllStringSubmatch(unit, -1)
	if len(all) == 0 {
		return ""
	}
	return strings.Join(all[len(all)-1][1:], "")
}

// entry is a model in a store.
type entry struct {
	name
	store store
	path  string // of its manifest, or of a list of manifests
}

// entries lists the store's models. Newer versions keep theirs in manifests-v2,
// and look in the older folder only for a name that is not there.
func (s store) entries() ([]entry, error) {
	if _, err := os.Stat(string(s)); err != nil {
		return nil, err
	}
	var all []entry
	for _, folder := range []string{"manifests-v2", "manifests"} {
		root := filepath.Join(string(s), folder)
		if _, err := os.ReadDir(root); errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		paths, _ := fs.Glob(os.DirFS(root), "*/*/*/*") // the pattern is well-formed
		for _, path := range paths {
			e := entry{name(strings.Split(path, "/")).canonical(), s, filepath.Join(root, path)}
			// A link whose manifest was pruned hides nothing.
			if _, err := os.Stat(e.path); !errors.Is(err, fs.ErrNotExist) {
				all = append(all, e)
			}
		}
	}
	return all, nil
}

// findModel looks for a tag in each store in turn, and reads its manifest.
func findModel(stores []store, tag string) (*stored, error) {
	want, _ := parseName(tag) // a malformed tag matches nothing
	var known, looked []string
	for _, s := range stores {
		entries, err := s.entries()
		if errors.Is(err, fs.ErrPermission) {
			looked = append(looked, string(s)+" (not readable: this user needs to read it and to enter every folder above it, which `namei -l` shows; or measure its server with --url)")
		} else if err == nil || len(stores) == 1 {
			looked = append(looked, string(s))
		}
		for _, e := range entries {
			if e.equal(want) {
				return e.read()
			}
			known = append(known, e.String())
		}
	}
	if len(looked) == 0 {
		return nil, missingModel(tag, fmt.Sprintf("%q is not a file, and no Ollama store was found (--store names one)", tag))
	}
	slices.Sort(known)
	return nil, unknownModel(tag, strings.Join(looked, ", "), slices.Compact(known))
}

func unknownModel(tag, where string, known []string) error {
	hint := ""
	if nearest, likely := textfile.Nearest(tag, known); likely {
		hint = fmt.Sprintf(" (did you mean %s?)", nearest)
	} else if len(known) > 0 {
		hint = fmt.Sprintf(" (it has %s)", strings.Join(known[:min(len(known), 8)], ", "))
	}
	return missingModel(tag, fmt.Sprintf("the model %q is not in %s%s", tag, where, hint))
}

// missingModel adds to the news that a tag is missing how to get it. A folder
// or a Hugging Face name can be spelt like a tag.
func missingModel(tag, news string) error {
	if folder := hubmodel.Folder(tag); folder != "" {
		return errors.New(folder)
	}
	// Ollama pulls from Hugging Face by the host's name, and only GGUF files.
	hosted := strings.Count(tag, "/") == 2
	switch name := hubmodel.Name(tag); {
	case name == "" || hosted && strings.Contains(strings.ToLower(tag), "gguf"):
		return fmt.Errorf("%s; benchrow never pulls, so run `ollama pull %s` first", news, tag)
	case hosted:
		return fmt.Errorf("%s. %s", news, name)
	default:
		return fmt.Errorf("%s. %s. A name in Ollama's own registry must be pulled first", news, name)
	}
}

func remoteModel(tag string) error {
	return fmt.Errorf("%s is served by another machine, so nothing about it can be shown here; choose a local model", tag)
}
