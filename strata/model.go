package strata

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/hubmodel"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/tokenize"
)

// file resolves the value of one of the engine's flags.
func (c *config) file(flag string) string { return absolute(c.cwd, c.args.get(flag)) }

// describeModel puts the model, and every file that the engine line or its variables name, into a plan.
func (c *config) describeModel(plan *runner.Plan, env map[string]string, replicas []group) {
	listed := map[string]bool{c.file("--expert-profile-save"): true} // a server that already runs goes on rewriting that
	pin := func(role, path string) {
		paths := []string{path} // a missing one fails as a pin, beside every other failure
		if files.IsDir(path) {
			var err error
			if paths, err = identity.Walk(path); err != nil {
				plan.Findings = append(plan.Findings, row.NewFinding(row.CodePinMismatch, row.Error, "/identity/pins", err.Error()))
			}
		}
		for _, path := range paths {
			if path != "" && !listed[path] {
				listed[path] = true
				plan.Files = append(plan.Files, identity.File{Role: role, Path: path, Cacheable: role == row.RoleModel})
			}
		}
	}
	pin(row.RoleEngine, c.exe)
	native, table := c.file("--native"), c.file("--ple-gguf")
	var shards []string
	if native != "" {
		var err error
		if shards, err = identity.Shards(native); err != nil {
			plan.Findings = append(plan.Findings, row.NewFinding(row.CodePinMismatch, row.Error, "/identity/pins", err.Error()))
		}
	}
	for _, shard := range shards {
		pin(row.RoleModel, shard)
	}
	if files.IsDir(c.tokenizer) {
		for _, name := range []string{"vocab.json", "merges.txt", "token_type.json", "chat_template.jinja"} {
			if path := filepath.Join(c.tokenizer, name); files.IsRegular(path) {
				pin(row.RoleTokenizer, path)
			}
		}
	}
	for _, flag := range []string{"--ple-gguf", "--pack", "--mtp"} {
		pin(row.RoleModel, c.file(flag))
	}
	pin(row.RoleInput, c.file("--expert-profile"))
	values := slices.Clone(c.args)
	for _, g := range replicas {
		values = append(values, each.Map(g.Args, func(arg scalar) string { return string(arg) })...)
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if isTable(name) {
			values = append(values, env[name])
		}
	}
	for _, value := range values {
		for _, path := range namedFiles(c.cwd, value) {
			pin(row.RoleInput, path)
		}
	}

	name := cmp.Or(c.modelName, plan.Model.Name)
	if path := cmp.Or(native, c.file("--pack")); path != "" {
		name = filepath.Base(path)
	}
	plan.Model = describeShards(native, shards, table)
	plan.Model.Name, plan.Model.BytesPerToken = name, 0 // the engine repacks the weights, so its log says what a round reads
	// These models mix types, so the name says more than the header's one type.
	quantization, _ := setupModel(c.args)
	plan.Model.Quantization = cmp.Or(quantization, plan.Model.Quantization)
	plan.ExpectedGPUBytes = plan.Model.WeightsBytes
}

// isTable reports whether a file that a variable names is one that the engine reads. Others name where it writes its traces.
func isTable(variable string) bool {
	return !slices.ContainsFunc(strings.Split(variable, "_"), func(word string) bool {
		return slices.Contains([]string{"LOG", "LOGFILE", "TRACE", "DUMP", "OUT", "OUTPUT", "SAVE", "STATS"}, word)
	})
}

// namedFiles gives the files in a value, which may be a list, and have a scale after each path, as in PATH:1.0.
func namedFiles(dir, value string) (paths []string) {
	if path := absolute(dir, value); files.IsRegular(path) {
		return []string{path}
	}
	for part := range strings.SplitSeq(value, ",") {
		for _, name := range []string{part, part[:max(strings.LastIndexByte(part, ':'), 0)]} {
			if path := absolute(dir, name); files.IsRegular(path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// describeShards leaves the embedding table, which stays on the disk, out of the weights.
// Their size is 0 where it lies among the weights of several shards, or a shard cannot be read.
func describeShards(first string, shards []string, table string) row.Model {
	if len(shards) == 1 || slices.Contains(shards, table) {
		weights := slices.DeleteFunc(slices.Clone(shards), func(shard string) bool { return shard == table && shard != first })
		if m, err := modelfile.OpenShards(weights); err == nil {
			return m.Model
		}
	}
	m, err := modelfile.OpenShards([]string{first})
	if err != nil {
		return row.Model{} // whether the engine can read it is for the engine to say
	}
	m.WeightsBytes = 0
	return m.Model
}

// useModel puts another GGUF into the engine line.
func (c *config) useModel(given string) error {
	path := absolute("", given)
	shards, err := identity.Shards(path)
	if err != nil {
		return hubmodel.Explain(given, err)
	}
	old, _ := identity.Shards(c.file("--native")) // it need not exist any more
	if i := slices.Index(old, c.file("--ple-gguf")); i >= 0 && i < len(shards) {
		c.args = c.args.with("--ple-gguf", shards[i])
	}
	c.args = c.args.with("--native", path)
	return nil
}

// vocabulary opens the tokenizer folder, or else the GGUF that it was extracted from.
func (c *config) vocabulary() (*tokenize.Tokenizer, error) {
	var first error
	for _, path := range []string{c.tokenizer, c.file("--native")} {
		if path == "" {
			continue
		}
		t, err := tokenize.Open(path)
		if err == nil {
			return t, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, cmp.Or(first, errors.New("the config names no tokenizer folder"))
}

// fitContext settles the context. fixed is the one that the engine line or a running server has, or 0.
func fitContext(setup *runner.Setup, t *tokenize.Tokenizer, fixed int) (int, error) {
	// Strata refuses a request unless 8 tokens stay spare, and its template
	// takes 12. That is 4 more than the runner leaves for both.
	shortfall := 4
	if setup.Spec.Think {
		shortfall += 48 // the system turn that names the level, of about 40 tokens
	}
	open := *setup
	open.Spec.ContextTokens = 0
	if asked := setup.Spec.ContextTokens; asked > 0 {
		if _, err := setup.FitContext(t, 0); err != nil {
			return 0, err
		}
		fixed = asked
	}
	if fixed == 0 {
		return open.FitContext(t, 0)
	}
	if _, err := open.FitContext(t, max(fixed-shortfall, 1)); err == nil {
		return fixed, nil
	}
	if _, err := open.FitContext(t, fixed); err != nil {
		return 0, fmt.Errorf("%w, or give Strata a larger --max-context with --ctx", err)
	}
	return 0, fmt.Errorf("the longest request leaves no room in the context of %d tokens for Strata's template and the 8 that it keeps spare; raise --ctx, or lower --depths or --max-tokens", fixed)
}
