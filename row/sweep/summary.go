package sweep

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
	"github.com/benchrow/benchrow/row/report"
)

// Result is the outcome of a sweep.
type Result struct {
	// OK is true if every row is finished and valid, and the gate, if any, passed. Rows of fidelity count only if it was asked for.
	OK bool `json:"ok"`
	// Rows are in running order.
	Rows []Status `json:"rows"`
	// Comparison pools the repetitions of each configuration, and sets each against the first. It is absent if no row finished.
	Comparison *compare.Comparison `json:"comparison,omitempty"`
	// Answer ranks the configurations. It is absent if no row finished.
	Answer *compare.Answer `json:"answer,omitempty"`
	// Report is the path of the HTML report; absent if no row left a bundle.
	Report string `json:"report,omitempty"`
}

// Summarize compares the rows that dir holds, and writes NAME-report.html and
// NAME-result.json there, named after the sweep's file. It runs no row.
func (s *Sweep) Summarize(ctx context.Context, dir string) (*Result, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("there is no sweep to summarise: %w", err)
	}
	f, err := create(dir)
	if err != nil {
		return nil, err
	}
	return s.summarize(ctx, &inspector{folder: f}, nil)
}

// summarize reads every bundle again. tried holds the statuses of a run that
// has just ended, which know of failures that left no trace.
func (s *Sweep) summarize(ctx context.Context, in *inspector, tried []Status) (*Result, error) {
	jobs := s.jobs()
	result := &Result{OK: true, Rows: make([]Status, len(jobs))}
	var entries []report.Entry
	var finished, timed, scored []*row.Row
	for _, i := range s.byCell(jobs) {
		j := jobs[i]
		lock, err := take(in.folder.lockOf(j))
		found := in.look(ctx, j, err == nil)
		if err == nil {
			lock.Close()
		} else if errors.Is(err, files.ErrLocked) && found.State != Finished {
			found = attempts{Status: Status{Row: j.Row, State: Running}}
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if tried != nil && tried[i].State == Failed && found.State != Finished {
			found.Status = tried[i]
		}
		found.Skipped = tried != nil && tried[i].Skipped && found.State == Finished
		result.Rows[i], result.OK = found.Status, result.OK && (found.Valid() || j.Role != "" && !s.plan.Fidelity.Needed)
		// A mismatched row's label names a power limit that it did not have.
		if found.checked == nil || found.State == Mismatched {
			continue
		}
		// The sweep may have gained an axis since the row ran, and its labels a word.
		r := *found.checked.Current
		r.Label = found.Label
		entries = append(entries, report.NewEntry(&r, found.checked.Journal))
		if found.State != Finished {
			continue
		}
		if finished = append(finished, &r); j.Role == "" {
			timed = append(timed, &r)
		} else {
			scored = append(scored, &r)
		}
	}
	compared := timed
	if len(scored) > 0 && s.plan.Compare.Metric == compare.Fidelity {
		compared = scored
	}
	if err := s.compare(result, compared); err != nil {
		return result, err
	}
	if len(timed) > 0 {
		var err error
		if result.Answer, err = compare.Rank(finished, s.plan.Compare); err != nil {
			return result, err
		}
	}
	return result, s.write(in.folder, result, entries)
}

// byCell gives the jobs' indices cell by cell, with each cell's timed launches first.
func (s *Sweep) byCell(jobs []job) (order []int) {
	timed, others := map[*cell][]int{}, map[*cell][]int{}
	for i, j := range jobs {
		if j.Role == "" {
			timed[j.cell] = append(timed[j.cell], i)
		} else {
			others[j.cell] = append(others[j.cell], i)
		}
	}
	for i := range s.plan.Cells {
		order = append(append(order, timed[&s.plan.Cells[i]]...), others[&s.plan.Cells[i]]...)
	}
	return order
}

// compare pools as much as it honestly can: nodes may differ, and a model's file may have been replaced.
func (s *Sweep) compare(result *Result, rows []*row.Row) (err error) {
	if len(rows) == 0 {
		return nil
	}
	options := s.plan.Compare
	var refusal error
	for _, options.By = range [][]string{{"label"}, {"label", "config"}, nil} {
		if result.Comparison, err = compare.Rows(rows, options); err == nil {
			break
		}
		refusal = err
	}
	if err != nil {
		return err
	}
	c := result.Comparison
	if refusal != nil {
		c.Notes = append(c.Notes, "not all repetitions are pooled: "+refusal.Error())
	}
	var absent []string
	for _, cell := range s.plan.Cells {
		if !slices.ContainsFunc(rows, func(r *row.Row) bool { return r.Label == cell.Label }) {
			absent = append(absent, cell.Label+" has no finished row, and is not compared")
		}
	}
	c.Notes = append(c.Notes, absent...)
	if c.Gate != nil {
		c.Gate.Failures = append(c.Gate.Failures, absent...)
		c.Gate.Passed = len(c.Gate.Failures) == 0
		result.OK = result.OK && c.Gate.Passed
	}
	return nil
}

func (s *Sweep) write(f folder, result *Result, entries []report.Entry) error {
	path := f.path(s.plan.Name + "-report.html")
	if len(entries) == 0 {
		// One from before the sweep was edited would pass for this one's.
		if err := os.Remove(path); err != nil && !os.IsNotExist(err) {
			return err
		}
	} else {
		if err := report.WriteAnswerFile(path, result.Answer, entries...); err != nil {
			return err
		}
		result.Report = path
	}
	data, err := json.MarshalIndent(result, "", "  ")
	if err != nil {
		return err
	}
	// It quotes the last words of a before-command that failed.
	return files.Write(f.path(s.plan.Name+"-result.json"), append(data, '\n'), 0o600)
}
