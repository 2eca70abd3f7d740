package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"
)

// loadCommand is the first argument of the payload, which is this program too.
const loadCommand = "load"

// The two sides keep step through empty files in the scratch folder.
const (
	stepContext  = "context"  // the payload has a context, and nothing else
	stepAllocate = "allocate" // the supervisor has seen that
	stepLoaded   = "loaded"   // the payload has its memory, and is working on it
)

// load is the payload. It fills an allocation over and over until it is killed.
func load(scratch, size string) error {
	bytes, err := strconv.ParseUint(size, 10, 63)
	if err != nil {
		return err
	}
	runtime.LockOSThread() // A CUDA context is current on one thread.
	if err := cudaStart(); err != nil {
		return err
	}
	if err := mark(scratch, stepContext); err != nil {
		return err
	}
	if err := await(context.Background(), nil, scratch, stepAllocate); err != nil {
		return err
	}
	memory, err := cudaAllocate(bytes)
	if err != nil {
		return err
	}
	for round := uint32(0); ; round++ {
		// An odd multiplier varies the bits, so that the memory has work to do.
		if err := cudaFill(memory, bytes, round*2654435761); err != nil {
			return err
		}
		if round == 0 {
			if err := mark(scratch, stepLoaded); err != nil {
				return err
			}
		}
	}
}

func mark(scratch, step string) error {
	return os.WriteFile(filepath.Join(scratch, step), nil, 0o644)
}

func await(ctx context.Context, ended <-chan struct{}, scratch, step string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		if _, err := os.Stat(filepath.Join(scratch, step)); err == nil {
			return nil
		}
		if err := pause(ctx, ended, 20*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for the step %q: %w", step, err)
		}
	}
}
