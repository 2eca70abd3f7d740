package ollama

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/gguf"
	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
)

// listed is a model in the replies of /api/tags and /api/ps.
type listed struct {
	Name          string          `json:"name"`
	Digest        identity.Digest `json:"digest"`
	Size          int64           `json:"size"`
	SizeVRAM      *int64          `json:"size_vram"`
	ContextLength *int            `json:"context_length"`
	RemoteHost    string          `json:"remote_host"`
}

// list returns the entry of a tag at /api/tags or /api/ps, or nil, and the names of all entries.
func list(ctx context.Context, server *runner.Server, path, tag string) (*listed, []string, error) {
	var reply struct {
		Models []listed `json:"models"`
	}
	if err := server.Get(ctx, path, &reply); err != nil {
		return nil, nil, err
	}
	want, _ := parseName(tag) // a malformed tag matches nothing
	var found *listed
	var names []string
	for i, m := range reply.Models {
		names = append(names, m.Name)
		if name, ok := parseName(m.Name); ok && name.equal(want) {
			found = &reply.Models[i]
		}
	}
	slices.Sort(names)
	return found, names, nil
}

// shown is the reply of /api/show.
type shown struct {
	Modelfile    string             `json:"modelfile"`
	Parameters   string             `json:"parameters"`
	Template     string             `json:"template"`
	System       string             `json:"system"`
	Capabilities []string           `json:"capabilities"`
	ModelInfo    gguf.Info          `json:"model_info"`
	Tensors      []modelfile.Tensor `json:"tensors"`
	Details      struct {
		Family        string `json:"family"`
		ParameterSize string `json:"parameter_size"`
		Quantization  string `json:"quantization_level"`
	} `json:"details"`
}

// show asks about a model. Only a verbose reply has the vocabulary and the heads of each layer.
func show(ctx context.Context, server *runner.Server, tag string, verbose bool) (*shown, error) {
	request := struct {
		Model   string `json:"model"`
		Verbose bool   `json:"verbose"`
	}{tag, verbose}
	var reply shown
	return &reply, server.Post(ctx, "/api/show", request, &reply)
}

// values lists what follows a name at the start of a line, as in a Modelfile.
func values(text, name string) []string {
	var found []string
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(line), name+" "); ok {
			value = strings.TrimSpace(value)
			if unquoted, err := strconv.Unquote(value); err == nil {
				value = unquoted
			}
			found = append(found, value)
		}
	}
	return found
}

// defaultDrafts is how many tokens a model with a draft layer drafts, unless it is told.
const defaultDrafts = 4

// drafts gives the most tokens that the model drafts in a round, if asked does not say.
func (s *shown) drafts(asked *int) int {
	switch own := values(s.Parameters, "draft_num_predict"); {
	case asked != nil:
		return *asked
	case len(own) > 0:
		return number(own[0])
	case len(values(s.Modelfile, "DRAFT")) > 0:
		return defaultDrafts
	}
	return 0
}

// loadOptions go with every request, since a change in any of them reloads the model.
type loadOptions struct {
	Context int   `json:"num_ctx"`
	Threads int   `json:"num_thread,omitempty"`
	Batch   *int  `json:"num_batch,omitempty"`
	Layers  *int  `json:"num_gpu,omitempty"`
	MainGPU *int  `json:"main_gpu,omitempty"`
	Mmap    *bool `json:"use_mmap,omitempty"`
	Drafts  *int  `json:"draft_num_predict,omitempty"`
}

// set takes one of the user's engine arguments. `ollama serve` has no flags, so they are load options.
func (o *loadOptions) set(arg string) error {
	name, value, _ := strings.Cut(arg, "=")
	into := map[string]any{"num_batch": &o.Batch, "num_gpu": &o.Layers, "main_gpu": &o.MainGPU, "use_mmap": &o.Mmap, "draft_num_predict": &o.Drafts}[name]
	if into == nil || json.Unmarshal([]byte(value), into) != nil {
		return fmt.Errorf("%q is no argument for Ollama: give num_batch=N, num_gpu=N, main_gpu=N, draft_num_predict=N or use_mmap=true|false, or set a variable with --env", arg)
	}
	return nil
}

// call is what every request that may load the model must repeat.
type call struct {
	Model string `json:"model"`
	// Left to their defaults, these two cut a long prompt or shift the context without a word.
	Truncate  bool `json:"truncate"`
	Shift     bool `json:"shift"`
	KeepAlive *int `json:"keep_alive,omitempty"`
}

func (e *engine) call() call {
	c := call{Model: e.tag}
	if e.spec.URL == "" {
		c.KeepAlive = new(-1)
	}
	return c
}
