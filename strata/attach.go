package strata

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/demo/stratasim"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/tokenize"
)

// planAttached plans for a server that already runs.
func (e *engine) planAttached(ctx context.Context, setup *runner.Setup) (*runner.Plan, error) {
	spec := &setup.Spec
	given := &config{}
	if e.options.Config != "" {
		var err error
		if given, err = readConfig(e.options.Config, ""); err != nil {
			return nil, err
		}
	}
	h, err := greet(ctx, setup, given.apiKey)
	if err != nil {
		return nil, err
	}
	plan := &runner.Plan{Kind: Kind, Simulated: h.StandIn, WantsGPU: !h.StandIn, APIKey: given.apiKey, Model: row.Model{Name: quote(h.Model)}}
	plan.Secrets, e.asked.threads = given.secrets(), spec.Threads
	if running := e.identify(plan, setup.PID); running != nil {
		given = running
	}

	given.settleThinkLevel(spec)
	if path := cmp.Or(spec.Model, e.options.Tokenizer); path != "" {
		plan.Tokenizer, plan.TokenizerError = tokenize.Open(path)
		if err := plan.TokenizerError; err != nil && !errors.Is(err, tokenize.ErrUnsupported) {
			return nil, fmt.Errorf("with --url, --model is the vocabulary, a GGUF file or Strata's tokenizer folder: %w", err)
		}
	} else if plan.Tokenizer, err = given.vocabulary(); err != nil {
		plan.TokenizerError = fmt.Errorf("the server gives out no vocabulary, and --model was not given (%w)", err)
	}
	if asked := spec.ContextTokens; asked > 0 && h.MaxContext > 0 && asked != h.MaxContext {
		return nil, fmt.Errorf("--ctx is %d, but the server runs with a context of %d; drop --ctx, or --url", asked, h.MaxContext)
	}
	if h.MaxContext > 0 {
		plan.ContextTokens, err = fitContext(setup, plan.Tokenizer, h.MaxContext)
		return plan, err
	}
	return plan, nil
}

// greet checks that the server is Strata, and that it will take the row's requests.
func greet(ctx context.Context, setup *runner.Setup, configKey string) (h health, err error) {
	err = setup.Server.Get(ctx, "/health", &h)
	if _, answered := errors.AsType[*runner.StatusError](err); answered || (err == nil && h.Service != "strata" && h.MaxContext == 0) {
		return h, fmt.Errorf("%s does not answer /health as Strata does; check --url; for any other server with OpenAI's chat API, use openai-row", setup.Spec.URL)
	}
	if err != nil {
		return h, err
	}
	if setup.Spec.APIKey == "" && configKey != "" {
		return h, nil // the runner sends that key only after planning
	}
	status, _ := errors.AsType[*runner.StatusError](setup.Server.Get(ctx, "/metrics", nil))
	refused := status != nil && status.Status == http.StatusUnauthorized
	switch {
	case setup.Spec.APIKey == "" && (refused || string(h.APIKey) == "true"):
		return h, errors.New("the server needs an API key; set BENCHROW_API_KEY, or give --api-key or the server's --config")
	case refused:
		return h, errors.New("the server refused the API key (401); give the one in its config")
	}
	return h, nil
}

// identify pins what a local process runs, if it is Strata's server. It returns the process's config, or nil.
func (e *engine) identify(plan *runner.Plan, pid int) *config {
	words, err := identity.CommandLine(pid)
	at := slices.IndexFunc(words, func(w string) bool { return filepath.Base(w) == "server.py" || w == stratasim.Arg })
	if err != nil || at < 0 {
		return nil
	}
	plan.Identified = true
	var flags arguments
	for _, word := range words[at+1:] {
		flags = append(flags, strings.SplitN(word, "=", 2)...)
	}
	if flags.get("--engine") == "mock" {
		e.detail.Mock, plan.Simulated = true, true
	}
	dir, err := identity.WorkDir(pid)
	if err != nil || flags.get("--config") == "" {
		return nil
	}
	c, err := readConfig(absolute(dir, flags.get("--config")), dir)
	if err != nil {
		return nil // then the row says what is not pinned
	}
	// The file may have been edited since; the engine's own command line cannot have been.
	for _, child := range identity.Descendants(pid) {
		if line, _ := identity.CommandLine(child); len(line) > 1 && line[1] == "--serve" {
			if exe, err := identity.Executable(child); err == nil {
				c.exe, c.args = exe, line[2:]
			}
		}
	}

	if words[at] != stratasim.Arg {
		serve := filepath.Dir(absolute(dir, words[at]))
		root := strings.TrimSuffix(filepath.Dir(serve), string(filepath.Separator)+"terminal")
		if t, ok := treeAt(root); ok {
			plan.Source, plan.Executable, plan.Files = t.root, c.exe, t.files()
		}
		e.detail.Python, _ = identity.Executable(pid)
	}
	c.describeModel(plan, c.env, nil)
	// What the server has already loaded need not be on the disk, or readable by this user.
	plan.Files = slices.DeleteFunc(plan.Files, func(f identity.File) bool { return !isReadable(f.Path) })
	if !isReadable(c.exe) {
		plan.Executable = ""
	}
	for i := range plan.Findings {
		plan.Findings[i] = row.NewFinding(row.CodeUnpinned, row.Warning, plan.Findings[i].Path, plan.Findings[i].Message)
	}
	plan.Secrets = append(plan.Secrets, c.secrets()...)
	e.detail.Executable, e.detail.Args, e.detail.EngineEnv, e.detail.Config = c.exe, c.args, pairs(c.env), c.path
	e.detail.ServerKeys = c.resultKeys()
	e.detail.SetupRule = setupRule(c.args, identity.ReadHost())
	if c.log != "" {
		e.follow(ofReplicas(c.log, cmp.Or(flags.count("--replicas"), c.replicas))...)
	}
	return c
}

func isReadable(path string) bool {
	f, _, err := files.Open(path)
	return err == nil && f.Close() == nil
}

// resultKeys lists the keys of somebody's own config that alter results. The others may hold credentials under any name.
func (c *config) resultKeys() []string {
	shown := rowConfig{keys: map[string]json.RawMessage{}}
	for _, key := range []string{
		"sampling", "reasoning_budget_tokens", "fit_max_tokens", "repeat_stop_tokens", "parallel", "effort_position", "expert_profile_save",
		"vision", "vram_elastic", "layer_split", "split_skip_if_fits", "lazy_load", "idle_unload_s", "replicas", "gpu_order",
	} {
		if value := c.keys[key]; value != nil {
			shown.keys[key] = value
		}
	}
	return shown.serverKeys()
}
