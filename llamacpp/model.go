package llamacpp

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/gguf"
	"github.com/benchrow/benchrow/internal/hubmodel"
	"github.com/benchrow/benchrow/internal/modelfile"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// model is what a GGUF model's headers say.
type model struct {
	shards     []string
	shape      gguf.Shape
	vocabulary int
	experts    bool

	weightsBytes int64 // every tensor
	hostBytes    int64 // the input embeddings, which llama.cpp always keeps on the CPU
	gpuBytes     int64 // the least that a whole model puts on the GPU
}

// openModel reads the header of every shard, so that a missing or cut-off one is found before the launch.
func openModel(given string) (*model, error) {
	path, err := filepath.Abs(given)
	if err != nil {
		return nil, err
	}
	first, err := gguf.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("there is no file %s; give the path of a GGUF model", path)
	}
	if err != nil {
		return nil, hubmodel.Explain(given, err)
	}
	m := &model{shape: first.Shape()}
	if m.shards, err = identity.Shards(path); err != nil {
		return nil, err
	}
	tensors := append([]gguf.Tensor(nil), first.Tensors()...)
	for _, shard := range m.shards[1:] {
		f, err := gguf.Open(shard)
		if err != nil {
			return nil, err
		}
		tensors = append(tensors, f.Tensors()...)
	}
	if n, _ := first.Uint("split.count"); n > 1 && n != uint64(len(m.shards)) {
		return nil, fmt.Errorf("%s is one of %d shards; give the first, with the others beside it under their own names (NAME-00001-of-%05d.gguf)", path, n, n)
	}
	tokens, _ := first.Strings("tokenizer.ggml.tokens")
	experts, _ := first.Uint(m.shape.Architecture + ".expert_count")
	predictors, _ := first.Uint(m.shape.Architecture + ".nextn_predict_layers")
	m.vocabulary, m.experts = len(tokens), experts > 0
	m.weigh(tensors, int(min(predictors, uint64(m.shape.Blocks))))
	return m, nil
}

// weigh sorts the tensors by where they go. The last blocks of a model with
// multi-token prediction, and a built-in projector, may not be loaded at all.
func (m *model) weigh(tensors []gguf.Tensor, predictors int) {
	var embeddings int64
	tied := true
	for _, t := range tensors {
		m.weightsBytes += t.Bytes
		block := -1
		_, _ = fmt.Sscanf(t.Name, "blk.%d.", &block) // other names leave it at -1
		switch head, _, _ := strings.Cut(t.Name, "."); head {
		case "token_embd":
			embeddings += t.Bytes
			m.hostBytes += t.Bytes
		case "per_layer_token_embd", "position_embd", "token_types":
			m.hostBytes += t.Bytes
		case "v", "a", "mm":
		default:
			tied = tied && head != "output"
			if predictors == 0 || block < m.shape.Blocks-predictors {
				m.gpuBytes += t.Bytes
			}
		}
	}
	if tied { // a copy of the embeddings serves as the output layer
		m.gpuBytes += embeddings
	}
}

func (m *model) describe() row.Model {
	return modelfile.Describe(filepath.Base(m.shards[0]), m.shape, m.weightsBytes)
}

func (m *model) files(role string) []identity.File {
	var files []identity.File
	for _, path := range m.shards {
		files = append(files, identity.File{Role: role, Path: path, Cacheable: true})
	}
	return files
}

func (m *model) kv(context, slots int, args arguments) residency.KV {
	return residency.KV{
		Layers: modelfile.Layers(m.shape), Tokens: context, Slots: slots,
		KeyType: residency.CacheType(args.value("--cache-type-k")), ValueType: residency.CacheType(args.value("--cache-type-v")),
	}
}
