package ollama

import (
	"cmp"
	"fmt"
)

// expectedGPUBytes gives what the engine's processes must hold if the model is
// whole. size is Ollama's for the loaded model, which must do where its tensors
// are not known, although it may count the input embeddings as GPU memory.
func (e *engine) expectedGPUBytes(size int64) int64 {
	return cmp.Or(e.model.GPUBytes, min(max(size, e.model.WeightsBytes/2), e.model.WeightsBytes))
}

// leastVisionContext is the context below which Ollama does not go for a model that can see.
const leastVisionContext = 2048

// roomToSee raises a context as Ollama would without a word, unless the user chose it.
func (e *engine) roomToSee(context int) (int, error) {
	least := min(leastVisionContext, cmp.Or(e.model.TrainedContextTokens, leastVisionContext))
	switch {
	case !e.model.Vision || context >= least:
		return context, nil
	case e.spec.ContextTokens > 0:
		return 0, fmt.Errorf("--ctx is %d, but Ollama gives a model that takes images at least %d tokens; raise it", context, least)
	}
	return least, nil
}
