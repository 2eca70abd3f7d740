// Package anyspec has the type that reads a spec of any arm, and from which the
// spec's schema is generated. In a main package its comments could not be found.
package anyspec

import (
	"github.com/benchrow/benchrow/llamacpp"
	"github.com/benchrow/benchrow/ollama"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/strata"
)

// File describes one row. Each arm reads the table that is named like its kind.
type File struct {
	runner.Spec
	// Ollama holds the options of ollama-row.
	Ollama ollama.Options `json:"ollama"`
	// LlamaCPP holds the options of llama-row.
	LlamaCPP llamacpp.Options `json:"llamacpp"`
	// Strata holds the options of strata-row.
	Strata strata.Options `json:"strata"`
}
