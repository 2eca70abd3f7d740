package command

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row/runner"
)

// progress shows a row's steps: in one line that is redrawn on a terminal, and
// as plain lines elsewhere. It draws only when told of a step, never on a timer.
type progress struct {
	w     io.Writer
	width int // of a terminal; 0 for anything else

	mu    sync.Mutex
	last  runner.Progress
	drawn time.Time
	dirty bool
}

func newProgress(w io.Writer) *progress {
	p := &progress{w: w}
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		p.width = 80
		if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 10 {
			p.width = width
		}
	}
	return p
}

func (p *progress) show(step runner.Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	pause := 100 * time.Millisecond
	if p.width == 0 {
		pause = 5 * time.Second
	}
	same := step.Phase == p.last.Phase && step.Step == p.last.Step
	const many = 100
	if same && (step == p.last || ((step.Bytes || step.Total > many) && step.Done < step.Total && time.Since(p.drawn) < pause)) {
		return
	}
	p.last, p.drawn = step, time.Now()

	line := fmt.Sprintf("%-9s  %s", step.Phase, plain.Text(step.Step))
	switch {
	case step.Bytes:
		line += fmt.Sprintf(": %s of %s", plain.Bytes(step.Done), plain.Bytes(step.Total))
	case step.Total > 0:
		line += fmt.Sprintf(": run %d of %d", step.Done, step.Total)
	}
	if p.width == 0 {
		fmt.Fprintln(p.w, line)
		return
	}
	fmt.Fprint(p.w, clearLine, plain.Clip(line, p.width-2))
	p.dirty = true
}

const clearLine = "\r\x1b[K"

// say prints a line that stays.
func (p *progress) say(line string) {
	p.end()
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintln(p.w, line)
}

// end clears the terminal's line.
func (p *progress) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dirty {
		fmt.Fprint(p.w, clearLine)
		p.dirty = false
	}
}
