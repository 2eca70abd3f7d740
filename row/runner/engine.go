package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/tokenize"
)

// Engine is one arm: what the runner needs to know of a kind of server. A
// value serves one row. Only Generate is called concurrently.
type Engine interface {
	// Plan says what to pin and how to launch, and starts nothing. An error is
	// the user's to correct: it should name the cause and the cure, and no
	// bundle is written.
	Plan(ctx context.Context, setup *Setup) (*Plan, error)
	// Ready returns once the model can serve. ctx ends if the engine does.
	Ready(ctx context.Context, server *Server) error
	// Generate sends one request with [Exchange.Stream], passes each piece of
	// the reply to [Exchange.Emit] as it reads it, and returns what the engine
	// claimed. A report without a Finish means that the stream was cut off.
	Generate(ctx context.Context, x *Exchange, request Request) (row.Report, error)
	// Claim asks the engine about its residency and settings. It is called
	// after the warm-up and again at the close.
	Claim(ctx context.Context, server *Server) (Claim, error)
	// Unload frees the model, where an engine can do that and go on. The runner
	// stops a launched engine afterwards.
	Unload(ctx context.Context, server *Server) error
}

// A Defaulter is an engine that fills in what a spec leaves open. It is asked first, before
// the spec is checked and cards are chosen. An engine that wraps another must pass this on.
type Defaulter interface {
	Defaults(ctx context.Context, spec Spec, cards []machine.Device) (Spec, error)
}

// A VendorBound engine knows, once it has given its defaults, that it runs only on the cards of
// one [machine.Vendor]. It gets no card rather than another's. An empty name binds it to none.
type VendorBound interface {
	Vendor() string
}

// Setup is what an engine plans from.
type Setup struct {
	// Spec is the row's spec, with its defaults filled in. An arm that settles Threads, Slots or
	// a [row.Knob] sets it here, and the row records that.
	Spec Spec
	// Server is the server that already runs at Spec.URL; nil if one is to be launched.
	Server *Server
	// PID is the local process that listens there, or 0. It may be a proxy; see [Plan.Identified].
	PID int
	// Port is the loopback port on which a launched engine must listen.
	Port int
	// Scratch is the one folder that a launched engine can write to. Files named
	// *.log directly in it are kept in the bundle; the rest is removed.
	Scratch string
	// Inputs is a folder for the files that the arm makes for the engine, which can only read it.
	Inputs string
	// Devices are the chosen cards. The runner sets the variables by which their vendor selects them.
	Devices []machine.Device
	// CardsUnread means that the machine may have a GPU that cannot be listed, as on macOS. The engine should be left to find it.
	CardsUnread bool
	// Cards are their UUIDs.
	//
	// Deprecated: Devices also says whose cards they are.
	Cards []string
	// Template is the text of the model's chat template and default system prompt, for which [Setup.FitContext]
	// leaves room. An arm sets it first, unless Spec.Model is a GGUF file that holds them.
	Template string

	work *work
}

// Plan is an engine's account of a row before it runs.
type Plan struct {
	// Kind names the arm, in lower case.
	Kind string
	// Simulated is true for a stand-in.
	Simulated bool
	// Model describes the model.
	Model row.Model
	// ContextTokens is the context of each slot; see [Setup.FitContext].
	ContextTokens int
	// Files are pinned before the launch and at the close, and a launched engine
	// can read them. A launched one needs [row.RoleEngine] and [row.RoleModel] among them.
	Files []identity.File
	// Source is the engine's source tree, if it has one; Spec.Source overrides it.
	Source string
	// Executable is the program that should have been built from that tree.
	Executable string

	// Command starts the engine.
	Command []string
	// Env is laid over a bare environment (PATH, HOME, TMPDIR, LANG, TZ and the cards), and Spec.Env over both.
	Env map[string]string
	// Dir is its working folder; default: the scratch folder.
	Dir string
	// Inputs are further files and folders that it reads, in case they lie in a masked folder such as /tmp.
	Inputs []string
	// Takes lists the engine-neutral settings that the arm passes on, or can read back from a server
	// that already runs. A spec that asks for any other is refused.
	Takes []row.Knob
	// Tuning lists the prefixes of the engine's own variables, such as "OLLAMA_". Those in the user's
	// shell are named as dropped, and those of a server that already runs are recorded.
	Tuning []string

	// Identified is true if Setup.PID is the engine itself. Only then are
	// residency and energy measured for a server that already runs.
	Identified bool
	// APIKey is sent as a bearer token, and kept out of the bundle; Spec.APIKey overrides it.
	APIKey string
	// Secrets are further values to keep out of the bundle, such as those in a config file.
	Secrets []string

	// ExpectedGPUBytes is the least GPU memory that the wholly resident model takes.
	ExpectedGPUBytes int64
	// WantsGPU is true if the engine's own flags ask for the GPU.
	WantsGPU bool
	// KV describes the KV cache, for admission.
	KV residency.KV

	// Tokenizer is the model's own, for the recount. Never substitute another.
	Tokenizer *tokenize.Tokenizer
	// TokenizerError says why there is none. The row's figures are then withheld, unless
	// the spec names a tokenizer, or it wraps a [tokenize.Speller] and the engine sends token ids.
	TokenizerError error
	// Lines are shown in row.log, the report and a dry run; [row.Claim] has those that come later.
	Lines []row.Line
	// Findings go into the row. An error among them refuses it.
	Findings []row.Finding
}

// Request is one thing to ask. Sampling is always greedy.
type Request struct {
	// Messages are the conversation, before any template.
	Messages []workload.Message
	// Body, if set, is a whole OpenAI-style request of the user's. An engine that
	// speaks that API sends it as it is where it can; others use Messages, and
	// see [Exchange.Translated].
	Body json.RawMessage
	// MaxTokens limits the output, reasoning included.
	MaxTokens int
	// Think asks the model to reason first; false asks it not to.
	Think bool
	// ThinkLevel says how much, if Think is true; empty leaves that to the model.
	ThinkLevel row.ThinkLevel
	// ThinkBudget, unless 0, is the part of MaxTokens that is meant for reasoning. An engine that can should then end it, and answer.
	ThinkBudget int
	// TopLogprobs asks for so many alternatives with each token.
	TopLogprobs int
	// NaturalEnd is true if the model should stop where it likes. Otherwise an
	// engine that can is free to run on to MaxTokens.
	NaturalEnd bool
	// Reuse is true if the engine should serve the prompt's opening from its cache, as it would for its users.
	// An arm that launches its engine without such a cache turns it on if the spec has sessions.
	Reuse bool
}

// Chunk is one piece of a reply. One without text starts no clock.
type Chunk struct {
	// Thinking is reasoning text.
	Thinking string
	// Text is answer text. Reasoning that it holds between think tags is told apart by the runner.
	Text string
	// Calls are pieces of tool calls, whose names and arguments Text must hold too. One without a name goes on with the last.
	Calls []workload.Call
	// IDs are the sampled tokens, if the engine sends them.
	IDs []int32
	// Logprobs has an entry for each token, if they were asked for.
	Logprobs []row.SampledToken
}

// Claim is what an engine says of itself.
type Claim struct {
	// Claim goes into the journal; the runner sets its When. Without evidence,
	// its residency must be unknown.
	row.Claim
	// Files came to exist with the launch. They are pinned at ready and at the close.
	Files []identity.File
	// Findings go into the row. An error among them voids it.
	Findings []row.Finding
}

// FitContext returns the context for the row: the spec's, or one that fits the
// longest request. t may be nil, and trained 0, if they are unknown. The error
// says what does not fit into what. A suite's parts that are beyond trained are left out.
func (s *Setup) FitContext(t *tokenize.Tokenizer, trained int) (int, error) {
	const (
		leastTemplate = 16 // any chat template, and the spare tokens that some engines keep
		step          = 512
	)
	if err := s.fitSuite(t, trained); err != nil {
		return 0, err
	}
	j, prompt := s.work.longestJob(t)
	output, name := j.MaxTokens, j.String()
	need, asked := prompt+output+leastTemplate, s.Spec.ContextTokens
	sum := fmt.Sprintf("%s needs a context of %d tokens (%d of prompt, %d of output, and the template)", name, need, prompt, output)
	less := "lower --depths or --max-tokens"
	switch {
	case s.Spec.Suite != "":
		less = "leave out --suite"
	case j.kind == row.WorkloadFidelity:
		less = "use a reference that was recorded with --fidelity --limit 15, which has no long prompt"
	case j.kind == row.WorkloadSession:
		less = "lower --turns, --depths or --max-tokens"
	}
	switch {
	case trained > 0 && need > trained:
		return 0, fmt.Errorf("%s, but the model's context is %d; %s", sum, trained, less)
	case trained > 0 && asked > trained:
		return 0, fmt.Errorf("--ctx %d is beyond the model's context of %d tokens; lower it", asked, trained)
	case asked > 0 && need > asked:
		return 0, fmt.Errorf("%s, but --ctx is %d; raise it, or %s", sum, asked, less)
	case asked > 0:
		return asked, nil
	}
	if t == nil {
		prompt += prompt / 4 // the count is only an estimate
	}
	room := prompt + output + s.work.partsRoom()
	if slices.ContainsFunc(s.work.workloads, func(w Workload) bool { return w.forEnergy }) {
		room = max(room, s.work.probe(workload.Prefill, 0).tokens(t), s.Spec.MaxTokens+step)
	}
	fit := (room + s.templateRoom(t) + step - 1) / step * step
	if trained > 0 {
		fit = min(fit, trained)
	}
	return fit, nil
}
