package row

// Traits say how the rules read a workload's requests. The zero value is a probe
// of generated prompts, sent one at a time, each of which gives a run with all figures.
type Traits struct {
	// NoDecode is true if the replies are not meant to give a decode rate.
	NoDecode bool `json:"no_decode,omitempty"`
	// Given is true if the prompts are not generated: they may differ in size, open alike, or come twice.
	Given bool `json:"given,omitempty"`
	// Overlap is true if a request may be sent before the last has ended, and so wait for it.
	Overlap bool `json:"overlap,omitempty"`

	// Only built-in workloads have these.

	// Main is true if its runs are the row's own, whose prompts the plan lists.
	Main bool `json:"-"`
	// Repeated is true if each of its groups runs as often as the spec's repeats, or LeastRuns if that is more.
	Repeated  bool `json:"-"`
	LeastRuns int  `json:"-"`
	// WarmUp is true if its requests enter no figure.
	WarmUp bool `json:"-"`
	// Scored is true if its replies are a task's decisions, and no runs.
	Scored bool `json:"-"`
	// Apart is true if its requests are timed like runs, but shown in a part of the row of their own.
	Apart bool `json:"-"`
	// Natural is true for given prompts of benchrow's own: each opens differently, and a reply that loops is left out.
	Natural bool `json:"-"`
	// Reuses is true if its prompts are meant to be served from a cache.
	Reuses bool `json:"-"`
	// Sustained is true if its requests make points of traffic, and no runs.
	Sustained bool `json:"-"`
	// OneToken is true if it asks for one token, with thinking off.
	OneToken bool `json:"-"`
	// Window is the purpose of the energy windows that it fills.
	Window Purpose `json:"-"`
}

// builtIn is the table of the workloads' traits.
var builtIn = map[Workload]Traits{
	WorkloadWarmUp:      {WarmUp: true},
	WorkloadLadder:      {Main: true, Repeated: true},
	WorkloadPrompts:     {Main: true, Given: true},
	WorkloadDecode:      {Repeated: true, Window: DecodeOnly},
	WorkloadPrefill:     {Repeated: true, Window: PrefillOnly, NoDecode: true, OneToken: true},
	WorkloadTTFT:        {Repeated: true, LeastRuns: 12, NoDecode: true}, // from 12 on, a 95th percentile says more than a median
	WorkloadConcurrency: {Repeated: true},
	WorkloadDomain:      {Given: true, Natural: true},
	WorkloadFidelity:    {Given: true, Apart: true, NoDecode: true},
	WorkloadSession:     {Given: true, Apart: true, Reuses: true},
	WorkloadTask:        {Scored: true, Given: true, Window: TaskWork},
	WorkloadTraffic:     {Sustained: true, Overlap: true, Window: TrafficWork},
}

// BuiltIn reports whether this release knows the workload.
func (w Workload) BuiltIn() bool {
	_, known := builtIn[w]
	return known
}

// Traits gives the traits of a built-in workload. Those of another are in its row's [Plan].
func (w Workload) Traits() Traits { return builtIn[w] }

// WorkloadPlan declares a workload that is not built in.
type WorkloadPlan struct {
	// Kind names it.
	Kind Workload `json:"kind"`
	// Traits say how to read its requests.
	Traits Traits `json:"traits"`
}

// traits gives a workload's traits, as they are built in or declared.
func (d *deriver) traits(kind Workload) Traits {
	for _, w := range d.plan.Workloads {
		if w.Kind == kind && !kind.BuiltIn() && d.rules >= 2 {
			return Traits{NoDecode: w.Traits.NoDecode, Given: w.Traits.Given, Overlap: w.Traits.Overlap}
		}
	}
	return kind.Traits()
}
