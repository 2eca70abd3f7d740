package strata

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// This file translates the settings that mean the same on every engine, and reads back what ran.

// kvFlag gives Strata's name for a KV type; it is empty if there is none.
func kvFlag(t row.KVType) string {
	return map[row.KVType]string{"f16": "fp16", "fp16": "fp16", "q8_0": "int8", "int8": "int8", "q4_0": "q4_0", "k8v4": "k8v4"}[t]
}

func isThinkLevel(level row.ThinkLevel) bool {
	return slices.Contains([]row.ThinkLevel{"low", "medium", "high", "xhigh"}, level)
}

func checkKnobs(spec *runner.Spec) error {
	switch {
	case spec.FlashAttention != "":
		return errors.New("the Strata engine has its own attention kernels, and no switch for them; leave out --flash-attention")
	case spec.KVType != "" && kvFlag(spec.KVType) == "":
		return fmt.Errorf("--kv-type is %s; Strata has f16, int8 (for which q8_0 stands), q4_0 and k8v4", spec.KVType)
	case spec.ThinkLevel != "" && !isThinkLevel(spec.ThinkLevel):
		return fmt.Errorf("--think-level is %s; Strata has low, medium and xhigh (for which high stands)", spec.ThinkLevel)
	}
	return nil
}

// useKnobs puts the spec's settings into the engine line.
func (c *config) useKnobs(spec *runner.Spec) error {
	for _, k := range []struct{ ours, theirs, value string }{
		{"--kv-type", "--kv", kvFlag(spec.KVType)},
		{"--batch", "--prefill", strings.TrimPrefix(strconv.Itoa(spec.Batch), "0")},
	} {
		if k.value == "" {
			continue
		}
		if given := arguments(spec.EngineArgs).get(k.theirs); given != "" && given != k.value {
			return fmt.Errorf("%s sets %s %s, but --engine-arg gives %s; keep one of them", k.ours, k.theirs, k.value, given)
		}
		c.args = c.args.with(k.theirs, k.value)
	}
	return nil
}

// settleThinkLevel names the level of a row that thinks: the spec's, the config's, or the template's own.
func (c *config) settleThinkLevel(spec *runner.Spec) {
	if spec.Think && spec.ThinkLevel == "" {
		if spec.ThinkLevel = row.ThinkLevel(strings.ToLower(strings.TrimSpace(string(c.effort)))); !isThinkLevel(spec.ThinkLevel) {
			spec.ThinkLevel = "xhigh"
		}
	}
}

// ran reads back the settings. The server refuses a thinking level that it does not know, so one that it has answered at is in force.
func (e *engine) ran(about info, last Start) row.Ran {
	r := row.Ran{Threads: orZero(cmp.Or(last.PoolWorkers, about.count("pool_workers"))), ThinkLevel: e.answeredAt}
	// An engine names its chunk only if it chose it, or lowered the one that it was given.
	for _, s := range e.running() {
		if chunk := orZero(s.PromptChunk); chunk > 0 && (r.Batch == 0 || chunk < r.Batch) {
			r.Batch = chunk
		}
	}
	if about.text("version") != "" || last.Up {
		r.Slots = max(orZero(cmp.Or(about.count("batch_slots"), last.BatchSlots)), 1) * e.engines(about)
	}
	switch kv := kvFlag(row.KVType(strings.ToLower(about.text("kv")))); kv {
	case kvFlag(e.asked.kv):
		r.KVType = e.asked.kv
	case "fp16":
		r.KVType = "f16"
	default:
		r.KVType = row.KVType(kv)
	}
	switch {
	case strings.Contains(last.GPU, "(gfx"):
		r.Backend = row.BackendROCm
	case strings.Contains(last.GPU, "Intel"):
		r.Backend = row.BackendSYCL
	case last.GPU != "":
		r.Backend = row.BackendCUDA
	}
	if last.MTP {
		r.Speculation = row.SpeculationMTP
	}
	r.DraftTokens = max(last.windowTokens()-1, 0)
	return r
}

var lockLimit = regexp.MustCompile(`(?m)^Max locked memory\s+(\d+)`)

// lockFinding tells root that the limit on locked memory, which does not bind it, binds an engine without capabilities.
func lockFinding(args arguments) []row.Finding {
	limits, _ := os.ReadFile("/proc/self/limits")
	found := lockLimit.FindSubmatch(limits)
	if os.Geteuid() != 0 || found == nil {
		return nil
	}
	f := row.Finding{Code: CodeMemoryLockLimited, Severity: row.Info, Path: "/engine",
		Message: fmt.Sprintf("started by root, your own Strata may lock any amount of memory; in the sandbox it may lock %s bytes, beside what the GPU's driver pins", found[1]),
		Cure:    "Run `ulimit -l unlimited` first (in Docker, give --ulimit memlock=-1), or use --no-sandbox."}
	if args.get("--ple-io") == "ram" || slices.Contains(args, "--resident-experts") || slices.Contains(args, "--resident-budget-gib") {
		f.Severity = row.Warning
	}
	return []row.Finding{f}
}
