package sandbox

import (
	"fmt"
	"io"
	"os"
	"reflect"

	"golang.org/x/sync/errgroup"
)

// output connects the payload's stdout and stderr to the caller's writers.
type output struct {
	stdout, stderr *os.File
	ours           []*os.File // opened here, to be closed once the agent has them
	pipes          []*os.File // reading ends
	drained        chan struct{}
	err            error // set before drained is closed
}

func openOutput(stdout, stderr io.Writer) (*output, error) {
	o := &output{drained: make(chan struct{})}
	var copies errgroup.Group
	var err error
	o.stdout, err = o.fileFor(stdout, &copies)
	o.stderr = o.stdout
	// One writer gets one pipe, which keeps the order and needs no lock.
	if same := reflect.ValueOf(stdout).Comparable() && stdout == stderr; err == nil && !same {
		o.stderr, err = o.fileFor(stderr, &copies)
	}
	go func() {
		o.err = copies.Wait()
		close(o.drained)
	}()
	if err != nil {
		o.release()
		return nil, fmt.Errorf("connect the payload's output: %w", err)
	}
	// Go makes its pipes non-blocking, which a payload does not expect. Fd undoes that.
	o.stdout.Fd()
	o.stderr.Fd()
	return o, nil
}

func (o *output) fileFor(w io.Writer, copies *errgroup.Group) (*os.File, error) {
	file, isFile := w.(*os.File)
	if file != nil {
		return file, nil
	}
	if w == nil || isFile {
		null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		if err == nil {
			o.ours = append(o.ours, null)
		}
		return null, err
	}
	r, file, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o.ours, o.pipes = append(o.ours, file), append(o.pipes, r)
	copies.Go(func() error {
		defer r.Close()
		if _, err := io.Copy(w, r); err != nil {
			// A failed writer must not stall the payload, or kill it with SIGPIPE.
			_, _ = io.Copy(io.Discard, r)
			return fmt.Errorf("write the payload's output: %w", err)
		}
		return nil
	})
	return file, nil
}

// release closes the supervisor's writing ends, so that the pipes can end.
func (o *output) release() {
	for _, f := range o.ours {
		f.Close()
	}
}

// close waits for the last of the output. The payload must be gone.
func (o *output) close() error {
	if !waitFor(o.drained, killTimeout) {
		for _, r := range o.pipes {
			r.Close()
		}
		return fmt.Errorf("the payload's output was not all written after %v", killTimeout)
	}
	return o.err
}
