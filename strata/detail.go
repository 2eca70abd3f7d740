package strata

import (
	"bytes"
	"encoding/json"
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

// marshal writes the detail with every secret hidden. One of a few letters
// would match everywhere, and is hidden only where it is a whole string.
func (d Detail) marshal(secrets []string) (json.RawMessage, error) {
	const hidden = "[secret]"
	data, err := json.Marshal(d)
	if err != nil {
		return nil, err
	}
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	changed := false
	var hide func(v any) any
	hide = func(v any) any {
		switch v := v.(type) {
		case string:
			text := []byte(v)
			for _, secret := range secrets {
				if len(secret) >= 6 || (secret != "" && secret == v) {
					text = bytes.ReplaceAll(text, []byte(secret), []byte(hidden))
				}
			}
			changed = changed || string(text) != v
			return string(text)
		case []any:
			for i := range v {
				v[i] = hide(v[i])
			}
		case map[string]any:
			for key := range v {
				v[key] = hide(v[key])
			}
		}
		return v
	}
	if tree = hide(tree); !changed {
		return data, nil
	}
	return json.Marshal(tree)
}
