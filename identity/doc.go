// Package identity records exactly what ran: the digests of files, the state of
// a source tree, the tree that an executable was built from, the libraries that
// a process has mapped, what else a running process shows of itself, and the host.
//
// It gathers facts and compares them with what the caller expects. It does not
// decide what a mismatch means for a result, and it does not check signatures
// or download anything.
package identity
