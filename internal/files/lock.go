package files

import (
	"errors"
	"os"
)

// ErrLocked means that another open file holds the lock.
var ErrLocked = errors.New("locked by another process")

// TryLock takes an advisory lock on f without waiting. Closing f releases it, so
// a crash never leaves a stale one.
func TryLock(f *os.File) error { return tryLock(f) }
