// Package filelock takes advisory locks that end with the process, so that a
// crash never leaves a stale one.
package filelock

import (
	"errors"
	"os"
)

// ErrLocked means that another open file holds the lock.
var ErrLocked = errors.New("locked by another process")

// Try locks f without waiting. Closing f releases the lock.
func Try(f *os.File) error { return try(f) }
