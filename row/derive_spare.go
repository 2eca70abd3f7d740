package row

import (
	"fmt"
	"slices"
	"strings"
)

// SpareRun is a request that was sent because a disturbance cost a planned run its figures.
type SpareRun struct {
	Run
	// Spare counts the row's spares from 1. The streams of a spare batch share it.
	Spare int `json:"spare"`
	// Replaces is the JSON Pointer of the planned run, such as /runs/3; absent if the journal names none that it could replace.
	Replaces string `json:"replaces,omitempty"`
}

// disturbs reports whether a reason is one that the next attempt may well not have. A
// foreign process or a restart is not: those say something about the set-up.
func (c Code) disturbs() bool { return c == CodeStreamDisturbed || c == CodeClockDisagrees }

// wholeBut reports whether a run would be whole if the excused reasons did not count.
func (r *Run) wholeBut(excused func(Code) bool) bool {
	mended := *r
	for _, f := range []*Figure{&mended.Decode, &mended.TTFT} {
		if excused(f.Reason) {
			*f = Figure{Status: Verified}
		}
	}
	return mended.whole()
}

// lost reports whether disturbances, and nothing else, keep the runs of one place from being whole.
func lost(place ...Run) bool {
	return slices.ContainsFunc(place, func(r Run) bool { return !r.whole() }) &&
		!slices.ContainsFunc(place, func(r Run) bool { return !r.wholeBut(Code.disturbs) })
}

// mend gives a lost run those figures of its spare that it lost itself.
func (r *Run) mend(spare *Run) {
	own := *r
	if own.Decode.Reason.disturbs() {
		*r = *spare
		r.Ask = own.Ask
	}
	opening := &own
	if own.TTFT.Reason.disturbs() {
		opening = spare
	}
	r.TTFT, r.FirstAnswer, r.Prefill, r.PrefillEngine = opening.TTFT, opening.FirstAnswer, opening.Prefill, opening.PrefillEngine
	r.PromptTokens, r.CachedTokens = opening.PromptTokens, opening.CachedTokens
	r.EngineLoadSeconds, r.EnginePromptSeconds = opening.EngineLoadSeconds, opening.EnginePromptSeconds
}

// Counted returns Runs and then ProbeRuns as the groups count them: where a
// run was lost to a disturbance, with its spare's figures in place of the lost ones.
func (r *Row) Counted() []Run { return r.settle().runs }

// settlement is what stands in each planned place of a row.
type settlement struct {
	planned, runs []Run
	decodeFrom    map[int]int // from a run to the spare that gave its decode
}

func (r *Row) runPath(i int) string {
	if i < len(r.Runs) {
		return fmt.Sprint("/runs/", i)
	}
	return fmt.Sprint("/probe_runs/", i-len(r.Runs))
}

// places yields the bounds of each planned place: one run, or a batch of streams.
func (s *settlement) places(yield func(from, to int) bool) {
	for from, to := 0, 0; from < len(s.planned); from = to {
		first := &s.planned[from]
		for to++; first.Streams > 0 && to < len(s.planned) && s.planned[to].groupKey() == first.groupKey() && s.planned[to].Repeat == first.Repeat; {
			to++
		}
		if !yield(from, to) {
			return
		}
	}
}

// settle tries the spares of a place in order, and only while it is lost, so that none can be picked for its figure.
func (r *Row) settle() *settlement {
	s := &settlement{planned: slices.Concat(r.Runs, r.ProbeRuns), decodeFrom: map[int]int{}}
	s.runs = slices.Clone(s.planned)
	spares := map[string][]int{}
	for i := range r.SpareRuns {
		spares[r.SpareRuns[i].Replaces] = append(spares[r.SpareRuns[i].Replaces], i)
	}
	for from, to := range s.places {
		place := s.runs[from:to]
		for try := 0; lost(place...); try++ {
			var picked []int
			var batch []Run
			for i := from; i < to; i++ {
				if list := spares[r.runPath(i)]; try < len(list) {
					picked, batch = append(picked, list[try]), append(batch, r.SpareRuns[list[try]].Run)
				}
			}
			if len(batch) < len(place) {
				break
			}
			switch {
			case place[0].Streams == 0:
				if place[0].Decode.Reason.disturbs() {
					s.decodeFrom[from] = picked[0]
				}
				place[0].mend(&batch[0])
			case !lost(batch...): // streams share the engine, so those of two batches are never mixed
				copy(place, batch)
				for i, spare := range picked {
					s.decodeFrom[from+i] = spare
				}
			}
		}
	}
	return s
}

// cachedSpare reports whether a run lost its TTFT, and its spare's does not count since a cache may have served it.
func (s *settlement) cachedSpare(i int) bool {
	return s.planned[i].TTFT.Reason.disturbs() && s.runs[i].TTFT.Status == Verified && s.runs[i].Prefill.Reason == CodePromptCached
}

// losses counts, for each group, the runs that were lost, and those of them that spares made good.
func (s *settlement) losses() (lostRuns, replaced map[Ask]int) {
	lostRuns, replaced = map[Ask]int{}, map[Ask]int{}
	for i, run := range s.planned {
		if lost(run) {
			lostRuns[run.groupKey()]++
			if s.runs[i].whole() && !s.cachedSpare(i) {
				replaced[run.groupKey()]++
			}
		}
	}
	return lostRuns, replaced
}

func (g *Group) key() Ask {
	return Ask{Workload: g.Workload, Group: g.Group, Depth: g.Depth, Streams: g.Streams}
}

// countLosses completes the groups of a row.
func (r *Row) countLosses(groups []Group) {
	lostRuns, replaced := r.settle().losses()
	for i := range groups {
		if g := &groups[i]; r.Rules >= 2 {
			g.Lost, g.Replaced = lostRuns[g.key()], replaced[g.key()]
		}
	}
}

// excused says of each counted run whether the row can be valid with it. A
// journal from before there were spares could replace nothing, so there a
// disturbed stream is excused while half of its group stands. So is a loop in a domain.
func (r *Row) excused(counted []Run) []bool {
	lead := map[Ask]int{}
	for i := range counted {
		if key := counted[i].groupKey(); counted[i].whole() {
			lead[key]++
		} else {
			lead[key]--
		}
	}
	list := make([]bool, len(counted))
	for i := range counted {
		run := &counted[i]
		list[i] = run.whole() || (r.Rules >= 2 && r.Spares == nil && lead[run.groupKey()] >= 0 &&
			run.wholeBut(func(c Code) bool { return c == CodeStreamDisturbed })) ||
			run.Workload.Traits().Natural && lead[run.groupKey()] >= 0 && run.wholeBut(func(c Code) bool { return c == CodeOutputLooped })
	}
	return list
}

// spares lists the spare runs, and settles what stands in each place. planned has the requests of Runs and ProbeRuns.
func (d *deriver) spares(planned []*weighed) {
	r := d.row
	if d.start.Rules >= 2 {
		r.Spares = new(d.plan.Spares)
	}
	place := map[int]int{}
	for i, w := range planned {
		place[w.index] = i
	}
	var sent []*weighed
	last := 0
	for i := range d.weighed {
		w := &d.weighed[i]
		if !w.hasRun() || w.Spare == 0 {
			continue
		}
		path := fmt.Sprint("/spare_runs/", len(sent))
		spare := SpareRun{Run: d.run(w, path), Spare: w.Spare}
		inTurn := w.Spare == last+1 || (w.Spare == last && w.Streams > 1)
		if at, ok := place[w.Replaces]; ok && inTurn && w.Spare <= d.plan.Spares && w.canReplace(planned[at]) {
			spare.Replaces = r.runPath(at)
		} else {
			d.incomplete = true
			d.note(CodeEvidenceMissing, Error, path, "spare %d is not the next of the %d that the plan allows, or is not like the run that it names", w.Spare, d.plan.Spares)
		}
		r.SpareRuns, sent, last = append(r.SpareRuns, spare), append(sent, w), w.Spare
	}

	s := r.settle()
	d.counted = slices.Clone(planned)
	for i, spare := range s.decodeFrom {
		d.counted[i] = sent[spare]
	}
	harmless := map[string]bool{}
	for i, excused := range r.excused(s.runs) {
		d.incomplete = d.incomplete || !excused
		harmless[r.runPath(i)] = excused && !s.planned[i].whole()
	}
	for i, spare := range r.SpareRuns {
		harmless[fmt.Sprint("/spare_runs/", i)] = spare.Replaces != "" && !lost(s.runs[place[sent[i].Replaces]])
	}
	for i := range r.Findings {
		f := &r.Findings[i]
		switch steps := strings.SplitN(f.Path, "/", 4); {
		case f.Severity != Error || len(steps) < 3 || !harmless[strings.Join(steps[:3], "/")]:
		case f.Code.disturbs() || f.Code == CodeOutputLooped:
			f.Severity = Warning
		case f.Code == CodePromptCached && f.Cure == spareRepeats:
			f.Severity, f.Cure = Info, "None is needed: a spare repeats a file's prompt, and this prefill is not counted. If that cost a TTFT, runs-lost says so."
		}
	}
}

func (w *weighed) canReplace(planned *weighed) bool {
	ask := w.Ask
	if !w.traits.Main || !w.traits.Given {
		ask.PromptSHA256 = planned.PromptSHA256
	}
	return ask == planned.Ask && w.MaxTokens == planned.MaxTokens && w.index > planned.index
}

// tellLosses says what became of each group's lost runs.
func (d *deriver) tellLosses() {
	r := d.row
	r.countLosses(r.Groups)
	s, cached := r.settle(), map[Ask]int{}
	for i := range s.runs {
		if s.cachedSpare(i) {
			cached[s.runs[i].groupKey()]++
		}
	}
	for i := range r.Groups {
		g, path := &r.Groups[i], fmt.Sprint("/groups/", i)
		what := fmt.Sprintf("%s: a disturbance cost %d of %d runs a figure", g.Name(), g.Lost, g.Runs)
		switch {
		case g.Lost == 0:
		case g.Lost == g.Replaced:
			d.note(CodeRunsLost, Info, path, "%s, and spares replaced what was lost", what)
			d.lastCure("None is needed; the lost runs stay in the row, and the spares are under spare_runs.")
		case cached[g.key()] > 0:
			d.note(CodeRunsLost, Warning, path, "%s; for %d of them a spare could not replace the TTFT or the prefill, since it has to repeat a file's prompt, which the engine may have cached", what, cached[g.key()])
			d.lastCure("Turn the engine's prompt cache off, or add prompts to the file, so that enough TTFTs are left.")
		case r.Spares == nil:
			d.note(CodeRunsLost, Warning, path, "%s; the row was run before there were spares", what)
			d.lastCure("Run the row again for a full sample.")
		default:
			d.note(CodeRunsLost, Warning, path, "%s, and spares replaced %d of them (the row was allowed %d spares)", what, g.Replaced, *r.Spares)
		}
	}
}
