package strata

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/demo/stratasim"
	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/sandbox"
	"github.com/benchrow/benchrow/tokenize"
)

const apiKey = "sk-never-in-a-bundle"

// install is a tree as Strata's setup leaves it.
type install struct{ root, config, shard string }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newInstall makes a tree whose Python is the stand-in. Its model lies elsewhere under the temporary folder, behind a link.
func newInstall(t *testing.T) install {
	t.Helper()
	root, models, libs := filepath.Join(t.TempDir(), "My Strata"), t.TempDir(), t.TempDir()
	self, err := os.Executable()
	must(t, err)
	for name, text := range map[string]string{
		".gitignore": ".venv/\nengine/\nmodels\npacks/\nmtp/\nstrata-*\n__pycache__/\n*.bak\n", "serve/server.py": "# the server\n",
		"data/expert-profile.bin": "profile", "engine/strata": "engine", "packs/iq3_s/dense.bin": "dense", "mtp/rt/draft.bin": "draft",
		"strata-iq3_s.shared-settings.json": `{"temperature": 0.7}`,
		".venv/bin/python":                  fmt.Sprintf("#!/bin/sh\n[ \"$1\" = --version ] && exec echo Python 3.14.4\nshift\nexec '%s' %s \"$@\"\n", self, stratasim.Arg),
	} {
		write(t, filepath.Join(root, name), text)
	}
	must(t, os.Symlink(models, filepath.Join(root, "models")))
	in := install{root: root, config: filepath.Join(root, "strata-iq3_s.json"), shard: filepath.Join(root, "models", "Tiny-IQ3_S-00002-of-00002.gguf")}
	first := strings.Replace(in.shard, "00002-of", "00001-of", 1)
	must(t, tinymodel.WriteFile(first, tinymodel.Options{}))
	write(t, in.shard, "table")
	must(t, tinymodel.Vocabulary().WriteStrata(filepath.Join(root, "packs/iq3_s/tokenizer")))
	config, err := json.Marshal(map[string]any{
		"exe": filepath.Join(root, "engine/strata"), "cwd": root, "tokenizer": "packs/iq3_s/tokenizer", "model_name": "tiny", "gpu": 0,
		"log": filepath.Join(root, "strata-iq3_s.log"), "lib_dirs": []string{libs}, "port": 8080, "api_key": apiKey, "sampling": map[string]int{"top_k": 20},
		"env": map[string]string{noLargePages: "1", "STRATASIM_LOAD_MS": "0", "STRATASIM_DECODE_TOK_S": "400", "STAND_IN": self},
		"args": []string{
			"--pack", "packs/iq3_s", "--native", first, "--ple-gguf", in.shard, "--expert-profile", "data/expert-profile.bin",
			"--expert-cache", "auto", "--prefill", "auto", "--spec", "3", "--spec-min-p", "0.5", "--mtp", "mtp/rt", "--max-context", "32768", "--kv", "int8",
		},
	})
	must(t, err)
	write(t, in.config, string(config))
	return in
}

// commit makes the tree a checkout, and returns its HEAD.
func (in install) commit(t *testing.T) string {
	t.Helper()
	var out []byte
	for _, args := range []string{"init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm tree", "rev-parse HEAD"} {
		cmd := exec.Command(testenv.Tool(t, "git"), strings.Fields(args)...)
		cmd.Dir, cmd.Env = in.root, []string{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"}
		var err error
		if out, err = cmd.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v: %s", args, err, out)
		}
	}
	return strings.TrimSpace(string(out))
}

// contents gives the digest of every file in the tree.
func (in install) contents(t *testing.T) map[string]identity.Digest {
	t.Helper()
	paths, err := identity.Walk(in.root)
	must(t, err)
	digests := map[string]identity.Digest{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(t, err)
		digests[path] = identity.Sum(data)
	}
	return digests
}

func needSandbox(t *testing.T) {
	t.Helper()
	if _, err := sandbox.Probe(t.Context()); err != nil {
		testenv.Missing(t, err.Error())
	}
}

func TestMain(m *testing.M) {
	os.Setenv("PATH", filepath.Join(testenv.Root(), "bin")+":"+os.Getenv("PATH"))
	os.Setenv("CALLERS_OWN", "not for the engine")
	os.Setenv("STRATA_OF_THE_SHELL", "1")
	os.Exit(m.Run())
}

func TestATreeAsSetupLeavesIt(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	in := newInstall(t)
	head := in.commit(t)
	m := measure(t, Options{Config: in.config}, runner.Spec{Commit: head}, nil)
	m.want(t, row.VerdictValid, row.CodeSimulated, CodeSharedSettings, CodeConfigChanged)
	m.lacks(t, apiKey)

	var pins []string
	for _, pin := range m.Identity.Pins {
		if path, ok := strings.CutPrefix(pin.Path, in.root+"/"); ok {
			pins = append(pins, pin.Role+" "+path)
		}
	}
	slices.Sort(pins)
	if diff := cmp.Diff([]string{
		"engine engine/strata", "input data/expert-profile.bin", "library .venv/bin/python", "library serve/server.py",
		"model models/Tiny-IQ3_S-00001-of-00002.gguf", "model models/Tiny-IQ3_S-00002-of-00002.gguf", "model mtp/rt/draft.bin", "model packs/iq3_s/dense.bin",
		"tokenizer packs/iq3_s/tokenizer/merges.txt", "tokenizer packs/iq3_s/tokenizer/token_type.json", "tokenizer packs/iq3_s/tokenizer/vocab.json",
	}, pins); diff != "" {
		t.Error(diff)
	}
	d := m.detail
	if d.PythonVersion != "3.14.4" || d.Starts[0].ArenaPages != PagesSkipped || !strings.Contains(d.EngineEnvReadback, "agrees") || m.Identity.Source.Tree.Head != head {
		t.Errorf("the detail is %s", m.Engine.Detail)
	}
	// Setup's rule would draft 4 tokens; the row keeps the config's 3, and so a window of 5.
	if !slices.Equal(d.SetupRule.Adds, []string{"--spec", "4"}) || arguments(d.Args).get("--spec") != "3" || d.Starts[0].Windows[0].Tokens != 5 {
		t.Errorf("the rule is %+v, and the line %v", d.SetupRule, d.Args)
	}
	if !slices.Contains(m.Engine.Variables.Dropped, "STRATA_OF_THE_SHELL") {
		t.Errorf("of the shell's variables: %+v", m.Engine.Variables)
	}
	if m.Engine.Options.ContextTokens != 32768 || m.Model.Quantization != "IQ3_S" || !slices.Contains(m.FencesHeld, sandbox.NetNS) {
		t.Errorf("%+v of %+v behind %v", m.Engine.Options, m.Model, m.FencesHeld)
	}
}

func TestAReleaseDownloadIsPinnedByDigests(t *testing.T) {
	t.Parallel()
	in := newInstall(t)
	must(t, os.Mkdir(filepath.Join(in.root, "terminal"), 0o755))
	must(t, os.Rename(filepath.Join(in.root, "serve"), filepath.Join(in.root, "terminal/serve")))
	m := measure(t, Options{Config: in.config}, runner.Spec{Repeats: 1, NoSandbox: true}, nil)
	m.want(t, row.VerdictValid, row.CodeTreeAbsent)
	m.lacks(t, apiKey)
}

func TestEveryFailureIsListedBeforeAnyLaunch(t *testing.T) {
	t.Parallel()
	in := newInstall(t)
	in.commit(t)
	reference := measure(t, Options{Config: in.config}, runner.Spec{Repeats: 1, NoSandbox: true}, nil)

	marker := filepath.Join(t.TempDir(), "launched")
	write(t, filepath.Join(in.root, ".venv/bin/python"), "#!/bin/sh\ntouch '"+marker+"'\n")
	write(t, in.shard, "tablE")
	write(t, filepath.Join(in.root, "a.bak"), "ignored by git")
	write(t, filepath.Join(in.root, "engine/CMakeCache.txt"), "CMAKE_HOME_DIRECTORY:INTERNAL="+t.TempDir()+"\n")
	m := measure(t, Options{Config: in.config}, runner.Spec{
		NoSandbox: true, Repeats: 1, Depths: []int{129}, Reference: reference.dir, Commit: strings.Repeat("1", 40), Require: []row.Requirement{row.RequirePristine},
		Pins: []runner.Pin{{Path: in.shard, SHA256: identity.Sum([]byte("table")).String()}},
	}, nil)
	m.want(t, row.VerdictVoid, row.CodePinMismatch, row.CodeBuildMismatch, row.CodePromptMismatch)
	if dirty := fmt.Sprint(withCode(m.Findings, row.CodeTreeDirty)); !strings.Contains(dirty, "a.bak") || !strings.Contains(dirty, "HEAD") {
		t.Errorf("of the tree: %s", dirty)
	}
	if m.State != row.Refused || files.IsRegular(marker) {
		t.Errorf("the row is %s; launched: %t", m.State, files.IsRegular(marker))
	}
}

func TestMissingFilesAreNamed(t *testing.T) {
	t.Parallel()
	in := newInstall(t)
	for _, path := range []string{in.shard, filepath.Join(in.root, "mtp")} {
		must(t, os.RemoveAll(path))
	}
	m := measure(t, Options{Config: in.config}, runner.Spec{NoSandbox: true}, nil)
	if text := fmt.Sprint(withCode(m.Findings, row.CodePinMismatch)); m.State != row.Refused || !strings.Contains(text, "00002-of-00002") || !strings.Contains(text, "mtp/rt") {
		t.Errorf("%s: %s", m.State, text)
	}
}

func TestBadInputNamesItsCure(t *testing.T) {
	t.Parallel()
	in := newInstall(t)
	elsewhere := func(text string) Options {
		return Options{Config: write(t, filepath.Join(t.TempDir(), "c.json"), text)}
	}
	for _, c := range []struct {
		options Options
		spec    runner.Spec
		want    string
	}{
		{Options{}, runner.Spec{}, "--config"},
		{Options{Config: in.config}, runner.Spec{Demo: true}, "drop --demo"},
		{Options{}, demo("FAULT", "melt"), "STRATASIM_FAULT"},
		{elsewhere(`{}`), runner.Spec{}, "--engine"},
		{elsewhere(`{"exe": "strata"}`), runner.Spec{}, "--source"},
		{elsewhere(`{"exe": "strata"}`), runner.Spec{Source: in.root}, "names no model"},
		{Options{Config: in.config, Python: "no-such-python"}, runner.Spec{}, "--python"},
		{Options{Config: in.config}, runner.Spec{Depths: []int{32768}}, "--ctx"},
	} {
		if _, err := attempt(t, c.options, c.spec, nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v; want %q", c.options, err, c.want)
		}
	}
}

func TestARealPython(t *testing.T) {
	python, err := exec.LookPath("python3")
	if err != nil {
		t.Skip("python3 is not installed")
	}
	script, err := os.ReadFile("testdata/server.py")
	must(t, err)
	for name, unfenced := range map[string]bool{"fenced": false, "unfenced": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if !unfenced {
				needSandbox(t)
			}
			in := newInstall(t)
			venv := filepath.Join(in.root, ".venv")
			if out, err := exec.Command(python, "-m", "venv", "--clear", "--without-pip", venv).CombinedOutput(); err != nil {
				t.Skipf("python3 cannot make a virtual environment: %s", out)
			}
			// The script has no tokenizer, so it is told the length of each prompt.
			vocabulary, err := tokenize.Open(filepath.Join(in.root, "packs/iq3_s/tokenizer"))
			must(t, err)
			counts := map[string]int{}
			for _, p := range append(workload.Ladder([]int{128}, 3, ""), workload.Probe(workload.WarmUp, 0, "")) {
				counts[p.Messages[0].Content] = vocabulary.Count(p.Text()) + 12
			}
			table, err := json.Marshal(counts)
			must(t, err)
			write(t, filepath.Join(in.root, "serve/server.py"), string(script))
			write(t, filepath.Join(in.root, "serve/frontend.py"), fmt.Sprintf("WORDS = %q.split()\ncount = %s.get\n", strings.Join(tinymodel.Words(), " "), table))
			in.commit(t)
			before := in.contents(t)

			m := measure(t, Options{Config: in.config}, runner.Spec{NoSandbox: unfenced}, nil)
			m.want(t, row.VerdictValid)
			m.lacks(t, apiKey)
			m.lacks(t, "CALLERS_OWN")
			if diff := cmp.Diff(before, in.contents(t)); diff != "" {
				t.Errorf("the tree changed: %s", diff)
			}
			if output := m.file(t, "engine.log"); !strings.Contains(output, "prefix: "+venv) || strings.Contains(output, "top_k") {
				t.Errorf("the server printed %s", output)
			}
			if shared := withCode(m.Findings, CodeSharedSettings); len(shared) != 1 || shared[0].Severity != row.Info {
				t.Errorf("of the shared settings: %v", shared)
			}
			for _, run := range m.Runs {
				if orZero(run.TokensPerRound) != 2 {
					t.Errorf("%s has %g tokens per round", run.Name, orZero(run.TokensPerRound))
				}
			}
			// Its log claims a card, and the machine has none.
			if !strings.HasPrefix(m.detail.PythonVersion, "3.") || m.detail.Residency.Verdict != "whole" || m.Residency.Verdict != "unknown" {
				t.Errorf("residency is %s, and the detail %s", m.Residency.Verdict, m.Engine.Detail)
			}
		})
	}
}
