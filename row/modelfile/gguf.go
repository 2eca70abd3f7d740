package modelfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/gguf"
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
	m := describe(first, tensors)
	m.Name, m.Files = filepath.Base(paths[0]), paths
	m.tokenizer = func() (*tokenize.Tokenizer, error) { return tokenize.Open(paths[0]) }
	return m, nil
}

// Tensor is a tensor as a server lists it. Its Type is ggml's name, such as Q4_K.
type Tensor struct {
	Name  string   `json:"name"`
	Type  string   `json:"type"`
	Shape []uint64 `json:"shape"`
}

// FromMetadata describes a model by its GGUF keys in JSON and its tensors, as Ollama's /api/show
// gives them with "verbose". It has no name or files, and sizes only if every tensor's is known.
func FromMetadata(keys map[string]json.RawMessage, tensors ...Tensor) *Model {
	var sized []gguf.Tensor
	for _, t := range tensors {
		bytes, known := gguf.TensorBytes(t.Type, t.Shape)
		if !known {
			sized = nil
			break
		}
		sized = append(sized, gguf.Tensor{Name: t.Name, Bytes: bytes})
	}
	m := describe(gguf.Info(keys), sized)
	m.tokenizer = func() (*tokenize.Tokenizer, error) { return tokenize.FromMetadata(keys) }
	return m
}

func describe(keys metadata, tensors []gguf.Tensor) *Model {
	h := header{keys, keys.Shape()}
	tokens, _ := keys.Strings("tokenizer.ggml.tokens")
	m := &Model{
		Model:            row.Model{Architecture: h.Architecture, Quantization: h.Quantization, TrainedContextTokens: h.ContextLength},
		VocabularyTokens: len(tokens), Experts: h.count("expert_count") > 0, Vision: h.has("vision.block_count"), Layers: h.layers(),
	}
	m.BytesPerToken = m.weigh(tensors, h.Blocks, min(h.count("nextn_predict_layers"), h.Blocks)).perToken(h.Architecture, h.count("expert_used_count"), h.count("expert_count"))
	return m
}

// ofExperts matches a tensor that holds all of a block's routed experts or, in old files, one of them.
var ofExperts = regexp.MustCompile(`_(ch)?exps\b|\.ffn_(gate|up|down)\.\d+\.`)

// weigh sorts the tensors by where they go, and by how often they are read. The last blocks
// of a model with multi-token prediction, and a built-in projector, may not be loaded at all.
func (m *Model) weigh(tensors []gguf.Tensor, blocks, predictors int) (use usage) {
	for _, t := range tensors {
		m.WeightsBytes += t.Bytes
		block := -1
		_, _ = fmt.Sscanf(t.Name, "blk.%d.", &block) // other names leave it at -1
		switch head, _, _ := strings.Cut(t.Name, "."); {
		case head == "token_embd":
			use.embeddings += t.Bytes
			m.HostBytes += t.Bytes
		case head == "per_layer_token_embd" || head == "position_embd" || head == "token_types":
			m.HostBytes += t.Bytes
		case head == "v" || head == "a" || head == "mm" || head == "mtp" || predictors > 0 && block >= blocks-predictors:
		case head == "output":
			use.output += t.Bytes
		default:
			m.GPUBytes += t.Bytes
			// Outside the blocks lie small norms, and tables and towers that text does not read.
			use.add(t.Bytes, ofExperts.MatchString(t.Name), block < 0 || strings.Contains(t.Name, "_embd"))
		}
	}
	m.GPUBytes += cmp.Or(use.output, use.embeddings) // without an output layer, a copy of the embeddings serves
	return use
}
