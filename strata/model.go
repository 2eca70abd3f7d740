package strata

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/gguf"
	"github.com/benchrow/benchrow/internal/hubmodel"
	"github.com/benchrow/benchrow/internal/modelfile"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/tokenize"
)

// file resolves the value of one of the engine's flags.
func (c *config) file(flag string) string { return absolute(c.cwd, c.args.get(flag)) }

// describeModel puts the model, and every file that the engine line names, into a plan.
func (c *config) describeModel(plan *runner.Plan) {
	listed := map[string]bool{}
	pin := func(role, path string) {
		paths := []string{path} // a missing one fails as a pin, beside every other failure
		if isDir(path) {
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
	if isDir(c.tokenizer) {
		for _, name := range []string{"vocab.json", "merges.txt", "token_type.json", "chat_template.jinja"} {
			if path := filepath.Join(c.tokenizer, name); isFile(path) {
				pin(row.RoleTokenizer, path)
			}
		}
	}
	for _, flag := range []string{"--ple-gguf", "--pack", "--mtp"} {
		pin(row.RoleModel, c.file(flag))
	}
	pin(row.RoleInput, c.file("--expert-profile"))
	for _, o := range c.args.options() {
		if path := c.file(o[0]); isFile(path) {
			pin(row.RoleInput, path)
		}
	}

	var shape gguf.Shape
	if f, err := gguf.Open(native); err == nil { // whether the engine can read it is for the engine to say
		shape = f.Shape()
	}
	name := cmp.Or(c.modelName, plan.Model.Name)
	if path := cmp.Or(native, c.file("--pack")); path != "" {
		name = filepath.Base(path)
	}
	plan.Model = modelfile.Describe(name, shape, weightsBytes(shards, table))
	// These models mix types, so the name says more than the header's one type.
	quantization, _ := setupModel(c.args)
	plan.Model.Quantization = cmp.Or(quantization, plan.Model.Quantization)
	plan.ExpectedGPUBytes = plan.Model.WeightsBytes
}

// weightsBytes sums the shards but for the embedding table, which stays on the
// disk. It is 0 where the table lies among the weights of several shards.
func weightsBytes(shards []string, table string) (sum int64) {
	if len(shards) > 1 && !slices.Contains(shards, table) {
		return 0
	}
	for _, shard := range shards {
		if info, err := os.Stat(shard); err == nil && (shard != table || len(shards) == 1) {
			sum += info.Size()
		}
	}
	return sum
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
	const shortfall = 4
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
	return 0, fmt.Errorf("the longest request leaves no room in the context of %d tokens for the 8 that Strata keeps spare; raise --ctx, or lower --depths or --max-tokens", fixed)
}
