package row

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/residency"
)

// ran holds what was read back against what was asked, and against the machine.
func (d *deriver) ran() {
	if d.rules < 2 {
		return
	}
	d.knobs()
	d.variables()
	d.compileCache()
	d.cpuFeatures()
	d.gpuUnused()
}

// A readBack is an engine-neutral setting as it was asked and as it ran. Either may be empty.
type readBack struct{ name, want, got string }

func readBacks(o Options, r Ran) []readBack {
	number := func(n int) string { return strings.TrimPrefix(strconv.Itoa(n), "0") }
	pass := cmp.Or(r.MicroBatch, r.Batch)
	if o.ContextTokens > 0 && pass >= o.ContextTokens && o.Batch >= o.ContextTokens {
		pass = o.Batch // engines cut a batch to the context, and no prompt is longer
	}
	return []readBack{
		{string(KnobFlashAttention), string(o.FlashAttention), string(r.FlashAttention)},
		{string(KnobKVType), string(o.KVType), string(r.KVType)},
		{string(KnobBatch), number(o.Batch), number(pass)},
		{string(KnobThinkLevel), string(o.ThinkLevel), string(r.ThinkLevel)},
		{"threads", number(o.Threads), number(r.Threads)},
		{"slots", number(o.Slots), number(r.Slots)},
	}
}

func (d *deriver) knobs() {
	const path = "/engine/ran"
	read, wrong := map[string]bool{}, map[string]bool{}
	for _, c := range d.claims {
		for _, s := range readBacks(d.plan.Options, c.Ran) {
			read[s.name] = read[s.name] || s.got != ""
			if s.want == "" || s.got == "" || s.got == s.want || wrong[s.name] {
				continue
			}
			if wrong[s.name] = true; s.name == "slots" {
				// A stream that had to wait has its own finding, and a lone one loses nothing.
				d.note(CodeEnvMismatch, Warning, path, "%s slots were asked for, but the engine has %s", s.want, s.got)
				d.lastCure("Ask for as many as it has: an engine may give some models one slot whatever it is told.")
			} else {
				d.void(CodeEnvMismatch, path, "%s was set to %s, but the engine ran with %s", s.name, s.want, s.got)
			}
		}
	}
	var unread []string
	for _, s := range readBacks(d.plan.Options, Ran{}) {
		// An arm may give threads and slots among its own settings.
		if s.want != "" && !read[s.name] && s.name != "threads" && s.name != "slots" {
			unread = append(unread, s.name)
		}
	}
	if len(unread) > 0 && len(d.claims) > 0 {
		d.note(CodeSettingUnread, Warning, path, "these settings could not be read back: %s", strings.Join(unread, ", "))
	}
}

func (d *deriver) variables() {
	const path = "/engine/variables"
	v := d.plan.Variables
	d.row.Engine.Variables = v
	if len(v.Dropped) > 0 {
		d.note(CodeVariablesDropped, Warning, path, "the engine does not get these variables of your shell: %s", strings.Join(v.Dropped, ", "))
	}
	if len(v.Replaced) > 0 {
		d.note(CodeVariablesDropped, Info, path, "the row has values of its own for these variables of your shell: %s", strings.Join(v.Replaced, ", "))
		d.lastCure("To choose another value, use the row's flag for it, or --env where it has none.")
	}
}

func (d *deriver) compileCache() {
	if len(d.caches) == 0 {
		return
	}
	first, last := d.caches[0], d.caches[len(d.caches)-1]
	d.row.Engine.Env = slices.Concat(d.row.Engine.Env, first.Env)
	state := &d.row.Load.CompileCache
	switch grew := last.Bytes > first.Bytes; {
	case first.Bytes > 0 && grew:
		*state = CachePartlyWarm
	case first.Bytes > 0:
		*state = CacheWarm
	case grew || last.When != AtClose:
		*state = CacheCold
	default:
		*state = CacheUnused
	}
	switch ready := slices.IndexFunc(d.caches, func(c CompileCache) bool { return c.When == AtReady }); {
	case ready >= 0 && ready+1 < len(d.caches) && d.caches[ready+1].Bytes > d.caches[ready].Bytes:
		d.note(CodeKernelsCompiled, Warning, "/load", "the engine compiled kernels after the warm-up, and the runs that waited for that are slower for it")
	case last.Bytes > first.Bytes:
		d.note(CodeKernelsCompiled, Info, "/load", "the engine compiled kernels during the row, which may be in its load time")
	}
}

// cpuFeatures tells of instruction sets that multiply a CPU's speed, and that the engine's build leaves unused.
func (d *deriver) cpuFeatures() {
	build := d.row.Engine.Ran.CPUFeatures
	if local := slices.ContainsFunc(d.postures, func(p Posture) bool { return len(p.EnginePIDs) > 0 }); len(build) == 0 || !local {
		return
	}
	lacking := slices.DeleteFunc(strings.Fields(d.row.Host.CPUFeatures), func(name string) bool {
		return !slices.Contains([]string{"AVX", "AVX2", "FMA", "AVX512", "NEON", "DOTPROD", "MATMUL_INT8"}, name) ||
			slices.ContainsFunc(build, func(have string) bool { return strings.EqualFold(have, name) })
	})
	severity := Warning
	if d.row.Residency.Verdict == residency.Whole {
		severity = Info
	}
	if len(lacking) > 0 {
		d.note(CodeCPUFeaturesUnused, severity, "/engine/ran", "the processor has %s, which the engine's build does not use; what runs on the CPU may be far slower than it could be", strings.Join(lacking, ", "))
	}
}

func (d *deriver) gpuUnused() {
	r := d.row.Residency
	onCPU := r.Verdict == residency.CPU || r.Verdict == residency.Unknown && r.Claim != nil && r.Claim.Verdict == residency.CPU
	if onCPU && d.plan.WantsGPU && len(d.cards.Chosen) > 0 {
		d.note(CodeGPUUnused, Warning, "/residency", "a GPU was chosen (%s), but the model ran on the CPU: these are the processor's figures", some(d.cards.Chosen, 0))
	} else if onCPU && len(d.cards.Chosen) == 0 {
		d.tellPassedOver()
	}
}

// usage sums up the engine's drafts and its memory.
func (d *deriver) usage() {
	if d.rules < 2 || d.imports() {
		return
	}
	var drafts Drafts
	for _, w := range d.weighed {
		if offered, accepted := w.Report.DraftsOffered, w.Report.DraftsAccepted; !w.traits.WarmUp && offered != nil && accepted != nil && 0 <= *accepted && *accepted <= *offered {
			drafts.Offered, drafts.Accepted = drafts.Offered+*offered, drafts.Accepted+*accepted
		}
	}
	if drafts.Offered > 0 {
		d.row.Engine.Drafts = &drafts
	}

	ram, vram := cmp.Or(d.ram, &RAMUse{}).PeakBytes, d.peakVRAM()
	peak := func(bytes int64) Figure {
		if bytes <= 0 {
			return figure(0, MiB, unavailable(CodeNotMeasured))
		}
		return d.figure(float64(bytes)/(1<<20), MiB)
	}
	if ram > 0 || vram > 0 {
		d.row.Memory = &Memory{PeakRAM: peak(ram), PeakVRAM: peak(vram)}
	}
}

func (d *deriver) peakVRAM() int64 {
	peak := *cmp.Or(d.row.Residency.GrowthBytes, new(int64))
	for _, p := range d.postures {
		var held int64
		for _, card := range p.Snapshot.Cards {
			for _, process := range card.Processes {
				if process.Bytes != nil && slices.Contains(p.EnginePIDs, process.PID) {
					held += *process.Bytes
				}
			}
		}
		peak = max(peak, held)
	}
	return peak
}
