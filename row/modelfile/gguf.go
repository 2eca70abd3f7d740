package modelfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/gguf"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/tokenize"
)

func openGGUF(path string) (*Model, error) {
	first, err := gguf.Open(path)
	if err != nil {
		return nil, err
	}
	shards, err := identity.Shards(path)
	if err != nil {
		return nil, err
	}
	if n, _ := first.Uint("split.count"); n > 1 && n != uint64(len(shards)) {
		return nil, fmt.Errorf("%s is one of %d shards; give the first, with the others beside it under their own names (NAME-00001-of-%05d.gguf)", path, n, n)
	}
	return readShards(first, shards)
}

// OpenShards is [Open] for GGUF files that are not found by their names, as in
// a store of blobs. It counts exactly those given; the first has the metadata.
func OpenShards(paths []string) (*Model, error) {
	if len(paths) == 0 {
		return nil, errors.New("the model has no file of weights")
	}
	first, err := gguf.Open(paths[0])
	if err != nil {
		return nil, err
	}
	return readShards(first, paths)
}

func readShards(first *gguf.File, paths []string) (*Model, error) {
	tensors := slices.Clone(first.Tensors())
	for _, path := range paths[1:] {
		f, err := gguf.Open(path)
		if err != nil {
			return nil, err
		}
		tensors = append(tensors, f.Tensors()...)
	}
	m := describe(first, first.Shape(), tensors)
	m.Name, m.Files = filepath.Base(paths[0]), paths
	m.tokenizer = func() (*tokenize.Tokenizer, error) { return tokenize.Open(paths[0]) }
	return m, nil
}

// FromMetadata describes a model by its GGUF keys in JSON, as Ollama's /api/show
// gives them with "verbose". They hold no name, files or sizes.
func FromMetadata(keys map[string]json.RawMessage) *Model {
	m := describe(gguf.Info(keys), gguf.Info(keys).Shape(), nil)
	m.tokenizer = func() (*tokenize.Tokenizer, error) { return tokenize.FromMetadata(keys) }
	return m
}

func describe(keys gguf.Metadata, shape gguf.Shape, tensors []gguf.Tensor) *Model {
	tokens, _ := keys.Strings("tokenizer.ggml.tokens")
	experts, _ := keys.Uint(shape.Architecture + ".expert_count")
	predictors, _ := keys.Uint(shape.Architecture + ".nextn_predict_layers")
	m := &Model{
		Model:            row.Model{Architecture: shape.Architecture, Quantization: shape.Quantization, TrainedContextTokens: shape.ContextLength},
		VocabularyTokens: len(tokens), Experts: experts > 0, Vision: keys.Has(shape.Architecture + ".vision.block_count"),
	}
	for _, heads := range shape.KVHeads {
		m.Layers = append(m.Layers, residency.Layer{KVHeads: heads, KeyLength: shape.KeyLength, ValueLength: shape.ValueLength})
	}
	m.weigh(tensors, shape.Blocks, int(min(predictors, uint64(shape.Blocks))))
	return m
}

// weigh sorts the tensors by where they go. The last blocks of a model with
// multi-token prediction, and a built-in projector, may not be loaded at all.
func (m *Model) weigh(tensors []gguf.Tensor, blocks, predictors int) {
	var embeddings int64
	tied := true
	for _, t := range tensors {
		m.WeightsBytes += t.Bytes
		block := -1
		_, _ = fmt.Sscanf(t.Name, "blk.%d.", &block) // other names leave it at -1
		switch head, _, _ := strings.Cut(t.Name, "."); head {
		case "token_embd":
			embeddings += t.Bytes
			m.HostBytes += t.Bytes
		case "per_layer_token_embd", "position_embd", "token_types":
			m.HostBytes += t.Bytes
		case "v", "a", "mm":
		default:
			tied = tied && head != "output"
			if predictors == 0 || block < blocks-predictors {
				m.GPUBytes += t.Bytes
			}
		}
	}
	if tied { // a copy of the embeddings serves as the output layer
		m.GPUBytes += embeddings
	}
}
