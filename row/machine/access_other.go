//go:build !unix

package machine

import "errors"

func mayOpen(string) error { return errors.ErrUnsupported }
