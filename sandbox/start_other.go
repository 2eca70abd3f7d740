//go:build !linux

package sandbox

import (
	"context"
	"runtime"
)

func unsupported() error {
	return refuse(Unsupported, "the sandbox needs Linux, and this is "+runtime.GOOS,
		"run on Linux, or require no isolation")
}

func start(context.Context, Config) (*Box, error) { return nil, unsupported() }

func probe(context.Context, Config) ([]Proof, error) { return nil, unsupported() }

func sweep() ([]string, error) { return nil, nil }
