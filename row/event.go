package row

import (
	"encoding/json"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/sandbox"
)

// Event is one line of a journal: two times and exactly one observation.
// Readers skip an observation that they do not know.
type Event struct {
	// At is the time since the row began, on the supervisor's monotonic clock.
	At time.Duration `json:"t_ns"`
	// Time is the wall-clock time; no figure rests on it.
	Time time.Time `json:"time"`

	// Start opens the journal.
	Start *Start `json:"start,omitempty"`
	// Plan says what the row set out to do.
	Plan *Plan `json:"plan,omitempty"`
	// Phase marks the beginning of a phase.
	Phase Phase `json:"phase,omitempty"`
	// Pins holds digests of files.
	Pins *Pins `json:"pins,omitempty"`
	// Source is a reading of the engine's source tree and build.
	Source *Source `json:"source,omitempty"`
	// Cards names the chosen cards and the meters.
	Cards *Cards `json:"cards,omitempty"`
	// Demand is what the model is expected to need, and what there is.
	Demand *residency.Demand `json:"demand,omitempty"`
	// Posture is a reading of the cards and the box's meter.
	Posture *Posture `json:"posture,omitempty"`
	// Launch records the start of the engine.
	Launch *Launch `json:"launch,omitempty"`
	// Fences holds the outcome of the fence probes.
	Fences *Fences `json:"fences,omitempty"`
	// Ready spans the wait until the model could serve.
	Ready *energy.Span `json:"ready,omitempty"`
	// Claim is what the engine said of itself.
	Claim *Claim `json:"claim,omitempty"`
	// Text is a prompt or an output; a published copy may leave these out.
	Text *Text `json:"text,omitempty"`
	// Request is one request and its reply.
	Request *Request `json:"request,omitempty"`
	// Offer records a load of traffic.
	Offer *Offer `json:"offer,omitempty"`
	// Led is what the engine made of a reply that it was led along.
	Led *Led `json:"led,omitempty"`
	// Window marks a stretch of time whose energy is wanted.
	Window *Window `json:"window,omitempty"`
	// Samples are meter readings.
	Samples []energy.Sample `json:"samples,omitempty"`
	// Pauses are stretches in which the supervisor itself was not running: each from when it was last seen to run until it ran again.
	Pauses []energy.Span `json:"pauses,omitempty"`
	// Foreign is somebody else's process, seen on a chosen card.
	Foreign *Foreign `json:"foreign,omitempty"`
	// HostUse says how busy the rest of the machine was.
	HostUse *HostUse `json:"host_use,omitempty"`
	// RAMUse is what the engine held of the host's memory.
	RAMUse *RAMUse `json:"ram_use,omitempty"`
	// CompileCache is a reading of the engine's cache of compiled kernels.
	CompileCache *CompileCache `json:"compile_cache,omitempty"`
	// Finding is something that the supervisor or the arm saw directly. An error voids the row.
	Finding *Finding `json:"finding,omitempty"`
	// Exit is how the engine ended.
	Exit *sandbox.Exit `json:"exit,omitempty"`
	// End closes the measuring; recounts and a redaction may follow it.
	End *End `json:"end,omitempty"`
	// Recount holds independent token counts.
	Recount *Recount `json:"recount,omitempty"`
	// Imported holds what another format's publisher claimed.
	Imported *Imported `json:"imported,omitempty"`
	// Redacted says what publishing replaced.
	Redacted *Redaction `json:"redacted,omitempty"`
}

// Phase is a step in the life of a row. It is an open set.
type Phase string

// The phases, in order.
const (
	PhasePreflight Phase = "preflight"
	PhaseLaunch    Phase = "launch"
	PhaseLoad      Phase = "load"
	PhaseMeasure   Phase = "measure"
	PhaseClose     Phase = "close"
	PhaseDerive    Phase = "derive"
	PhaseDone      Phase = "done"
)

// Moment says when a repeated reading was taken. It is an open set.
type Moment string

// The moments at which readings are taken.
const (
	AtStart        Moment = "start"           // Before the engine runs.
	AtReady        Moment = "ready"           // After the warm-up.
	BeforeWorkload Moment = "before-workload" // Before a workload.
	DuringWorkload Moment = "during-workload" // When the guard saw a card's limits or throttling change.
	AfterWorkload  Moment = "after-workload"  // After a workload.
	AtClose        Moment = "close"           // After the last request.
	AfterUnload    Moment = "unloaded"        // After the model was unloaded.
)

// Requirement is something that must hold for a row to be valid. It is an open set.
type Requirement string

// What a row can require.
const (
	RequireNetNS    Requirement = "netns"     // The engine has no network but its own loopback.
	RequireIPFilter Requirement = "ip_filter" // A cgroup filter drops all traffic but loopback.
	RequirePristine Requirement = "pristine"  // The source tree has no untracked or ignored file.
	RequireWhole    Requirement = "whole"     // The model is wholly on the chosen cards.
	RequireEnergy   Requirement = "energy"    // The headline energy figures are verified.
)

// Start opens a journal.
type Start struct {
	// Schema names the format: benchrow/journal/v1.
	Schema string `json:"schema" jsonschema:"pattern=^benchrow/journal/v1$"`
	// Rules is the version of the rules that the journal was written for; absent for the first. No row of it has older ones.
	Rules int `json:"rules,omitempty"`
	// ID names the row.
	ID string `json:"id"`
	// Kind names the arm.
	Kind string `json:"kind"`
	// Label is the user's name for the configuration.
	Label string `json:"label,omitempty"`
	// Tags are the user's own notes, as KEY=value.
	Tags []string `json:"tags,omitempty"`
	// Simulated is true if the engine is a stand-in.
	Simulated bool `json:"simulated,omitempty"`
	// Require lists what must hold.
	Require []Requirement `json:"require,omitempty"`
	// Thresholds are the limits that the rules apply.
	Thresholds Thresholds `json:"thresholds"`
	// Harness is the program that runs the row.
	Harness Harness `json:"harness"`
	// Host is the machine that it runs on.
	Host identity.Host `json:"host"`
	// LeastPauseSeconds is the length from which every pause of the supervisor is recorded; absent if it did not watch for them.
	LeastPauseSeconds float64 `json:"least_pause_s,omitempty"`
	// WorkDir is the temporary folder that holds the engine's logs until the close.
	WorkDir string `json:"work_dir,omitempty"`
}

// Harness describes the program that ran a row.
type Harness struct {
	identity.Program
	// Command is its command line.
	Command []string `json:"command,omitempty"`
}

// End closes the measuring.
type End struct {
	// State says how far the row got.
	State State `json:"state"`
	// LastPhase is the phase in which it stopped, or done.
	LastPhase Phase `json:"last_phase"`
}

// Origin says where an imported row came from.
type Origin struct {
	// Format names the source's format.
	Format string `json:"format"`
	// File is the copy of the source in the bundle.
	File string `json:"file"`
	// SHA256 is the digest of the source as it was imported.
	SHA256 identity.Digest `json:"sha256"`
}

// Imported holds what the publisher of another format claimed. Nothing in an
// imported row is ever verified.
type Imported struct {
	Origin
	// Claims are the source's values that no other event holds.
	Claims []ImportedClaim `json:"claims,omitempty"`
	// Findings are the audit's; their paths point into the source.
	Findings []Finding `json:"findings,omitempty"`
}

// ImportedClaim is one value as its publisher wrote it.
type ImportedClaim struct {
	// Source is its JSON Pointer in the source.
	Source string `json:"source"`
	// Place is the JSON Pointer of what answers to it in the row.
	Place string `json:"place,omitempty"`
	// Value is the publisher's value.
	Value json.RawMessage `json:"value"`
}

// Redaction says how a published copy differs from the original.
type Redaction struct {
	// Replaced counts the replaced values, by kind.
	Replaced []Replacement `json:"replaced,omitempty"`
	// TextsLeftOut is true if the prompts and outputs were removed.
	TextsLeftOut bool `json:"texts_left_out,omitempty"`
}

// Replacement is one alias in a published copy.
type Replacement struct {
	// Kind says what was replaced, such as a host name.
	Kind string `json:"kind"`
	// Alias stands in its place.
	Alias string `json:"alias"`
	// Count is how often.
	Count int `json:"count"`
}
