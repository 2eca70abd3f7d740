package openai

import (
	"context"
	"sync"

	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/tokenize"
)

// Kind names this arm in rows and specs.
const Kind = "openai"

// Options holds what only this arm has. A launched server's own flags go into the spec's engine_args.
type Options struct {
	// Server is the one to launch: vllm, sglang, transformers or mlx. With a url or a command it names the profile, which is otherwise recognised.
	Server Server `json:"server,omitempty"`
	// Command launches any other server. {model}, {port}, {ctx} and {slots} in its words are filled in.
	Command []string `json:"command,omitempty"`
	// Headers are sent with every request, each as "Name: value". Their values never reach the bundle.
	Headers []string `json:"headers,omitempty"`
}

// Server names a kind of server.
type Server string

// The servers that have a profile. The first four can be launched by name.
const (
	VLLM           Server = "vllm"
	SGLang         Server = "sglang"
	Transformers   Server = "transformers"
	MLX            Server = "mlx"
	LMStudio       Server = "lm-studio"
	LlamaCPPPython Server = "llama-cpp-python"
	TabbyAPI       Server = "tabbyapi"
	LlamaSwap      Server = "llama-swap"
	Generic        Server = "generic"
)

// Detail is what an OpenAI-style server says of itself, and what it was seen to do.
type Detail struct {
	// Server names its profile.
	Server Server `json:"server"`
	// Model is the name under which the model was asked for; absent if requests named none.
	Model string `json:"model,omitempty"`
	// ContextTokens is the longest request that it says it takes.
	ContextTokens int `json:"context_tokens,omitempty"`
	// Seen is what the trial requests showed.
	Seen Seen `json:"seen"`
	// Fields names those of a request of fixed length.
	Fields []string `json:"fields,omitempty"`
	// Refused names the fields that it refused, and that were then left out.
	Refused []string `json:"refused,omitempty"`
	// Python is the version of a launched server's interpreter.
	Python string `json:"python,omitempty"`
	// Packages lists what that has installed, as name==version.
	Packages []string `json:"packages,omitempty"`
}

// Seen is what a server did in the untimed requests before the runs.
type Seen struct {
	// Counts is true if its stream had the numbers of prompt and output tokens.
	Counts bool `json:"counts"`
	// CachedCounts is true if it said how many prompt tokens a cache served.
	CachedCounts bool `json:"cached_counts"`
	// TokenIDs is true if it sent ids that spell its reply.
	TokenIDs bool `json:"token_ids"`
	// RunsOn is true if a reply that the model had ended by itself went on to the limit when asked; absent if the model did not end it.
	RunsOn *bool `json:"runs_on,omitempty"`
	// Repeats is true if the same request got the same reply twice, as greedy sampling gives.
	Repeats bool `json:"repeats"`
}

type engine struct {
	options Options

	// Set by Plan.
	spec      runner.Spec
	model     *modelfile.Model // nil if the server's own files are not at hand
	tokenizer *tokenize.Tokenizer
	split     string // how the server splits text otherwise, if it does
	source    string // where that came from
	context   int    // 0 if it is not known
	expected  int64  // the bytes of its weights on a GPU
	install   install

	// Set by the first replies, and only read once the trial is over.
	dialect    dialect
	version    string
	answersGet bool
	trial      sync.Once
	seen       Seen
	failed     error // why the trial did not end
	claimed    bool  // its findings were given
}

// New returns the engine for one row.
func New(options Options) runner.Engine {
	e := &engine{options: options}
	if p, err := profileOf(options.Server); err == nil && len(options.Command) == 0 && p.launch != nil && p.launch.torch {
		return onTorch{e, p.launch.program}
	}
	return e
}

// Ready implements [runner.Engine]. Only a reply counts, since a health route may answer before the weights have loaded.
func (e *engine) Ready(ctx context.Context, server *runner.Server) error {
	if !server.Launched() {
		return nil // Plan has met it
	}
	return e.meet(ctx, server)
}

// Unload implements [runner.Engine]. This API has no way to free a model.
func (e *engine) Unload(context.Context, *runner.Server) error { return nil }
