package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/report"
	"github.com/benchrow/benchrow/sandbox"
)

// ErrSealed means that a bundle needs no recovery.
var ErrSealed = errors.New("the bundle is sealed")

// views are the files that are rendered whenever a bundle is sealed.
func views() []row.View { return []row.View{report.View()} }

// Recount counts a sealed bundle's tokens with the vocabulary at model, a GGUF
// file, a tokenizer.json or a folder, and derives its row again. That releases figures
// that were withheld for want of a vocabulary. The bundle must verify, or the
// error wraps [row.ErrInconsistent]; its signature is dropped. After an error
// the bundle is as it was, unless the error wraps [ErrUnsealed].
func Recount(ctx context.Context, dir, model string) (*Result, error) {
	r, journal, err := row.Load(ctx, dir, row.VerifyOptions{})
	if err != nil {
		return nil, err
	}
	if r.Imported != nil {
		return nil, fmt.Errorf("%s was imported, and has no texts to count", dir)
	}
	recount, err := row.RecountWith(ctx, journal, model)
	if err != nil {
		return nil, err
	}
	w, err := row.Reopen(dir)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if r, err = w.Amend(context.WithoutCancel(ctx), timed(w, row.Event{Recount: recount}), views()...); err != nil {
		if !w.Sealed() {
			return nil, unsealed(dir, err)
		}
		return nil, fmt.Errorf("%w; the bundle is as it was, so once that is mended, recount it again", err)
	}
	return &Result{Dir: dir, Row: r}, nil
}

// Recover closes the bundle of a row whose supervisor was killed. Every whole
// line of the journal is kept, and the row is aborted unless it had reached
// its end. It also removes what that row left behind. The error wraps
// [ErrSealed] for a sealed bundle, [row.ErrLive] for a row that still runs,
// and [row.ErrTooNew] for one of newer rules.
//
// A torn last line is dropped, the engine's logs are added, and the row's work folder and cgroup are removed. A row that was killed
// before the journal's first line has nothing to recover, and can be run again in the same folder. One that was killed between its
// end and its recount is ended, with its figures withheld until [Recount]. A recount that fails, as on a full disk, leaves the bundle
// as it was, with its signature; one that is killed leaves it unsealed, to be recovered.
func Recover(ctx context.Context, dir string) (*Result, error) {
	defer func() {
		// Whatever stays blocks nothing, and the next row sweeps again.
		_, _ = sandbox.Sweep()
		sweepWorkFolders()
	}()
	w, err := row.Reopen(dir)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if w.Sealed() {
		return nil, fmt.Errorf("%s: %w, so there is nothing to recover; check it with `benchrow verify`", dir, ErrSealed)
	}
	journal := w.Journal()
	if len(journal) == 0 {
		return nil, fmt.Errorf("%s: the row was stopped before it recorded anything; run it again", dir)
	}
	r, err := row.Derive(journal)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}

	// The row ended when it was last heard of, not when somebody noticed.
	last := journal[len(journal)-1].Time
	var events []row.Event
	if err := recoverLogs(w, journal[0].Start); err != nil {
		events = append(events, row.Event{Time: last, Finding: new(lostLog(err))})
	}
	if !journal.Ended() {
		why := stopf(row.CodeInterrupted, "benchrow was killed or could write no more during %s, and the row was recovered from its journal", r.LastPhase)
		events = append(events,
			row.Event{Time: last, Finding: &why.finding},
			row.Event{Time: last, End: &row.End{State: row.Aborted, LastPhase: r.LastPhase}})
	}
	if err = w.Append(timed(w, events...)...); err == nil {
		r, err = w.Seal(context.WithoutCancel(ctx), views()...)
	}
	if err != nil {
		return nil, unsealed(dir, err)
	}
	return &Result{Dir: dir, Row: r}, nil
}

func unsealed(dir string, err error) error {
	return fmt.Errorf("%w: %w; once that is mended, run `benchrow recover %s`", ErrUnsealed, err, dir)
}

// recoverLogs takes the logs from the folder that a killed row left behind. A
// journal may be a stranger's, so the folder must itself say that it is that row's.
func recoverLogs(w *row.Writer, start *row.Start) error {
	folder := claimWorkFolder(start.WorkDir)
	if folder == nil {
		return nil
	}
	defer folder.lock.Close()
	mark := folder.readMark()
	if mark.ID != start.ID {
		return nil
	}
	return folder.handOver(w, func(text string) string { return recognise(text, mark.Secrets).hideSaid(text) })
}

// timed gives their times to events that come after the row's own clock has stopped.
func timed(w *row.Writer, events ...row.Event) []row.Event {
	journal := w.Journal()
	for i := range events {
		events[i].At = journal[len(journal)-1].At
		if events[i].Time.IsZero() {
			events[i].Time = time.Now().UTC().Truncate(time.Millisecond)
		}
	}
	return events
}
