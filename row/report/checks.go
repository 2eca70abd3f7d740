package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/sandbox"
)

type outcome string

const (
	proved   outcome = "proved"
	failed   outcome = "failed"
	unproved outcome = "unproved"
)

// A check is one line of the list of what was proved.
type check struct {
	Outcome      outcome
	Name, Detail string
}

// Remark is the word after the name of a check that is not proved, unless the name says so itself.
func (c check) Remark() string {
	if c.Name == present.NotLaunched {
		return ""
	}
	return map[outcome]string{failed: "failed", unproved: "not proved"}[c.Outcome]
}

// Mark is the sign beside the check, for readers who do not tell its colour.
func (c check) Mark() string {
	return map[outcome]string{proved: "✓", failed: "✕", unproved: "–"}[c.Outcome]
}

const cleanTree = "The source tree is clean"

type checklist struct {
	*row.Row
	list []check
}

// add lists a check. It has failed if the row has an error with one of the
// codes; otherwise it is proved only if shown says so.
func (c *checklist) add(name string, shown bool, yes, no string, codes ...row.Code) {
	next := check{unproved, name, no}
	if shown {
		next = check{proved, name, yes}
	}
	if f := c.find(row.Error, codes...); f != nil {
		next = check{failed, name, f.Message}
	}
	c.list = append(c.list, next)
}

func (c *checklist) find(severity row.Severity, codes ...row.Code) *row.Finding {
	return each.First(c.Findings, func(f row.Finding) bool { return f.Severity == severity && slices.Contains(codes, f.Code) })
}

func checks(r *row.Row) []check {
	if r.Imported != nil {
		return []check{{unproved, "These figures were measured", "They come from the publisher's file, which benchrow could only check for contradictions: see the findings."}}
	}
	c := &checklist{Row: r}
	if r.State != row.Ended {
		c.list = append(c.list, check{failed, "The row ran to its end", fmt.Sprintf("%s during %s", r.State, r.LastPhase)})
	}
	c.identity()
	c.fence(sandbox.NetNS, "The engine had no network")
	c.fence(sandbox.IPFilter, "An IP filter drops all other traffic")
	c.machine()
	if list, _, _ := present.Unproved(r.Findings); list != "" {
		c.list = append(slices.DeleteFunc(c.list, func(k check) bool { return k.Outcome == unproved && k.Name != cleanTree }), check{unproved, present.NotLaunched, list})
	}
	c.runs()
	if joules, whose := leadEnergy(&r.Energy); whose != "" {
		c.add("Energy was metered", joules.Status == row.Verified, "for the "+whose, "the joules per token of the "+whose+" are "+joules.String())
	} else {
		c.add("Energy was metered", joules.Status == row.Verified, "on "+count(len(r.Energy.Cards), "serving GPU"), "the GPUs' joules per token are "+joules.String())
	}
	return c.list
}

func (c *checklist) identity() {
	unpinned := "they were not all read both before and after"
	gap := c.find(row.Warning, row.CodeUnpinned)
	if gap != nil {
		unpinned = gap.Message
	}
	c.add("Engine and model files are hashed", c.Identity.PinsHeld && gap == nil && c.hasPin(row.RoleEngine) && c.hasPin(row.RoleModel),
		count(len(c.Identity.Pins), "file")+", the same before and after", unpinned, row.CodePinMismatch)
	if s := c.Identity.Source; s != nil {
		c.add(cleanTree, s.Tree.Git && s.Tree.Clean() && s.When == row.AtClose,
			"at "+s.Tree.Head, "no git checkout was read both before and after", row.CodeTreeDirty, row.CodeBuildMismatch)
	}
	if settings := c.Engine.Settings; len(settings) > 0 {
		unread := len(slices.DeleteFunc(slices.Clone(settings), func(s row.Setting) bool { return s.Got != nil }))
		c.add("Settings were read back", unread == 0, count(len(settings), "setting")+" as asked",
			fmt.Sprintf("%d of %d could not be read", unread, len(settings)), row.CodeEnvMismatch)
	}
	if n := c.Prompts.EqualToReference; n != nil {
		c.add("Prompts equal the reference's", true, fmt.Sprintf("%d of %d, as in %s", *n, c.Prompts.Count, c.Prompts.Reference), "", row.CodePromptMismatch)
	}
}

func (c *checklist) hasPin(role string) bool {
	return slices.ContainsFunc(c.Identity.Pins, func(p identity.Pin) bool { return p.Role == role })
}

func (c *checklist) fence(fence sandbox.Fence, name string) {
	if slices.Contains(c.FencesHeld, fence) {
		c.list = append(c.list, check{proved, name, "tested before and after"})
		return
	}
	next := check{unproved, name, "it was not tested both before and after"}
	for _, set := range c.Fences {
		for _, p := range set.Proofs {
			if p.Fence == fence && !p.Holds() {
				next.Detail = cmp.Or(p.Reason, string(p.State))
			}
		}
	}
	for _, f := range c.Findings {
		if f.Code == row.CodeFenceOpen && f.Severity == row.Error && strings.Contains(f.Message, string(fence)) {
			next.Outcome = failed
		}
	}
	c.list = append(c.list, next)
}

func (c *checklist) machine() {
	r := c.Residency
	name := map[residency.Verdict]string{
		residency.Whole: "The model is wholly on the GPU", residency.Partial: "The model is only partly on the GPU", residency.CPU: "The model is on the CPU",
	}[r.Verdict]
	if name == "" || c.find(row.Error, row.CodeResidencyMismatch) != nil {
		c.add("The model is where it should be", false, "", r.Reason, row.CodeResidencyMismatch)
	} else {
		c.add(name, true, r.Reason, "")
	}
	if r.Release != nil && len(r.Cards) > 0 {
		c.add("GPU memory was released", r.Release.State == residency.ReleaseFreed, r.Release.Reason, r.Release.Reason)
	}
}

func (c *checklist) runs() {
	runs := c.Counted()
	var timed, fresh, bounded int
	for _, run := range runs {
		if run.TTFT.Status == row.Verified {
			timed++
		}
		if run.Prefill.Status == row.Verified {
			fresh++
		}
		if run.Decode.Status == row.Verified && (run.RoundCeiling != nil || run.WindowCeiling != nil) {
			bounded++
		}
	}
	counted := c.Vocabulary != nil && timed == len(runs) && (len(runs)+len(c.Tasks) > 0 || c.Traffic != nil) && c.find(row.Error, row.CodeCountUnverified) == nil
	for _, t := range c.Tasks {
		counted = counted && t.Time.N > 0 && t.Time.N == t.Time.Of
	}
	if t := c.Traffic; t != nil {
		counted = counted && len(t.Points) > 0 && !slices.ContainsFunc(t.Points, func(p row.TrafficPoint) bool { return p.Met == nil && p.Attainment.Reason != row.CodeClientBehind })
	}
	yes, no := "", "benchrow did not count the tokens itself"
	if v := c.Vocabulary; v != nil {
		yes, no = fmt.Sprintf("the engine's counts agree with benchrow's own (tokenizer %s, digest %s)", v.Family, v.SHA256.Short()), "not every request is verified"
		if v.SpellsOnly {
			counted, no = false, "the vocabulary's rule is not known, so the engine's token ids stand in as weaker evidence"
		}
	}
	c.add("Tokens were recounted", counted, yes, no, row.CodeCountMismatch)
	if len(runs) == 0 {
		return
	}
	share := fmt.Sprintf("%d of %s", fresh, count(len(runs), "run"))
	c.add("Prompts were read whole, from no cache", fresh == len(runs), share, "proved for "+share, row.CodePromptTruncated)
	if slices.ContainsFunc(runs, func(run row.Run) bool {
		return run.Prefill.Status == row.Void && run.Prefill.Reason == row.CodePromptCached
	}) {
		c.list[len(c.list)-1].Outcome = failed
	}
	if c.Ceiling != nil {
		c.add("Decode is no faster than the hardware allows", bounded > 0, fmt.Sprintf("at most %s passes of the model a second, from %s", row.FormatValue(c.Ceiling.RoundsPerSecond), c.Ceiling.Source),
			"no verified decode was held against it", row.CodeAboveCeiling)
	}
}
