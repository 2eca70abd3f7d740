//go:build !linux

package fakeengine

import "os/exec"

func detach(*exec.Cmd) {}
