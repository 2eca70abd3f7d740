package ollama

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/gguf"
	"github.com/benchrow/benchrow/row"
)

// maxManifestBytes also bounds a model's config. Real ones have a few KiB.
const maxManifestBytes = 4 << 20

// manifest names a model's blobs, or lists a manifest for each runner.
type manifest struct {
	Config    layer             `json:"config"`
	Layers    []layer           `json:"layers"`
	Manifests []json.RawMessage `json:"manifests"`
}

type layer struct {
	MediaType string          `json:"mediaType"`
	Digest    identity.Digest `json:"digest"`
}

// stored is a model's files in a store.
type stored struct {
	entry
	manifest []byte          // the one that is run
	files    []identity.File // each with the digest that it must have
	weights  []string        // more than one for a split GGUF
}

func (s store) blob(digest identity.Digest) string {
	return filepath.Join(string(s), "blobs", "sha256-"+digest.String())
}

func (e entry) read() (*stored, error) {
	m := &stored{entry: e}
	parsed, err := m.readManifest()
	if err != nil {
		return nil, fmt.Errorf("the manifest of %s cannot be read: %w; run `ollama pull %s` again", e, err, e)
	}
	var config struct {
		RemoteHost string `json:"remote_host"`
	}
	configPath := e.store.blob(parsed.Config.Digest)
	if text, err := files.Read(configPath, maxManifestBytes); err == nil && json.Unmarshal(text, &config) == nil && config.RemoteHost != "" {
		return nil, remoteModel(e.String())
	}
	m.files = append(m.files, identity.File{Role: "config", Path: configPath, Want: parsed.Config.Digest})
	for _, l := range parsed.Layers {
		// The media types end in model, template, params, system, projector and so on.
		role, path := l.MediaType[strings.LastIndexByte(l.MediaType, '.')+1:], e.store.blob(l.Digest)
		if role == row.RoleModel {
			m.weights = append(m.weights, path)
		}
		m.files = append(m.files, identity.File{Role: role, Path: path, Want: l.Digest, Cacheable: true})
	}
	if len(m.weights) == 0 {
		return nil, fmt.Errorf("%s has no GGUF weights in its manifest; choose another model", e)
	}
	return m, nil
}

// readManifest settles the manifest that is run, and notes the files that led to it.
func (m *stored) readManifest() (parsed manifest, err error) {
	if m.manifest, err = files.Read(m.path, maxManifestBytes); err != nil {
		return parsed, err
	}
	if err := json.Unmarshal(m.manifest, &parsed); err != nil {
		return parsed, err
	}
	m.files = []identity.File{{Role: "manifest", Path: m.path, Want: identity.Sum(m.manifest)}}
	if len(parsed.Manifests) == 0 {
		return parsed, nil
	}
	m.files[0].Role = "manifest-list"
	if err := m.choose(parsed.Manifests); err != nil {
		return parsed, err
	}
	var chosen manifest
	err = json.Unmarshal(m.manifest, &chosen)
	return chosen, err
}

// choose takes the manifest of a list that Ollama would take on Linux. An item
// is a manifest or the digest of one, and a pull fetches only one of those.
func (m *stored) choose(list []json.RawMessage) error {
	for _, runner := range []string{"llamacpp", "ggml"} {
		for _, raw := range list {
			var item struct {
				Runner string          `json:"runner"`
				Digest identity.Digest `json:"digest"`
				Layers []layer         `json:"layers"`
			}
			if err := json.Unmarshal(raw, &item); err != nil {
				return err
			}
			if !strings.EqualFold(item.Runner, runner) {
				continue
			}
			if len(item.Layers) > 0 {
				m.manifest = raw
				return nil
			}
			path := m.store.blob(item.Digest)
			if text, err := files.Read(path, maxManifestBytes); !errors.Is(err, fs.ErrNotExist) {
				m.manifest, m.files = text, append(m.files, identity.File{Role: "manifest", Path: path, Want: item.Digest})
				return err
			}
		}
	}
	return errors.New("it lists no GGUF variant that is in the store")
}

// template gives the text that may stand around a prompt: the system prompt, any
// opening messages, and the longer of its own template and that of its weights.
func (m *stored) template() string {
	texts := map[string]string{}
	for _, f := range m.files {
		if f.Role == "template" || f.Role == "system" || f.Role == "messages" {
			text, _ := files.Read(f.Path, maxManifestBytes) // its pin says what is wrong with it
			texts[f.Role] = string(text)
		}
	}
	if file, err := gguf.Open(m.weights[0]); err == nil {
		if own, _ := file.String("tokenizer.chat_template"); len(own) > len(texts["template"]) {
			texts["template"] = own
		}
	}
	return texts["template"] + texts["system"] + texts["messages"]
}

// mirror makes a store that holds only this model: its manifest, in the folder
// that every version reads, and links to its blobs. Newer versions cannot work
// in a store that is wholly read-only: they add folders, and keep a cache there
// without which each request reads the model's metadata again.
func (m *stored) mirror(into store) error {
	path := filepath.Join(append([]string{string(into), "manifests"}, m.name[:]...)...)
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.MkdirAll(filepath.Join(string(into), "blobs"), 0o755), os.WriteFile(path, m.manifest, 0o644))
	for _, f := range m.files {
		if err == nil && f.Path != m.path {
			if err = os.Symlink(f.Path, into.blob(f.Want)); errors.Is(err, fs.ErrExist) {
				err = nil // two layers may share a blob
			}
		}
	}
	return err
}
