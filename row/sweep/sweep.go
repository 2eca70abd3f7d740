package sweep

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/textfile"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

// The limits of a sweep, beside those of a spec file.
const (
	maxRows      = 10_000
	maxSpecBytes = 16 << 20 // of all expanded specs together
	maxPlanBytes = 32 << 20
)

// Arm tells a sweep how to run one kind of row.
type Arm struct {
	// Kind is the kind of its rows, and the name of its own table in a spec.
	Kind string
	// Program runs one row, given --spec FILE, and --meter=URL for meters that no file may
	// hold. A bare name is looked for beside the running executable, and then on PATH.
	Program string
	// Options is a struct with the keys of its table, or nil if it has none.
	Options any
	// Records is true if it is the one to record a fidelity reference, of configurations that are equally exact.
	Records bool
	// VariablePrefixes open the names of its engine's own variables, with spaces between, as in "VLLM_ MLX_". In a sweep
	// that has rows of this kind, an axis of such a variable does not reach those of other kinds.
	VariablePrefixes string // not a slice, so that an Arm stays comparable
}

// Sweep is an expanded and checked sweep file.
type Sweep struct {
	plan     plan
	warnings []row.Finding
}

// Warnings returns what [Load] found doubtful in the files that it read.
func (s *Sweep) Warnings() []row.Finding { return s.warnings }

// Row is one row of a sweep.
type Row struct {
	// ID follows from the row's own spec, variables and repetition, and from no other row.
	ID string `json:"id"`
	// Label names the configuration; its repetitions share it.
	Label string `json:"label"`
	// Kind names the arm.
	Kind string `json:"kind"`
	// Repetition counts from 1.
	Repetition int `json:"repetition"`
	// Role is set in a row of fidelity, which times nothing.
	Role Role `json:"role,omitempty"`
}

// plan is all that running needs. Jobs that wait in a queue read a saved copy,
// so that an edit to the sweep's file does not reach them.
type plan struct {
	Name        string          `json:"name"`
	WorkDir     string          `json:"work_dir"`
	Repetitions int             `json:"repetitions"`
	Cooldown    time.Duration   `json:"cooldown_ns"`
	Before      string          `json:"before"`
	After       string          `json:"after,omitempty"`
	Fidelity    *fidelityPlan   `json:"fidelity,omitempty"`
	Compare     compare.Options `json:"compare"`
	Slurm       slurmOptions    `json:"slurm"`
	Cells       []cell          `json:"cells"`
}

// A cell is one configuration of the matrix.
type cell struct {
	Key       string            `json:"key"` // the id without the repetition
	Label     string            `json:"label"`
	Kind      string            `json:"kind"`
	Program   string            `json:"program"`
	Variables map[string]string `json:"variables"`
	Files     []string          `json:"files"` // that only the machine which runs it needs to have
	Cards     int               `json:"cards"`
	Spec      json.RawMessage   `json:"spec"`
	Cost      cost              `json:"cost"`

	LeastFidelity float64 `json:"least_fidelity,omitempty"`
	Unscored      bool    `json:"unscored,omitempty"` // its model is of another family than the reference's

	runs     string   // the same for cells that differ only in what does not reach their rows
	unstored []string // the spec's meters, if one is a command with arguments, any of which may be a secret

	// For choosing the reference.
	model, kvType        string
	records, limitUnused bool
	fidelity             fidelityKeys
}

// A job is one row of a cell.
type job struct {
	Row
	cell      *cell
	reference *job // that it is scored against
}

// jobs lists the rows in running order: the reference, the timed launches, and the scores. Every
// second round of launches runs backwards, so that a machine that drifts favours no configuration.
func (s *Sweep) jobs() (jobs []job) {
	if reference, ok := s.referenceJob(); ok {
		jobs = append(jobs, reference)
	}
	for n := 1; n <= s.plan.Repetitions; n++ {
		round := len(jobs)
		for i := range s.plan.Cells {
			c := &s.plan.Cells[i]
			jobs = append(jobs, job{Row: Row{ID: fmt.Sprintf("%s-r%d", c.Key, n), Label: c.Label, Kind: c.Kind, Repetition: n}, cell: c})
		}
		if n%2 == 0 {
			slices.Reverse(jobs[round:])
		}
	}
	return append(jobs, s.scoreJobs()...)
}

// A folder is where a sweep keeps everything.
type folder string

func (f folder) path(parts ...string) string {
	return filepath.Join(append([]string{string(f)}, parts...)...)
}

func (f folder) log(id string) string { return f.path("logs", id+".log") }

// locate gives the sweep's folder, which must lie outside all bundles.
func locate(dir string) (folder, error) {
	abs, err := filepath.Abs(dir)
	return folder(abs), cmp.Or(err, row.OutsideBundles(abs))
}

// create makes the folder. Specs may hold secrets, and logs may show them.
func create(dir string) (folder, error) {
	f, err := locate(dir)
	if err == nil {
		err = cmp.Or(os.MkdirAll(f.path("rows"), 0o777), os.MkdirAll(f.path("specs"), 0o700), os.MkdirAll(f.path("logs"), 0o700))
	}
	if err != nil {
		return "", fmt.Errorf("cannot make the sweep's folder: %w", err)
	}
	return f, nil
}

const planExtension = ".plan"

// save writes the plan under a name that follows from its content.
func (s *Sweep) save(f folder) (string, error) {
	data, err := json.Marshal(s.plan)
	if err != nil {
		return "", err
	}
	path := f.path("specs", s.plan.Name+"-"+identity.Sum(data).Short()+planExtension)
	return path, files.Write(path, data, 0o600)
}

var safeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

func loadPlan(path string) (*Sweep, error) {
	data, err := textfile.ReadBytes(path, maxPlanBytes)
	if err != nil {
		return nil, err
	}
	s := new(Sweep)
	name := filepath.Base(path)
	suffix := "-" + identity.Sum(data).Short() + planExtension
	sound := len(name) > len(suffix) && name[len(name)-len(suffix):] == suffix && json.Unmarshal(data, &s.plan) == nil &&
		safeName.MatchString(s.plan.Name) && s.plan.Repetitions <= maxRows && len(s.plan.Cells)*s.plan.Repetitions <= maxRows
	for _, c := range s.plan.Cells {
		sound = sound && safeName.MatchString(c.Key)
	}
	if f := s.plan.Fidelity; f != nil {
		sound = sound && f.Cell >= 0 && f.Cell < len(s.plan.Cells) && safeName.MatchString(f.Digest)
	}
	if !sound {
		return nil, fmt.Errorf("%s is not a plan as a sweep saved it; edit the sweep's own file, and print or submit it again", path)
	}
	return s, nil
}
