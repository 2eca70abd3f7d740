package sweep

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/specfile"
	"github.com/benchrow/benchrow/internal/textfile"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/runner"
)

// expand makes a cell of each combination of choices, the last axis varying fastest.
func (l *loader) expand() ([]cell, error) {
	const mostProblems = 10
	l.named = l.kinds()
	total := 1
	for _, a := range l.axes {
		total *= len(a.choices)
	}
	var cells []cell
	var problems []error
	said, keys, labels := map[string]bool{}, map[string]int{}, map[string]int{} // keys has each cell's number, from 1
	size := 0
	for n := 0; n < total && len(problems) < mostProblems; n++ {
		choices := make([]choice, len(l.axes))
		for i, rest := len(l.axes)-1, n; i >= 0; i-- {
			options := l.axes[i].choices
			choices[i], rest = options[rest%len(options)], rest/len(options)
		}
		c, err := l.cell(choices)
		if size += len(c.Spec) + len(l.header.Before); size > maxSpecBytes {
			return nil, l.errorAt(nil, "the expanded specs are larger than the limit of %d MiB; split the sweep", maxSpecBytes>>20)
		}
		for _, value := range c.Variables {
			size += len(value)
		}
		switch {
		case err != nil && !said[err.Error()]:
			said[err.Error()] = true
			for line := range strings.Lines(err.Error()) {
				problems = append(problems, l.errorAt(nil, "%s: %s", cmp.Or(c.Label, "the spec"), strings.TrimSpace(line)))
			}
		case err != nil:
		case keys[c.runs] == 0:
			labels[c.Label]++
			cells = append(cells, c)
			keys[c.runs] = len(cells)
		default: // an axis of another arm's table or variables changes nothing
			if same := cells[keys[c.runs]-1]; same.fidelity != c.fidelity || same.LeastFidelity != c.LeastFidelity {
				return nil, l.errorAt(nil, "%s", oneReference)
			}
		}
	}
	for i, c := range cells {
		if labels[c.Label] > 1 {
			cells[i].Label += " #" + c.Key[len(c.Key)-digestLetters:]
		}
	}
	return cells, errors.Join(problems...)
}

const digestLetters = 10

// cell returns at least a label and a spec, unless the keys cannot be decoded.
func (l *loader) cell(choices []choice) (cell, error) {
	c := cell{Variables: map[string]string{}}
	s, forID := l.base.clone(), l.idBase.clone()
	variant := ""
	for _, ch := range choices {
		variant = cmp.Or(variant, ch.variant)
		if ch.keys == nil {
			c.Variables[ch.variable] = ch.value
		} else if err := cmp.Or(l.doc.Decode(ch.keys, s.pointer()), l.doc.Decode(ch.keys, forID.pointer())); err != nil {
			return c, err
		}
	}
	c.fidelity, c.LeastFidelity, c.limitUnused = takeFidelity(s)
	shared := project[runner.Spec](s.Value)
	c.Kind, c.Cards, c.model, c.kvType = shared.Kind, len(shared.Cards), shared.Model, strings.ToLower(string(shared.KVType))
	var kinds, armFiles []string
	for i, arm := range l.arms {
		if kinds = append(kinds, arm.Kind); arm.Kind == c.Kind {
			c.Program, c.records, armFiles = arm.Program, arm.Records, pathsIn(s.FieldByName(armField(i)))
		} else {
			s.FieldByName(armField(i)).SetZero()
		}
	}
	words, allEnv := []string{shared.Label}, shared.Env
	for i, ch := range choices {
		if table := l.axes[i].table; table != "label" && (table == c.Kind || !slices.Contains(kinds, table)) {
			words = append(words, l.withoutForeign(ch, c.Kind, &shared.Env))
		}
	}
	c.Label = cmp.Or(strings.TrimSpace(strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " ")), c.Kind)
	s.set("Env", shared.Env)

	// Defaults stay out of the file.
	if shared.Thresholds == row.DefaultThresholds() {
		s.set("Thresholds", row.Thresholds{})
	}
	var err error
	if c.Spec, err = json.Marshal(s.pointer()); err != nil {
		return c, err
	}
	if err := errors.Join(checkKind(c.Kind, kinds), shared.Check()); err != nil {
		return c, err
	}
	for _, url := range shared.Meter {
		if shown, secrets := machine.HideURL(url); len(secrets) > 0 {
			return c, errors.New("a meter's URL holds a secret, which a sweep would pass on in a command line; leave it out, and set BENCHROW_METER_PASSWORD or HASS_TOKEN, or keep a command in a script")
		} else if shown != url {
			c.unstored = shared.Meter
		}
	}
	if shared.ID != "" || shared.Out != "" {
		return c, errors.New("a sweep gives each row its id and its folder; leave out id and out")
	}
	for _, path := range []string{shared.Model, shared.Engine, shared.Source} {
		if shared.URL == "" && (filepath.IsAbs(path) || strings.HasPrefix(path, ".") || strings.HasSuffix(path, ".gguf") && !strings.Contains(path, ":")) {
			c.Files = append(c.Files, path)
		}
	}
	c.Files = append(c.Files, armFiles...)
	own, err := l.ownFiles(&shared)
	if err != nil {
		return c, err
	}
	inputs, err := l.readInputs(&shared, own, armFiles)
	if err != nil {
		return c, err
	}
	if c.Cost = (cost{Timed: shared.Size(own), Bytes: l.weigh(shared.Model).perToken}); shared.Demo {
		c.Cost.Bytes = 1
	}

	// The id holds the thresholds that the sweep sets, over those of the first release, or none.
	thresholds := project[runner.Spec](forID.Value).Thresholds
	if thresholds == row.FirstThresholds() {
		thresholds = row.Thresholds{}
	}
	s.set("Thresholds", thresholds)
	// A new key for the same server is the same row, and so is a moved folder.
	s.set("APIKey", "")
	parts := []any{s.pointer(), variant, l.header.Before, c.Variables, inputs}
	runs, err := json.Marshal(parts)
	// The id also holds the first values of other engines' variables, as it did when they made rows of their own.
	s.set("Env", allEnv)
	identifying, idErr := json.Marshal(parts)
	if err = cmp.Or(err, idErr); err != nil {
		return c, err
	}
	c.runs = identity.Sum(runs).String()
	here, _ := json.Marshal(l.doc.Dir + string(filepath.Separator)) // a string always marshals
	identifying = bytes.ReplaceAll(identifying, here[:len(here)-1], []byte(`"./`))
	c.Key = c.Kind
	if name := cmp.Or(slug(variant, 32), slug(strings.TrimSuffix(filepath.Base(shared.Model), ".gguf"), 32)); name != "" && name != c.Kind {
		c.Key += "-" + name
	}
	c.Key += "-" + identity.Sum(identifying).String()[:digestLetters]
	return c, nil
}

func checkKind(kind string, kinds []string) error {
	switch {
	case kind == "":
		return fmt.Errorf("kind is not set; give it in base, the matrix or a variant, as one of %s", strings.Join(kinds, ", "))
	case !slices.Contains(kinds, kind):
		return fmt.Errorf("there is no kind %s; choose among %s", textfile.Quote(kind), strings.Join(kinds, ", "))
	}
	return nil
}

var unsafeRun = regexp.MustCompile(`[^A-Za-z0-9._]+`)

// slug makes text fit for a file's name.
func slug(text string, most int) string {
	text = strings.Trim(unsafeRun.ReplaceAllString(text, "-"), "-._")
	return strings.Trim(text[:min(len(text), most)], "-._")
}

// An input is a file that says what is asked or expected.
type input struct {
	digest identity.Digest
	err    error
}

func checkRereadable(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return fmt.Errorf("%s cannot be read once for each row; save it as a file", path)
	}
	return nil
}

// ownFiles reads a spec's prompt file and tasks.
func (l *loader) ownFiles(s *runner.Spec) (own runner.OwnFiles, err error) {
	paths := append([]string{s.Prompts}, s.Tasks...)
	key := fmt.Sprintf("%q %q %d", paths, s.Fields, s.Limit)
	if known, ok := l.own[key]; ok {
		return known, nil
	}
	if err := errors.Join(each.Map(paths, checkRereadable)...); err != nil {
		return own, err
	}
	if own, err = s.ReadOwnFiles(); err == nil {
		l.own[key] = own
	}
	return own, err
}

// readInputs checks a spec's inputs, and returns their digests: a row of an edited task is another row.
func (l *loader) readInputs(s *runner.Spec, own runner.OwnFiles, armFiles []string) (digests []identity.Digest, err error) {
	read := func(role, path string, digest func() (identity.Digest, error)) {
		if path == "" || err != nil {
			return
		}
		in, known := l.inputs[role+path]
		if !known {
			if in.err = checkRereadable(path); in.err == nil {
				in.digest, in.err = digest()
			}
			l.inputs[role+path] = in
		}
		digests, err = append(digests, in.digest), in.err
	}
	if file := own.Prompts; file != nil {
		l.guessed(file.EncodingGuess)
		digests = append(digests, file.SHA256)
	}
	for _, task := range own.Tasks {
		l.guessed(task.EncodingGuess)
		digests = append(digests, task.SHA256)
	}
	read("reference", s.Reference, func() (identity.Digest, error) {
		reference, salt, err := row.ReadReference(s.Reference)
		return identity.Sum(fmt.Append(nil, reference.Prompts, salt)), err
	})
	read("sums", s.Sums, func() (identity.Digest, error) {
		data, err := textfile.ReadBytes(s.Sums, 32<<20)
		return identity.Sum(data), err
	})
	for _, path := range armFiles {
		read("arm", path, func() (identity.Digest, error) {
			// A folder, or a file that only the nodes have, is known by its path alone.
			data, _ := textfile.ReadBytes(path, specfile.MaxBytes)
			return identity.Sum(data), nil
		})
	}
	return digests, err
}

// pathsIn lists the files and folders that an arm's options name, such as its engine's configuration.
func pathsIn(options reflect.Value) (paths []string) {
	for field, value := range options.Fields() {
		if field.Tag.Get("spec") == "path" && value.Kind() == reflect.String && value.String() != "" {
			paths = append(paths, value.String())
		}
	}
	return paths
}
