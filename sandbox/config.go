package sandbox

import (
	"fmt"
	"io"
)

// Config describes a payload and what it may touch. Relative paths are taken
// from the caller's working folder.
type Config struct {
	// Argv is the payload's command line. A bare program name is looked for on
	// the caller's PATH. The program is always visible inside.
	Argv []string
	// Env is the payload's whole environment, as KEY=VALUE. Nothing is inherited.
	Env []string
	// Dir is the payload's working folder, which is always visible inside.
	// The default is Scratch, or else the root folder.
	Dir string
	// Inputs are files and folders that must be visible, read-only, even in a
	// masked folder such as /tmp. Symbolic links on the way to an input are
	// followed; a link inside an input folder that leads elsewhere in a masked
	// folder must be listed too. Naming a masked folder itself shows only the
	// files directly in it.
	Inputs []string
	// Scratch is the only host folder, but Cache, that the payload can write to. It must
	// exist. If it is empty, there is none.
	Scratch string
	// Cache is a second folder that it can write to, for what should outlive it. It must exist, or be empty for none.
	Cache string
	// HiddenDevices are GPU device nodes that stay out, such as those of other
	// cards. Every other GPU device comes in.
	HiddenDevices []string
	// Stdout and Stderr receive the payload's output; nil discards it. An
	// *os.File is handed to the payload. Any other writer is fed from a pipe
	// until Close returns.
	Stdout, Stderr io.Writer
	// Require lists the fences that must be held for the payload to start.
	Require []Fence
	// Unfenced runs the payload without bubblewrap and without fences. There are
	// no proofs, and Inputs, Scratch and HiddenDevices restrict nothing.
	Unfenced bool
	// Portable starts an unfenced payload on Linux as it is started on macOS and
	// Windows: with no agent and no cgroup.
	Portable bool
	// Bubblewrap is the bubblewrap program. The default is bwrap, from PATH or
	// from beside the running executable.
	Bubblewrap string
}

// Exit says how the payload ended. Exactly one field is set once it has.
type Exit struct {
	// Code is the exit status, if the payload exited by itself.
	Code *int `json:"code,omitempty"`
	// Signal is the name of the signal that ended the payload, such as SIGKILL.
	Signal string `json:"signal,omitempty"`
	// Lost is true if the sandbox was destroyed, and the payload with it, before it could report a status.
	Lost bool `json:"lost,omitempty"`
}

// String describes the exit in a few words, such as "exit code 1".
func (e Exit) String() string {
	switch {
	case e.Code != nil:
		return fmt.Sprintf("exit code %d", *e.Code)
	case e.Signal != "":
		return "signal " + e.Signal
	case e.Lost:
		return "killed with its sandbox"
	}
	return "not ended"
}

// Refusal is the reason why a sandbox was refused.
type Refusal string

// The reasons for a refusal.
const (
	// BubblewrapMissing means that the bubblewrap program was not found.
	BubblewrapMissing Refusal = "bubblewrap-missing"
	// BubblewrapBlocked means that bubblewrap could not build the sandbox.
	BubblewrapBlocked Refusal = "bubblewrap-blocked"
	// FenceNotHeld means that a required fence is open or could not be probed.
	FenceNotHeld Refusal = "fence-not-held"
	// Unsupported means that the operating system is not Linux, and so has no fences.
	Unsupported Refusal = "unsupported-os"
)

// RefusedError reports that this machine cannot give the sandbox that was asked
// for. The payload never started.
type RefusedError struct {
	// Reason is the kind of refusal.
	Reason Refusal
	// Detail says what went wrong, and Cure what to do about it.
	Detail, Cure string
	// Proofs has one entry for each fence, or none for an unfenced payload.
	Proofs []Proof
}

// Error gives the cause and the cure.
func (e *RefusedError) Error() string { return e.Detail + "; " + e.Cure }

// refuse is the refusal of a sandbox that never got as far as a probe.
func refuse(reason Refusal, detail, cure string) *RefusedError {
	return &RefusedError{Reason: reason, Detail: detail, Cure: cure, Proofs: []Proof{
		{Fence: NetNS, State: Unprobed, Reason: detail, Cure: cure},
		{Fence: IPFilter, State: Unprobed, Reason: detail, Cure: cure},
	}}
}

// ExecError reports that the payload could not be executed, which is not the
// same as a payload that ran and failed.
type ExecError struct {
	// Program is the payload's program, as given.
	Program string
	// Err is the cause.
	Err error
}

// Error names the program and the cause.
func (e *ExecError) Error() string {
	return fmt.Sprintf("cannot execute %s: %v; check that it and its interpreter exist and may be executed", e.Program, e.Err)
}

// Unwrap returns the cause.
func (e *ExecError) Unwrap() error { return e.Err }
