package row

import (
	"encoding/json"
	"strings"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/sandbox"
)

// Plan says what a row set out to do.
type Plan struct {
	// Model is the model to serve.
	Model Model `json:"model"`
	// URL is the address of a server that already runs; absent if the engine is launched.
	URL string `json:"url,omitempty"`
	// Command is the engine's command line.
	Command []string `json:"command,omitempty"`
	// Env is the whole environment of a launched engine, as NAME=value, but for its compile cache.
	Env []string `json:"env,omitempty"`
	// Variables tells of those that tune it, and came from elsewhere than the spec.
	Variables Variables `json:"variables,omitzero"`
	// Options are the choices that the user made for the arm.
	Options Options `json:"options"`
	// Lines are what the arm has to show before the launch.
	Lines []Line `json:"lines,omitempty"`
	// ExpectedGPUBytes is the least GPU memory that a wholly resident model takes, by the arm's account.
	ExpectedGPUBytes int64 `json:"expected_gpu_bytes,omitempty"`
	// WantsGPU is true if the engine's own flags ask for the GPU.
	WantsGPU bool `json:"wants_gpu,omitempty"`
	// Generator names the ladder's generator, or is "file".
	Generator string `json:"generator,omitempty"`
	// Salt is mixed into every generated prompt.
	Salt string `json:"salt,omitempty"`
	// FreshSalt is true if the salt was drawn for this row, so that no server has seen the generated prompts.
	FreshSalt bool `json:"fresh_salt,omitempty"`
	// Prompts are the digests of the ladder's or the prompt file's prompts, in order.
	Prompts []identity.Digest `json:"prompts,omitempty"`
	// Spares is the most requests or batches that may be sent in place of lost ones.
	Spares int `json:"spares,omitempty"`
	// Groups are the runs that are to be made, probes included. Spares and the fills of energy windows are not among them.
	Groups []PlannedGroup `json:"groups,omitempty"`
	// Reference is the row whose prompts these must equal.
	Reference *Reference `json:"reference,omitempty"`
	// Workloads declare those that are not built in.
	Workloads []WorkloadPlan `json:"workloads,omitempty"`
	// Suite is the suite that the work is meant to be.
	Suite *SuitePlan `json:"suite,omitempty"`
	// Sessions describes the agent-like conversations.
	Sessions *SessionPlan `json:"sessions,omitempty"`
	// Fidelity describes the leading along a reference.
	Fidelity *FidelityPlan `json:"fidelity,omitempty"`
	// Tasks are the scored tasks.
	Tasks []TaskPlan `json:"tasks,omitempty"`
	// Traffic is the sustained load.
	Traffic *TrafficPlan `json:"traffic,omitempty"`
	// Ceiling is the spec's physical limit on decode rates.
	Ceiling CeilingSpec `json:"ceiling,omitzero"`
	// Guard holds the limits at which the row is stopped.
	Guard Guard `json:"guard,omitzero"`
}

// PlannedGroup is a group of runs before any is made.
type PlannedGroup struct {
	// Workload is the work that the runs belong to.
	Workload Workload `json:"workload"`
	// Group names their set of prompts, if it has a name.
	Group string `json:"group,omitempty"`
	// Depth is their nominal prompt length in tokens.
	Depth int `json:"depth,omitempty"`
	// Streams is the number of requests sent at once.
	Streams int `json:"streams,omitempty"`
	// Runs counts the requests.
	Runs int `json:"runs"`
}

// Model describes the model that an engine serves.
type Model struct {
	// Name is its tag or file name.
	Name string `json:"name"`
	// Architecture is its family, as its file declares it.
	Architecture string `json:"architecture,omitempty"`
	// Quantization is its weights' format.
	Quantization string `json:"quantization,omitempty"`
	// WeightsBytes is the size of its weights.
	WeightsBytes int64 `json:"weights_bytes,omitempty"`
	// BytesPerToken is how much of its weights is read to decode a token: experts by their share, and no table that is only looked up.
	BytesPerToken int64 `json:"bytes_per_token,omitempty"`
	// TrainedContextTokens is the longest context that it declares.
	TrainedContextTokens int `json:"trained_context_tokens,omitempty"`
}

// Options are the choices that make one arm differ from another.
type Options struct {
	// ContextTokens is the context of each slot.
	ContextTokens int `json:"context_tokens,omitempty"`
	// MaxTokens limits each output.
	MaxTokens int `json:"max_tokens,omitempty"`
	// Slots is the number of requests that the engine is set to serve at once.
	Slots int `json:"slots,omitempty"`
	// Threads is the number of CPU threads asked for; absent leaves it to the engine.
	Threads int `json:"threads,omitempty"`
	// Think is true if the model was asked to reason before it answers.
	Think bool `json:"think,omitempty"`
	// ThinkLevel is the level of reasoning asked for; absent leaves it to the model.
	ThinkLevel ThinkLevel `json:"think_level,omitempty"`
	// FlashAttention is what was asked for; absent leaves it to the engine.
	FlashAttention Switch `json:"flash_attention,omitempty"`
	// KVType is the format asked for the KV cache; absent leaves it to the engine.
	KVType KVType `json:"kv_type,omitempty"`
	// Batch is the number of prompt tokens asked for one pass; absent leaves it to the engine.
	Batch int `json:"batch,omitempty"`
	// EngineArgs are the user's own arguments to the engine.
	EngineArgs []string `json:"engine_args,omitempty"`
	// Env holds the user's own variables, as NAME=value.
	Env []string `json:"env,omitempty"`
}

// Reference is the row whose prompts a row must equal.
type Reference struct {
	// ID names that row.
	ID string `json:"id"`
	// Prompts are the digests of its runs' prompts, in order.
	Prompts []identity.Digest `json:"prompts,omitempty"`
}

// TaskPlan describes a scored task before it is asked.
type TaskPlan struct {
	// Name names the task.
	Name string `json:"name"`
	// Generator is the version of a generated check; absent for a file.
	Generator string `json:"generator,omitempty"`
	// SHA256 is the digest of its file.
	SHA256 identity.Digest `json:"sha256,omitzero"`
	// ItemsSHA256 covers the items that are asked, however the file spells them.
	ItemsSHA256 identity.Digest `json:"items_sha256,omitzero"`
	// KeySHA256 covers the items' ids, prompt digests and answers, so that a copy without texts can be checked.
	KeySHA256 identity.Digest `json:"key_sha256,omitzero"`
	// Items are the decisions that are asked, in order.
	Items []Item `json:"items,omitempty"`
	// Ignored names the columns of its file that are neither asked nor scored.
	Ignored []string `json:"ignored,omitempty"`
	// ThinkBudgetTokens is the most that the model may think about one item.
	ThinkBudgetTokens int `json:"think_budget_tokens,omitempty"`
	// LeastAccuracy is the accuracy below which the row is not valid.
	LeastAccuracy float64 `json:"least_accuracy,omitempty"`
}

// Item is one decision of a task.
type Item struct {
	// ID names it in the task's file.
	ID string `json:"id,omitempty"`
	// Options counts its lettered options.
	Options int `json:"options"`
	// Kind is set if a number or a text answers it, and no option.
	Kind workload.Kind `json:"kind,omitempty"`
	// Answer is the right letter, number or text; absent if the item is unlabelled. A copy without texts has a digest for a number or text.
	Answer string `json:"answer,omitempty"`
	// Aliases has further right answers, one a line.
	Aliases string `json:"aliases,omitempty"`
}

// Accepted lists the right answers.
func (it Item) Accepted() []string {
	return strings.FieldsFunc(it.Answer+"\n"+it.Aliases, func(r rune) bool { return r == '\n' })
}

// Guard holds the limits at which a running row is stopped. Zero means the default.
type Guard struct {
	// GPUCeilingMiB is the most GPU memory that the engine may hold; by default there is no limit.
	GPUCeilingMiB float64 `json:"gpu_ceiling_mib,omitempty"`
	// HostFloorMiB is the least memory that must stay available on the host; default 256.
	HostFloorMiB float64 `json:"host_floor_mib,omitempty"`
	// DiskFloorMiB is the least space that must stay free for the bundle and the scratch folder; default 64.
	DiskFloorMiB float64 `json:"disk_floor_mib,omitempty"`
	// TemperatureC is the hottest that a chosen card may get; default 95.
	TemperatureC float64 `json:"temperature_c,omitempty"`
	// ReadySeconds is the longest wait until the model serves; default 900.
	ReadySeconds float64 `json:"ready_s,omitempty"`
	// SilenceSeconds is the longest silence in a stream; default 300. Before the first token it is granted once more for each 4,096 prompt tokens.
	SilenceSeconds float64 `json:"silence_s,omitempty"`
	// RuntimeSeconds is the longest that the row may take; default 43200.
	RuntimeSeconds float64 `json:"runtime_s,omitempty"`
}

// The roles of pins that the rules and the readers of rows look for.
const (
	RoleEngine    = "engine"    // The engine's program.
	RoleLibrary   = "library"   // A library or helper of the engine.
	RoleModel     = "model"     // The weights, or one shard of them.
	RoleTokenizer = "tokenizer" // A vocabulary kept apart from the weights.
	RoleHarness   = "harness"   // The program that ran the row.
	RoleInput     = "input"     // A prompt file, a task or another file that the spec pins.
)

// Pins holds digests of files.
type Pins struct {
	// When says when they were read. Those of the close repeat the earlier ones.
	When Moment `json:"when"`
	// Mapped is true if these are the libraries that the engine has mapped.
	Mapped bool `json:"mapped,omitempty"`
	// Files are the pins.
	Files []identity.Pin `json:"files,omitempty"`
}

// Source is a reading of the engine's source tree and build.
type Source struct {
	// When says when it was read.
	When Moment `json:"when"`
	// Commit is the commit that the tree must be at.
	Commit string `json:"commit,omitempty"`
	// Tree is the state of the tree.
	Tree identity.Tree `json:"tree"`
	// Build says which tree the executable was built from.
	Build *identity.Build `json:"build,omitempty"`
}

// Cards names the chosen cards and the meters.
type Cards struct {
	// Chosen are the UUIDs of the cards that may hold the model.
	Chosen []string `json:"chosen,omitempty"`
	// Sources are what the meters read.
	Sources []energy.Source `json:"sources,omitempty"`
	// Unmetered says why meters are missing.
	Unmetered []string `json:"unmetered,omitempty"`
}

// Posture is a reading of every card on the bus and of the box's meter. It is read, never set.
type Posture struct {
	// When says when it was read.
	When Moment `json:"when"`
	// Workload names the workload that it borders.
	Workload Workload `json:"workload,omitempty"`
	// Snapshot holds the cards.
	Snapshot residency.Snapshot `json:"snapshot"`
	// EnginePIDs are the engine's own processes at that moment.
	EnginePIDs []int `json:"engine_pids,omitempty"`
	// UPS is what the box's meter says of itself.
	UPS *energy.State `json:"ups,omitempty"`
}

// Launch records the start of the engine.
type Launch struct {
	// SandboxCommand is bubblewrap's command line; absent if the engine ran unfenced.
	SandboxCommand []string `json:"sandbox_command,omitempty"`
	// PID is the engine's process id on the host.
	PID int `json:"pid,omitempty"`
	// Unfenced says why there was no sandbox.
	Unfenced string `json:"unfenced,omitempty"`
}

// Fences holds the outcome of the fence probes.
type Fences struct {
	// When says when they ran.
	When Moment `json:"when"`
	// Proofs has one entry for each fence.
	Proofs []sandbox.Proof `json:"proofs,omitempty"`
}

// Claim is what an engine says of itself.
type Claim struct {
	// When says when it was asked.
	When Moment `json:"when"`
	// Version is its version.
	Version string `json:"version,omitempty"`
	// Simulated is true if the engine says that it is a stand-in.
	Simulated bool `json:"simulated,omitempty"`
	// Residency is where it says the model is.
	Residency residency.Claim `json:"residency"`
	// ExpectedGPUBytes replaces the plan's, for an engine that settles its memory while loading.
	ExpectedGPUBytes int64 `json:"expected_gpu_bytes,omitempty"`
	// Settings holds what was asked of it beside what was read back.
	Settings []Setting `json:"settings,omitempty"`
	// Ran is what ran, read back.
	Ran Ran `json:"ran,omitzero"`
	// Config holds the arm's choices that no command line shows.
	Config Config `json:"config,omitzero"`
	// Lines are what the arm has to show, and has not shown before.
	Lines []Line `json:"lines,omitempty"`
	// WindowTokens is the most tokens that one decoding round can yield.
	WindowTokens int `json:"window_tokens,omitempty"`
	// CachesExperts is true if only some of the model's experts are at hand, so that text which keeps to them decodes faster.
	CachesExperts bool `json:"caches_experts,omitempty"`
	// BytesPerRound is the least that one card must read for a round; absent unless that is certain.
	BytesPerRound int64 `json:"bytes_per_round,omitempty"`
	// Detail is what only this kind of engine has.
	Detail json.RawMessage `json:"detail,omitempty"`
}

// Config holds an arm's choices that no command line shows, so that a reader
// who knows no arm can tell two rows apart. They are stated, not read back,
// and name files without their folders.
type Config struct {
	// EngineArgs reach the engine through a file.
	EngineArgs []string `json:"engine_args,omitempty"`
	// Env reaches it the same way, as NAME=value.
	Env []string `json:"env,omitempty"`
	// Options are any others, as name=value.
	Options []string `json:"options,omitempty"`
}

// Setting is one thing asked of an engine, beside what was read back.
type Setting struct {
	// Name names it.
	Name string `json:"name"`
	// Want is what was asked.
	Want string `json:"want"`
	// Got is what was read back, in the same spelling; absent if it could not be read.
	Got *string `json:"got,omitempty"`
}

// Foreign is somebody else's process, seen on a chosen card.
type Foreign struct {
	// Span reaches from the last poll without it to the first poll without it again.
	Span energy.Span `json:"span"`
	residency.ForeignProcess
}

// HostUse says how busy the rest of the machine was during a workload.
type HostUse struct {
	// Workload names the workload.
	Workload Workload `json:"workload"`
	// OutsideCPUShare is the share of all CPU time that neither the engine nor the harness used up.
	OutsideCPUShare *float64 `json:"outside_cpu_share,omitempty"`
	// SwappedBytes is what moved to or from swap.
	SwappedBytes *int64 `json:"swapped_bytes,omitempty"`
}
