package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/program"
	"github.com/benchrow/benchrow/row"
)

// Options adjust the running of rows.
type Options struct {
	// Progress is told of each step, as a line for people.
	Progress func(line string)
}

func (o Options) say(format string, args ...any) {
	if o.Progress != nil {
		o.Progress(fmt.Sprintf(format, args...))
	}
}

// ErrBusy means that another sweep is running its rows in the folder.
var ErrBusy = errors.New("another sweep is running in the folder")

// CheckMachine reports the arms' programs, the models and the engines that are
// named as files, if this machine lacks them. [Sweep.Run] calls it too.
func (s *Sweep) CheckMachine() error {
	var problems []error
	seen := map[string]bool{}
	for _, c := range s.plan.Cells {
		if !seen["program "+c.Program] {
			seen["program "+c.Program] = true
			_, err := program.Arm(c.Program)
			problems = append(problems, err)
		}
		for _, path := range c.Files {
			if !filepath.IsAbs(path) {
				path = filepath.Join(s.plan.WorkDir, path)
			}
			// A before-command may be what brings the file.
			if _, err := os.Stat(path); err != nil && !seen[path] && s.plan.Before == "" {
				problems = append(problems, fmt.Errorf("%s: %w; check the path in the sweep", c.Label, err))
			}
			seen[path] = true
		}
	}
	return errors.Join(problems...)
}

// Run runs the rows that dir does not hold as finished, one at a time, and
// then summarises the sweep. A row that fails does not stop the rest. When ctx
// ends, the running row is closed in order, and the result has the rows'
// statuses alone; it comes with the context's error.
func (s *Sweep) Run(ctx context.Context, dir string, o Options) (*Result, error) {
	if err := cmp.Or(row.OutsideBundles(dir), s.CheckMachine()); err != nil {
		return nil, err
	}
	f, err := create(dir)
	if err != nil {
		return nil, err
	}
	lock, err := take(f.path("specs", "sweep.lock"))
	if errors.Is(err, files.ErrLocked) {
		return nil, fmt.Errorf("%w %s, and the two would disturb each other's figures; wait for it, or stop it", ErrBusy, dir)
	}
	if err != nil {
		return nil, err
	}
	defer lock.Close()

	in, jobs := &inspector{folder: f}, s.jobs()
	statuses := each.Map(jobs, func(j job) Status { return in.look(context.WithoutCancel(ctx), j, false).Status })
	pace := paceHere(ctx)
	s.announce(o)
	o.say("%s", s.estimate(pace, jobs, statuses, 0))
	var left leftovers
	defer left.end()
	warm := false
	for i, j := range jobs {
		if ctx.Err() != nil {
			break
		}
		prefix := fmt.Sprintf("[%d/%d] ", i+1, len(jobs))
		if statuses[i].State == Finished && !j.Role.scores() { // whose reference may have been redone since
			statuses[i].Skipped = true
			o.say("%s%s", prefix, statuses[i].progress())
			continue
		}
		var ran bool
		statuses[i], ran = s.try(ctx, in, j, warm, &left, Options{func(line string) { o.say("%s%s", prefix, line) }})
		warm = warm || ran
		if rest := s.estimate(pace, jobs, statuses, i+1); ran && rest.Rows > 0 && ctx.Err() == nil {
			o.say("%s", rest)
		}
	}
	if ctx.Err() != nil {
		return &Result{Rows: statuses}, context.Cause(ctx)
	}
	return s.summarize(ctx, in, statuses)
}

// RunRow runs the row with an id, unless it is finished or running, and then
// lets the machine cool down. Processes on several machines may call it for one folder.
func (s *Sweep) RunRow(ctx context.Context, dir, id string, o Options) (Status, error) {
	jobs := s.jobs()
	i := slices.IndexFunc(jobs, func(j job) bool { return j.ID == id })
	if i < 0 {
		return Status{}, fmt.Errorf("the sweep has no row %q; a dry run lists its ids", id)
	}
	f, err := create(dir)
	if err != nil {
		return Status{}, err
	}
	var left leftovers
	defer left.end()
	status, ran := s.try(ctx, &inspector{folder: f}, jobs[i], false, &left, o)
	if ran {
		s.coolDown(ctx, o)
	}
	return status, nil
}

// try makes one attempt at a row, if it needs one. ran says whether an engine was started.
func (s *Sweep) try(ctx context.Context, in *inspector, j job, warm bool, left *leftovers, o Options) (status Status, ran bool) {
	defer func() { o.say("%s", status.progress()) }()
	lock, err := take(in.folder.lockOf(j))
	if errors.Is(err, files.ErrLocked) {
		return Status{Row: j.Row, State: Running, Detail: "another process has it"}, false
	}
	if err != nil {
		return Status{Row: j.Row, State: Failed, Detail: err.Error()}, false
	}
	defer lock.Close()

	// A half-checked bundle would pass for one that does not verify.
	whole := context.WithoutCancel(ctx)
	before := in.look(whole, j, true)
	if before.State == Finished || before.State == Running {
		before.Skipped = before.State == Finished
		return before.Status, false
	}
	reference, err := s.referenceOf(ctx, in, j)
	if err != nil && ctx.Err() == nil {
		return Status{Row: j.Row, State: Failed, Detail: err.Error()}, false
	}
	if warm {
		s.coolDown(ctx, o)
	}
	if ctx.Err() != nil {
		return before.Status, false
	}
	if before.Dir != "" && before.Dir != before.next {
		o.say("%s: keeping the %s attempt %s", j.ID, before.State, before.Dir)
	}
	what := fmt.Sprint("repetition ", j.Repetition)
	if j.Role != "" {
		what = fmt.Sprint("fidelity ", j.Role)
	}
	o.say("%s: running %s, %s; log: %s", j.ID, j.Label, what, in.folder.log(j.ID))
	told := context.AfterFunc(ctx, func() { o.say("closing the row in order; interrupt again to kill it at once") })
	defer told()

	started, err := s.launch(ctx, in.folder, j, before.next, reference, left, o)
	if _, statErr := os.Stat(before.next); !started || statErr != nil {
		return Status{Row: j.Row, State: Failed, Detail: cmp.Or(err, errNoBundle).Error()}, false
	}
	status, _ = in.read(whole, j, before.next, true)
	return status, status.State != Refused
}

func (s Status) progress() string {
	text := string(s.State)
	switch {
	case s.Skipped:
		text = fmt.Sprintf("finished earlier, %s; skipped", s.Verdicts())
	case s.State == Finished:
		text += ", " + string(s.Verdict)
	}
	if s.Detail != "" {
		text += ": " + s.Detail
	}
	return s.ID + ": " + text
}

// announce names the reference, and what is not scored against it.
func (s *Sweep) announce(o Options) {
	if reference, ok := s.referenceJob(); ok {
		o.say("Fidelity is scored against %s.", reference.Label)
		for _, c := range s.plan.Cells {
			if c.Unscored {
				o.say("%s is a model of another family, and is not scored.", c.Label)
			}
		}
	}
}

var errNoBundle = errors.New("its program ended without writing a bundle")

func (s *Sweep) coolDown(ctx context.Context, o Options) {
	if s.plan.Cooldown <= 0 || ctx.Err() != nil {
		return
	}
	o.say("cooling down for %s", s.plan.Cooldown)
	select {
	case <-ctx.Done():
	case <-time.After(s.plan.Cooldown):
	}
}

// take locks a file until it is closed. It tries a few times, since Status
// holds a lock for an instant. Where a file system has no locks it goes on without.
func take(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for range 5 {
		if err = files.TryLock(f); !errors.Is(err, files.ErrLocked) {
			return f, nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	f.Close()
	return nil, err
}
