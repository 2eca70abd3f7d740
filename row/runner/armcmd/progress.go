package armcmd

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
// as plain lines elsewhere.
type progress struct {
	w     io.Writer
	width int // of a terminal; 0 for anything else

	mu    sync.Mutex
	last  runner.Progress
	live  runner.Live
	drawn time.Time
	quiet time.Duration // how long a step may go without a line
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
	if step.Warning != "" {
		p.say("warning: " + plain.Text(step.Warning))
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	pause := 100 * time.Millisecond
	if p.width == 0 {
		pause = 5 * time.Second
	}
	const many = 100
	// The steps of a long series differ in their names when depths take turns.
	same := step.Phase == p.last.Phase && (step.Step == p.last.Step || (!step.Bytes && step.Total == p.last.Total && step.Done > 1))
	hurried := same && (step == p.last || ((step.Bytes || step.Total > many) && step.Done < step.Total && time.Since(p.drawn) < pause))
	p.last, p.live.Requests = step, 0
	if !hurried {
		p.quiet = firstQuiet
		p.draw(p.width > 0)
	}
}

// What is no terminal gets a line about a slow step after firstQuiet, and then ever more seldom.
const firstQuiet, longestQuiet = 10 * time.Second, 2 * time.Minute

// tick shows how the step is getting on.
func (p *progress) tick(live runner.Live) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.live = live
	if p.width > 0 || time.Since(p.drawn) >= p.quiet {
		p.quiet = min(2*p.quiet, longestQuiet)
		p.draw(true)
	}
}

func (p *progress) draw(withLive bool) {
	step := p.last
	name, rest := fmt.Sprintf("%-9s  %s", step.Phase, plain.Text(step.Step)), ""
	switch {
	case step.Bytes:
		rest = fmt.Sprintf(": %s of %s", plain.Bytes(step.Done), plain.Bytes(step.Total))
	case step.Total > 0:
		rest = fmt.Sprintf(": run %d of %d", step.Done, step.Total)
	}
	if withLive {
		rest += describeLive(p.live)
	}
	p.drawn = time.Now()
	if p.width == 0 {
		fmt.Fprintln(p.w, name+rest)
		return
	}
	// On a narrow terminal the name gives way to what changes.
	name = plain.Clip(name, max(p.width-2-len(rest), 16))
	fmt.Fprint(p.w, clearLine, plain.Clip(name+rest, p.width-2))
	p.dirty = true
}

func describeLive(live runner.Live) (text string) {
	switch {
	case live.Requests == 0:
	case live.Chunks == 0:
		text = ", prefill for " + clock(live.Waited)
	default:
		text = fmt.Sprintf(", %d tokens", live.Chunks)
	}
	if live.Elapsed > 0 {
		text += "; " + clock(live.Elapsed) + " so far"
	}
	if live.Left >= time.Second {
		text += ", ~" + clock(live.Left) + " left"
	}
	return text
}

func clock(d time.Duration) string { return d.Round(time.Second).String() }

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
