//go:build !linux

package nvmlstub

import "os"

// lock has nothing to do, as the stand-in runs only on Linux.
func lock(*os.File) (unlock func(), err error) { return func() {}, nil }
