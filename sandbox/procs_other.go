//go:build unix && !linux && !darwin

package sandbox

import "errors"

// The process group is still killed as a whole.
func processTable() ([]relative, error) { return nil, errors.ErrUnsupported }
