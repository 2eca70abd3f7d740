package ollama

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/gguf"
)

// weigh sizes the model from all files of its weights, and returns the first, which has the metadata.
func (e *engine) weigh(paths []string) (first *gguf.File, err error) {
	var size int64
	var tensors []gguf.Tensor
	for _, path := range paths {
		file, err := gguf.Open(path)
		if err != nil {
			return nil, err
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		first, size, tensors = cmp.Or(first, file), size+info.Size(), append(tensors, file.Tensors()...)
	}
	e.weights, e.layers = size, layerBytes(tensors)
	return first, nil
}

// layerBytes gives the least that a whole model puts on the GPU: its blocks and
// its output layer. Input embeddings stay on the CPU, and are most of some
// models; Ollama's own sizes may count them as GPU memory all the same.
func layerBytes(tensors []gguf.Tensor) int64 {
	sizes := map[string]int64{}
	for _, t := range tensors {
		head, _, _ := strings.Cut(t.Name, ".")
		sizes[head] += t.Bytes
	}
	if sizes["blk"] == 0 {
		return 0
	}
	// Without an output layer of its own, a copy of the embeddings serves as one.
	return sizes["blk"] + cmp.Or(sizes["output"], sizes["token_embd"])
}

// expectedGPUBytes gives what the engine's processes must hold if the model is
// whole. size is Ollama's for the loaded model, which must do where the file cannot be read.
func (e *engine) expectedGPUBytes(size int64) int64 {
	return cmp.Or(e.layers, min(max(size, e.weights/2), e.weights))
}

// leastVisionContext is the context below which Ollama does not go for a model that can see.
const leastVisionContext = 2048

// canSee reports whether a model takes images, given its weights and all its files.
func canSee(weights *gguf.File, files []identity.File) bool {
	return weights.Has(weights.Architecture()+".vision.block_count") ||
		slices.ContainsFunc(files, func(f identity.File) bool { return f.Role == "projector" })
}

// roomToSee raises a context as Ollama would without a word, unless the user chose it.
func (e *engine) roomToSee(context, trained int) (int, error) {
	least := min(leastVisionContext, cmp.Or(trained, leastVisionContext))
	switch {
	case !e.sees || context >= least:
		return context, nil
	case e.spec.ContextTokens > 0:
		return 0, fmt.Errorf("--ctx is %d, but Ollama gives a model that takes images at least %d tokens; raise it", context, least)
	}
	return least, nil
}
