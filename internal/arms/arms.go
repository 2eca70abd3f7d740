// Package arms lists the arms that ship. Sweeps, the schemas and doctor know them from here alone.
package arms

import (
	"github.com/benchrow/benchrow/llamacpp"
	"github.com/benchrow/benchrow/ollama"
	"github.com/benchrow/benchrow/openai"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/sweep"
	"github.com/benchrow/benchrow/strata"
)

// Arm is what is known of an arm outside its own command.
type Arm struct {
	sweep.Arm
	Title   string            // the engine's name for people
	Detail  any               // the type of its rows' detail
	Engines []machine.Program // those that it looks for on PATH
}

// All lists the arms. Each also has a table in File.
func All() []Arm {
	return []Arm{{
		Arm:   sweep.Arm{Kind: ollama.Kind, Program: "ollama-row", Options: ollama.Options{}, VariablePrefixes: "OLLAMA_"},
		Title: "Ollama", Detail: ollama.Detail{},
		Engines: []machine.Program{{Name: "ollama", Cure: "Install Ollama for ollama-row, or name it with --engine."}},
	}, {
		Arm:   sweep.Arm{Kind: llamacpp.Kind, Program: "llama-row", Options: llamacpp.Options{}, Records: true, VariablePrefixes: "LLAMA_ARG_"},
		Title: "llama-server", Detail: llamacpp.Detail{},
		Engines: []machine.Program{{Name: "llama-server", Cure: "Install llama.cpp for llama-row, or name its server with --engine."}},
	}, {
		Arm:   sweep.Arm{Kind: strata.Kind, Program: "strata-row", Options: strata.Options{}, VariablePrefixes: "STRATA_"},
		Title: "Strata", Detail: strata.Detail{},
	}, {
		Arm:   sweep.Arm{Kind: openai.Kind, Program: "openai-row", Options: openai.Options{}, VariablePrefixes: "VLLM_ SGLANG_ SGL_ TRANSFORMERS_ MLX_"},
		Title: "OpenAI-style server", Detail: openai.Detail{},
	}}
}

// File describes one row. Each arm reads the table that is named like its kind.
type File struct {
	runner.Spec
	// Ollama holds the options of ollama-row.
	Ollama ollama.Options `json:"ollama"`
	// LlamaCPP holds the options of llama-row.
	LlamaCPP llamacpp.Options `json:"llamacpp"`
	// Strata holds the options of strata-row.
	Strata strata.Options `json:"strata"`
	// OpenAI holds the options of openai-row.
	OpenAI openai.Options `json:"openai"`
}
