package fakeengine

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/tokenize"
)

// Engine is the arm of the fake server. The spec's model must be the tiny model's file.
type Engine struct {
	Script Script
	env    map[string]string
}

// Plan implements runner.Engine.
func (e *Engine) Plan(_ context.Context, setup *runner.Setup) (*runner.Plan, error) {
	spec := setup.Spec
	e.env = spec.Env
	tokenizer, err := tokenize.Open(spec.Model)
	if err != nil {
		return nil, err
	}
	plan := &runner.Plan{
		Kind: "fake", Simulated: true, Tokenizer: tokenizer, Identified: !e.Script.Unidentified,
		Model:            row.Model{Name: "tiny", WeightsBytes: max(e.Script.GPUBytes, 1<<20)},
		Files:            []identity.File{{Role: row.RoleModel, Path: spec.Model}},
		ExpectedGPUBytes: e.Script.GPUBytes, WantsGPU: e.Script.GPUBytes > 0,
	}
	if plan.ContextTokens, err = setup.FitContext(tokenizer, tinymodel.DefaultContext); err != nil {
		return nil, err
	}
	plan.KV = residency.KV{Tokens: plan.ContextTokens, Slots: spec.Slots, Layers: []residency.Layer{{KVHeads: 1, KeyLength: 64, ValueLength: 64}}}
	if setup.Server != nil {
		return plan, nil
	}

	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	script := filepath.Join(setup.Inputs, "script.json")
	plan.Command = slices.Concat(command(self, spec.Model, script, fmt.Sprint("127.0.0.1:", setup.Port)), spec.EngineArgs)
	plan.Env = map[string]string{"INPUTS": setup.Inputs}
	// The script is what makes this engine; the runner pins the test binary as the harness.
	plan.Files = append(plan.Files, identity.File{Role: row.RoleEngine, Path: script})
	if e.Script.Gates != "" {
		plan.Inputs = []string{e.Script.Gates}
	}
	return plan, e.Script.WriteFile(script)
}

// Thresholds returns limits under which its short replies stand however busy the machine is.
func Thresholds() row.Thresholds {
	t := row.DefaultThresholds()
	t.LeastSpanSeconds = 0 // it gives no decode time
	t.BurstShare = 0       // so that a delay cannot change which tokens are timed
	t.DecodeShare, t.TTFTSeconds, t.HiccupSeconds = 1e6, 1e3, 1e3
	return t
}

// WriteFile writes the script as a server reads it.
func (s Script) WriteFile(path string) error {
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

// Ready implements runner.Engine.
func (e *Engine) Ready(ctx context.Context, server *runner.Server) error {
	return server.Await(ctx, func() error { return server.Get(ctx, "/health", nil) })
}

// Generate implements runner.Engine.
func (e *Engine) Generate(ctx context.Context, x *runner.Exchange, request runner.Request) (row.Report, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return row.Report{}, err
	}
	stream, err := x.Stream(ctx, "/generate", body)
	if err != nil {
		return row.Report{}, err
	}
	lines := bufio.NewScanner(stream)
	for lines.Scan() {
		var l line
		if err := json.Unmarshal(lines.Bytes(), &l); err != nil {
			return row.Report{}, err
		}
		if l.Report != nil {
			return *l.Report, nil
		}
		x.Emit(l.Chunk)
	}
	return row.Report{}, lines.Err()
}

// Claim implements runner.Engine.
func (e *Engine) Claim(ctx context.Context, server *runner.Server) (runner.Claim, error) {
	var claim runner.Claim
	var noise string
	if err := server.Get(ctx, "/claim", &noise); err != nil {
		return claim, err
	}
	claim.Version = strings.TrimSpace("1.0 " + noise)
	claim.Residency = residency.Claim{Verdict: residency.CPU, Detail: noise}
	if size := e.Script.GPUBytes; size > 0 {
		claim.Residency = residency.Claim{Verdict: residency.Whole, GPUBytes: &size, TotalBytes: &size, Detail: noise}
	}
	for name, value := range e.env {
		claim.Settings = append(claim.Settings, row.Setting{Name: name, Want: value, Got: &value})
	}
	var err error
	claim.Detail, err = json.Marshal(struct {
		Noise string `json:"noise"`
	}{noise})
	return claim, err
}

// Unload implements runner.Engine.
func (e *Engine) Unload(ctx context.Context, server *runner.Server) error {
	return server.Post(ctx, "/unload", struct{}{}, nil)
}
