package strata

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/demo/stratasim"
	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/hubmodel"
	"github.com/benchrow/benchrow/internal/python"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// logName is the engine's own log in the bundle, where engine.log is the server's output.
const logName = "strata.log"

func (e *engine) planLaunch(setup *runner.Setup) (*runner.Plan, error) {
	spec := &setup.Spec
	c, err := e.startingConfig(setup)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(c.checkLaunch(), c.checkCards(setup.Devices), c.useKnobs(spec)); err != nil {
		return nil, err
	}
	c.slotsOpen = e.slotsOpen
	c.settleThinkLevel(spec)
	plan := &runner.Plan{Kind: Kind, Simulated: spec.Demo, WantsGPU: !spec.Demo, Takes: []row.Knob{row.KnobBatch}}
	if spec.Demo {
		plan.Command = []string{c.exe, stratasim.Arg}
	} else if err := e.planServer(plan, c, spec); err != nil {
		return nil, err
	}

	plan.Tokenizer, plan.TokenizerError = c.vocabulary()
	if plan.ContextTokens, err = fitContext(setup, plan.Tokenizer, c.args.count("--max-context")); err != nil {
		return nil, err
	}
	c.args = c.args.with("--max-context", strconv.Itoa(plan.ContextTokens))
	if spec.Threads > 0 {
		c.args = c.args.with("--pool-workers", strconv.Itoa(spec.Threads))
	}
	own, err := c.forRow(setup)
	if err != nil {
		return nil, err
	}
	c.describeModel(plan, own.env, own.groups)
	if c.file("--native") == "" && !slices.ContainsFunc(plan.Files, func(f identity.File) bool { return f.Role == row.RoleModel }) {
		return nil, errors.New("the engine line names no model: it needs --native GGUF, or a --pack folder with files in it; give --model, or the config that Strata's setup wrote")
	}
	path := filepath.Join(setup.Inputs, "strata-config.json")
	if err := own.write(path); err != nil {
		return nil, err
	}
	plan.Command = append(plan.Command, "--engine", "strata", "--config", path, "--host", "127.0.0.1", "--port", strconv.Itoa(setup.Port))
	plan.Inputs = append(plan.Inputs, own.inputs(c)...)
	plan.APIKey = cmp.Or(append(commaList(spec.Env["STRATA_API_KEY"]), c.apiKey)...)
	plan.Findings = append(plan.Findings, own.findings(c)...)
	if !spec.Demo && !spec.NoSandbox {
		plan.Findings = append(plan.Findings, lockFinding(c.args)...)
	}

	_, skip := own.env[noLargePages]
	e.asked = asked{context: plan.ContextTokens, threads: spec.Threads, replicas: own.replicas, noLargePages: &skip}
	plan.Secrets = append(c.secrets(), commaList(spec.Env["STRATA_API_KEY"])...)
	// A server that knows no replicas writes the one log all the same.
	e.follow(slices.Compact(append(ofReplicas(filepath.Join(setup.Scratch, logName), own.replicas), filepath.Join(setup.Scratch, logName)))...)
	e.detail.LearnedProfiles = own.learned
	e.detail.Executable, e.detail.Args, e.detail.EngineEnv = c.exe, c.args, pairs(own.env)
	e.detail.Config, e.detail.ServerKeys, e.detail.UnusedKeys = c.path, own.serverKeys(), own.unused
	e.detail.SetupRule = setupRule(c.args, identity.ReadHost())
	return plan, nil
}

// checkLaunch refuses a config whose server cannot be started from here.
func (c *config) checkLaunch() error {
	const cure = "start Strata as you always do, and measure it with --url, as in --url http://127.0.0.1:8080 --model PACK/tokenizer"
	switch {
	case c.backend == "sycl":
		return fmt.Errorf("%s is for an Intel GPU, whose engine runs in Docker, where benchrow can neither hash nor isolate it; %s", c.path, cure)
	case c.windowsPath != "":
		return fmt.Errorf("%s is the config of a Strata on Windows (it names %s), which cannot be launched from here; %s", c.path, c.windowsPath, cure)
	case c.replicas > 0 && (len(c.gpus) == 0 || (c.groups == nil && len(c.gpus)%c.replicas != 0)):
		return fmt.Errorf(`%s has %d "replicas", and %d GPUs in "gpu" to divide among them; correct one of the two`, c.path, c.replicas, len(c.gpus))
	}
	return nil
}

// startingConfig gives the user's config, or the demo's, with the spec laid over it.
func (e *engine) startingConfig(setup *runner.Setup) (c *config, err error) {
	spec := &setup.Spec
	switch {
	case spec.Demo:
		c, err = demoConfig(setup)
	case e.options.Config != "":
		c, err = readConfig(e.options.Config, "")
	case spec.Engine != "":
		c = &config{cwd: absolute("", ".")}
	default:
		err = errors.New("say what to measure: --config with the strata-MODEL.json that Strata's setup wrote, --url for a server that already runs, or --demo")
		err = hubmodel.Explain(spec.Model, err)
	}
	if err != nil {
		return nil, err
	}
	if c.exe = cmp.Or(absolute("", spec.Engine), c.exe); c.exe == "" {
		return nil, fmt.Errorf(`%s has no "exe"; give the strata-MODEL.json that Strata's setup wrote, or name the engine with --engine`, c.path)
	}
	c.args = c.args.with(spec.EngineArgs...)
	if spec.Model != "" {
		if err := c.useModel(spec.Model); err != nil {
			return nil, err
		}
	}
	c.tokenizer = cmp.Or(absolute("", e.options.Tokenizer), c.tokenizer)
	if inPack := filepath.Join(c.file("--pack"), "tokenizer"); c.tokenizer == "" && c.file("--pack") != "" && files.IsDir(inPack) {
		c.tokenizer = inPack
	}
	return c, nil
}

// planServer finds the tree and its Python.
func (e *engine) planServer(plan *runner.Plan, c *config, spec *runner.Spec) error {
	t, err := findTree(spec.Source, c)
	if err != nil {
		return err
	}
	path, err := t.findPython(e.options.Python)
	if err != nil {
		return err
	}
	if !files.IsDir(c.cwd) {
		return fmt.Errorf(`the config's "cwd", %s, is not a folder; if the tree has moved, run Strata's setup again`, c.cwd)
	}
	e.python, e.detail.Python = &python.Interpreter{Path: path, Unfenced: spec.NoSandbox}, path
	plan.Command, plan.Source, plan.Executable = []string{path, t.server}, t.root, c.exe
	plan.Env = map[string]string{"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1"}
	plan.Files = append(t.files(), identity.File{Role: row.RoleLibrary, Path: path})
	plan.Inputs = append(e.python.Prefixes(), t.root)
	return nil
}

// demoConfig writes the tiny model and its tokenizer folder, for this program to serve as the stand-in.
func demoConfig(setup *runner.Setup) (*config, error) {
	_, err := stratasim.ReadSettings(func(name string) (string, bool) {
		value, set := setup.Spec.Env[name]
		return value, set
	})
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("cannot find this program, which is also the stand-in: %w", err)
	}
	model := filepath.Join(setup.Inputs, "tiny-random.gguf")
	c := &config{
		exe: self, cwd: setup.Inputs, tokenizer: filepath.Join(setup.Inputs, "tokenizer"), modelName: "stand-in",
		args: strings.Fields("--native tiny-random.gguf --expert-cache auto --prefill auto --spec 4 --spec-min-p 0.5"),
	}
	return c, errors.Join(tinymodel.WriteFile(model, tinymodel.Options{}), tinymodel.Vocabulary().WriteStrata(c.tokenizer))
}

// existing lists the files and folders that some values name, each perhaps a list like PATH.
func existing(dir string, values ...string) []string {
	found := map[string]bool{}
	for _, value := range values {
		for _, part := range append(filepath.SplitList(value), value) {
			if path := absolute(dir, part); files.IsRegular(path) || files.IsDir(path) {
				found[path] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}
