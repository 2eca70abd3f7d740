package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/sandbox"
)

// The reasons why a bundle is not rewritten.
var (
	ErrSealed       = errors.New("the bundle is sealed")
	ErrInconsistent = errors.New("the bundle does not verify")
)

// views are the files that are rendered whenever a bundle is sealed.
func views() []row.View { return nil }

// Recount counts a sealed bundle's tokens with the vocabulary at model, a GGUF
// file or a tokenizer folder, and derives its row again. That releases figures
// that were withheld for want of a vocabulary. The bundle must verify; its
// signature is dropped. On an error about the bundle or the model, nothing has changed.
func Recount(ctx context.Context, dir, model string) (*Result, error) {
	w, err := row.Reopen(dir)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	v, err := row.Verify(ctx, dir, row.VerifyOptions{})
	if err != nil {
		return nil, err
	}
	for _, f := range v.Findings {
		if !v.OK && f.Severity == row.Error {
			return nil, fmt.Errorf("%s: %w: %s: %s. %s", dir, ErrInconsistent, f.Code, f.Message, f.Cure)
		}
	}
	if v.Row.Imported != nil {
		return nil, fmt.Errorf("%s was imported, and has no texts to count", dir)
	}
	recount, err := row.RecountWith(ctx, w.Journal(), model)
	if err != nil {
		return nil, err
	}
	return reseal(ctx, dir, w, row.Event{Recount: recount})
}

// Recover closes the bundle of a row whose supervisor was killed. Every whole
// line of the journal is kept, and the row is aborted unless it had reached
// its end. It also removes what that row left behind. The error wraps
// [ErrSealed] for a sealed bundle, and [row.ErrLive] for a row that still runs.
func Recover(ctx context.Context, dir string) (*Result, error) {
	w, err := row.Reopen(dir)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if w.Sealed() {
		return nil, fmt.Errorf("%s: %w, so there is nothing to recover; check it with `benchrow verify`", dir, ErrSealed)
	}
	_, _ = sandbox.Sweep() // a cgroup that stays blocks nothing
	journal := w.Journal()
	if len(journal) == 0 {
		return nil, fmt.Errorf("%s: the row was killed before it recorded anything; run it again", dir)
	}
	r, err := row.Derive(journal)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	if folder := findWorkFolder(journal[0].Start); folder != nil {
		for _, log := range folder.logs() {
			if err := w.Attach(log.name, []byte(log.text)); err != nil {
				return nil, err
			}
		}
		folder.remove()
	}
	if journal.Ended() {
		return reseal(ctx, dir, w)
	}
	// The row ended when it was last heard of, not when somebody noticed.
	last := journal[len(journal)-1]
	why := stopf(row.CodeInterrupted, "the supervisor was killed during %s, and the row was recovered from its journal", r.LastPhase)
	return reseal(ctx, dir, w,
		row.Event{Time: last.Time, Finding: &why.finding},
		row.Event{Time: last.Time, End: &row.End{State: row.Aborted, LastPhase: r.LastPhase}})
}

// reseal appends events that come after the row's own clock has stopped, and seals.
func reseal(ctx context.Context, dir string, w *row.Writer, events ...row.Event) (*Result, error) {
	journal := w.Journal()
	for i := range events {
		events[i].At = journal[len(journal)-1].At
		if events[i].Time.IsZero() {
			events[i].Time = time.Now().UTC().Truncate(time.Millisecond)
		}
	}
	err := w.Append(events...)
	var r *row.Row
	if err == nil {
		r, err = w.Seal(context.WithoutCancel(ctx), views()...)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w; once that is mended, run `benchrow recover %s`", ErrUnsealed, err, dir)
	}
	return &Result{Dir: dir, Row: r}, nil
}
