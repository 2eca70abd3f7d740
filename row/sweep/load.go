package sweep

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/specfile"
	"github.com/benchrow/benchrow/internal/textfile"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
	"github.com/benchrow/benchrow/row/runner"
)

// header holds the keys of a sweep's file, but for base, whose type depends on the arms.
type header struct {
	Spec              string          `json:"spec" spec:"path"`
	Repetitions       *int            `json:"repetitions"`
	Cooldown          time.Duration   `json:"cooldown"`
	Before            string          `json:"before"`
	After             string          `json:"after"`
	FidelityReference string          `json:"fidelity_reference"`
	Matrix            json.RawMessage `json:"matrix"`
	Variants          json.RawMessage `json:"variants"`
	Variables         json.RawMessage `json:"variables"`
	Compare           compare.Options `json:"compare"`
	Slurm             slurmOptions    `json:"slurm"`
}

// Load reads a sweep's TOML or JSON file, expands it, and checks the spec of
// every row. It also reads the plan that [Sweep.Commands] and [Sweep.Submit]
// name in their commands. A sweep has at most 10,000 rows.
func Load(path string, arms ...Arm) (*Sweep, error) {
	if filepath.Ext(path) == planExtension {
		return loadPlan(path)
	}
	return newLoader(path, arms).load(func(into any) (*specfile.Document, error) { return specfile.Load(path, into) })
}

func newLoader(path string, arms []Arm) *loader {
	return &loader{path: path, arms: arms, inputs: map[string]input{}, own: map[string]runner.OwnFiles{}, weights: map[string]weight{}}
}

// A source reads a sweep's keys into a struct.
type source func(into any) (*specfile.Document, error)

func (l *loader) load(read source) (*Sweep, error) {
	if err := l.readBase(read); err != nil {
		return nil, err
	}
	if err := l.checkHeader(); err != nil {
		return nil, err
	}
	if err := l.readAxes(); err != nil {
		return nil, err
	}
	cells, err := l.expand()
	if err != nil {
		return nil, err
	}
	fidelity, err := l.planFidelity(cells)
	if err != nil {
		return nil, err
	}
	for i := 0; fidelity != nil && i < len(cells); i++ {
		cells[i].Cost.Fidelity = runner.Spec{NoLadder: true, NoEnergy: true, Fidelity: true, Limit: fidelity.Limit}.Size(runner.OwnFiles{})
	}
	h, path := l.header, l.path
	return &Sweep{warnings: l.warnings, plan: plan{
		Name:    cmp.Or(slug(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), 100), "sweep"),
		WorkDir: l.doc.Dir, Repetitions: *h.Repetitions, Cooldown: h.Cooldown, Before: h.Before, After: h.After,
		Fidelity: fidelity, Compare: h.Compare, Slurm: h.Slurm, Cells: cells,
	}}, nil
}

type loader struct {
	path    string
	doc     *specfile.Document
	arms    []Arm
	header  header
	base    spec
	idBase  spec // the same over the first thresholds, so that no later default changes an id
	axes    []axis
	named   map[string]bool // the kinds
	inputs  map[string]input
	own     map[string]runner.OwnFiles // by what they are and how they are read
	weights map[string]weight

	warnings []row.Finding
}

func (l *loader) guessed(warning string) {
	if warning != "" {
		l.warnings = each.Once(l.warnings, row.NewFinding(row.CodeEncodingGuessed, row.Warning, "", warning))
	}
}

// A spec is a struct with runner.Spec's fields, followed by a table for each
// arm. Making the type gives every key the same strictness as in a spec file.
type spec struct{ reflect.Value }

func armField(i int) string { return fmt.Sprint("Arm", i) }

func fieldsOf[T any]() (fields []reflect.StructField) {
	for f := range reflect.TypeFor[T]().Fields() {
		fields = append(fields, reflect.StructField{Name: f.Name, Type: f.Type, Tag: f.Tag})
	}
	return fields
}

// project copies the fields of T out of a struct that starts with them.
func project[T any](from reflect.Value) (to T) {
	target := reflect.ValueOf(&to).Elem()
	for i := range target.NumField() {
		target.Field(i).Set(from.Field(i))
	}
	return to
}

// clone is shallow, which is enough: decoding replaces maps and slices by copies.
func (s spec) clone() spec {
	fresh := reflect.New(s.Type()).Elem()
	fresh.Set(s.Value)
	return spec{fresh}
}

func (s spec) pointer() any { return s.Addr().Interface() }

func (s spec) set(field string, value any) { s.FieldByName(field).Set(reflect.ValueOf(value)) }

// readBase lays the table base over the spec file, and that over the defaults.
func (l *loader) readBase(read source) (err error) {
	fields := fieldsOf[runner.Spec]()
	for i, arm := range l.arms {
		options := cmp.Or(reflect.TypeOf(arm.Options), reflect.TypeFor[struct{}]())
		if !safeName.MatchString(arm.Kind) || options.Kind() != reflect.Struct {
			return fmt.Errorf("the arm %q needs a plain name, and a struct for its options", arm.Kind)
		}
		fields = append(fields, reflect.StructField{Name: armField(i), Type: options, Tag: reflect.StructTag(fmt.Sprintf(`json:"%s,omitzero"`, arm.Kind))})
	}
	specType := reflect.StructOf(fields)
	file := reflect.New(reflect.StructOf(append(fieldsOf[header](), reflect.StructField{Name: "Base", Type: specType, Tag: `json:"base"`})))
	if l.doc, err = read(file.Interface()); err != nil {
		return err
	}
	l.guessed(l.doc.EncodingGuess)
	l.header = project[header](file.Elem())
	l.header.Repetitions = cmp.Or(l.header.Repetitions, new(1))

	if l.base, err = l.layBase(specType, row.DefaultThresholds()); err == nil {
		l.idBase, err = l.layBase(specType, row.FirstThresholds())
	}
	return err
}

func (l *loader) layBase(specType reflect.Type, defaults row.Thresholds) (spec, error) {
	s := spec{reflect.New(specType).Elem()}
	s.set("Thresholds", defaults)
	s.set("DigestCache", true)
	if l.header.Spec != "" {
		doc, err := specfile.Load(l.header.Spec, s.pointer())
		if err != nil {
			return s, err
		}
		l.guessed(doc.EncodingGuess)
		// The file may also serve for a row of its own.
		s.set("ID", "")
		s.set("Out", "")
	}
	if base := l.part("base"); base != nil {
		return s, l.doc.Decode(base, s.pointer())
	}
	return s, nil
}

// part returns a value at the top of the file, or nil.
func (l *loader) part(key string) *jsontree.Value {
	if v := l.doc.Root.Get(key); v != nil && v.Kind != jsontree.Null {
		return v
	}
	return nil
}

func (l *loader) errorAt(v *jsontree.Value, format string, args ...any) error {
	return textfile.In(l.path, textfile.Errorf(cmp.Or(v, &jsontree.Value{}).Line, format, args...))
}

func (l *loader) checkHeader() error {
	h := l.header
	var problems []error
	reject := func(wrong bool, key, format string, args ...any) {
		if wrong {
			problems = append(problems, l.errorAt(l.part(key), format, args...))
		}
	}
	reject(*h.Repetitions < 1 || *h.Repetitions > maxRows, "repetitions", "repetitions is %d; it must be from 1 to %d", *h.Repetitions, maxRows)
	reject(h.Cooldown < 0, "cooldown", "the cooldown cannot be negative")
	reject(strings.Contains(h.Before, "\x00"), "before", "the before-command has a zero byte in it")
	reject(strings.Contains(h.After, "\x00"), "after", "the after-command has a zero byte in it")
	variables := l.part("variables")
	reject(variables != nil && len(variables.Items) > 0 && strings.TrimSpace(h.Before) == "", "variables",
		"variables only reach the before-command, and there is none; add before, or put the engine's variables under matrix.env")
	reject(len(h.Compare.By) > 0, "compare", "a sweep pools the repetitions of each configuration; leave out by, and use `benchrow compare --by` afterwards")
	err := h.Compare.Check()
	reject(err != nil, "compare", "%v", err)
	err = checkSlurmArguments(h.Slurm.Options)
	reject(err != nil, "slurm", "%v", err)
	return errors.Join(problems...)
}
