//go:build !unix

package machine

// inForeground is true because a console sends Ctrl-C to every process on it.
func inForeground() bool { return true }
