package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/residency"
)

// cardLocks keeps two rows off one card. The locks end with their process, so
// a lock file that is left behind blocks nothing.
//
// A lock is an flock, which holds across users. A row that names no card takes one that is neither locked nor busy. Only a
// locked card is waited for: one on which a neighbour works is refused by that process's name.
//
// A row of a server that already runs locks the cards that the server holds, in the preflight and again once the model is
// loaded. If the server's process is not identified, no card of this machine is read, locked or recorded.
type cardLocks struct {
	files  []*os.File
	held   map[string]bool
	failed []string // the cards for which no lock file could be opened
}

// lockPaths gives a card's lock in each folder that all users share. Both are
// taken, since a service may have a private /tmp and a user no right to /run/lock.
func lockPaths(uuid string) []string {
	name := "benchrow-card-" + identity.Sum([]byte(uuid)).Short() + ".lock"
	return []string{filepath.Join("/run/lock", name), filepath.Join("/tmp", name)}
}

// take locks all of the cards or none. Its error wraps residency.ErrLocked.
func (l *cardLocks) take(cards []string) error {
	// In one order, so that of two rows that want the same cards, one gets them.
	for _, uuid := range slices.Sorted(slices.Values(cards)) {
		if l.held[uuid] {
			continue
		}
		before := len(l.files)
		for _, path := range lockPaths(uuid) {
			f, err := openLock(path, true)
			if err != nil {
				continue
			}
			l.files = append(l.files, f)
			if heldByAnother(f) {
				l.release()
				return fmt.Errorf("GPU %s is %w", uuid, residency.ErrLocked)
			}
		}
		if len(l.files) == before {
			l.failed = append(l.failed, uuid)
		}
		if l.held == nil {
			l.held = map[string]bool{}
		}
		l.held[uuid] = true
	}
	return nil
}

// heldByAnother tries to lock f, a few times: isLocked holds a lock for an instant.
func heldByAnother(f *os.File) bool {
	for range 3 {
		if !errors.Is(files.TryLock(f), files.ErrLocked) {
			return false
		}
		time.Sleep(5 * time.Millisecond)
	}
	return true
}

func (l *cardLocks) release() {
	for _, f := range l.files {
		f.Close()
	}
	*l = cardLocks{}
}

func isLocked(uuid string) bool {
	for _, path := range lockPaths(uuid) {
		if f, err := openLock(path, false); err == nil {
			locked := heldByAnother(f)
			f.Close()
			if locked {
				return true
			}
		}
	}
	return false
}

// openLock opens for reading, which is enough to lock another user's file.
func openLock(path string, create bool) (*os.File, error) {
	if create {
		if f, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE|os.O_EXCL, 0o644); err == nil {
			_ = f.Chmod(0o644) // whatever the umask
			return f, nil
		}
	}
	f, _, err := files.Open(path)
	return f, err
}
