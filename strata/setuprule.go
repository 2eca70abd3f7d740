package strata

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
)

// SetupRule is the engine line that Strata 0.1.39's setup would write on this
// machine, for the same files, context and KV type. It is recorded, never used.
// Flags that setup derives from the disk, the processor or a calibration are taken from the row's own line.
type SetupRule struct {
	// MemTotalGiB is the machine's memory.
	MemTotalGiB float64 `json:"mem_total_gib"`
	// KVResidentFromGiB is the least memory for which setup adds --kv-resident; absent if it never would, or the model is not one of setup's.
	KVResidentFromGiB *float64 `json:"kv_resident_from_gib,omitempty"`
	// Args is that line.
	Args []string `json:"args"`
	// Adds are its flags and values that the row's line lacks.
	Adds []string `json:"adds,omitempty"`
	// Omits are those of the row's line that it lacks.
	Omits []string `json:"omits,omitempty"`
	// Reason says how --kv-resident was decided.
	Reason string `json:"reason"`
}

// setupModel gives the quantization that a file name shows, and the memory in GiB that setup reckons for it.
func setupModel(args arguments) (quantization string, baseGiB float64) {
	models := []struct {
		name string
		base float64
	}{{"IQ1_M", 32}, {"Q2_0", 48}, {"IQ2_XS", 48}, {"IQ3_XXS", 60}, {"IQ3_S", 62}}
	for _, flag := range []string{"--native", "--pack"} {
		name := strings.ToUpper(filepath.Base(args.get(flag)))
		for _, m := range models {
			if strings.Contains(name, m.name) {
				return m.name, m.base
			}
		}
	}
	return "", 0
}

// setupRule returns nil if the machine's memory is not known.
func setupRule(args arguments, host identity.Host) *SetupRule {
	if host.RAMBytes == nil {
		return nil
	}
	ram := float64(*host.RAMBytes) / gib
	rule := &SetupRule{MemTotalGiB: math.Round(ram*100) / 100}
	written := []string{
		"--pack", "--native", "--ple-gguf", "--expert-profile", "--expert-cache", "--prefill", "--spec", "--spec-min-p", "--mtp", "--max-context", "--kv", "--kv-resident",
		"--rope-scaling", "--rope-scale", "--resident-experts", "--mmap-experts", "--resident-budget-gib", "--ple-io", "--vision", "--vram-reserve-mib", "--pool-workers",
	}
	line := arguments(slices.Concat(slices.DeleteFunc(args.options(), func(o option) bool { return !slices.Contains(written, o[0]) })...))
	line = line.with("--expert-cache", "auto", "--prefill", "auto", "--spec", "4", "--spec-min-p", "0.5")

	context := args.count("--max-context")
	switch {
	case context <= 8192:
		line = line.without("--kv")
	case args.get("--kv") == "":
		line = line.with("--kv", "int8")
	}
	cellBytes := 1056.0
	if line.get("--kv") == "q4_0" {
		cellBytes = 576
	}
	model, base := setupModel(args)
	switch {
	case context < 65536 || line.get("--kv") == "k8v4" || strings.Contains(strings.ToLower(host.Kernel), "microsoft"):
		line, rule.Reason = line.without("--kv-resident"), "setup 0.1.39 streams no KV cache below a context of 65536, of type k8v4, or under WSL"
	case model == "":
		rule.Reason = "the model is not one whose memory setup reckons, so --kv-resident is left as the row has it"
	default:
		// Setup adds gigabytes to gibibytes.
		least := base + float64(context)*13*cellBytes/1e9 + 1
		rule.KVResidentFromGiB = new(math.Round(least*100) / 100)
		rule.Reason = fmt.Sprintf("setup adds --kv-resident for %s at this context from %.2f GiB, and the machine has %.2f", model, least, ram)
		if line = line.without("--kv-resident"); ram >= least {
			line = line.with("--kv-resident", "32768")
		}
	}
	rule.Args, rule.Adds, rule.Omits = line, line.beyond(args), args.beyond(line)
	return rule
}
