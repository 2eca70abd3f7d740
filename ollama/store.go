package ollama

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/safefile"
	"github.com/benchrow/benchrow/internal/textfile"
	"github.com/benchrow/benchrow/row"
)

// name is a model's name in full: host, namespace, model and tag.
type name [4]string

// defaultName holds the parts that a short name leaves out.
func defaultName() name { return name{"registry.ollama.ai", "library", "", "latest"} }

var namePart = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.:-]*$`)

func parseName(text string) (name, bool) {
	n := defaultName()
	parts := strings.Split(text, "/")
	if len(parts) > 3 {
		return name{}, false
	}
	copy(n[3-len(parts):], parts)
	if model, tag, tagged := strings.Cut(n[2], ":"); tagged {
		n[2], n[3] = model, tag
	}
	if slices.ContainsFunc(n[:], func(part string) bool { return !namePart.MatchString(part) }) {
		return name{}, false
	}
	return n, true
}

func (n name) equal(other name) bool { return slices.EqualFunc(n[:], other[:], strings.EqualFold) }

// String gives the short form that Ollama shows.
func (n name) String() string {
	parts := n[:3]
	for i := 0; i < 2 && n[i] == defaultName()[i]; i++ {
		parts = parts[1:]
	}
	return strings.Join(parts, "/") + ":" + n[3]
}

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
		if text, err := safefile.Read(unit, 1<<20); err == nil {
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

// names lists the store's models.
func (s store) names() ([]name, error) {
	manifests := filepath.Join(string(s), "manifests")
	if _, err := os.ReadDir(manifests); err != nil {
		return nil, err
	}
	paths, err := fs.Glob(os.DirFS(manifests), "*/*/*/*")
	names := make([]name, len(paths))
	for i, path := range paths {
		names[i] = name(strings.Split(path, "/"))
	}
	return names, err
}

// findModel looks for a tag in each store in turn.
func findModel(stores []store, tag string) (store, name, error) {
	want, _ := parseName(tag) // a malformed tag matches nothing
	var known, looked []string
	for _, s := range stores {
		names, err := s.names()
		if errors.Is(err, fs.ErrPermission) {
			looked = append(looked, string(s)+" (not readable: join its group, or measure its server with --url)")
		} else if err == nil || len(stores) == 1 {
			looked = append(looked, string(s))
		}
		for _, n := range names {
			if n.equal(want) {
				return s, n, nil
			}
			known = append(known, n.String())
		}
	}
	if len(looked) == 0 {
		return "", name{}, fmt.Errorf("%q is not a file, and no Ollama store was found; run `ollama pull %s`, or name the store with --store", tag, tag)
	}
	return "", name{}, unknownModel(tag, strings.Join(looked, ", "), known)
}

func unknownModel(tag, where string, known []string) error {
	hint := ""
	if nearest, likely := textfile.Nearest(tag, known); likely {
		hint = fmt.Sprintf(" (did you mean %s?)", nearest)
	} else if len(known) > 0 {
		hint = fmt.Sprintf(" (it has %s)", strings.Join(known[:min(len(known), 8)], ", "))
	}
	return fmt.Errorf("the model %q is not in %s%s; benchrow never pulls, so run `ollama pull %s` first", tag, where, hint, tag)
}

func remoteModel(tag string) error {
	return fmt.Errorf("%s is served by another machine, so nothing about it can be shown here; choose a local model", tag)
}

// stored is a model's files in a store.
type stored struct {
	manifest identity.Digest
	files    []identity.File // the manifest and every blob, each with the digest that it must have
	weights  string
}

type layer struct {
	MediaType string          `json:"mediaType"`
	Digest    identity.Digest `json:"digest"`
}

func (s store) read(n name) (*stored, error) {
	path := filepath.Join(append([]string{string(s), "manifests"}, n[:]...)...)
	data, err := safefile.Read(path, 4<<20)
	var manifest struct {
		Config layer   `json:"config"`
		Layers []layer `json:"layers"`
	}
	if err == nil {
		err = json.Unmarshal(data, &manifest)
	}
	if err != nil {
		return nil, fmt.Errorf("the manifest of %s cannot be read: %w; run `ollama pull %s` again", n, err, n)
	}
	m := &stored{manifest: identity.Sum(data)}
	m.files = []identity.File{{Role: "manifest", Path: path, Want: m.manifest}}
	blob := func(l layer) string { return filepath.Join(string(s), "blobs", "sha256-"+l.Digest.String()) }

	var config struct {
		RemoteHost string `json:"remote_host"`
	}
	if text, err := safefile.Read(blob(manifest.Config), 4<<20); err == nil && json.Unmarshal(text, &config) == nil && config.RemoteHost != "" {
		return nil, remoteModel(n.String())
	}
	m.files = append(m.files, identity.File{Role: "config", Path: blob(manifest.Config), Want: manifest.Config.Digest})
	for _, l := range manifest.Layers {
		// The media types end in model, template, params, system, projector and so on.
		role := l.MediaType[strings.LastIndexByte(l.MediaType, '.')+1:]
		if role == row.RoleModel && m.weights == "" {
			m.weights = blob(l)
		}
		m.files = append(m.files, identity.File{Role: role, Path: blob(l), Want: l.Digest, Cacheable: true})
	}
	if m.weights == "" {
		return nil, fmt.Errorf("%s has no GGUF weights in its manifest; choose another model", n)
	}
	return m, nil
}
