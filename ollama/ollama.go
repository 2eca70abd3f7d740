package ollama

import (
	"sync"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/llamaserver"
	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/tokenize"
)

// Kind is the kind of the rows that this arm makes, and the name of the schema of their [Detail].
const Kind = "ollama"

// Options are the settings that only this arm has.
type Options struct {
	// Store is the model store. By default it is the first of OLLAMA_MODELS, the
	// home folder's and the system service's that has the model.
	Store string `json:"store,omitempty" spec:"path"`
}

// Detail is what a row of Ollama holds beyond the rows of other engines.
type Detail struct {
	// Tag is the model's name in the store.
	Tag string `json:"tag"`
	// ManifestSHA256 is the digest of its manifest, which Ollama shows as the model's id.
	ManifestSHA256 identity.Digest `json:"manifest_sha256,omitzero"`
	// StoreBytes is the size of all its layers.
	StoreBytes int64 `json:"store_bytes"`
	// Family is its family, by Ollama's account.
	Family string `json:"family,omitempty"`
	// ParameterSize is its size, such as 8.2B.
	ParameterSize string `json:"parameter_size,omitempty"`
	// Quantization is the format of its weights.
	Quantization string `json:"quantization,omitempty"`
	// Capabilities are what Ollama says that it can do, such as thinking.
	Capabilities []string `json:"capabilities,omitempty"`
	// Stop lists its stop strings.
	Stop []string `json:"stop,omitempty"`
	// TemplateSHA256 is the digest of the template that Ollama shows. Newer versions may use the GGUF's own instead, which the weights' pin covers.
	TemplateSHA256 identity.Digest `json:"template_sha256"`
	// SystemSHA256 is the digest of its default system prompt.
	SystemSHA256 identity.Digest `json:"system_sha256"`
	// Runner is how the model was really loaded, by the server's log.
	Runner *Runner `json:"runner,omitempty"`
}

// Runner is how a model was really loaded. Ollama overrides settings that a model does not support.
type Runner struct {
	// FlashAttention is true if flash attention is on.
	FlashAttention *bool `json:"flash_attention,omitempty"`
	// KVCacheType is the type of the KV cache.
	KVCacheType string `json:"kv_cache_type,omitempty"`
	// Slots is the number of requests that it serves at once.
	Slots int `json:"slots,omitempty"`
	// BatchTokens is its batch size.
	BatchTokens int `json:"batch_tokens,omitempty"`
	// Threads is its number of CPU threads.
	Threads int `json:"threads,omitempty"`
	// OffloadedLayers counts the layers on a GPU; a CPU build does not say.
	OffloadedLayers *int `json:"offloaded_layers,omitempty"`
	// Layers counts all layers, where that is said.
	Layers int `json:"layers,omitempty"`
}

// New returns an engine for one row.
func New(options Options) runner.Engine { return &engine{options: options} }

type engine struct {
	options Options

	// Settled by Plan.
	spec      runner.Spec
	tag       string
	importing string          // the GGUF file to import, if any
	store     store           // the launched server's own, in its scratch folder
	manifest  identity.Digest // that the tag must have, if it is known
	env       map[string]string
	load      loadOptions
	model     *modelfile.Model // without GPUBytes if its tensors are not known
	tokenizer *tokenize.Tokenizer
	blob      string // the weights' file, as a server that already runs names it

	// Settled by Ready.
	version   string
	detail    Detail
	wasLoaded bool // before this row asked for it
	renderer  string
	drafts    int  // the most that a round should draft, by the options and the model's parameters
	draftFile bool // the model has a draft model beside it
	drafting  bool // the log shows that the runner speculates

	template  *llamaserver.Template // read once
	converted bool                  // the log has shown that the server rewrites the model

	mu      sync.Mutex
	pids    []int // as of the last request
	logRead int64 // how far the log is known to be older than the next request
	logMute bool  // the log does not show cache hits
	logSeen bool  // it does
}
