package sweep

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/textfile"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// Role says what a row does for the sweep's fidelity. A row without one is a timed launch.
// They are rows of their own, so that all timed launches do the same work, and none fails for fidelity's sake.
type Role string

// The roles.
const (
	RoleReference Role = "reference" // It records the reference.
	RoleFloor     Role = "floor"     // It scores the reference's own configuration in another launch.
	RoleScore     Role = "score"     // It scores another configuration.
)

func (r Role) scores() bool { return r == RoleFloor || r == RoleScore }

// fidelityPlan says against what a sweep's cells are scored.
type fidelityPlan struct {
	Cell   int    `json:"cell"`   // the reference, unless there is a Row
	Row    string `json:"row"`    // a bundle from outside the sweep
	Digest string `json:"digest"` // of all that the scores depend on beside their own cells
	Limit  int    `json:"limit"`
	Needed bool   `json:"needed"` // it was asked for, so its rows must be valid
}

// fidelityKeys are those that a sweep takes out of a spec, and gives to its rows of fidelity.
type fidelityKeys struct {
	record bool
	to     string
	limit  int
}

// takeFidelity takes them out. unused is true if the limit applies to nothing else.
func takeFidelity(s spec) (keys fidelityKeys, least float64, unused bool) {
	shared := project[runner.Spec](s.Value)
	s.set("Fidelity", false)
	s.set("FidelityTo", "")
	s.set("LeastFidelity", 0.0)
	if unused = shared.Limit > 0 && shared.Prompts == "" && len(shared.Tasks)+len(shared.Checks) == 0 && shared.Suite != row.SuiteStandard; unused {
		s.set("Limit", 0)
	}
	return fidelityKeys{shared.Fidelity, shared.FidelityTo, shared.Limit}, shared.LeastFidelity, unused
}

// The values of fidelity_reference beside a label.
const (
	mostExact   = "auto"
	noReference = "none"
)

const oneReference = "a sweep scores each configuration once against one reference, so the keys of fidelity cannot vary; give each one value"

// planFidelity settles the reference, and marks the cells that cannot be scored against it. It gives nil if there is none.
func (l *loader) planFidelity(cells []cell) (*fidelityPlan, error) {
	keys, named := cells[0].fidelity, strings.TrimSpace(l.header.FidelityReference)
	reject := func(format string, args ...any) (*fidelityPlan, error) {
		return nil, l.errorAt(l.part("fidelity_reference"), format, args...)
	}
	p := &fidelityPlan{Row: keys.to, Limit: keys.limit, Needed: keys.record || keys.to != "" || named != "" && named != noReference}
	differ := false
	for _, c := range cells {
		if c.fidelity.record != keys.record || c.fidelity.to != keys.to {
			return reject("%s", oneReference)
		}
		if !(c.LeastFidelity >= 0 && c.LeastFidelity <= 1) {
			return reject("least_fidelity is %g; give it as a share from 0 to 1", c.LeastFidelity)
		}
		p.Needed, differ = p.Needed || c.LeastFidelity > 0, differ || c.model != cells[0].model || c.kvType != cells[0].kvType
	}
	switch {
	case named == noReference && p.Needed:
		return reject("fidelity_reference is none, but the spec asks for fidelity; drop one of them")
	case keys.to != "" && (keys.record || named != ""):
		return reject("fidelity_to names a row to score against, so the sweep records no reference; drop it, or drop fidelity and fidelity_reference")
	case keys.to != "":
		sums, err := textfile.ReadBytes(filepath.Join(keys.to, row.SumsFile), 1<<20)
		if err != nil {
			return reject("fidelity_to must be a sealed bundle's folder: %v", err)
		}
		p.Digest = identity.Sum(sums).Short()
		return p, nil
	case named == noReference || !p.Needed && !differ:
		return nil, l.unusedLimit(cells)
	}

	candidates := slices.DeleteFunc(each.Map(cells, func(c cell) *cell { return &c }), func(c *cell) bool {
		return named != "" && named != mostExact && !hasWords(c.Label, named)
	})
	if len(candidates) == 0 {
		return reject("no configuration's label has %s; give fidelity_reference as auto, none, or words of a label such as %s", textfile.Quote(named), textfile.Quote(cells[0].Label))
	}
	reference := slices.MaxFunc(candidates, l.byExactness)
	p.Cell, p.Limit = slices.IndexFunc(cells, func(c cell) bool { return c.Key == reference.Key }), reference.fidelity.limit
	p.Digest = identity.Sum(fmt.Append(nil, reference.Key, p.Limit)).Short()
	others := 0
	for i := range cells {
		a, b := l.weigh(reference.model), l.weigh(cells[i].model)
		if cells[i].Unscored = a.vocabulary > 0 && b.vocabulary > 0 && (a.vocabulary != b.vocabulary || a.architecture != b.architecture); !cells[i].Unscored && i != p.Cell {
			others++
		}
	}
	if others == 0 && !p.Needed {
		return nil, l.unusedLimit(cells)
	}
	return p, nil
}

func (l *loader) unusedLimit(cells []cell) error {
	if slices.ContainsFunc(cells, func(c cell) bool { return c.limitUnused }) {
		return l.errorAt(nil, "limit applies to tasks and to fidelity, and the sweep has neither; add tasks or fidelity, or drop limit")
	}
	return nil
}

// hasWords reports whether each word is one of the label's, or the value in one.
func hasWords(label, words string) bool {
	have := strings.Fields(label)
	return !slices.ContainsFunc(strings.Fields(words), func(word string) bool {
		return !slices.ContainsFunc(have, func(h string) bool {
			return h == word || strings.HasSuffix(h, "="+word) || strings.HasSuffix(h, "="+filepath.Base(word))
		})
	})
}

// referenceJob is the row that records the reference, if the sweep has one.
func (s *Sweep) referenceJob() (job, bool) {
	f := s.plan.Fidelity
	if f == nil || f.Row != "" {
		return job{}, false
	}
	c := &s.plan.Cells[f.Cell]
	return job{Row: Row{ID: fmt.Sprintf("%s-reference-%.6s", c.Key, f.Digest), Label: c.Label, Kind: c.Kind, Repetition: 1, Role: RoleReference}, cell: c}, true
}

// scoreJobs lists a row for each cell that is scored.
func (s *Sweep) scoreJobs() (jobs []job) {
	f := s.plan.Fidelity
	reference, own := s.referenceJob()
	for i := range s.plan.Cells {
		c := &s.plan.Cells[i]
		if f == nil || c.Unscored {
			continue
		}
		j := job{Row: Row{Label: c.Label, Kind: c.Kind, Repetition: 1, Role: RoleScore}, cell: c}
		if own {
			j.reference = &reference
		}
		if c == reference.cell {
			j.Role = RoleFloor
		}
		j.ID = fmt.Sprintf("%s-%s-%.6s", c.Key, j.Role, identity.Sum(fmt.Append(nil, f.Digest, c.LeastFidelity)).Short())
		jobs = append(jobs, j)
	}
	return jobs
}

// workKeys are what a row of fidelity leaves out of its cell's spec.
var workKeys = []string{
	"suite", "depths", "repeats", "spares", "max_tokens", "salt", "prompts", "reference", "probes", "concurrency", "domains", "checks", "sessions", "turns",
	"rate", "users", "duration", "slo", "tasks", "fields", "limit", "least_accuracy", "think", "think_level", "think_budget", "meter", "nut",
}

// forFidelity turns the keys of a cell's spec into those of a row that only records, or scores against the bundle at to.
func (f *fidelityPlan) forFidelity(keys map[string]json.RawMessage, j job, to string) error {
	const leastContext = 2048 // for the longest prompt
	var kept struct {
		Context int               `json:"ctx"`
		Require []row.Requirement `json:"require"`
	}
	if err := json.Unmarshal(j.cell.Spec, &kept); err != nil {
		return err
	}
	for _, key := range workKeys {
		delete(keys, key)
	}
	if kept.Context < leastContext {
		delete(keys, "ctx")
	}
	own := runner.Spec{NoLadder: true, NoEnergy: true, Fidelity: true, Limit: f.Limit}
	if j.Role.scores() {
		own = runner.Spec{NoLadder: true, NoEnergy: true, FidelityTo: to, LeastFidelity: j.cell.LeastFidelity}
	}
	delete(keys, "require")
	own.Require = slices.DeleteFunc(kept.Require, func(r row.Requirement) bool { return r == row.RequireEnergy })
	data, err := json.Marshal(own)
	return cmp.Or(err, json.Unmarshal(data, &keys))
}

// referenceOf gives the bundle that a job is scored against, and waits while another process records it.
func (s *Sweep) referenceOf(ctx context.Context, in *inspector, j job) (string, error) {
	switch {
	case !j.Role.scores():
		return "", nil
	case j.reference == nil:
		return s.plan.Fidelity.Row, nil
	}
	lock, err := take(in.folder.lockOf(*j.reference))
	for errors.Is(err, files.ErrLocked) && in.recorded(ctx, *j.reference) == nil {
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-time.After(time.Second):
		}
		lock, err = take(in.folder.lockOf(*j.reference))
	}
	if err == nil {
		lock.Close()
	}
	found := in.recorded(ctx, *j.reference)
	switch {
	case found == nil:
		return "", fmt.Errorf("the reference, %s, is not recorded; run the sweep again, or name another with --fidelity-reference (in a file, fidelity_reference)", j.reference.Label)
	case found.Verdict == row.VerdictVoid:
		return "", fmt.Errorf("the reference is void; delete %s to redo it, or name another with --fidelity-reference (in a file, fidelity_reference)", found.Dir)
	}
	return found.Dir, nil
}

// recorded gives the reference's row once it is finished.
func (in *inspector) recorded(ctx context.Context, reference job) *attempts {
	if in.reference == nil {
		if found := in.look(ctx, reference, false); found.State == Finished {
			in.reference = &found
		}
	}
	return in.reference
}

// outdated says so if a row was scored against other tokens than the reference now has.
func (in *inspector) outdated(ctx context.Context, j job, r *row.Row) string {
	if j.reference == nil || r.Fidelity == nil {
		return ""
	}
	if now := in.recorded(ctx, *j.reference); now != nil {
		if f := now.checked.Row.Fidelity; f != nil && f.Recorded && f.Reference.SHA256 != r.Fidelity.Reference.SHA256 {
			return "it was scored against an earlier reference"
		}
	}
	return ""
}
