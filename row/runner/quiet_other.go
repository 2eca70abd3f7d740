//go:build !linux || race

package runner

import "net"

// quiet leaves conn as it is. The race detector learns from ordinary reads alone that a reply
// follows its writing, and would report a race in any test that looks at what its handler saw.
func quiet(conn net.Conn) net.Conn { return conn }
