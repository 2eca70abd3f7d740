package nvmlstub

import (
	"errors"
	"os"
	"syscall"
)

// lock is undone by hand, not by closing: a child between fork and exec shares
// the descriptor, and would keep the lock.
func lock(f *os.File) (unlock func(), err error) {
	for {
		if err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX); !errors.Is(err, syscall.EINTR) {
			return func() { _ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN) }, err
		}
	}
}
