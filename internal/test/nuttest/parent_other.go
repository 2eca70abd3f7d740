//go:build !linux

package nuttest

import "os/exec"

func dieWithParent(*exec.Cmd) {}
