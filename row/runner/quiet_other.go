//go:build !linux

package runner

import "net"

func quiet(conn net.Conn) net.Conn { return conn }
