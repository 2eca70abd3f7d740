package strata

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/secret"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// rowConfig is the config that a launched server gets.
type rowConfig struct {
	keys     map[string]json.RawMessage
	env      map[string]string
	replicas int
	groups   []group
	learned  []string // the expert profiles that the engines start from
	unused   []string // what was the user's, and is left out or changed
}

func (r *rowConfig) set(key string, value any) {
	r.keys[key], _ = json.Marshal(value) // only strings, numbers, and lists and maps of them
}

// drop leaves out a key, and notes that unless it had no effect.
func (r *rowConfig) drop(key string) {
	var compact bytes.Buffer
	if json.Compact(&compact, r.keys[key]) == nil && !slices.Contains([]string{"null", "false", "0", `""`, "[]", "{}"}, compact.String()) {
		r.unused = append(r.unused, key)
	}
	delete(r.keys, key)
}

// forRow makes the row's config. Keys that it does not know stay, since later versions add their own.
func (c *config) forRow(setup *runner.Setup) (*rowConfig, error) {
	spec := &setup.Spec
	r := &rowConfig{keys: map[string]json.RawMessage{}, env: map[string]string{}, replicas: c.replicas, groups: slices.Clone(c.groups)}
	maps.Copy(r.keys, c.keys)
	// Of the sampling, this one switch is no setting of the sampler, and without it the projection is on.
	var sampling struct {
		Projection *bool `json:"experimental_speed_projection,omitempty"`
	}
	var all map[string]json.RawMessage
	if json.Unmarshal(c.keys["sampling"], &sampling) == nil && sampling.Projection != nil && json.Unmarshal(c.keys["sampling"], &all) == nil && len(all) == 1 {
		delete(r.keys, "sampling")
	}
	for _, key := range []string{
		"sampling", "reasoning_budget_tokens", "fit_max_tokens", "mcp_servers", // they would change a request
		"lazy_load", "idle_unload_s", // or put a load into one
		"before_load", "api_monitor", // or run something else
	} {
		r.drop(key)
	}
	if sampling.Projection != nil {
		r.set("sampling", sampling)
	}
	switch {
	case spec.Think:
		if r.keys["reasoning_effort"] != nil && !strings.EqualFold(string(c.effort), string(spec.ThinkLevel)) {
			r.drop("reasoning_effort")
		}
	case spec.Prompts == "": // only a request of the user's own could leave the level to the server
		r.drop("reasoning_effort")
	}
	for key := range c.keys {
		if secret.IsName(key) && key != "api_key" {
			r.drop(key)
		}
	}
	// Behind the fence nobody else can reach the port, so it needs no key.
	if delete(r.keys, "api_key"); spec.NoSandbox && c.apiKey != "" {
		r.set("api_key", cmp.Or(spec.APIKey, c.apiKey))
	}
	for _, key := range writtenTo() {
		if value := string(r.keys[key]); strings.HasPrefix(value, `"`) && value != `""` {
			r.set(key, filepath.Join(setup.Scratch, key))
		}
	}

	for name, value := range c.env {
		if secret.IsSetting(name, value) {
			r.unused = append(r.unused, "env."+name)
		} else {
			r.env[name] = value
		}
	}
	maps.Copy(r.env, spec.Env) // the config's env wins over the server's own, so the spec's must be in it
	r.useCards(c, setup)
	r.useLearnedProfile(c)
	if r.groups != nil {
		r.set("replicas", r.groups)
	}
	if err := r.useSlots(c, spec); err != nil {
		return nil, err
	}
	if r.keys["repeat_stop_tokens"] == nil {
		r.set("repeat_stop_tokens", 256)
	}
	r.set("fit_max_tokens", false) // later versions shorten a reply to fit, unless told not to
	r.set("open_browser", false)
	r.set("exe", c.exe)
	r.set("args", c.args)
	r.set("cwd", c.cwd)
	r.set("env", r.env)
	r.set("lib_dirs", append([]string{}, c.libDirs...))
	r.set("log", filepath.Join(setup.Scratch, logName))
	r.set("host", "127.0.0.1")
	r.set("port", setup.Port)
	for key, value := range map[string]string{"tokenizer": c.tokenizer, "model_name": c.modelName} {
		if value != "" {
			r.set(key, value)
		}
	}
	slices.Sort(r.unused)
	return r, nil
}

// writtenTo lists the keys that name where the server writes.
func writtenTo() []string { return []string{"state", "responses_store_path", "slot_save_path"} }

func (r *rowConfig) write(path string) error {
	data, err := json.MarshalIndent(r.keys, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

// serverKeys lists the keys that the detail shows nowhere else.
func (r *rowConfig) serverKeys() []string {
	elsewhere := append(writtenTo(), "exe", "args", "env", "log", "host", "port")
	var list []string
	for _, key := range slices.Sorted(maps.Keys(r.keys)) {
		if slices.Contains(elsewhere, key) || secret.IsName(key) {
			continue
		}
		var value bytes.Buffer
		_ = json.Compact(&value, r.keys[key]) // it has been parsed before
		tree, _ := jsontree.Parse(value.Bytes(), jsontree.Limits{})
		if holdsCredential(tree) {
			list = append(list, quote(key)+"="+secret.Hidden)
		} else {
			list = append(list, quote(key)+"="+quote(value.String()))
		}
	}
	return list
}

func holdsCredential(v *jsontree.Value) bool {
	return v != nil && (secret.IsName(v.Key) || slices.ContainsFunc(v.Items, holdsCredential))
}

// inputs lists every file and folder that the user's config or the spec names, in case it lies under /tmp.
func (r *rowConfig) inputs(c *config) []string {
	values := []string{filepath.Dir(c.exe)}
	if real, err := filepath.EvalSymlinks(c.exe); err == nil {
		values = append(values, filepath.Dir(real))
	}
	var collect func(v *jsontree.Value)
	collect = func(v *jsontree.Value) {
		if v.Kind == jsontree.String {
			values = append(values, v.Text)
		}
		for _, item := range v.Items {
			collect(item)
		}
	}
	for _, raw := range r.keys {
		if v, err := jsontree.Parse(raw, jsontree.Limits{}); err == nil {
			collect(v)
		}
	}
	return existing(c.cwd, values...)
}

func (r *rowConfig) findings(c *config) (list []row.Finding) {
	if c.encodingGuess != "" {
		list = append(list, row.NewFinding(row.CodeEncodingGuessed, row.Warning, "/engine", c.encodingGuess))
	}
	if len(r.unused) > 0 {
		list = append(list, row.Finding{Code: CodeConfigChanged, Severity: row.Info, Path: "/engine",
			Message: fmt.Sprintf("the row does not use these of %s: %s", filepath.Base(c.path), strings.Join(r.unused, ", ")),
			Cure:    "None is needed; the file is unchanged. To measure a server as it is configured, start it and use --url."})
	}
	if path := c.sharedSettings(); path != "" {
		list = append(list, row.Finding{Code: CodeSharedSettings, Severity: row.Info, Path: "/engine",
			Message: fmt.Sprintf("the row does not use the request defaults in %s", filepath.Base(path)), Cure: "None is needed."})
	}
	return list
}
