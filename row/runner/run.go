package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/sandbox"
)

// Options are the parts of running a row that no spec file holds.
type Options struct {
	// Progress is told of each step. It is never called while a request is being timed.
	Progress func(Progress)
	// Live is told about once a second how the row is getting on, also while a
	// request is being timed. It has a goroutine of its own, and should do little.
	Live func(Live)
	// Driver reads the cards; default: NVML.
	Driver residency.Driver
	// Meters are read beside NVML, RAPL and the spec's UPS. With a Driver of
	// your own, give the meter for its cards here.
	Meters []energy.Meter
	// Command is the command line that the row records; default: os.Args.
	Command []string

	// Tests aim these at fixtures.
	host     host
	raplRoot string
	created  func(*row.Writer)
}

// Progress is one step of a row.
type Progress struct {
	// Phase is the phase that the row is in.
	Phase row.Phase
	// Step says what is being done.
	Step string
	// Done and Total count the step's requests, or its bytes; both are 0 if it has nothing to count.
	Done, Total int64
	// Bytes is true if they count bytes.
	Bytes bool
}

// Result is a sealed bundle.
type Result struct {
	// Dir is its folder.
	Dir string
	// Row is its row, whatever the verdict.
	Row *row.Row
}

// ErrUnsealed means that a row was begun but its bundle could not be closed.
// [Recover] closes it once the cause is gone.
var ErrUnsealed = errors.New("the bundle could not be sealed")

// Run runs one row and seals its bundle. A row that is refused, aborted or
// void is a result too. When ctx ends, the row is closed in order and sealed
// as aborted. An error means bad input, in which case nothing was written,
// unless it wraps [ErrUnsealed].
func Run(ctx context.Context, engine Engine, spec Spec, options Options) (*Result, error) {
	s, err := prepare(ctx, engine, spec, options)
	if err != nil {
		return nil, err
	}
	defer s.release()
	if s.writer, err = row.Create(s.spec.Out); err != nil {
		return nil, err
	}
	defer s.writer.Close()

	if options.created != nil {
		options.created(s.writer)
	}
	defer s.live.tell(options.Live)()

	s.conduct(ctx)
	r, err := s.seal(context.WithoutCancel(ctx))
	if err != nil {
		return nil, fmt.Errorf("%w: %w; once that is mended, run `benchrow recover %s`", ErrUnsealed, err, s.spec.Out)
	}
	return &Result{Dir: s.spec.Out, Row: r}, nil
}

// Preview is what a row would do.
type Preview struct {
	// Refused is true if the preflight would refuse the row; the row's findings say why.
	Refused bool `json:"refused"`
	// Dir is where the bundle would go.
	Dir string `json:"dir"`
	// Plan is what the row would set out to do.
	Plan row.Plan `json:"plan"`
	// Row holds what the preflight found. It has no figures.
	Row *row.Row `json:"row"`
	// Prompts are those read from the spec's prompt file.
	Prompts []workload.Prompt `json:"-"`
	// Tasks are the spec's tasks as they were read, up to its limit.
	Tasks []*workload.Task `json:"-"`
}

// DryRun runs the preflight alone. It launches no engine and writes no bundle.
func DryRun(ctx context.Context, engine Engine, spec Spec, options Options) (*Preview, error) {
	spec.Wait = false
	s, err := prepare(ctx, engine, spec, options)
	if err != nil {
		return nil, err
	}
	defer s.release()
	err = s.preflight(ctx)
	if err != nil && !errors.Is(err, errVoid) {
		return nil, err
	}
	p := &Preview{Refused: err != nil, Dir: s.spec.Out, Plan: s.planned(), Prompts: s.work.readPrompts, Tasks: s.work.readTasks}
	if p.Row, err = row.Derive(s.journal); err != nil {
		return nil, err
	}
	p.Row.State = row.Refused
	p.Row.Findings = slices.DeleteFunc(p.Row.Findings, isUnended)
	return p, nil
}

// supervisor is the state of one row.
type supervisor struct {
	engine  Engine
	spec    Spec
	options Options
	work    *work
	plan    *Plan
	folder  *workFolder
	machine *machine
	server  *Server
	box     *sandbox.Box
	guard   *guard
	pulse   *pulse

	fenceAsked bool            // by the spec itself
	unfenced   string          // why there is no sandbox
	probed     []sandbox.Proof // by the preflight
	early      []row.Finding   // from before there was a journal
	files      []identity.File // to pin before the launch
	pins       []identity.Pin
	secrets    secrets

	epoch      time.Time
	phase      row.Phase
	journal    row.Journal
	writer     *row.Writer // nil in a dry run
	writeErr   error
	begun      bool // the engine was started, or asked to load
	loaded     bool
	lastWindow time.Duration // when it ended
	serving    []string      // the metered cards that hold the model
	texts      map[identity.Digest]bool
	sent       []job           // one for each of the journal's requests
	numbered   map[row.Ask]int // how many generated prompts of each series were used
	losses     row.Losses
	spares     int         // that were sent
	tries      map[int]int // the spares for each lost request
	reasoning  reasoning
	live       liveState
}

// errVoid stops a row whose journal already shows that no figure could stand.
var errVoid = errors.New("the row is void")

// A stop ends a row, with the finding that says why.
type stop struct{ finding row.Finding }

func (s *stop) Error() string { return s.finding.Message }

func stopf(code row.Code, format string, args ...any) *stop {
	return &stop{row.NewFinding(code, row.Error, "/state", fmt.Sprintf(format, args...))}
}

// conduct takes the row from its preflight to its end event.
func (s *supervisor) conduct(outer context.Context) {
	ctx, cancel := context.WithCancelCause(outer)
	defer cancel(nil)
	limit := seconds(s.spec.Guard.RuntimeSeconds)
	stopClock := s.pulse.afterFunc(limit, func() {
		cancel(stopf(row.CodeGuardTripped, "the row ran for longer than its limit of %s (runtime_s)", limit))
	})
	defer stopClock()

	err := s.preflight(ctx)
	if err == nil {
		s.machine.record(context.WithoutCancel(ctx), s.epoch)
		s.note(row.Event{Cards: s.machine.describe()})
		s.guard = startGuard(ctx, s, cancel)
		for _, phase := range []func(context.Context) error{s.launch, s.load, s.measure} {
			if err = cmp.Or(err, s.writeFailure()); err == nil {
				err = phase(ctx)
			}
		}
		s.guard.stop(context.WithoutCancel(ctx), err == nil)
	}
	// What ended the context explains the errors that followed from it. But once
	// all is measured, only a trip counts: a signal leaves the row as it is.
	if _, tripped := errors.AsType[*stop](context.Cause(ctx)); tripped || err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	err = cmp.Or(err, s.writeFailure())

	end := row.End{State: row.Ended, LastPhase: row.PhaseDone}
	if err != nil {
		end = row.End{State: row.Refused, LastPhase: s.phase}
		if s.begun {
			end.State = row.Aborted
		}
		s.explain(outer, err)
	}
	orderly := err == nil || errors.Is(err, errVoid) || (outer.Err() != nil && errors.Is(err, context.Cause(outer)))
	s.close(context.WithoutCancel(ctx), orderly, err == nil)
	s.note(row.Event{End: &end})
}

// explain records why a row stopped early.
func (s *supervisor) explain(outer context.Context, err error) {
	why, ok := errors.AsType[*stop](err)
	switch {
	case ok:
	case errors.Is(err, errVoid):
		return
	case outer.Err() != nil:
		why = stopf(row.CodeInterrupted, "the row was stopped during %s: %v", s.phase, context.Cause(outer))
	default:
		why = stopf(row.CodeEngineFailed, "during %s: %v%s", s.phase, err, s.logTail())
	}
	s.finding(why.finding)
}

func (s *supervisor) writeFailure() error {
	switch {
	case s.writeErr == nil:
		return nil
	case errors.Is(s.writeErr, row.ErrFull):
		return stopf(row.CodeBundleFull, "the row was stopped after %d requests, as %v", len(s.sent), s.writeErr)
	}
	return stopf(row.CodeWriteFailed, "%v", s.writeErr)
}

// note appends events to the journal. A failure is kept, and stops the row at its next step.
func (s *supervisor) note(events ...row.Event) { s.record((*row.Writer).Append, events) }

// offer is note for what grows with the work. It reports false if there was no
// room: the events are then left out, and the row stops at its next step.
func (s *supervisor) offer(events ...row.Event) bool { return s.record((*row.Writer).Offer, events) }

func (s *supervisor) record(write func(*row.Writer, ...row.Event) error, events []row.Event) bool {
	now := time.Now()
	for i := range events {
		events[i].At, events[i].Time = now.Sub(s.epoch), now.UTC().Truncate(time.Millisecond)
	}
	if s.writer != nil {
		err := write(s.writer, events...)
		if s.writeErr = cmp.Or(s.writeErr, err); errors.Is(err, row.ErrFull) {
			return false
		}
	}
	s.journal = append(s.journal, events...)
	return true
}

func (s *supervisor) finding(findings ...row.Finding) {
	for _, f := range findings {
		f.Message, f.Cure = s.secrets.hide(f.Message), s.secrets.hide(f.Cure)
		s.note(row.Event{Finding: &f})
	}
}

func (s *supervisor) enter(phase row.Phase) {
	s.phase = phase
	s.note(row.Event{Phase: phase})
}

func (s *supervisor) progress(step string, done, total int) {
	s.options.Progress(Progress{Phase: s.phase, Step: step, Done: int64(done), Total: int64(total)})
}

func (s *supervisor) now() time.Duration { return time.Since(s.epoch) }

// soFar derives the row from the journal as it stands. It fails with errVoid
// if the row is void already, so refusing follows the same rules as verifying.
func (s *supervisor) soFar() (*row.Row, error) {
	r, err := row.Derive(s.journal)
	if err == nil && !slices.ContainsFunc(r.Findings, isUnended) {
		err = errVoid
	}
	return r, err
}

// isUnended matches what Derive says of a running row that nothing else voids.
func isUnended(f row.Finding) bool { return f.Code == row.CodeInterrupted }

func (s *supervisor) release() {
	defer s.pulse.stop()
	if s.box != nil {
		s.box.Close()
	} else {
		_, _ = sandbox.Sweep() // a launch does that by itself; what stays is in no one's way
	}
	if s.machine != nil {
		s.machine.close()
	}
	if s.folder != nil && s.writer != nil {
		s.folder.leave()
	} else if s.folder != nil {
		s.folder.remove()
	}
}

func seconds(s float64) time.Duration { return time.Duration(min(s, 1e9) * float64(time.Second)) }

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
