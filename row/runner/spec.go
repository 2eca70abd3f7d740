package runner

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/specfile"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

// Spec describes one row. A zero field means its default. In a file, relative
// paths start from the file's folder.
type Spec struct {
	// Kind names the arm that the spec is for; if set, another arm refuses it.
	Kind string `json:"kind,omitempty"`
	// ID names the row; default: the kind, the time and a random suffix.
	ID string `json:"id,omitempty"`
	// Label is your name for the configuration.
	Label string `json:"label,omitempty"`
	// Tag holds your own notes, which become the row's tags.
	Tag map[string]string `json:"tag,omitempty"`
	// Out is the bundle's folder; default: rows/ID. An existing row is never overwritten.
	Out string `json:"out,omitempty" spec:"path"`
	// Demo runs the arm's built-in example, and goes on unfenced if there is no sandbox.
	Demo bool `json:"demo,omitempty"`

	// Model is a GGUF file, an Ollama tag, a Hugging Face folder or name, or a server's name for its model.
	Model string `json:"model,omitempty" spec:"path-if-exists"`
	// Tokenizer is the model's tokenizer, for the recount: a model folder, a tokenizer.json or a GGUF file; default: the model's own.
	Tokenizer string `json:"tokenizer,omitempty" spec:"path-if-exists"`
	// Engine is the engine's program; default: found on PATH.
	Engine string `json:"engine,omitempty" spec:"path-if-exists"`
	// EngineArgs are added to the engine's command line.
	EngineArgs []string `json:"engine_args,omitempty"`
	// Env is added to the engine's environment, which inherits nothing.
	Env map[string]string `json:"env,omitempty"`
	// Inputs are further files and folders that the engine reads, if they lie in a folder that the sandbox masks, such as /tmp.
	Inputs []string `json:"inputs,omitempty" spec:"path"`
	// ContextTokens is the context of each slot; default: one that fits the longest request.
	ContextTokens int `json:"ctx,omitempty"`
	// Threads is the number of CPU threads; default: the engine's.
	Threads int `json:"threads,omitempty"`
	// Slots is the number of requests that the engine serves at once; default: the highest concurrency or users, and 8 for a rate or a search.
	Slots int `json:"slots,omitempty"`
	// FlashAttention is on or off; default: the engine's choice.
	FlashAttention row.Switch `json:"flash_attention,omitempty"`
	// KVType is the format of the KV cache, such as f16 or q8_0; default: the engine's.
	KVType row.KVType `json:"kv_type,omitempty"`
	// Batch is the most prompt tokens that the engine computes in one pass; default: the engine's.
	Batch int `json:"batch,omitempty"`
	// URL is the address of a server that already runs, to be measured without fences.
	URL string `json:"url,omitempty"`
	// PID is that server's local process; default: the one that listens on its port.
	PID int `json:"pid,omitempty"`
	// APIKey is sent to the server as a bearer token. It never reaches the bundle.
	APIKey string `json:"api_key,omitempty"`

	// Cards are the cards that may hold the model, by index or UUID; default: one quiet card.
	Cards []Card `json:"cards,omitempty"`
	// Wait waits for cards that another row holds, instead of refusing.
	Wait bool `json:"wait,omitempty"`
	// Meter names meters of the whole machine by URL, such as a smart plug. No secret in one reaches the bundle.
	Meter []string `json:"meter,omitempty"`
	// NUT is a UPS to read, as UPS@HOST:PORT.
	NUT string `json:"nut,omitempty"`
	// NoEnergy leaves out the meters, and the time that their windows take.
	NoEnergy bool `json:"no_energy,omitempty"`

	// Suite is quick or standard: a fixed set of workloads. Others can be added, and its own cannot be changed.
	Suite row.SuiteName `json:"suite,omitempty"`
	// Depths are the ladder's prompt lengths in tokens; default: 512 and 4096.
	Depths []int `json:"depths,omitempty"`
	// Repeats is the number of runs at each depth, and of each probe; default: 6, the least that gives an interval.
	Repeats int `json:"repeats,omitempty"`
	// Spares is the most requests or batches that are sent in place of runs that a disturbance cost; 0 sends none. Default: a quarter of those planned, and at least 3.
	Spares *int `json:"spares,omitempty"`
	// MaxTokens limits each output; default: 256.
	MaxTokens int `json:"max_tokens,omitempty"`
	// Salt is mixed into every generated prompt; default: the reference's, or a fresh one for a URL, or none.
	Salt *string `json:"salt,omitempty"`
	// NoLadder leaves out the ladder, for a row of other workloads alone.
	NoLadder bool `json:"no_ladder,omitempty"`
	// Prompts is a file of your own prompts, which take the ladder's place.
	Prompts string `json:"prompts,omitempty" spec:"path"`
	// Reference is a row whose prompt digests this row's must equal.
	Reference string `json:"reference,omitempty" spec:"path"`
	// Think asks the model to reason before it answers.
	Think bool `json:"think,omitempty"`
	// ThinkLevel says how much, such as low or high, and implies think; default: the model's.
	ThinkLevel row.ThinkLevel `json:"think_level,omitempty"`
	// ThinkBudget is the most tokens of reasoning for a task's item or a TTFT probe; default: 1024.
	ThinkBudget int `json:"think_budget,omitempty"`
	// Probes adds the decode, prefill and TTFT probes.
	Probes bool `json:"probes,omitempty"`
	// Concurrency lists the numbers of streams to send at once.
	Concurrency []int `json:"concurrency,omitempty"`
	// Domains adds the built-in prompt sets of code, prose, editing and extraction, each a group of Repeats prompts, and at most 24.
	Domains bool `json:"domains,omitempty"`
	// Checks are generated tasks: recall, at each of Depths, and tools.
	Checks []workload.Check `json:"checks,omitempty"`
	// Sessions is the number of agent-like conversations, which take turns and open at the first of Depths; default: 1 if Turns is set.
	Sessions int `json:"sessions,omitempty"`
	// Turns is the number of requests in each; default: 6 if Sessions is set.
	Turns int `json:"turns,omitempty"`
	// Rate lists loads of traffic in requests a second, such as [1, 8], or is "auto" to find the capacity.
	Rate Loads `json:"rate,omitzero"`
	// Users lists loads of traffic as numbers of users, or is "auto".
	Users Loads `json:"users,omitzero"`
	// Duration is how long each load is offered; default: "60s".
	Duration Duration `json:"duration,omitzero"`
	// SLO holds the limits of traffic, among ttft, decode, gap and attainment; default: "ttft=2s,decode=10".
	SLO SLO `json:"slo,omitzero"`
	// Tasks are files of scored decisions.
	Tasks []string `json:"tasks,omitempty" spec:"path"`
	// Fields says which columns of the task and prompt files are which, as in "passage=article,choices=a+b+c,answer_from_1=key".
	Fields string `json:"fields,omitempty"`
	// Fidelity records a reference, against which other configurations can be scored.
	Fidelity bool `json:"fidelity,omitempty"`
	// FidelityTo is a bundle along whose reference, or else whose outputs, the model is led.
	FidelityTo string `json:"fidelity_to,omitempty" spec:"path"`
	// LeastFidelity is the share of best tokens, from 0 to 1, that must be that row's for this one to be valid.
	LeastFidelity float64 `json:"least_fidelity,omitempty"`
	// Limit asks only so many items from the start of each task, check and fidelity reference or, if there is no task, prompts from the start of their file.
	Limit int `json:"limit,omitempty"`
	// LeastAccuracy is the accuracy, from 0 to 1, below which a task makes the row not valid.
	LeastAccuracy float64 `json:"least_accuracy,omitempty"`

	// Require lists what must hold. A launched engine always needs netns, unless no_sandbox is set.
	Require []row.Requirement `json:"require,omitempty"`
	// NoSandbox runs the engine unfenced; the row says so.
	NoSandbox bool `json:"no_sandbox,omitempty"`
	// Pins are files with the SHA-256 that each must have.
	Pins []Pin `json:"pins,omitempty"`
	// Sums is a file of such digests, in the format of sha256sum.
	Sums string `json:"sums,omitempty" spec:"path"`
	// DigestCache takes the digests of model files from a cache if their size and times are unchanged.
	DigestCache bool `json:"digest_cache,omitempty"`
	// Source is the engine's source tree, which must have no tracked file changed.
	Source string `json:"source,omitempty" spec:"path"`
	// Commit is the commit that the tree must be at.
	Commit string `json:"commit,omitempty"`

	// Admission holds the limits that are checked before loading.
	Admission Admission `json:"admission,omitzero"`
	// Guard holds the limits at which a running row is stopped.
	Guard row.Guard `json:"guard,omitzero"`
	// Ceiling is the physical limit above which a decode rate is void.
	Ceiling row.CeilingSpec `json:"ceiling,omitzero"`
	// Thresholds are the limits that the rules apply. In Go, start from row.DefaultThresholds.
	Thresholds row.Thresholds `json:"thresholds,omitzero"`

	// EncodingGuess is a warning for the row, which [ReadSpec] sets if it guessed the file's code page.
	EncodingGuess string `json:"-"`
}

// Pin is a file with the digest that it must have.
type Pin struct {
	// Path is the file.
	Path string `json:"path" spec:"path"`
	// SHA256 is its digest, as 64 hexadecimal digits.
	SHA256 string `json:"sha256"`
}

// Admission holds the limits that are checked before loading.
type Admission struct {
	// LineGiB is the most that weights, KV cache and headroom may add up to; by default there is no line.
	LineGiB float64 `json:"line_gib,omitempty"`
	// HeadroomGiB is the allowance for the engine's own buffers; default: 1.
	HeadroomGiB *float64 `json:"headroom_gib,omitempty"`
}

// Card names a card by its index or its UUID. A spec may write an index as a number.
type Card string

// SpecFile is a *[Spec], or a pointer to a struct that embeds a Spec beside an arm's own options.
type SpecFile interface{ spec() *Spec }

func (s *Spec) spec() *Spec { return s }

// ReadSpec reads a TOML or JSON file over the values already in into. An
// unknown key is an error that names the line and the nearest known key.
func ReadSpec(path string, into SpecFile) error {
	if s := into.spec(); s.Thresholds == (row.Thresholds{}) {
		s.Thresholds = row.DefaultThresholds()
	}
	doc, err := specfile.Load(path, into)
	if err != nil {
		return err
	}
	s := into.spec()
	s.EncodingGuess = cmp.Or(doc.EncodingGuess, s.EncodingGuess)
	folderBeside(doc.Dir, &s.Tokenizer, "tokenizer.json", "vocab.json")
	folderBeside(doc.Dir, &s.Engine, "bin/python", "Scripts/python.exe")
	if s.URL == "" { // else it is the server's name for the model
		folderBeside(doc.Dir, &s.Model, "config.json")
	}
	return nil
}

// folderBeside makes a name the path of that folder in dir, if one of the marks shows it to be of the kind that is meant.
func folderBeside(dir string, name *string, marks ...string) {
	path := filepath.Join(dir, *name)
	if *name != "" && !filepath.IsAbs(*name) && slices.ContainsFunc(marks, func(mark string) bool { return files.IsRegular(filepath.Join(path, mark)) }) {
		*name = path
	}
}
