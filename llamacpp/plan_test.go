package llamacpp

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/runnertest"
)

// planned plans the demo, with this test in the server's place.
func planned(t *testing.T, spec runner.Spec, args string, unread bool) (*engine, *runner.Setup, *runner.Plan, error) {
	spec.Demo, spec.Engine, spec.Depths, spec.EngineArgs = true, os.Args[0], []int{512}, strings.Fields(args)
	e, setup := new(engine), runnertest.Setup(t, spec)
	setup.CardsUnread = unread
	plan, err := e.Plan(t.Context(), setup)
	return e, setup, plan, err
}

func TestSettingsAreTranslatedOrRefused(t *testing.T) {
	for _, c := range []struct {
		spec       runner.Spec
		args, want string
	}{
		{runner.Spec{FlashAttention: row.On, KVType: "q8_0", Batch: 64}, "", "--flash-attn on --cache-type-k q8_0 --cache-type-v q8_0 --batch-size 64 --ubatch-size 64"},
		{runner.Spec{Batch: 64}, "-b 128", "--ubatch-size 64 -b 128"},
		{runner.Spec{Batch: 64}, "-b 32", "--batch is 64, but the engine's own flags give 32"},
		{runner.Spec{Batch: 64, Env: map[string]string{"LLAMA_ARG_UBATCH": "16"}}, "", "flags give 16"},
		{runner.Spec{FlashAttention: row.On}, "-fa off", "keep one of them"},
		{runner.Spec{KVType: "q8_0"}, "-ctv q4_0", "flags give q8_0/q4_0"},
		{runner.Spec{KVType: "q8_0", FlashAttention: row.Off}, "", "needs flash attention"},
		{runner.Spec{KVType: "q9"}, "", "cache type"},
		{runner.Spec{}, "--kv-unified-per-slot 512", "gives each slot 512"},
		{runner.Spec{}, "--temp 0.6 --reasoning on", "--temp, --reasoning can act only on request bodies"},
	} {
		_, _, plan, err := planned(t, c.spec, c.args, false)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(plan.Command, plan.Findings)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q: no %q in %s", c.args, c.want, got)
		}
	}
}

func TestThePlanHoldsWhatWillRun(t *testing.T) {
	_, setup, plan, err := planned(t, runner.Spec{Batch: 64}, "-np 2 -t 3 -c 8192 -kvu --kv-unified-per-slot 1000 --swa-full", true)
	if err != nil {
		t.Fatal(err)
	}
	if kv := plan.KV; plan.ContextTokens != 1000 || setup.Spec.Slots != 2 || setup.Spec.Threads != 3 || kv.Tokens*kv.Slots != 8192 || !kv.Unified || !kv.FullWindows || kv.MicroBatch != 64 {
		t.Errorf("a context of %d in %d slots on %d threads, with %+v", plan.ContextTokens, setup.Spec.Slots, setup.Spec.Threads, kv)
	}
	if line := strings.Join(plan.Command, " "); strings.Contains(line, "--device none") || plan.WantsGPU {
		t.Errorf("where cards cannot be listed: %s, wanting a GPU: %t", line, plan.WantsGPU)
	}
}

func TestThePromptCacheFollowsTheFlag(t *testing.T) {
	for args, want := range map[string]bool{"": false, "--cache-prompt": true, "--no-cache-prompt": false} {
		e, _, _, err := planned(t, runner.Spec{}, args, false)
		if err != nil {
			t.Fatal(err)
		}
		sent := make(chan sampling, 1)
		x, _ := runnertest.Exchange(t, runnertest.Server(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			var s sampling
			_ = json.NewDecoder(r.Body).Decode(&s)
			sent <- s
		}), ""))
		_, _ = e.Generate(t.Context(), x, runner.Request{MaxTokens: 1})
		if got := (<-sent).CachePrompt; got == nil || *got != want {
			t.Errorf("%q does not send cache_prompt %t", args, want)
		}
	}
}
