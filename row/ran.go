package row

// Knob names, by its key in a spec, a setting that means the same on every engine.
type Knob string

// The settings that an arm translates for its engine, or else refuses.
const (
	KnobFlashAttention Knob = "flash_attention"
	KnobKVType         Knob = "kv_type"
	KnobBatch          Knob = "batch"
	KnobThinkLevel     Knob = "think_level"
)

// Switch is on or off; empty leaves the choice to the engine, or means that it is not known.
type Switch string

// The positions of a switch.
const (
	On  Switch = "on"
	Off Switch = "off"
)

// SwitchOf gives [On] for true and [Off] for false.
func SwitchOf(on bool) Switch {
	if on {
		return On
	}
	return Off
}

// KVType is the number format of the KV cache, in lower case, such as f16 or q8_0. It is an open set.
type KVType string

// ThinkLevel says how much a model reasons, in lower case, such as low, medium or high. It is an open set.
type ThinkLevel string

// Backend names what an engine computes with, in lower case. It is an open set.
type Backend string

// The usual back ends.
const (
	BackendCPU    Backend = "cpu"
	BackendCUDA   Backend = "cuda"
	BackendROCm   Backend = "rocm"
	BackendVulkan Backend = "vulkan"
	BackendMetal  Backend = "metal"
	BackendSYCL   Backend = "sycl"
)

// Speculation says where an engine's draft tokens come from. It is an open set.
type Speculation string

// The usual kinds of speculation.
const (
	SpeculationNone  Speculation = "none"  // The engine is known not to speculate.
	SpeculationDraft Speculation = "draft" // A second, smaller model.
	SpeculationMTP   Speculation = "mtp"   // The model's own heads for further tokens.
	SpeculationNGram Speculation = "ngram" // Text that came before.
)

// Ran is what ran, as read back from the engine and never copied from what was asked. What could not be read is absent.
type Ran struct {
	// Backend is what the model was computed with.
	Backend Backend `json:"backend,omitempty"`
	// CPUFeatures are the instruction sets that the engine's CPU code uses, as ggml names them, such as AVX2.
	CPUFeatures []string `json:"cpu_features,omitempty"`
	// Slots is the number of requests that it serves at once.
	Slots int `json:"slots,omitempty"`
	// Threads is the number of CPU threads with which it decodes.
	Threads int `json:"threads,omitempty"`
	// Batch is the most prompt tokens that it takes at once.
	Batch int `json:"batch,omitempty"`
	// MicroBatch is the most that it computes in one pass, if it divides a batch.
	MicroBatch int `json:"micro_batch,omitempty"`
	// FlashAttention says whether that was in use.
	FlashAttention Switch `json:"flash_attention,omitempty"`
	// KVType is the format of the KV cache, or K/V if keys and values differ.
	KVType KVType `json:"kv_type,omitempty"`
	// ThinkLevel is the level at which the model reasoned.
	ThinkLevel ThinkLevel `json:"think_level,omitempty"`
	// Speculation is where its draft tokens came from.
	Speculation Speculation `json:"speculation,omitempty"`
	// DraftTokens is the most that it drafts in one round.
	DraftTokens int `json:"draft_tokens,omitempty"`
	// Renderer names the engine's own code that stood in for a chat template.
	Renderer string `json:"renderer,omitempty"`
	// RenderedTemplate is what the model is given for one user message whose text is {prompt}. It shows a default system prompt, and a date.
	RenderedTemplate string `json:"rendered_template,omitempty"`
}

// TemplateProbe is the text of the message with which an arm has [Ran.RenderedTemplate] rendered.
const TemplateProbe = "{prompt}"
