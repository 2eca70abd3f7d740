package strata

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/row"
)

// Detail is what only a Strata row has. It is the row's engine.detail.
type Detail struct {
	// Executable is the engine's program, which the server starts.
	Executable string `json:"executable,omitempty"`
	// Args is the pinned engine line.
	Args []string `json:"args,omitempty"`
	// EngineEnv holds what the config adds to the server's environment for the engine, as NAME=value.
	EngineEnv []string `json:"engine_env,omitempty"`
	// EngineEnvReadback says whether the arena line agrees with that environment.
	EngineEnvReadback string `json:"engine_env_readback,omitempty"`
	// Config is the user's config, from which the row's was made.
	Config string `json:"config,omitempty"`
	// ServerKeys are the other keys of the row's config, as KEY=JSON.
	ServerKeys []string `json:"server_keys,omitempty"`
	// LearnedProfiles are the expert profiles that Strata had saved, and that the row started from. It saves none.
	LearnedProfiles []string `json:"learned_profiles,omitempty"`
	// UnusedKeys names what the user's config has and the row's does not, or not with that value.
	UnusedKeys []string `json:"unused_keys,omitempty"`
	// SetupRule is what Strata's setup would have written instead of Args.
	SetupRule *SetupRule `json:"setup_rule,omitempty"`
	// Python is the interpreter that ran the server.
	Python string `json:"python,omitempty"`
	// PythonVersion is its version.
	PythonVersion string `json:"python_version,omitempty"`
	// Starts are the engine's starts during the row, by its log: the arena, borrowed-slot, worker and window lines of each.
	Starts []Start `json:"starts,omitempty"`
	// Deaths are the times that the server found its engine dead.
	Deaths []Death `json:"deaths,omitempty"`
	// Residency is the engine's own account, over all those starts and every request.
	Residency Residency `json:"residency"`
	// Info is what /metrics says of the engine, as KEY=value.
	Info []string `json:"info,omitempty"`
	// Mock is true if the server ran Strata's mock engine, which has no model.
	Mock bool `json:"mock,omitempty"`
}

// config states what reaches the server only through its config file. Where a
// file lies makes no other arm: the pins say what it holds.
func (d Detail) config() row.Config {
	keep := func(words []string, skip ...string) (kept []string) {
		for _, word := range words {
			if key, _, _ := strings.Cut(word, "="); slices.Contains(skip, key) {
				continue
			}
			if filepath.IsAbs(word) {
				word = filepath.Base(word)
			}
			kept = append(kept, word)
		}
		return kept
	}
	return row.Config{
		EngineArgs: keep(d.Args), Env: keep(d.EngineEnv, visibleDevices, hipDevices, rocrDevices),
		Options: keep(d.ServerKeys, "cwd", "tokenizer", "lib_dirs", "model_name", "gpu"),
	}
}
