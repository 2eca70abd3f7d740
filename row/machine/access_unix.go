//go:build unix

package machine

import "golang.org/x/sys/unix"

// mayOpen does not open the node, which would wake its card.
func mayOpen(node string) error { return unix.Access(node, unix.R_OK|unix.W_OK) }
