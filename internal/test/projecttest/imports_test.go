package projecttest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
)

const module = "github.com/benchrow/benchrow/"

type pkg struct {
	name, goName  string
	cgo, comment  bool
	imports, deps []string // ours, by short name; deps includes what is reached through others
	nvml          bool     // it reaches go-nvml
}

func packages(t *testing.T) []pkg {
	t.Helper()
	list := exec.Command("go", "list", "-f", `{{.ImportPath}}|{{.Name}}|{{len .CgoFiles}}|{{len .Doc}}|{{join .Imports " "}}|{{join .Deps " "}}`, "./...")
	list.Dir, list.Env = testenv.Root(), append(os.Environ(), "CGO_ENABLED=1", "GOOS=linux")
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	ours := func(paths string) (names []string) {
		for _, path := range strings.Fields(paths) {
			if name, ok := strings.CutPrefix(path, module); ok {
				names = append(names, name)
			}
		}
		return names
	}
	var all []pkg
	for line := range strings.Lines(string(out)) {
		f := strings.Split(line, "|")
		all = append(all, pkg{ours(f[0])[0], f[1], f[2] != "0", f[3] != "0", ours(f[4]), ours(f[5]), strings.Contains(f[5], "go-nvml")})
	}
	return all
}

func under(name string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return name == root || strings.HasPrefix(name, root+"/") })
}

func TestImportsPointOneWay(t *testing.T) {
	evidence := []string{"identity", "sandbox", "residency", "energy", "tokenize"}
	arms := []string{"ollama", "strata", "llamacpp", "openai"}
	readers := []string{"row/check", "row/legacy", "row/publish", "row/compare", "row/report", "row/show", "row/modelfile"}
	for _, p := range packages(t) {
		top, _, _ := strings.Cut(p.name, "/")
		for _, dep := range p.deps {
			forbid := func(broken bool, why string) {
				if broken {
					t.Errorf("%s depends on %s, but %s", p.name, dep, why)
				}
			}
			forbid(p.name == "schema" && !under(dep, "internal"), "schema knows none of the types that it describes")
			forbid(under(p.name, evidence...) && !under(dep, top, "internal"), "each evidence package must be useful alone")
			forbid(p.name == "nvml" && !under(dep, "energy", "residency", "internal"), "nvml is only a meter and a driver")
			forbid(p.name == "row" && under(dep, "row") && dep != "row/workload", "the record needs nothing that is done with it")
			forbid(under(p.name, "row") && under(dep, arms...), "rows and the runner know no engine by name")
			forbid(under(p.name, arms...) && under(dep, arms...) && !under(dep, top), "arms do not import each other")
			forbid(under(p.name, readers...) && dep == "row/runner", "reading rows launches nothing")
			forbid(!under(p.name, "cmd", "internal", "examples", "row/runner/armcmd") && under(dep, "internal/command"), "a library has no flags")
			forbid(!under(p.name, "internal/test", "internal/tools") && under(dep, "internal/test", "internal/tools"), "the product has no test support and no tools")
			forbid((p.name == "row" || under(p.name, readers...)) && dep == "row/workload/parquet", "reading rows needs no Parquet library")
			forbid(p.name == "row/runner" && under(dep, "row/runner") && !under(dep, "row/runner/internal"), "the runner needs nothing of the arm kit")
		}
		if p.nvml && (p.name == "row" || under(p.name, append(evidence, readers...)...)) {
			t.Errorf("%s reaches go-nvml, but reading rows needs no cgo", p.name)
		}
		if p.cgo && !under(p.name, "nvml", "internal/tools/gpucheck") {
			t.Errorf("%s uses cgo, which only nvml and its check on real hardware may", p.name)
		}
		if under(p.name, "examples") && slices.ContainsFunc(p.imports, func(name string) bool { return under(name, "internal") }) {
			t.Errorf("%s imports an internal package, which an outside program cannot", p.name)
		}
	}
}

func TestPublicPackagesAreDocumented(t *testing.T) {
	for _, p := range packages(t) {
		if !p.comment {
			t.Errorf("%s has no package comment", p.name)
		}
		if p.goName == "main" || under(p.name, "internal") || strings.Contains(p.name, "/internal/") {
			continue
		}
		tests, _ := filepath.Glob(filepath.Join(testenv.Root(), p.name, "*_test.go"))
		if !slices.ContainsFunc(tests, func(path string) bool {
			text := read(t, path)
			return strings.Contains(text, "\nfunc Example") && strings.Contains(text, "// Output:")
		}) {
			t.Errorf("%s has no runnable Example", p.name)
		}
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
