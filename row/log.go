package row

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
)

// logLines renders an event for row.log. They hold observations only: a rate
// appears nowhere until Derive has judged it.
func logLines(e *Event) string {
	var out strings.Builder
	say := func(format string, args ...any) {
		fmt.Fprintf(&out, "%s %9.3f  %s\n", e.Time.Format(time.RFC3339), e.At.Seconds(), plain.Text(fmt.Sprintf(format, args...)))
	}
	switch {
	case e.Start != nil:
		s := e.Start
		say("%s", joined(": ", joined(", ", fmt.Sprintf("row %s (%s)", s.ID, s.Kind), stated("benchrow %s", s.Harness.Version)), plain.Command(s.Harness.Command)))
		if s.Simulated {
			say("SIMULATED: the engine is a stand-in")
		}
		h := s.Host
		machine := joined(", ", h.CPUModel, stated("%d CPUs", h.LogicalCPUs), joined(" ", h.OS, h.Kernel))
		if host := joined("; ", machine, joined(" ", stated("THP enabled=%s", h.THPEnabled), stated("defrag=%s", h.THPDefrag))); host != "" {
			say("host: %s", host)
		}
	case e.Plan != nil:
		p := e.Plan
		say("model %s, context %d, %d prompts%s, %d tasks", p.Model.Name, p.Options.ContextTokens, len(p.Prompts), stated(" (%s)", p.Generator), len(p.Tasks))
		if p.URL != "" {
			say("engine: already running at %s", p.URL)
		} else {
			say("engine line: %s", plain.Command(p.Command))
			if len(p.Env) > 0 {
				say("engine environment: %s", plain.Command(p.Env))
			}
		}
		logArmLines(say, p.Lines)
	case e.Phase != "":
		say("phase: %s", e.Phase)
	case e.Pins != nil:
		logPins(say, e.Pins)
	case e.Source != nil:
		t := e.Source.Tree
		if t.Git {
			say("source tree at %s: %s, HEAD %s, clean %t, pristine %t", e.Source.When, t.Path, t.Head, t.Clean(), t.Pristine())
		} else {
			say("source tree at %s: %s is not a git checkout", e.Source.When, t.Path)
		}
		if b := e.Source.Build; b != nil {
			say("build: %s, %s %s", cmp.Or(b.RealPath, b.Executable), b.Match(), b.CMakeCache)
		}
	case e.Cards != nil:
		say("chosen GPUs: %s; energy sources: %s", inWords(e.Cards.Chosen), cmp.Or(stated("%d", len(e.Cards.Sources)), "none"))
	case e.Posture != nil:
		logPosture(say, e.Posture)
	case e.Launch != nil && e.Launch.Unfenced != "":
		say("launched without a sandbox (%s), pid %d", e.Launch.Unfenced, e.Launch.PID)
	case e.Launch != nil:
		say("launched, pid %d%s", e.Launch.PID, stated(": %s", plain.Command(e.Launch.SandboxCommand)))
	case e.Fences != nil:
		for _, p := range e.Fences.Proofs {
			say("fence %s at %s: %s %s", p.Fence, e.Fences.When, p.State, p.Reason)
		}
	case e.Ready != nil:
		say("ready after %.3f s", e.Ready.Seconds())
	case e.Claim != nil:
		say("the engine%s says at %s: %s; %s", stated(" (%s)", e.Claim.Version), e.Claim.When, e.Claim.Residency.Verdict, e.Claim.Residency.Detail)
		logArmLines(say, e.Claim.Lines)
	case e.Request != nil && !e.Request.Fill:
		q := e.Request
		var arrived string
		if q.Span.Seconds() > 0 {
			arrived = fmt.Sprintf("%d chunks in %.3f s", len(q.ChunkGapsUS), q.Span.Seconds())
		}
		counts := joined(" and ", read("%d prompt tokens", q.Report.PromptTokens), read("%d output tokens", q.Report.OutputTokens))
		say("%s", joined(": ", q.subject(), joined("; ", arrived, stated("the engine counts %s", counts), stated("finish %q", q.Report.Finish), q.Error)))
	case len(e.Pauses) > 0:
		var total time.Duration
		for _, pause := range e.Pauses {
			total += pause.To - pause.From
		}
		say("benchrow itself was not running for %.3f s of the request below", total.Seconds())
	case e.Offer != nil:
		say("traffic of %s, from %.3f s", e.Offer.Name(), e.Offer.From.Seconds())
	case e.Window != nil:
		say("energy window: %s, %.3f s", e.Window.Purpose, e.Window.Span.Seconds())
	case e.Foreign != nil:
		say("foreign process on %s: %s", e.Foreign.Card, e.Foreign.Process)
	case e.Finding != nil:
		say("%s %s: %s", e.Finding.Severity, e.Finding.Code, e.Finding.Message)
	case e.Exit != nil:
		say("the engine ended: %s", e.Exit)
	case e.End != nil:
		say("%s; last phase %s", e.End.State, e.End.LastPhase)
	case e.Recount != nil && e.Recount.Vocabulary != nil && e.Recount.Vocabulary.SpellsOnly:
		say("held the token ids of %d requests against %s vocabulary %s", len(e.Recount.Counts), e.Recount.Vocabulary.Family, e.Recount.Vocabulary.SHA256.Short())
	case e.Recount != nil && e.Recount.Vocabulary != nil:
		say("recounted %d requests with %s vocabulary %s", len(e.Recount.Counts), e.Recount.Vocabulary.Family, e.Recount.Vocabulary.SHA256.Short())
	case e.Recount != nil:
		say("no recount: %s", e.Recount.Error)
	case e.Imported != nil:
		say("imported from %s (%s)", e.Imported.File, e.Imported.Format)
	case e.Redacted != nil:
		say("redacted for publishing: %d aliases", len(e.Redacted.Replaced))
	}
	return out.String()
}

func logPins(say func(string, ...any), set *Pins) {
	cached := 0
	var names []string
	for _, p := range set.Files {
		names = append(names, p.Path)
		if p.Cached {
			cached++
		}
		if !p.OK() {
			say("pin: %s", p.Problem())
		}
	}
	if set.Mapped {
		say("the engine maps: %s", strings.Join(names, ", "))
		return
	}
	say("pins at %s: %d files read now, %d unchanged since they were read earlier", set.When, len(set.Files)-cached, cached)
}

func logPosture(say func(string, ...any), p *Posture) {
	when := strings.TrimSpace(fmt.Sprint(p.When, " ", p.Workload))
	if len(p.Snapshot.Cards) == 0 && p.When == AtStart {
		say("GPUs: none; %s", p.Snapshot.Unavailable)
	}
	for _, c := range p.Snapshot.Cards {
		var used string
		if c.MemoryUsedBytes != nil {
			used = plain.Bytes(*c.MemoryUsedBytes) + " used"
		}
		say("GPU %d at %s: %s", c.Index, when, joined(", ", c.Name, used, read("limit %v W", c.EnforcedPowerLimitWatts), read("%d C", c.TemperatureCelsius)))
	}
}

// stated formats a value, unless it is zero.
func stated[T comparable](format string, v T) string {
	if v == *new(T) {
		return ""
	}
	return fmt.Sprintf(format, v)
}

// read formats a reading, if there is one.
func read[T any](format string, v *T) string {
	if v == nil {
		return ""
	}
	return fmt.Sprintf(format, *v)
}

// joined joins the parts that are not empty.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

func inWords[T ~string](list []T) string {
	return cmp.Or(strings.Join(each.Map(list, func(item T) string { return string(item) }), ", "), "none")
}

// logText renders all of row.log.
func logText(journal Journal, r *Row) []byte {
	var out []byte
	var cards *Cards // they are noted again once the meters are open, and the last note stands
	for i := range journal {
		cards = cmp.Or(journal[i].Cards, cards)
	}
	for i := range journal {
		if e := &journal[i]; e.Cards == nil || e.Cards == cards {
			out = append(out, logLines(e)...)
		}
	}
	say := func(format string, args ...any) {
		out = append(append(out, plain.Text(fmt.Sprintf(format, args...))...), '\n')
	}
	if r.Admission != nil {
		say("admission: %s", r.Admission.Reason)
	}
	if n := r.Prompts.EqualToReference; n != nil {
		say("prompt digests equal to those of %s: %d/%d", r.Prompts.Reference, *n, r.Prompts.Count)
	}
	for _, run := range r.Counted() {
		say("%s: decode %s, prefill %s, TTFT %s", run.subject(), run.Decode, run.Prefill, run.TTFT)
	}
	for _, g := range r.Groups {
		say("%s: %d of %d verified; median decode %s, prefill %s, TTFT %s (timed by benchrow)", g.Name(), g.Verified, g.Runs, g.Decode, g.Prefill, g.TTFT)
	}
	if t := r.Traffic; t != nil {
		for _, p := range t.Points {
			say("traffic of %s: %s; attainment %s, goodput %s", p.Name(), p.Outcome(), p.Attainment, p.Goodput)
		}
		say("capacity: %s", t.Capacity)
	}
	for _, spare := range r.SpareRuns {
		say("spare %d was sent for %s", spare.Spare, spare.Replaces)
	}
	for _, f := range r.Findings {
		say("%s %s %s: %s", f.Severity, f.Code, f.Path, f.Message)
	}
	say("verdict %s; state %s; simulated %t; residency %s; fences held: %s; prompt set %s", r.Verdict, r.State, r.Simulated, r.Residency.Verdict, inWords(r.FencesHeld), shortOrNone(r.Prompts.SHA256))
	return out
}

func shortOrNone(d identity.Digest) string {
	if d.IsZero() {
		return "none"
	}
	return d.Short()
}
