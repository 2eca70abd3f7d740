package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// State says how far a row of a sweep has got. Only a finished row is not run again.
type State string

// The states of a row.
const (
	Pending    State = "pending"    // It has not been tried.
	Running    State = "running"    // Another process is running it.
	Finished   State = "finished"   // It ended, with any verdict, and its bundle verifies.
	Refused    State = "refused"    // Its engine never started.
	Aborted    State = "aborted"    // It stopped early.
	Mismatched State = "mismatched" // It ended, but the cards did not show the power limit that its variables name, or its reference was recorded again.
	Failed     State = "failed"     // It left no bundle that verifies.
)

// Status is a row with the outcome of its last attempt.
type Status struct {
	Row
	// State says how far it got.
	State State `json:"state"`
	// Verdict is its bundle's verdict.
	Verdict row.Verdict `json:"verdict,omitempty"`
	// VerdictToday is the verdict under today's rules, if they give another. It changes neither State nor Valid.
	VerdictToday row.Verdict `json:"verdict_today,omitempty"`
	// Simulated is true if its engine or a card was a stand-in.
	Simulated bool `json:"simulated,omitempty"`
	// Dir is its bundle.
	Dir string `json:"dir,omitempty"`
	// Detail says what went wrong.
	Detail string `json:"detail,omitempty"`
	// Skipped is true if it was finished before this run.
	Skipped bool `json:"skipped,omitempty"`

	took time.Duration
}

// Valid reports whether the row is finished and valid.
func (s Status) Valid() bool { return s.State == Finished && s.Verdict == row.VerdictValid }

// Verdicts words the verdict, with today's if that is another.
func (s Status) Verdicts() string {
	if s.VerdictToday == "" {
		return string(s.Verdict)
	}
	return fmt.Sprintf("%s; %s under today's rules", s.Verdict, s.VerdictToday)
}

// Status lists the rows in running order, with what dir holds of each. It changes nothing.
func (s *Sweep) Status(ctx context.Context, dir string) ([]Status, error) {
	f, err := locate(dir)
	if err != nil && dir != "" { // a plan can be listed anywhere
		return nil, err
	}
	in := &inspector{folder: f}
	var all []Status
	for _, j := range s.jobs() {
		found := in.look(ctx, j, false)
		if lock, err := os.Open(f.lockOf(j)); err == nil {
			if errors.Is(files.TryLock(lock), files.ErrLocked) && found.State != Finished {
				found.Status = Status{Row: j.Row, State: Running}
			}
			lock.Close()
		}
		all = append(all, found.Status)
	}
	return all, context.Cause(ctx)
}

func (f folder) lockOf(j job) string { return f.path("specs", j.ID+".lock") }

type inspector struct {
	folder    folder
	reference *attempts // once it is finished
}

// attempts is what a folder holds of one row.
type attempts struct {
	Status
	checked *row.Verification // of Dir; nil unless it verifies
	next    string            // the folder for another attempt
}

// look goes through a row's attempts: ID, ID.2 and so on. With mend, which
// needs the row's lock, it seals those whose supervisor was killed.
func (in *inspector) look(ctx context.Context, j job, mend bool) attempts {
	found := attempts{Status: Status{Row: j.Row, State: Pending}}
	if _, err := os.Stat(in.folder.log(j.ID)); err == nil {
		found.State, found.Detail = Failed, "it left no bundle; see "+in.folder.log(j.ID)
	}
	// The first may have been deleted to free its room, so absence alone does not end the search.
	const gap = 8
	last := 0
	for n := 1; n <= last+gap; n++ {
		dir := in.attempt(j, n)
		if _, err := os.Lstat(dir); err != nil {
			continue
		}
		last = n
		found.Status, found.checked = in.read(ctx, j, dir, mend)
		if found.State == Finished || found.State == Running {
			return found
		}
	}
	if found.next = in.attempt(j, last+1); last > 0 && row.CheckFree(found.Dir) == nil {
		found.next = found.Dir // a refused row holds no measurement
	}
	return found
}

func (in *inspector) attempt(j job, n int) string {
	if n == 1 {
		return in.folder.path("rows", j.ID)
	}
	return in.folder.path("rows", fmt.Sprintf("%s.%d", j.ID, n))
}

func (in *inspector) read(ctx context.Context, j job, dir string, mend bool) (Status, *row.Verification) {
	status := Status{Row: j.Row, State: Failed, Dir: dir}
	if isUnsealed(dir) {
		if !mend {
			status.State, status.Detail = Aborted, "its bundle is not sealed"
			return status, nil
		}
		if _, err := runner.Recover(ctx, dir); err != nil && !errors.Is(err, runner.ErrSealed) {
			if status.Detail = err.Error(); errors.Is(err, row.ErrLive) {
				status.State = Running
			}
			return status, nil
		}
	}
	v, err := row.Verify(ctx, dir, row.VerifyOptions{})
	switch {
	case err != nil:
		status.Detail = err.Error()
		return status, nil
	case !v.OK || v.Journal == nil:
		status.Detail = "its bundle does not verify: " + firstError(v.Findings)
		return status, nil
	case v.Row.ID != filepath.Base(dir):
		status.Detail = "its folder holds another row, " + v.Row.ID
		return status, nil
	}
	r := v.Row
	status.Verdict, status.Simulated, status.took = r.Verdict, r.Simulated, r.Ended.Sub(r.Started)
	if v.Current.Verdict != r.Verdict {
		status.VerdictToday = v.Current.Verdict
	}
	if r.Verdict != row.VerdictValid {
		status.Detail = firstError(r.Findings)
	}
	switch mismatch := cmp.Or(readBack(r, j.cell.Variables), in.outdated(ctx, j, r)); {
	case r.State == row.Refused:
		status.State = Refused
	case r.State != row.Ended:
		status.State = Aborted
	case mismatch != "":
		status.State, status.Detail = Mismatched, mismatch
	default:
		status.State = Finished
	}
	return status, v
}

func firstError(findings []row.Finding) string {
	if i := slices.IndexFunc(findings, func(f row.Finding) bool { return f.Severity == row.Error }); i >= 0 {
		return fmt.Sprintf("%s: %s", findings[i].Code, findings[i].Message)
	}
	return ""
}

func isPowerLimit(variable string) bool {
	return variable == "power_limit_watts" || variable == "power_limit"
}

// readBack says where a row's posture does not bear out its variables.
func readBack(r *row.Row, variables map[string]string) string {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if !isPowerLimit(name) {
			continue
		}
		want, _ := strconv.ParseFloat(variables[name], 64) // checked on loading
		if len(r.Residency.Cards) == 0 {
			return fmt.Sprintf("%s is %g, but the row had no GPU to read it back from", name, want)
		}
		for _, uuid := range r.Residency.Cards {
			read := false
			for _, p := range r.Posture {
				card, ok := p.Snapshot.Card(uuid)
				if !ok || card.PowerLimitWatts == nil || p.When == row.AfterUnload {
					continue
				}
				if read = true; math.Abs(*card.PowerLimitWatts-want) > 0.5 {
					return fmt.Sprintf("%s is %g, but GPU %d was limited to %g W; check the before-command", name, want, card.Index, *card.PowerLimitWatts)
				}
			}
			if !read {
				return fmt.Sprintf("%s is %g, but the GPU's limit could not be read back", name, want)
			}
		}
	}
	return ""
}

// isUnsealed reports whether dir holds a journal without checksums.
func isUnsealed(dir string) bool {
	_, journal := os.Lstat(filepath.Join(dir, row.JournalFile))
	_, sums := os.Lstat(filepath.Join(dir, row.SumsFile))
	return journal == nil && errors.Is(sums, fs.ErrNotExist)
}
