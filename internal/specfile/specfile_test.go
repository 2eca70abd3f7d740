package specfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

type Common struct {
	Label   string `json:"label"`
	Repeats int    `json:"repeats,omitempty"`
}

type guard struct {
	Ready   time.Duration `json:"ready"`
	MaxTemp *float64      `json:"max_temp_c"`
	Floor   uint8         `json:"floor_gib"`
}

type pin struct {
	Path string `json:"path" spec:"path"`
}

type spec struct {
	Common
	Model  string            `json:"model" spec:"path-if-exists"`
	Tasks  []string          `json:"tasks" spec:"path"`
	Depths []int             `json:"depths"`
	Think  bool              `json:"think"`
	Host   netip.Addr        `json:"host"`
	Env    map[string]string `json:"env"`
	Guard  guard             `json:"guard"`
	Pins   []pin             `json:"pins"`
	Extra  json.RawMessage   `json:"extra"`
	Secret string            `json:"-"`
}

const cleanTOML = `# A spec.
label = "café"
depths = [4_096, 0x10]
think = true
host = "127.0.0.1"
extra = {a = [1, +2.5, "x"], when = 2026-01-02}
env.FLASH = 1

[guard]
max_temp_c = 83

[[pins]]
[[pins]]
`

const cleanJSON = `{"$schema": "x", "label": "café", "depths": [4096.0, 16], "think": true, // why not
 "host": "127.0.0.1", "repeats": null, "extra": {"a": [1, 2.5, "x"], "when": "2026-01-02"},
 "env": {"FLASH": "1"}, "guard": {"max_temp_c": 83}, "pins": [{}, {},]}`

func decode(t *testing.T, name string, data []byte, into any) error {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
	_, err := Load(path, into)
	return err
}

func TestEverySpellingGivesTheSameSpecOverItsDefaults(t *testing.T) {
	want := spec{
		Common: Common{"café", 6}, Depths: []int{4096, 16}, Think: true, Host: netip.MustParseAddr("127.0.0.1"),
		Env: map[string]string{"KEEP": "x", "FLASH": "1"}, Guard: guard{Ready: time.Minute, MaxTemp: new(83.0)},
		Pins: []pin{{}, {}}, Extra: json.RawMessage(`{"a":[1,2.5,"x"],"when":"2026-01-02"}`),
	}
	for name, text := range map[string]string{
		"a.toml": cleanTOML, "a.json": cleanJSON, "toml": cleanTOML, "json": cleanJSON,
		"windows.TOML": "\ufeff" + strings.ReplaceAll(cleanTOML, "\n", "\r\n"),
		"ansi.toml":    strings.ReplaceAll(cleanTOML, "é", "\xe9"),
	} {
		defaults := spec{Common: Common{Repeats: 6}, Depths: []int{1, 2, 3}, Env: map[string]string{"KEEP": "x"}, Guard: guard{Ready: time.Minute, MaxTemp: new(90.0)}}
		got := defaults
		if err := decode(t, name, []byte(text), &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b netip.Addr) bool { return a == b })); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		if len(defaults.Env) != 1 || defaults.Depths[0] != 1 || *defaults.Guard.MaxTemp != 90 {
			t.Errorf("%s changed the shared defaults: %+v", name, defaults)
		}
	}
}

func TestErrorsNameLineAndCure(t *testing.T) {
	var manyKeys strings.Builder
	for i := range jsontree.MaxKeys + 1 {
		fmt.Fprintf(&manyKeys, "k%d = 1\n", i)
	}
	for _, c := range []struct{ text, want string }{
		{"\nrepeets = 3", `spec: line 2: unknown key "repeets"; did you mean "repeats"?`},
		{"{\n\n\"lable\": \"x\"}", `line 3: unknown key "lable"; did you mean "label"?`},
		{"Think = true", `case-sensitive: did you mean "think"?`},
		{"max_temp_c = 3", `it belongs in the table [guard]`},
		{"max-temp = 3", `did you mean "max_temp_c", which belongs in the table [guard]?`},
		{"[guard]\nrepeats = 3", `line 2: unknown key "repeats" in "guard"; it belongs at the top level`},
		{"[guard]\nzzzzz = 3", `the keys here are floor_gib, max_temp_c, ready`},
		{"Secret = 'x'", `unknown key "Secret"`},
		{"[[pins]]\n[[pins]]\npth = 'x'", `line 3: unknown key "pth" in "pins[1]"; did you mean "path"?`},
		{"repeats = '3'", `"repeats" must be a whole number with no quotes, not the text "3"`},
		{"repeats = 2.5", `must be a whole number, not the number 2.5`},
		{"depths = 4096", `must be a list in brackets`},
		{"depths = [\n1,\n'x']", `line 3: "depths[1]" must be a whole number`},
		{`{"depths": [null]}`, `"depths[0]" must be a value`},
		{"[pins]", `[[pins]]`},
		{"think = 'yes'", `must be true or false`},
		{"guard.ready = 90", `such as "90s"`},
		{"guard.floor_gib = -1", `must be 0 or more`},
		{"guard.floor_gib = 256", `fits in 8 bits`},
		{"guard.max_temp_c = nan", `not a finite number`},
		{"host = 'nowhere'", `"host" cannot be the text "nowhere"`},
		{"think = true\nthink = false", `line 2: duplicate key "think", first set on line 1`},
		{"{\"think\": true,\n\"think\": false}", `line 2: duplicate key "think", first set on line 1`},
		{"guard.ready = '1s'\n[guard]", `line 2: duplicate table "guard", first opened on line 1`},
		{"guard = {}\nguard.ready = '1s'", `line 2: duplicate key "guard"`},
		{"repeats = 010", `"repeats = 010" is not valid TOML`},
		{"depths = [1,\n", `is not valid TOML`},
		{"[guard]\n[guard]", `line 2: duplicate table "guard"`},
		{"\nmodel = qwen3:8b", `line 2: "model = qwen3:8b" is not valid TOML`},
		{"model = qwen3:8b", `put text in quotes`},
		{`model = "C:\models"`, `single quotes`},
		{"think = True", `lower case`},
		{"label = “x”", `straight quotes`},
		{"model: x", `write key = value`},
		{" \n", `the file is empty`},
		{"{}\n{}", `line 2: more follows`},
		{"extra = " + strings.Repeat("[", 100) + strings.Repeat("]", 100), `limit of 64 levels`},
		{strings.Repeat("a.", 100_000) + "a = 1", `limit of 64 levels`},
		{`{"` + strings.ReplaceAll(manyKeys.String(), " = 1\n", `": 1, "`) + `z": 1}`, `limit of 1000 keys`},
		{manyKeys.String(), `limit of 1000 keys`},
		{"depths = [" + strings.Repeat("1,", MaxItems+1) + "]", `limit of 10000 items`},
		{strings.Repeat("#", MaxBytes+1), `limit of 1 MiB`},
	} {
		if err := decode(t, "spec", []byte(c.text), &spec{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s:\n got %v\nwant %s", textfile.Quote(c.text), err, c.want)
		}
	}
}

func TestPathsStartAtTheSpec(t *testing.T) {
	dir, home := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	path := filepath.Join(dir, "row.toml")
	if err := os.Mkdir(filepath.Join(dir, "qwen3"), 0o755); err != nil {
		t.Fatal(err)
	}
	for model, wantModel := range map[string]string{"qwen3:8b": "qwen3:8b", "qwen3": "qwen3", "row.toml": path, "~/m.gguf": filepath.Join(home, "m.gguf")} {
		text := fmt.Sprintf("model = '%s'\ntasks = ['a/t.csv', '~/t.csv', '%s']\npins = [{path = 'p'}]", model, home)
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		var got spec
		if _, err := Load(path, &got); err != nil {
			t.Fatal(err)
		}
		want := []string{wantModel, filepath.Join(dir, "p"), filepath.Join(dir, "a", "t.csv"), filepath.Join(home, "t.csv"), home}
		if diff := cmp.Diff(want, append([]string{got.Model, got.Pins[0].Path}, got.Tasks...)); diff != "" {
			t.Error(diff)
		}
	}
	preset := spec{Tasks: []string{"from-a-flag.csv"}}
	if err := decode(t, "row.toml", []byte("think = true"), &preset); err != nil || preset.Tasks[0] != "from-a-flag.csv" {
		t.Errorf("a path that the file does not set became %q (%v)", preset.Tasks, err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{cleanTOML, cleanJSON, "a = [{b.c = 1}]\n[a.d]", "[[a]]\n[a.b]\n[[a.b.c]]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got spec
		err := decode(t, "spec", data, &got)
		if _, ok := errors.AsType[*textfile.Error](err); err != nil && (!ok || strings.Contains(err.Error(), "\x1b")) {
			t.Fatalf("unfit for a user: %q", err)
		}
		if err == nil && got.Extra != nil && !json.Valid(got.Extra) {
			t.Fatalf("raw value %q is not JSON", got.Extra)
		}
	})
}
