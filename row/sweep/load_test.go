package sweep

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/row/runner"
)

type fakeOptions struct {
	Config string  `json:"config,omitempty" spec:"path"`
	Rate   float64 `json:"rate,omitempty"`
	// Act is what the fake arm does in place of a sound row: see TestFakeArm.
	Act string `json:"act,omitempty"`
}

type fakeSpec struct {
	runner.Spec
	Fake fakeOptions `json:"fake"`
}

func arms(program string) []Arm {
	return []Arm{
		{Kind: "fake", Program: program, Options: fakeOptions{}, VariablePrefixes: "FAKE_"},
		{Kind: "other", Program: program, VariablePrefixes: "OTHER_"},
	}
}

func write(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, dir, text string) *Sweep {
	t.Helper()
	s, err := Load(write(t, filepath.Join(dir, "night.toml"), text), arms(filepath.Join(dir, "arm"))...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func idsOf(s *Sweep) (ids []string) {
	for _, j := range s.jobs() {
		ids = append(ids, j.ID)
	}
	return ids
}

func TestExpansion(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "specs", "m.gguf"), "")
	write(t, filepath.Join(dir, "specs", "base.toml"), "id = 'mine'\nout = 'x'\nmodel = 'm.gguf'\nthreads = 2\nthink = true\nenv = {A = 1}")
	s := load(t, dir, `spec = "specs/base.toml"
repetitions = 2
base.threads = 3
[variants.quiet]
think = false
env.B = 2
thresholds.template_tokens = 7
[matrix]
kind = ["fake", "other"]
fake.rate = [1, 2]
depths = [512]
`)
	var order []string
	for _, j := range s.jobs() {
		order = append(order, fmt.Sprint(j.Repetition, " ", j.Label))
	}
	if diff := cmp.Diff([]string{
		"1 quiet fake fake.rate=1 depths=512", "1 quiet fake fake.rate=2 depths=512", "1 quiet other depths=512",
		"2 quiet other depths=512", "2 quiet fake fake.rate=2 depths=512", "2 quiet fake fake.rate=1 depths=512",
	}, order); diff != "" {
		t.Error(diff)
	}
	var got fakeSpec
	if err := json.Unmarshal(s.plan.Cells[1].Spec, &got); err != nil {
		t.Fatal(err)
	}
	if got.Model != filepath.Join(dir, "specs", "m.gguf") || got.Threads != 3 || got.Think || !got.DigestCache || got.Fake.Rate != 2 ||
		got.Env["A"]+got.Env["B"] != "12" || !slices.Equal(got.Depths, []int{512}) || got.Thresholds.TemplateTokens != 7 || got.Thresholds.WholeShare == 0 {
		t.Errorf("%s", s.plan.Cells[1].Spec)
	}
	if other := string(s.plan.Cells[2].Spec); strings.Contains(other, `"fake"`) {
		t.Errorf("another arm's table reached %s", other)
	}
}

func TestIDs(t *testing.T) {
	const task = "question,A,B,answer\nWhich?,one,two,A\n"
	const base = "[base]\nkind = 'fake'\ntasks = ['t.csv']\nfake.config = 'c.json'\n"
	ids := func(text, task, config string) []string {
		dir := t.TempDir()
		write(t, filepath.Join(dir, "t.csv"), task)
		write(t, filepath.Join(dir, "c.json"), config)
		return idsOf(load(t, dir, text))
	}
	id := ids(base+"threads = 4\nctx = 999", task, "{}")[0]
	for name, c := range map[string]struct {
		ids  []string
		same bool
	}{
		"in a matrix, in another folder": {ids(base+"[matrix]\nctx = [999, 888]\nthreads = [8, 4]", task, "{}"), true},
		"with more repetitions":          {ids("repetitions = 3\ncooldown = '9s'\n"+base+"ctx = 999\nthreads = 4", task, "{}"), true},
		"with a new key":                 {ids(base+"threads = 4\nctx = 999\napi_key = 'k'", task, "{}"), true},
		"an edited spec":                 {ids(base+"threads = 4\nctx = 999\nrepeats = 7", task, "{}"), false},
		"an edited task":                 {ids(base+"threads = 4\nctx = 999", task+"And?,x,y,B\n", "{}"), false},
		"an edited configuration":        {ids(base+"threads = 4\nctx = 999", task, "{ }"), false},
		"a before-command":               {ids("before = 'true'\n"+base+"threads = 4\nctx = 999", task, "{}"), false},
	} {
		if slices.Contains(c.ids, id) != c.same {
			t.Errorf("%s: %s, and %q", name, id, c.ids)
		}
	}
}

func TestLabelsAreDistinctAndHoldNoSecret(t *testing.T) {
	s, err := Load(write(t, filepath.Join(t.TempDir(), "s.json"), `{"base": {"kind": "fake"}, "matrix": {
		"model": ["/a/m.gguf", "/b/m.gguf"], "env.HF_TOKEN": ["hunter2", "hunter3"], "engine_args": [[], ["--api-key", "hunter4"], ["-H", "Authorization: Bearer hunter5"]], "env.DB_PASS": ["hunter6"]}}`), arms("arm")...)
	if err != nil {
		t.Fatal(err)
	}
	labels := map[string]bool{}
	for _, j := range s.jobs() {
		if labels[j.Label] = true; strings.Contains(j.Label+j.ID, "hunter") {
			t.Errorf("%+v", j.Row)
		}
	}
	if len(labels) != 12 {
		t.Errorf("%v", labels)
	}
}

func TestBadFiles(t *testing.T) {
	const base = "[base]\nkind = 'fake'\n"
	huge := base + "[matrix]\n"
	for i := range 70 {
		huge += fmt.Sprintf("env.V%d = [1, 2]\n", i)
	}
	for text, wants := range map[string][]string{
		"repetitons = 2":                                  {":1", `"repetitions"`},
		"model = 'm'":                                     {"[base]"},
		"repetitions = 0\n" + base:                        {":1", "from 1"},
		"cooldown = 30\n" + base:                          {`"90s"`},
		base + "[matrix]\n\nthreds = [1]":                 {":5", `"threads"`},
		base + "[matrix]\nfake.rat = [1]":                 {":4", `"rate"`},
		base + "[matrix]\nthreads = 4":                    {":4", "list"},
		base + "[matrix]\nthreads = []":                   {":4", "list"},
		base + "[matrix]\nthreads = [1, 1]":               {"twice"},
		base + "[matrix]\nthreads = [1,\n'x']":            {":5", "whole number"},
		base + "[matrix]\nrepeats = [1, 99999]":           {"repeats=99999", "must be from"},
		base + "[matrix]\nkind = ['fake', 'vllm']":        {`"vllm"`, "fake, other"},
		base + "[variants.a]\nmodek = 'm'":                {":4", `"model"`},
		base + "[[variants]]\nmodel = 'm'":                {"[variants.NAME]"},
		base + "[variants.a]\nctx = 1\n[matrix]\nctx=[2]": {":4", "keep one"},
		base + "out = 'x'":                                {"leave out"},
		base + "tasks = ['absent.csv']":                   {"absent.csv"},
		base + "[variables]\nx = [1]":                     {"before"},
		base + "[compare]\nmetric = 'joy'":                {"joy"},
		base + "[slurm]\noptions = ['--array=1']":         {"--array"},
		"[base]\nmodel = 'm'":                             {"kind is not set"},
		"":                                                {"the file is empty"},
		huge:                                              {"10000 rows"},
		"before = 'x'\n[variables]\n'a;b' = [1]":          {":3", "shell variable"},
		"before = 'x'\n[variables]\npower_limit = ['3W']": {"watts"},
	} {
		_, err := Load(write(t, filepath.Join(t.TempDir(), "s.toml"), text), arms("arm")...)
		for _, want := range wants {
			if err == nil || !strings.Contains(strings.ReplaceAll(err.Error(), " line ", ":"), want) {
				t.Errorf("%.80q: no %q in %v", text, want, err)
			}
		}
	}
}

func BenchmarkLoadTheLargest(b *testing.B) {
	text := "[base]\nkind = 'fake'\n[matrix]\n"
	for i := range 4 {
		text += fmt.Sprintf("env.V%d = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]\n", i)
	}
	path := write(b, filepath.Join(b.TempDir(), "s.toml"), text)
	for b.Loop() {
		if _, err := Load(path, arms("arm")...); err != nil {
			b.Fatal(err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("repetitions = 2\nbefore = 'x'\n[base]\nkind = 'fake'\n[variants.a]\nenv.A = 1\n[matrix]\ndepths = [512, [64, 128]]\nfake.rate = [1]\n[variables]\npower_limit = [3]")
	f.Add(`{"base": {"kind": "other", "model": "a/b.gguf"}, "matrix": {"env": [{"A": 1}, null], "guard.ready_s": [1]}, "variants": {"é": {}}}`)
	path := filepath.Join(f.TempDir(), "sweep")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Load(write(t, path, text), arms("arm")...)
		if err != nil {
			return
		}
		ids := idsOf(s)
		slices.Sort(ids)
		if len(ids) == 0 || len(ids) > maxRows || len(slices.Compact(slices.Clone(ids))) != len(ids) ||
			slices.ContainsFunc(ids, func(id string) bool { return !safeName.MatchString(id) || len(id) > 120 }) {
			t.Errorf("ids %q", ids)
		}
	})
}

func TestEachGuessedFileIsNamedOnce(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "row.toml"), "kind = 'fake' # caf\xe9")
	write(t, filepath.Join(dir, "p.jsonl"), "\"I\xfe\xfdk\"")
	write(t, filepath.Join(dir, "pl.csv"), "question,answer\nGdzie le\xbfy \xa3\xf3d\x9f?,yes")
	write(t, filepath.Join(dir, "clean.csv"), "question,answer\nGdzie leży Łódź?,yes")
	s := load(t, dir, "spec = 'row.toml' # caf\xe9\n[base]\nprompts = 'p.jsonl'\ntasks = ['pl.csv', 'clean.csv']\n[matrix]\nthreads = [1, 2]")
	var got []string
	for _, f := range s.Warnings() {
		got = append(got, string(f.Code)+" "+strings.Fields(f.Message)[0])
	}
	want := []string{"encoding-guessed night.toml", "encoding-guessed row.toml", "encoding-guessed p.jsonl", "encoding-guessed pl.csv"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestFieldsAreAnAxis(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "t.csv"), "story,question,answer\nIt fell.,Did it?,yes")
	const base = "base = {kind = 'fake', tasks = ['t.csv']}\n"
	if ids := idsOf(load(t, dir, base+"repetitions = 1\nmatrix.fields = ['passage=story', 'ignore=story']")); len(ids) != 2 {
		t.Errorf("rows %q", ids)
	}
	_, err := Load(write(t, filepath.Join(dir, "bad.toml"), base+"matrix.fields = ['passage=story', 'passage=tale']"), arms(filepath.Join(dir, "arm"))...)
	if err == nil || !strings.Contains(err.Error(), `"story" would not be asked`) {
		t.Errorf("the file is not read again for other fields: %v", err)
	}
}
