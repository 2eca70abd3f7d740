package runner

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/workload"
)

// Options are the parts of running a row that no spec file holds.
type Options struct {
	// Progress is told of each step. It is never called while a request is being timed.
	Progress func(Progress)
	// Live is told about once a second how the row is getting on, also while a
	// request is being timed. It has a goroutine of its own, and should do little.
	Live func(Live)
	// Machine gives the GPU vendors and the kinds of meter; default: all that benchrow has.
	Machine machine.Options
	// Driver, if set, is Machine.Driver. For other cards than the first vendor's, give a vendor there instead.
	Driver residency.Driver
	// Meters are read beside the machine's. With a Driver of your own, give the meter for its cards here.
	Meters []energy.Meter
	// Workloads are your own, and run after those that the spec asks for.
	Workloads []Workload
	// Command is the command line that the row records; default: os.Args.
	Command []string

	// Tests aim these at fixtures.
	host    host
	system  string
	created func(*row.Writer)
	after   alarms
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
	// Warning, if set, is what the user should hear now, and not when the row has ended.
	Warning string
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
//
// A row that is interrupted before its engine started is refused instead, and one that is interrupted after its last
// request keeps its verdict. Each step of an early close gets 5 s. An engine that hangs trips the guard, or fails at the close.
// The bundle's folder must be empty, have nothing recorded, or hold a refused row; a dry run also checks that it can be written to.
func Run(ctx context.Context, engine Engine, spec Spec, options Options) (*Result, error) {
	s, err := prepare(ctx, engine, spec, options)
	if err != nil {
		return nil, err
	}
	defer s.release()
	if s.log.writer, err = row.Create(s.spec.Out); err != nil {
		return nil, err
	}
	defer s.log.writer.Close()

	if options.created != nil {
		options.created(s.log.writer)
	}
	defer s.schedule.live.tell(s.log.clock, options.Live)()

	s.conduct(ctx)
	r, err := s.seal(context.WithoutCancel(ctx))
	if err != nil {
		return nil, unsealed(s.spec.Out, err)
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
	// Meters are the sources that it would read.
	Meters []energy.Source `json:"meters,omitempty"`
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
	if err := s.preflight(ctx); err != nil && !errors.Is(err, errVoid) {
		return nil, err
	}
	work := s.schedule.work
	p := &Preview{Dir: s.spec.Out, Plan: *s.planned(), Prompts: work.readPrompts, Tasks: work.readTasks}
	for _, meter := range s.site.meters {
		p.Meters = append(p.Meters, meter.Sources()...)
	}
	if p.Row, p.Refused, err = row.DeriveSoFar(s.log.events); err != nil {
		return nil, err
	}
	p.Row.State = row.Refused
	return p, nil
}

func seconds(s float64) time.Duration { return time.Duration(min(s, 1e9) * float64(time.Second)) }

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
