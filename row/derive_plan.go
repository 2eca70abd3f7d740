package row

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/identity"
)

// checkPlanWasRun keeps a row from being valid with some of its runs missing.
func (d *deriver) checkPlanWasRun() {
	r := d.row
	asked := make([]identity.Digest, len(r.Runs))
	for i, run := range r.Runs {
		asked[i] = run.PromptSHA256
	}
	var why string
	switch {
	case !slices.Equal(asked, d.plan.Prompts):
		why = fmt.Sprintf("the %d runs are not those of the %d planned prompts", len(asked), len(d.plan.Prompts))
	case len(r.Runs)+len(r.ProbeRuns)+len(r.Tasks)+len(r.Sessions)+len(d.led) == 0 && r.Traffic == nil:
		why = "nothing was measured"
	case d.rules >= 2:
		sent := d.sentRuns()
		why = cmp.Or(sent.against(d.plan.Groups), sent.gap(), sent.unequal(), sent.againstCommand(d.start.Harness.Command), d.traceOfRequest(sent.phased))
	}
	if why == "" {
		return
	}
	d.incomplete = true
	d.note(CodeEvidenceMissing, Error, runsPath, "%s", why)
	withholdSummaries(r, r.Groups)
}

const runsPath = "/runs"

// withholdSummaries takes the summaries from the groups of a row that lacks
// runs: each run that is left is true, but those left out may have been the slow ones.
func withholdSummaries(r *Row, groups []Group) {
	if r.Rules < 2 || !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Code == CodeEvidenceMissing && f.Path == runsPath }) {
		return
	}
	for i := range groups {
		g := &groups[i]
		for _, s := range []*Summary{&g.Decode, &g.Prefill, &g.TTFT, &g.FirstAnswer, &g.DecodeEngine, &g.PrefillEngine, g.Throughput} {
			if s != nil && s.Status == Verified {
				*s = Summary{Figure: figure(0, s.Unit, withheld(CodeEvidenceMissing)), Of: s.Of}
			}
		}
	}
}

// sentRuns is what a journal holds of the planned runs. Spares and fills are no part of a plan.
type sentRuns struct {
	groups  []Ask         // in the order of first appearance
	repeats map[Ask][]int // of each run
	phased  bool          // the journal is the runner's, which marks its phases
}

func (d *deriver) sentRuns() sentRuns {
	t := sentRuns{repeats: map[Ask][]int{}, phased: d.phase != PhasePreflight}
	for _, q := range d.requests {
		if !q.hasRun() || q.Spare > 0 {
			continue
		}
		key := q.groupKey()
		if t.repeats[key] == nil {
			t.groups = append(t.groups, key)
		}
		t.repeats[key] = append(t.repeats[key], q.Repeat)
	}
	return t
}

func (t sentRuns) against(plan []PlannedGroup) string {
	for _, g := range plan {
		key := Ask{Workload: g.Workload, Group: g.Group, Depth: g.Depth, Streams: g.Streams}
		if got := len(t.repeats[key]); got != g.Runs {
			return fmt.Sprintf("%s has %d runs, and the plan has %d", askName(key), got, g.Runs)
		}
	}
	return ""
}

// gap finds a group whose repeats do not count up from 0, each with all its streams.
func (t sentRuns) gap() string {
	for _, key := range t.groups {
		repeats, streams := slices.Sorted(slices.Values(t.repeats[key])), max(key.Streams, 1)
		for i, repeat := range repeats {
			if repeat != i/streams && key.Workload.BuiltIn() {
				return fmt.Sprintf("%s lacks a request of run %d, or has one twice", askName(key), min(repeat, i/streams)+1)
			}
		}
		if len(repeats)%streams != 0 {
			return fmt.Sprintf("%s lacks a request of its last run", askName(key))
		}
	}
	return ""
}

// short finds a group that ran less often than a row of so many repeats runs it.
func (t sentRuns) short(repeats int, source string) string {
	for _, key := range t.groups {
		want, traits := repeats, key.Workload.Traits()
		if t.phased {
			want = max(want, traits.LeastRuns)
		}
		if got := t.batches(key); traits.Repeated && got < want {
			return fmt.Sprintf("%s ran %d times, and by %s it should have run %d times", askName(key), got, source, want)
		}
	}
	return ""
}

func (t sentRuns) batches(key Ask) int { return len(t.repeats[key]) / max(key.Streams, 1) }

func (t sentRuns) has(w Workload) bool {
	return slices.ContainsFunc(t.groups, func(key Ask) bool { return key.Workload == w })
}

// unequal uses that one number of repeats holds for all groups, and that the probes run all or none.
func (t sentRuns) unequal() string {
	most := 0
	for _, key := range t.groups {
		if n, traits := t.batches(key), key.Workload.Traits(); traits.Repeated && n > traits.LeastRuns {
			most = max(most, n)
		}
	}
	if t.phased && (t.has(WorkloadDecode) != t.has(WorkloadPrefill) || t.has(WorkloadDecode) != t.has(WorkloadTTFT)) {
		return "the decode, prefill and TTFT probes run together, and one of them has no runs"
	}
	return t.short(most, "the other groups")
}

// againstCommand holds the runs against the flags of an arm's command, which
// override its spec. Another program's flags may mean anything.
func (t sentRuns) againstCommand(command []string) string {
	if len(command) == 0 || !strings.HasSuffix(strings.TrimSuffix(path.Base(command[0]), ".exe"), "-row") {
		return ""
	}
	numbers, probes := map[string][]int{}, false
	for args := command[1:]; len(args) > 0; args = args[1:] {
		name, value, joined := strings.Cut(args[0], "=")
		switch name {
		case "--engine-arg", "--label", "--salt": // whose value may look like a flag
			if !joined && len(args) > 1 {
				args = args[1:]
			}
		case "--probes":
			probes = !joined
		case "--repeats", "--depths", "--concurrency":
			if !joined && len(args) > 1 {
				value = args[1]
			}
			for word := range strings.SplitSeq(value, ",") {
				// With a leading zero it may have been read as octal.
				if n, err := strconv.Atoi(word); err == nil && !strings.HasPrefix(word, "0") {
					numbers[name] = append(numbers[name], n)
				}
			}
		}
	}
	if probes && !t.has(WorkloadDecode) {
		return "the command has --probes, and no probe ran"
	}
	for _, depth := range numbers["--depths"] {
		if t.has(WorkloadLadder) && t.repeats[Ask{Workload: WorkloadLadder, Depth: depth}] == nil {
			return fmt.Sprintf("the command has the depth %d, which has no runs", depth)
		}
	}
	for _, streams := range numbers["--concurrency"] {
		if !slices.ContainsFunc(t.groups, func(key Ask) bool { return key.Streams == streams }) {
			return fmt.Sprintf("the command has a concurrency of %d, which has no runs", streams)
		}
	}
	if repeats := numbers["--repeats"]; len(repeats) == 1 {
		return t.short(repeats[0], "the command's --repeats")
	}
	return ""
}

// traceOfRequest finds what a request leaves behind in other events, without the request.
func (d *deriver) traceOfRequest(phased bool) string {
	named, ran := map[identity.Digest]bool{}, map[Workload]bool{"": true, WorkloadFidelity: len(d.led) > 0}
	for _, q := range d.requests {
		named[q.PromptSHA256], named[q.OutputSHA256], ran[q.Workload] = true, true, true
	}
	// The runner journals a text only with its request; another program may keep more.
	if i := slices.IndexFunc(d.textDigests, func(text identity.Digest) bool { return !named[text] }); i >= 0 && phased {
		return fmt.Sprintf("no request names the journal's text %s, so one was left out", d.textDigests[i].Short())
	}
	if d.recount != nil && len(d.recount.Counts) > len(d.requests) {
		return fmt.Sprintf("%d requests were recounted, and the journal has %d", len(d.recount.Counts), len(d.requests))
	}
	for _, w := range d.row.Energy.Windows {
		if w.Requests == 0 && (w.Purpose == DecodeOnly || w.Purpose == PrefillOnly) {
			return fmt.Sprintf("a %s window has no request in it", w.Purpose)
		}
	}
	if slices.ContainsFunc(d.seen, func(f Finding) bool { return f.Code == CodeNotMeasured }) {
		ran[WorkloadDecode], ran[WorkloadPrefill] = true, true // a probe that did not fit the context was passed over
	}
	for _, use := range d.hostUses {
		if !ran[use.Workload] {
			return fmt.Sprintf("the machine was watched during the %s workload, which has no request", use.Workload)
		}
	}
	return ""
}
