package runner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/benchrow/benchrow/row"
)

// rowLog is a row's journal as it is written, with the clock of its events and the secrets that must stay out.
type rowLog struct {
	clock   *pulse
	tell    func(Progress)
	secrets secrets
	writer  *row.Writer // nil in a dry run

	epoch  time.Time
	phase  row.Phase
	events row.Journal
	early  []row.Finding // from before the journal began
	err    error         // the first failure to write
}

// errVoid stops a row whose journal already shows that no figure could stand.
var errVoid = errors.New("the row is void")

// A stop ends a row, with the finding that says why.
type stop struct{ finding row.Finding }

func (s *stop) Error() string { return s.finding.Message }

func stopf(code row.Code, format string, args ...any) *stop {
	return &stop{row.NewFinding(code, row.Error, "/state", fmt.Sprintf(format, args...))}
}

// begin starts the clock and the journal.
func (l *rowLog) begin(start *row.Start, plan *row.Plan, findings []row.Finding) {
	l.epoch = time.Now()
	l.note(row.Event{Start: start}, row.Event{Plan: plan})
	l.enter(row.PhasePreflight)
	l.finding(slices.Concat(findings, l.early)...)
}

func (l *rowLog) now() time.Duration { return time.Since(l.epoch) }

// note appends events. A failure is kept, and stops the row at its next step.
func (l *rowLog) note(events ...row.Event) { l.record((*row.Writer).Append, events) }

// offer is note for what grows with the work. It reports false if there was no
// room: the events are then left out, and the row stops at its next step.
func (l *rowLog) offer(events ...row.Event) bool { return l.record((*row.Writer).AppendWork, events) }

func (l *rowLog) record(write func(*row.Writer, ...row.Event) error, events []row.Event) bool {
	now := time.Now()
	for i := range events {
		events[i].At, events[i].Time = now.Sub(l.epoch), now.UTC().Truncate(time.Millisecond)
	}
	if l.writer != nil {
		err := write(l.writer, events...)
		if l.err = cmp.Or(l.err, err); errors.Is(err, row.ErrFull) {
			return false
		}
	}
	l.events = append(l.events, events...)
	return true
}

func (l *rowLog) finding(findings ...row.Finding) {
	if l.events == nil {
		l.early = append(l.early, findings...)
		return
	}
	for _, f := range findings {
		f.Message, f.Cure = l.secrets.hide(f.Message), l.secrets.hide(f.Cure)
		l.note(row.Event{Finding: &f})
	}
}

func (l *rowLog) enter(phase row.Phase) {
	l.phase = phase
	l.note(row.Event{Phase: phase})
}

func (l *rowLog) progress(step string, done, total int) {
	l.tell(Progress{Phase: l.phase, Step: step, Done: int64(done), Total: int64(total)})
}

// sync makes the events so far survive a loss of power. It can take long.
func (l *rowLog) sync() { l.err = cmp.Or(l.err, l.writer.Sync()) }

// failure gives the stop for a journal that could not be written, or nil.
func (l *rowLog) failure() error {
	switch {
	case l.err == nil:
		return nil
	case errors.Is(l.err, row.ErrFull):
		return stopf(row.CodeBundleFull, "the row was stopped, as %v", l.err)
	}
	return stopf(row.CodeWriteFailed, "%v", l.err)
}

// soFar derives the row as it stands. It fails with errVoid if the row is void
// already, so refusing follows the same rules as verifying.
func (l *rowLog) soFar() (*row.Row, error) {
	r, void, err := row.DeriveSoFar(l.events)
	if void {
		err = errVoid
	}
	return r, err
}
