// Package kit keeps what package runner exports for runnertest alone out of the public API.
package kit

// Key can be made only beside package runner.
type Key struct{ _ struct{} }
