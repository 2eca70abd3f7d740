package row

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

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

// Facts lists what was read back, for people, by name. What was not has an empty value.
func (r Ran) Facts() []Fact {
	number := func(n int) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	speculation := string(r.Speculation)
	if r.DraftTokens > 0 && r.Speculation != SpeculationNone {
		speculation = strings.TrimSpace(fmt.Sprintf("%s of %d tokens", speculation, r.DraftTokens))
	}
	return []Fact{
		{"back end", string(r.Backend)}, {"CPU features", strings.Join(slices.Sorted(slices.Values(r.CPUFeatures)), " ")},
		{"slots", number(r.Slots)}, {"threads", number(r.Threads)}, {"batch", number(r.Batch)}, {"micro-batch", number(r.MicroBatch)},
		{"flash attention", string(r.FlashAttention)}, {"KV type", string(r.KVType)}, {"thinking level", string(r.ThinkLevel)},
		{"speculation", speculation}, {"renderer", r.Renderer},
	}
}

// String gives the facts that were read back, on one line.
func (r Ran) String() string {
	var parts []string
	for _, f := range r.Facts() {
		if f.Value != "" {
			parts = append(parts, f.Name+" "+f.Value)
		}
	}
	return strings.Join(parts, ", ")
}

// Fact is one thing that ran.
type Fact struct{ Name, Value string }

// Drafts sums the engine's counts of speculative tokens over all requests but the warm-up.
type Drafts struct {
	// Offered counts the draft tokens.
	Offered int `json:"offered"`
	// Accepted counts those that were kept.
	Accepted int `json:"accepted"`
}

// Variables tells of the variables that tune an engine or a GPU, and that neither the spec nor the arm set.
type Variables struct {
	// Env holds those in force, as NAME=value: passed on from the user's shell, or read from a server that already ran.
	Env []string `json:"env,omitempty"`
	// Dropped names those of the user's shell that the engine did not get.
	Dropped []string `json:"dropped,omitempty"`
	// Replaced names those to which the row gave a value of its own.
	Replaced []string `json:"replaced,omitempty"`
}

// CompileCache is a reading of the folder in which one build of an engine keeps its compiled kernels.
type CompileCache struct {
	// When says when it was read.
	When Moment `json:"when"`
	// Env points the engine to it, as NAME=value.
	Env []string `json:"env,omitempty"`
	// Bytes is the size of its files.
	Bytes int64 `json:"bytes"`
}

// Warmth says whether an engine found its kernels compiled. It is an open set.
type Warmth string

// The states of a compile cache.
const (
	CacheWarm       Warmth = "warm"        // It had kernels, and gained none.
	CachePartlyWarm Warmth = "partly-warm" // It had some, and gained more.
	CacheCold       Warmth = "cold"        // It was empty, and gained some.
	CacheUnused     Warmth = "unused"      // It stayed empty.
)

// RAMUse is what the engine's processes held of the host's memory.
type RAMUse struct {
	// PeakBytes is the greatest sum of their resident memory, mapped weights included.
	PeakBytes int64 `json:"peak_bytes"`
}

// Memory is the most that the engine held.
type Memory struct {
	// PeakRAM sums the resident memory of its processes, mapped weights included. For a launched engine it covers the load.
	PeakRAM Figure `json:"peak_ram"`
	// PeakVRAM is what they held on all cards, read after the warm-up and around each workload.
	PeakVRAM Figure `json:"peak_vram"`
}

// String gives the verified figures.
func (m Memory) String() string {
	var parts []string
	for i, f := range []Figure{m.PeakRAM, m.PeakVRAM} {
		if mib, ok := f.Get(); ok {
			parts = append(parts, fmt.Sprintf("%s %.0f MiB", []string{"RAM", "VRAM"}[i], mib))
		}
	}
	return strings.Join(parts, ", ")
}

// String gives the share that was accepted.
func (d Drafts) String() string {
	return fmt.Sprintf("%d of %d draft tokens accepted (%.0f%%)", d.Accepted, d.Offered, 100*float64(d.Accepted)/float64(max(d.Offered, 1)))
}
