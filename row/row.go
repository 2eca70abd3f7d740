package row

import (
	"encoding/json"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/sandbox"
)

// State says how far a row got.
type State string

// The states of a row.
const (
	Refused State = "refused" // The engine never started.
	Ended   State = "ended"   // Every phase ran.
	Aborted State = "aborted" // The row stopped early.
)

// Verdict says what a row's figures are worth as a whole.
type Verdict string

// The verdicts on a row.
const (
	// VerdictValid means that every check held and every needed figure is verified.
	VerdictValid Verdict = "valid"
	// VerdictIncomplete means that the row's own checks held, but a needed figure is not verified.
	VerdictIncomplete Verdict = "incomplete"
	// VerdictVoid means that identity, a required fence or the expected residency failed, or that the row did not end.
	VerdictVoid Verdict = "void"
)

// Row is one benchmark configuration's figures, with the evidence for them.
type Row struct {
	// Schema names the format: benchrow/row/v1.
	Schema string `json:"schema" jsonschema:"pattern=^benchrow/row/v1$"`
	// Rules is the version of the rules that derived the row.
	Rules int `json:"rules" jsonschema:"minimum=1"`
	// ID names the row.
	ID string `json:"id"`
	// Kind names the arm, such as ollama.
	Kind string `json:"kind"`
	// Label is the user's name for the configuration.
	Label string `json:"label,omitempty"`
	// Tags are the user's own notes. No rule reads them.
	Tags map[string]string `json:"tags,omitempty"`
	// Suite is present if the row ended, and its requests are those of a suite.
	Suite *Suite `json:"suite,omitempty"`
	// Simulated is true if the engine or a card was a stand-in.
	Simulated bool `json:"simulated"`
	// State says how far the row got.
	State State `json:"state"`
	// Verdict says what the figures are worth as a whole.
	Verdict Verdict `json:"verdict"`
	// Started is when the row began.
	Started time.Time `json:"started"`
	// Ended is when it ended; absent if the journal has no end.
	Ended time.Time `json:"ended,omitzero"`
	// LastPhase is the last phase that the row reached.
	LastPhase Phase `json:"last_phase"`
	// Require lists what had to hold.
	Require []Requirement `json:"require"`
	// Thresholds are the limits that the rules applied.
	Thresholds Thresholds `json:"thresholds"`
	// Harness is the program that ran the row.
	Harness Harness `json:"harness"`
	// Host is the machine that ran the harness.
	Host identity.Host `json:"host"`
	// Engine is what was measured.
	Engine Engine `json:"engine"`
	// Model is the model that the engine served.
	Model Model `json:"model"`
	// Identity holds the pins, the source tree and the build.
	Identity Identity `json:"identity"`
	// Prompts describes the prompt set of runs.
	Prompts PromptSet `json:"prompts"`
	// Vocabulary is the one that the recount used; absent without a recount.
	Vocabulary *Vocabulary `json:"vocabulary,omitempty"`
	// FencesHeld lists the fences proved both before the engine started and at the close.
	FencesHeld []sandbox.Fence `json:"fences_held"`
	// Fences holds every proof.
	Fences []Fences `json:"fences,omitempty"`
	// Admission is the memory estimate made before loading.
	Admission *residency.Admission `json:"admission,omitempty"`
	// Residency says where the model was.
	Residency Residency `json:"residency"`
	// Memory is the most that the engine held; absent if that could not be read.
	Memory *Memory `json:"memory,omitempty"`
	// Posture holds the readings of the cards and the box's meter.
	Posture []Posture `json:"posture,omitempty"`
	// Ceiling is the physical limit that decode rates were held against.
	Ceiling *Ceiling `json:"ceiling,omitempty"`
	// Load holds the cold load and the warm-up, which enter no figure.
	Load Startup `json:"load"`
	// Runs are the requests of the ladder or the prompt file, in the plan's order.
	Runs []Run `json:"runs"`
	// ProbeRuns are the requests of the probes, without those that only filled an energy window.
	ProbeRuns []Run `json:"probe_runs,omitempty"`
	// Spares is the most spares that the row was allowed; absent if it was run before there were any.
	Spares *int `json:"spares,omitempty"`
	// SpareRuns are the requests that were sent in place of lost runs, in the order in which they were sent.
	SpareRuns []SpareRun `json:"spare_runs,omitempty"`
	// Groups summarise the runs, by workload and depth.
	Groups []Group `json:"groups"`
	// Sessions are the agent-like conversations.
	Sessions []Session `json:"sessions,omitempty"`
	// Tasks summarise the scored tasks.
	Tasks []Task `json:"tasks,omitempty"`
	// Traffic holds the figures of sustained load.
	Traffic *Traffic `json:"traffic,omitempty"`
	// Fidelity says how far the model departs from a reference.
	Fidelity *Fidelity `json:"fidelity,omitempty"`
	// Energy holds the energy figures and their windows.
	Energy Energy `json:"energy"`
	// Imported is present if the row was converted from another format.
	Imported *Origin `json:"imported,omitempty"`
	// Redacted is present in a published copy.
	Redacted *Redaction `json:"redacted,omitempty"`
	// Findings lists everything that a reader should know.
	Findings []Finding `json:"findings"`
}

// Engine describes the server that was measured.
type Engine struct {
	// Version is the version that the engine reports.
	Version string `json:"version,omitempty"`
	// URL is the address of a server that was already running; absent for a launched one.
	URL string `json:"url,omitempty"`
	// Command is the engine's command line.
	Command []string `json:"command,omitempty"`
	// Env is the whole environment of a launched engine, as NAME=value.
	Env []string `json:"env,omitempty"`
	// SandboxCommand is bubblewrap's command line.
	SandboxCommand []string `json:"sandbox_command,omitempty"`
	// Variables tells of those that tune it, and came from elsewhere than the spec.
	Variables Variables `json:"variables,omitzero"`
	// Options are the choices that the user made for the arm.
	Options Options `json:"options"`
	// Settings holds what was asked of the engine beside what was read back.
	Settings []Setting `json:"settings,omitempty"`
	// Ran is what ran, read back.
	Ran Ran `json:"ran,omitzero"`
	// Drafts says how its speculation fared; absent if it counted no drafts.
	Drafts *Drafts `json:"drafts,omitempty"`
	// Config holds the arm's choices that no command line shows.
	Config Config `json:"config,omitzero"`
	// Lines are what the arm shows of the engine, in order.
	Lines []Line `json:"lines,omitempty"`
	// Exit is how a launched engine ended.
	Exit *sandbox.Exit `json:"exit,omitempty"`
	// Detail is what only this kind of engine has; the schema named by the row's kind describes it.
	Detail json.RawMessage `json:"detail,omitempty"`
}

// Identity says exactly what ran.
type Identity struct {
	// Pins are the digests of the engine, the model and the harness.
	Pins []identity.Pin `json:"pins"`
	// PinsHeld is true if every pin was as expected, and unchanged at the close.
	PinsHeld bool `json:"pins_held"`
	// Mapped are the digests of the libraries that the engine had mapped.
	Mapped []identity.Pin `json:"mapped,omitempty"`
	// Source is the engine's source tree and build, as last read.
	Source *Source `json:"source,omitempty"`
}

// PromptSet says what was asked.
type PromptSet struct {
	// Generator names the ladder's generator, or is "file".
	Generator string `json:"generator,omitempty"`
	// Salt was mixed into every generated prompt.
	Salt string `json:"salt,omitempty"`
	// SHA256 covers the digests of the prompts of runs, in order: rows that asked the same share it.
	SHA256 identity.Digest `json:"sha256,omitzero"`
	// Count is the number of prompts planned for runs.
	Count int `json:"count"`
	// Reference is the id of the row whose prompts these had to equal.
	Reference string `json:"reference,omitempty"`
	// EqualToReference counts the prompts that do.
	EqualToReference *int `json:"equal_to_reference,omitempty"`
}

// Residency says where the model was.
type Residency struct {
	// Verdict joins the readings at ready and at the close.
	Verdict residency.Verdict `json:"verdict"`
	// Reason gives the evidence for the verdict.
	Reason string `json:"reason,omitempty"`
	// Cards are the UUIDs of the cards that could hold the model.
	Cards []string `json:"cards,omitempty"`
	// Claim is what the engine last said.
	Claim *residency.Claim `json:"claim,omitempty"`
	// AtReady is the judgement after the warm-up.
	AtReady *residency.Judgement `json:"at_ready,omitempty"`
	// AtClose is the judgement after the last request.
	AtClose *residency.Judgement `json:"at_close,omitempty"`
	// GrowthBytes is the GPU memory that the engine's own processes held: the measure of what admission estimated.
	GrowthBytes *int64 `json:"growth_bytes,omitempty"`
	// Release says whether that memory was free again after unloading.
	Release *residency.Release `json:"release,omitempty"`
}

// Startup holds the times before the first measured request.
type Startup struct {
	// ColdSeconds runs from the launch until the model could serve. The page cache may have been warm.
	ColdSeconds *float64 `json:"cold_s,omitempty"`
	// CompileCache says whether the engine found its kernels compiled; absent if it had no cache that outlives a row.
	CompileCache Warmth `json:"compile_cache,omitempty"`
	// WarmUpSeconds is the length of the first request.
	WarmUpSeconds *float64 `json:"warm_up_s,omitempty"`
	// TemplateTokens is what the chat template added to the warm-up's prompt.
	TemplateTokens *int `json:"template_tokens,omitempty"`
}
