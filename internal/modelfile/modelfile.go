// Package modelfile gives the arms what they all need of a GGUF model.
package modelfile

import (
	"path/filepath"

	"github.com/benchrow/benchrow/internal/gguf"
	"github.com/benchrow/benchrow/internal/tinymodel"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// Describe makes a row's account of a model.
func Describe(name string, shape gguf.Shape, weightsBytes int64) row.Model {
	return row.Model{
		Name: name, Architecture: shape.Architecture, Quantization: shape.Quantization,
		WeightsBytes: weightsBytes, TrainedContextTokens: shape.ContextLength,
	}
}

// Layers gives a model's attention layers, for admission.
func Layers(shape gguf.Shape) []residency.Layer {
	layers := make([]residency.Layer, len(shape.KVHeads))
	for i, heads := range shape.KVHeads {
		layers[i] = residency.Layer{KVHeads: heads, KeyLength: shape.KeyLength, ValueLength: shape.ValueLength}
	}
	return layers
}

// Demo writes the tiny model into dir. It returns its path, and the finding
// that every row of it must carry.
func Demo(dir string) (string, row.Finding, error) {
	path := filepath.Join(dir, "tiny-random.gguf")
	finding := row.NewFinding(row.CodeRandomWeights, row.Info, "/model",
		"the demo's model is tiny and has random weights: the engine is real, but these speeds say nothing about real models")
	return path, finding, tinymodel.WriteFile(path, tinymodel.Options{})
}
