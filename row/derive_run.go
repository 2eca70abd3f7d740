package row

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
)

// hasRun reports whether a request is shown as a run.
func (q *Request) hasRun() bool { return q.isTimed() && !q.Workload.Traits().Apart }

// isTimed reports whether a request gives figures of speed.
func (q *Request) isTimed() bool {
	t := q.Workload.Traits()
	return !q.Fill && !t.WarmUp && !t.Scored && !t.Sustained
}

// groupKey is the part of an ask that its group shares.
func (a Ask) groupKey() Ask {
	return Ask{Workload: a.Workload, Group: a.Group, Depth: a.Depth, Streams: a.Streams}
}

// GroupName is the [Group.Name] of the group that the request belongs to.
func (a Ask) GroupName() string { return askName(a) }

func askName(a Ask) string {
	name := string(a.Workload)
	switch {
	case strings.ContainsAny(a.Group, ` "`): // or its last word could pass for a depth
		name += fmt.Sprintf("/%q", a.Group)
	case a.Group != "":
		name += "/" + a.Group
	}
	switch {
	case a.Streams > 0:
		return fmt.Sprintf("%s x%d", name, a.Streams)
	case a.Depth > 0 && (a.Workload.Traits().Main || !a.Workload.BuiltIn()):
		return fmt.Sprintf("%s %d", name, a.Depth)
	}
	return name
}

// subject names one request in a message.
func (a Ask) subject() string {
	if a.Name != "" {
		return fmt.Sprintf("%s %q", askName(a), a.Name)
	}
	return fmt.Sprintf("%s, run %d", askName(a), a.Repeat+1)
}

// Subject names the request as findings do, such as "ladder 4096, run 1". Runs count from 1, where [Ask.Repeat] counts from 0.
func (q *Request) Subject() string { return q.subject() }

// subject also tells a spare from the run that it replaces.
func (q *Request) subject() string {
	if q.Spare != 0 {
		return fmt.Sprintf("%s (spare %d)", q.Ask.subject(), q.Spare)
	}
	return q.Ask.subject()
}

// subject prefers the name that a part of the row has given to a request.
func (w *weighed) subject() string { return cmp.Or(w.about, w.Request.subject()) }

func (d *deriver) runs() {
	d.ceiling()
	d.weighAll()
	d.suspectCaches()
	planned := d.planned()
	for _, w := range planned {
		list, name := &d.row.ProbeRuns, "probe_runs"
		if w.traits.Main {
			list, name = &d.row.Runs, "runs"
		}
		*list = append(*list, d.run(w, fmt.Sprintf("/%s/%d", name, len(*list))))
	}
	d.spares(planned)
}

// planned returns the requests of Runs and then of ProbeRuns. The ladder is
// sent with its depths interleaved, and listed in the plan's order.
func (d *deriver) planned() []*weighed {
	var main, probes []*weighed
	for i := range d.weighed {
		switch w := &d.weighed[i]; {
		case !w.hasRun() || w.Spare != 0:
		case w.traits.Main:
			main = append(main, w)
		default:
			probes = append(probes, w)
		}
	}
	if d.start.Rules >= 2 && len(main) > 0 && !main[0].traits.Given && !d.imports() {
		place := map[identity.Digest]int{}
		for i, digest := range d.plan.Prompts {
			place[digest] = i
		}
		slices.SortStableFunc(main, func(a, b *weighed) int { return cmp.Compare(place[a.PromptSHA256], place[b.PromptSHA256]) })
	}
	return append(main, probes...)
}

// whole reports whether the figures that a row needs of a run are verified.
func (r *Run) whole() bool {
	return r.TTFT.Status == Verified && (r.Decode.Status == Verified || r.Decode.Status == Unavailable)
}

func (d *deriver) run(w *weighed, path string) Run {
	report := w.Report
	run := Run{
		Ask: w.Ask, StartSeconds: w.Span.From.Seconds(), Finish: report.Finish, Chunks: len(w.ChunkGapsUS),
		PromptTokens: report.PromptTokens, CachedTokens: report.CachedTokens, OutputTokens: report.OutputTokens,
	}
	if d.rules >= 2 && report.DraftsOffered != nil && report.DraftsAccepted != nil {
		run.Drafts = &Drafts{Offered: *report.DraftsOffered, Accepted: *report.DraftsAccepted}
	}
	if w.count != nil {
		run.Recount = &RunRecount{PromptTokens: w.count.PromptTokens, OutputTokens: w.count.Output.Tokens, Output: w.output}
	}
	if report.OutputTokens != nil {
		run.Limits = cmp.Or(d.row.Ceiling, &Ceiling{}).Limits(*report.OutputTokens, report.DraftsAccepted)
	}
	if run.Chunks == 0 && len(w.content) == 0 && !w.loneToken() {
		w.content = append(w.content, doubtf(withheld(CodeTooFewTokens), "the reply has no text"))
	}
	d.explain(path, w.subject(), w.content, w.timing)
	d.explain(path+"/prefill", w.subject(), w.prefill)

	d.speed(&run, w, strongest(barsOf(w.content, w.timing)...), path)
	return run
}
