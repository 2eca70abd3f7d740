package runner_test

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// adjusted is the fake arm with a change to its plan, and the same program in every row.
type adjusted struct {
	*fakeengine.Engine
	adjust func(context.Context, *runner.Setup, *runner.Plan) error
}

func (a adjusted) Plan(ctx context.Context, setup *runner.Setup) (*runner.Plan, error) {
	plan, err := a.Engine.Plan(ctx, setup)
	if err != nil {
		return nil, err
	}
	return plan, a.adjust(ctx, setup, plan)
}

func (r *rig) adjust(f func(*runner.Setup, *runner.Plan)) {
	r.engine = adjusted{&fakeengine.Engine{Script: r.script}, func(_ context.Context, s *runner.Setup, p *runner.Plan) error { f(s, p); return nil }}
}

func TestASettingIsTakenOrRefused(t *testing.T) {
	r := parallel(t)
	r.spec.KVType, r.spec.Batch = "q8_0", 64
	dry := func(takes []row.Knob, batch int) (*runner.Preview, error) {
		r.adjust(func(s *runner.Setup, p *runner.Plan) {
			p.Takes, s.Spec.Batch, s.Spec.FlashAttention = takes, batch, row.Off
		})
		return runner.DryRun(t.Context(), r.engine, r.spec, r.options)
	}
	both := []row.Knob{row.KnobKVType, row.KnobBatch}
	if _, err := dry(both[1:], 64); err == nil || !strings.Contains(err.Error(), "cannot pass --kv-type") {
		t.Errorf("an arm that does not take it: %v", err)
	}
	if _, err := dry(both, 32); err == nil || !strings.Contains(err.Error(), "--batch is 64") {
		t.Errorf("an arm that overrides it: %v", err)
	}
	p, err := dry(both, 64)
	r.check(err)
	if o := p.Plan.Options; o.KVType != "q8_0" || o.Batch != 64 || o.FlashAttention != row.Off {
		t.Errorf("the row records %+v", o)
	}
}

func TestTheShellsVariablesArePassedOnOrNamed(t *testing.T) {
	for _, pair := range []string{"HSA_OVERRIDE_GFX_VERSION=10.3.0", "FAKE_FUSED=1", "FAKE_OWN=shell", "FAKE_CHOSEN=shell", "FAKE_API_KEY=s3cr3t-of-the-shell", "CUDA_HOME=/opt/cuda", "UNRELATED=1"} {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	r := newRig(t)
	r.script.Noise, r.spec.Env = "noise", map[string]string{"FAKE_CHOSEN": "spec"}
	r.adjust(func(_ *runner.Setup, p *runner.Plan) { p.Tuning, p.Env["FAKE_OWN"] = []string{"FAKE_"}, "arm" })
	preview, err := runner.DryRun(t.Context(), r.engine, r.spec, r.options)
	r.check(err)
	got := r.run().Is(row.Ended, row.VerdictValid).Has(row.CodeVariablesDropped, row.Warning, "FAKE_FUSED").Has(row.CodeVariablesDropped, row.Info, "FAKE_OWN")
	got.Hides("s3cr3t-of-the-shell", "FAKE_FUSED=", "CUDA_HOME", "UNRELATED")
	for _, v := range []row.Variables{preview.Row.Engine.Variables, got.Engine.Variables} {
		if !slices.Contains(v.Env, "HSA_OVERRIDE_GFX_VERSION=10.3.0") || !slices.Contains(v.Dropped, "FAKE_FUSED") || slices.Contains(v.Replaced, "FAKE_CHOSEN") {
			t.Errorf("got %+v", v)
		}
	}
	if !strings.Contains(got.File("engine.log"), "HSA_OVERRIDE_GFX_VERSION=10.3.0") || value(t, got.Memory.PeakRAM) < 1 {
		t.Errorf("the engine held %s, and logged %s", got.Memory, got.File("engine.log"))
	}

	r = newRig(t)
	r.spec.URL, _ = fakeengine.Serve(t, r.spec.Model, r.script)
	// The fake server has no environment, so another process stands for it.
	process := exec.CommandContext(t.Context(), "sleep", "600")
	r.check(process.Start())
	t.Cleanup(func() { _ = process.Wait() })
	r.spec.PID = process.Process.Pid
	r.adjust(func(_ *runner.Setup, p *runner.Plan) { p.Tuning = []string{"FAKE_"} })
	got = r.run().Lacks(row.CodeVariablesDropped)
	got.Hides("s3cr3t-of-the-shell", "UNRELATED")
	if env := got.Engine.Variables.Env; !slices.Contains(env, "FAKE_FUSED=1") || !slices.Contains(env, "HSA_OVERRIDE_GFX_VERSION=10.3.0") {
		t.Errorf("the server's are %q", env)
	}
}

func TestACompileCacheOutlivesARowAndBelongsToOneBuild(t *testing.T) {
	root := t.TempDir()
	t.Setenv("BENCHROW_COMPILE_CACHE", root)
	rigOf := func(build string) *rig {
		r := newRig(t)
		r.spec.Repeats = 1
		program := r.write("engine", "# "+build+"\n"+`[ -z "$KERNEL" ] || [ -e "$CUDA_CACHE_PATH/$KERNEL" ] || echo code >"$CUDA_CACHE_PATH/$KERNEL"; exec "$@"`)
		r.adjust(func(_ *runner.Setup, p *runner.Plan) {
			p.Inputs, p.Files[1].Path, p.Command = append(p.Inputs, p.Command[0]), program, append([]string{"/bin/sh", program}, p.Command...)
		})
		return r
	}
	r := rigOf("one")
	_, err := runner.DryRun(t.Context(), r.engine, r.spec, r.options)
	r.check(err)
	if made, _ := os.ReadDir(root); len(made) > 0 {
		t.Errorf("a dry run made %v", made)
	}
	for _, c := range []struct {
		build, kernel string
		want          row.Warmth
	}{{"one", "", row.CacheUnused}, {"one", "a", row.CacheCold}, {"one", "a", row.CacheWarm}, {"one", "b", row.CachePartlyWarm}, {"two", "a", row.CacheCold}} {
		r := rigOf(c.build)
		r.spec.Env = map[string]string{"KERNEL": c.kernel}
		if got := r.run(); got.Load.CompileCache != c.want || !strings.Contains(strings.Join(got.Engine.Env, " "), "TRITON_CACHE_DIR="+root) {
			t.Errorf("%+v is %q, with %q and %+v", c, got.Load.CompileCache, got.Engine.Env, got.Findings)
		}
	}
	r = rigOf("three")
	r.spec.Env = map[string]string{"KERNEL": "a"}
	r.run().Has(row.CodeKernelsCompiled, row.Info, "load time")
	r = rigOf("three")
	gate := r.startUntil(fakeengine.Asked(1))
	caches, _ := filepath.Glob(filepath.Join(root, "*", "triton"))
	for _, dir := range caches {
		r.check(os.WriteFile(filepath.Join(dir, "late"), []byte("code"), 0o600))
	}
	gate.Open()
	r.wait().Has(row.CodeKernelsCompiled, row.Warning, "after the warm-up")

	r = rigOf("one")
	t.Setenv("BENCHROW_COMPILE_CACHE", filepath.Join(r.spec.Model, "within"))
	r.run().Is(row.Ended, row.VerdictValid).Has(row.CodeWriteFailed, row.Warning, "no compile cache")
}

func TestABodyThatTheArmDoesNotSend(t *testing.T) {
	r := parallel(t)
	r.spec.Prompts = r.write("prompts.jsonl", `{"model": "m", "messages": [{"role": "user", "content": "Tell a story."}], "stop": ["x"]}`+"\n"+
		`{"messages": [{"role": "user", "content": "Call one."}], "tools": [{"name": "look"}]}`)
	got := r.run().Has(row.CodeBodyUnsent, row.Warning, "stop, tools").Has(row.CodeBodyUnsent, row.Error, "its tools")
	asked := got.Requests(row.WorkloadPrompts)
	if asked[0].Replayed || !strings.Contains(got.Journal.Texts()[asked[1].PromptSHA256], `{"name": "look"}`) || got.Runs[0].TTFT.Status != row.Verified {
		t.Errorf("the journal has %+v", asked)
	}
	r.spec.ThinkLevel, r.spec.Out = "low", ""
	if _, err := runner.DryRun(t.Context(), &fakeengine.Engine{}, r.spec, r.options); err == nil || !strings.Contains(err.Error(), "reasoning_effort") {
		t.Errorf("with a thinking level: %v", err)
	}
}

func TestACertificateThatIsNotTrusted(t *testing.T) {
	r := parallel(t)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	r.spec.URL = server.URL
	asking := adjusted{&fakeengine.Engine{}, func(ctx context.Context, s *runner.Setup, _ *runner.Plan) error { return s.Server.Get(ctx, "/", nil) }}
	if _, err := runner.DryRun(t.Context(), asking, r.spec, r.options); err == nil || !strings.Contains(err.Error(), "SSL_CERT_FILE") {
		t.Errorf("got %v", err)
	}
}
