// Package modelfile gives one account of a model from its files' headers: its
// shape, its size, what of it belongs on a GPU, its KV cache and its tokenizer.
// It reads GGUF and Hugging Face models in safetensors, and never the weights themselves.
package modelfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/hubmodel"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/tokenize"
)

// Model is the account of a model, whatever its format. What the headers do not say is zero.
type Model struct {
	// Model is what a row records. Its WeightsBytes is the sum of all tensors, without headers and padding.
	row.Model
	// Files are its shards, in order.
	Files []string
	// Dir is the folder of a Hugging Face model. Repository and Revision name it, if it lies in the hub's cache.
	Dir, Repository, Revision string
	// GPUBytes is the least that the whole model puts on a GPU: what [residency.JudgePIDs] should expect.
	GPUBytes int64
	// HostBytes is the size of a GGUF model's input embeddings, which stay on the CPU even then.
	HostBytes int64
	// Layers lay out its KV cache. There are none if the layout is not known.
	Layers []residency.Layer
	// VocabularyTokens counts the tokens that it knows.
	VocabularyTokens int
	// Experts is true if a token reads only some of its weights, and Vision if they include an image encoder.
	Experts, Vision bool

	beside    []string // the other files that a server may load
	tokenizer func() (*tokenize.Tokenizer, error)
}

// Open reads the GGUF model at path, which for a split one is the first shard. It
// reads every shard's header, so that a missing or cut-off one is found before a launch.
func Open(path string) (*Model, error) {
	if path == "" {
		return nil, errors.New("no model is named; give the path of a GGUF model")
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(abs); errors.Is(err, fs.ErrNotExist) {
		return nil, hubmodel.Explain(path, fmt.Errorf("there is no file %s; give the path of a GGUF model", abs))
	}
	m, err := openGGUF(abs)
	if err != nil {
		return nil, hubmodel.Explain(path, err)
	}
	return m, nil
}

// Tokenizer loads the model's own tokenizer.
func (m *Model) Tokenizer() (*tokenize.Tokenizer, error) {
	if m.tokenizer == nil {
		return nil, errors.New("the model was not read from a file, so it has no vocabulary")
	}
	return m.tokenizer()
}

// Pins lists its files for pinning, in a role such as [row.RoleModel]: the shards, and then
// what else a server may load from its folder.
func (m *Model) Pins(role string) []identity.File {
	return each.Map(slices.Concat(m.Files, m.beside), func(path string) identity.File {
		return identity.File{Role: role, Path: path, Cacheable: true}
	})
}

// KV describes its cache for [residency.Admit], with so many tokens in each slot. An empty type is f16.
func (m *Model) KV(tokens, slots int, keys, values residency.CacheType) residency.KV {
	return residency.KV{Layers: m.Layers, Tokens: tokens, Slots: slots, KeyType: keys, ValueType: values}
}
