package projecttest

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/arms"
	"github.com/benchrow/benchrow/internal/specfile"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
)

const guidesDir = "docs/guides/"

// pages returns the manual's pages, by their paths from the root.
func pages(t *testing.T) map[string]string {
	all := map[string]string{}
	for _, pattern := range []string{"README.md", "docs/*.md", guidesDir + "*.md"} {
		names, _ := fs.Glob(os.DirFS(testenv.Root()), pattern)
		for _, name := range names {
			all[name] = read(t, testenv.Root(), name)
		}
	}
	return all
}

// blocks returns a page's code blocks of one language, but not those inside a list.
func blocks(page, language string) (found []string) {
	for _, m := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(page, -1) {
		found = append(found, m[1])
	}
	return found
}

func TestLinksLeadSomewhere(t *testing.T) {
	all := pages(t)
	for name, page := range all {
		if name != "README.md" && !strings.Contains(all["README.md"], "("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
		for _, m := range regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`).FindAllStringSubmatch(page, -1) {
			target := name
			if m[1] != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(name), m[1]))
			}
			if _, err := os.Stat(filepath.Join(testenv.Root(), target)); err != nil {
				t.Errorf("%s links to %s: %v", name, m[1], err)
			}
			headings := strings.NewReplacer("# ", "#", " ", "-", "'", "", ",", "").Replace(strings.ToLower(all[target]))
			if m[2] != "" && !strings.Contains(headings, m[2]+"\n") {
				t.Errorf("%s links to %s%s, which is no heading", name, m[1], m[2])
			}
		}
	}
}

func TestTheManualIsShort(t *testing.T) {
	const most = 24500
	words := 0
	for _, page := range pages(t) {
		words += len(strings.Fields(page))
	}
	if words > most {
		t.Errorf("the manual has %d words, and may have %d; details belong in the packages' docs", words, most)
	}
}

func TestEveryFindingHasOneEntry(t *testing.T) {
	page := pages(t)["docs/findings.md"]
	source := read(t, testenv.Root(), "row", "code.go") + read(t, testenv.Root(), "strata", "inspect.go") + read(t, testenv.Root(), "openai", "trial.go")
	codes := regexp.MustCompile(`Code = "([a-z-]+)"`).FindAllStringSubmatch(source, -1)
	for _, m := range codes {
		if n := strings.Count(page, "\n| `"+m[1]+"` |"); n != 1 {
			t.Errorf("%s has %d entries", m[1], n)
		}
	}
	if entries := strings.Count(page, "\n| `"); entries != len(codes) {
		t.Errorf("%d entries for %d codes", entries, len(codes))
	}
}

func TestEveryKeyIsExplained(t *testing.T) {
	all := pages(t)
	for page, v := range map[string]any{
		"docs/spec.md": runner.Spec{}, "docs/method.md": row.Thresholds{}, "docs/guard.md": row.Guard{}, "docs/energy.md": row.Thresholds{}.Energy,
	} {
		for field := range reflect.TypeOf(v).Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if key != "-" && !strings.Contains(all[page], "`"+key+"`") && !strings.Contains(all[page], "`["+key+"]`") {
				t.Errorf("%s does not explain %s", page, key)
			}
		}
	}
}

func TestSpecsAndTasksInTheManualLoad(t *testing.T) {
	for name, page := range pages(t) {
		if name == "docs/sweeps.md" || strings.HasPrefix(name, guidesDir) {
			continue // their files are run
		}
		for _, text := range blocks(page, "toml") {
			var spec arms.File
			path := filepath.Join(t.TempDir(), "spec.toml")
			if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
			_, err := specfile.Load(path, &spec)
			if err == nil {
				err = spec.Check()
			}
			if err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}

	var tasks []*workload.Task
	for language, file := range map[string]string{"csv": "task.csv", "json": "task.jsonl"} {
		path := filepath.Join(t.TempDir(), file)
		if err := os.WriteFile(path, []byte(blocks(pages(t)["docs/inputs.md"], language)[0]), 0o644); err != nil {
			t.Fatal(err)
		}
		task, err := workload.ReadTask(path)
		if err != nil {
			t.Fatal(err)
		}
		tasks = append(tasks, task)
	}
	if tasks[0].ItemsDigest() != tasks[1].ItemsDigest() {
		t.Error("the two spellings of the task in docs/inputs.md differ")
	}
}
