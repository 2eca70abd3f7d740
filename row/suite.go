package row

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row/workload"
)

// SuiteName names a fixed set of workloads. It is an open set.
type SuiteName string

// The suites.
const (
	SuiteQuick    SuiteName = "quick"    // The ladder at two depths, and a session.
	SuiteStandard SuiteName = "standard" // The ladder at four depths, the domains, two sessions and both checks.
)

// SuiteVersion is the version of the suites that this release runs. It rises whenever the work of one changes.
const SuiteVersion = 1

// Suite says that a row asked all the work of a suite, or names what it could not.
type Suite struct {
	// Name names the suite.
	Name SuiteName `json:"name"`
	// Version is the version of its work. Only rows of one name and version did the same.
	Version int `json:"version"`
	// LeftOut names the parts that the model or the engine could not do.
	LeftOut []SuiteGap `json:"left_out,omitempty"`
}

// String gives the name with the version, as in "quick/v1".
func (s Suite) String() string { return fmt.Sprintf("%s/v%d", s.Name, s.Version) }

// SuiteGap is a part of a suite that has no figure.
type SuiteGap struct {
	// Part names it, such as "ladder 32768" or "tools".
	Part string `json:"part"`
	// Reason says why.
	Reason string `json:"reason"`
}

// SuitePlan is the suite that a row set out to run.
type SuitePlan struct {
	// Name names it.
	Name SuiteName `json:"name"`
	// Version is the version of its work.
	Version int `json:"version"`
	// ContextTokens is the most that the model or the server takes, if some parts do not fit that.
	ContextTokens int `json:"context_tokens,omitempty"`
}

// A suitePart is requests that are run, or left out, together.
type suitePart struct {
	name     string // as partName gives it
	requests int
	longest  int    // prompt, in nominal tokens
	output   int    // the limit of each reply
	digest   string // of its prompts without a salt
}

// suiteParts has the work of every version of every suite. A released entry never changes.
var suiteParts = map[string][]suitePart{
	"quick/v1": {
		{"ladder 512", 6, 512, 256, "23142a7bed852f63c7e1e6d0"},
		{"ladder 4096", 6, 4096, 256, "279b731c093da6d1df5e4d4d"},
		{"sessions", 6, 6800, 256, "813eff769d851c24720adc33"},
	},
	"standard/v1": {
		{"ladder 512", 18, 512, 256, "5c0bd9751925fe415a82c0bd"},
		{"ladder 4096", 18, 4096, 256, "6773511856270027230e994d"},
		{"ladder 16384", 18, 16384, 256, "3c8f15b16b2fe7c1cd98d28f"},
		{"ladder 32768", 18, 32768, 256, "f2ac79f17149a738634577b5"},
		{"domains", 72, 1000, 256, "607267abbee7ec116c357b59"},
		{"sessions", 12, 6800, 256, "97017c6ea1cb87d4475e9ad3"},
		{"recall 512", 10, 512, 64, "be071dd5c64206067c4f0301"},
		{"recall 4096", 10, 4096, 64, "419e9dcb0cdbe5907a4384d9"},
		{"recall 16384", 10, 16384, 64, "9146f88356f71a6bf2e4f5db"},
		{"recall 32768", 10, 32768, 64, "21afbbea86223904dee3b364"},
		{"tools", 24, 1500, 256, "ac22bbf43d73f22dc024249d"},
	},
}

// partName names the part of a suite that a request would belong to, or is empty.
func (d *deriver) partName(q *Request) string {
	switch {
	case q.Fill || q.Spare > 0:
	case q.Workload == WorkloadLadder:
		return fmt.Sprint("ladder ", q.Depth)
	case q.Workload == WorkloadDomain:
		return "domains"
	case q.Workload == WorkloadSession:
		return "sessions"
	case q.Workload != WorkloadTask || q.Task < 0 || q.Task >= len(d.plan.Tasks) || d.plan.Tasks[q.Task].Generator == "":
	case d.plan.Tasks[q.Task].Name == string(workload.CheckRecall):
		return fmt.Sprint("recall ", q.Depth)
	default:
		return d.plan.Tasks[q.Task].Name
	}
	return ""
}

// suite gives a row its suite's name, if the journal holds that work.
func (d *deriver) suite() {
	plan := d.plan.Suite
	if plan == nil || d.rules < 2 || d.imports() || d.row.State != Ended {
		return
	}
	s := &Suite{Name: plan.Name, Version: plan.Version}
	if why := d.againstSuite(s); why != "" {
		d.note(CodeSuiteDiffers, Warning, "/suite", "the row is not of the suite %s: %s", s, why)
		return
	}
	d.row.Suite = s
	for _, t := range d.row.Tasks {
		if t.Generator != "" && t.Accuracy.Status == Unavailable {
			s.LeftOut = append(s.LeftOut, SuiteGap{t.Name, "the engine refused it, or the model came to no answer"})
		}
	}
	if len(d.row.Sessions) > 0 && d.row.Sessions[0].Reuse.Status == Unavailable {
		s.LeftOut = append(s.LeftOut, SuiteGap{"reuse", "the engine gives no cached counts"})
	}
}

// againstSuite says how the requests depart from a suite's, and notes the parts that did not fit.
func (d *deriver) againstSuite(s *Suite) string {
	parts, o := suiteParts[s.String()], d.plan.Options
	switch {
	case parts == nil:
		return "this release does not know it"
	case o.Think || o.ThinkLevel != "":
		return "the model was asked to reason"
	case d.plan.Salt != "" && !d.plan.FreshSalt && d.plan.Reference == nil:
		return "its salt was chosen"
	}
	asked, stretch := map[string][]*Request{}, 1.0 // this model's tokens for each nominal one
	for _, q := range d.requests {
		name := d.partName(q)
		if asked[name] = append(asked[name], q); name == parts[0].name && q.Report.PromptTokens != nil {
			stretch = max(stretch, float64(*q.Report.PromptTokens)/float64(parts[0].longest))
		}
	}
	const room = 1024 // for a template, and an engine's rounding
	limit := d.plan.Suite.ContextTokens
	for i, part := range parts {
		sent := asked[part.name]
		tooLong := limit > 0 && o.ContextTokens <= limit+room && 1.25*stretch*float64(part.longest)+float64(part.output+room) > float64(limit)
		switch {
		case len(sent) == 0 && tooLong && i > 0:
			s.LeftOut = append(s.LeftOut, SuiteGap{part.name, fmt.Sprintf("it does not fit the context of %d tokens", limit)})
		case len(sent) != part.requests:
			return fmt.Sprintf("%s has %d requests, and should have %d", part.name, len(sent), part.requests)
		case slices.ContainsFunc(sent, func(q *Request) bool { return q.MaxTokens != part.output }):
			return fmt.Sprintf("the replies of %s should be limited to %d tokens", part.name, part.output)
		case d.plan.Salt == "" && promptsDigest(sent) != part.digest:
			return fmt.Sprintf("the prompts of %s have the digest %s, and should have %s", part.name, promptsDigest(sent), part.digest)
		}
	}
	return ""
}

// promptsDigest covers requests' prompts, in any order.
func promptsDigest(requests []*Request) string {
	var digests [][]byte
	for _, q := range requests {
		digests = append(digests, q.PromptSHA256[:])
	}
	slices.SortFunc(digests, bytes.Compare)
	return identity.Sum(slices.Concat(digests...)).String()[:24]
}

// inSuite reports whether the row is in a suite that has a check. A check that cannot be asked then leaves it valid.
func (d *deriver) inSuite(check TaskPlan) bool {
	s := d.plan.Suite
	return s != nil && d.rules >= 2 && check.Generator != "" && check.LeastAccuracy == 0 &&
		slices.ContainsFunc(suiteParts[Suite{Name: s.Name, Version: s.Version}.String()], func(p suitePart) bool { return strings.HasPrefix(p.name, check.Name) })
}

// checkSuite holds a lone row's suite against its figures.
func (r *Row) checkSuite() string {
	if r.Suite == nil {
		return ""
	}
	has := map[string]int{}
	for _, run := range slices.Concat(r.Runs, r.ProbeRuns) {
		has[(&deriver{}).partName(&Request{Ask: Ask{Workload: run.Workload, Depth: run.Depth}})]++
	}
	for _, s := range r.Sessions {
		has["sessions"] += len(s.Turns)
	}
	for _, t := range r.Tasks {
		has[t.Name] += t.N
		for _, decision := range t.Decisions {
			depth, _, _ := strings.Cut(decision.ID, " ")
			has[t.Name+" "+depth]++
		}
	}
	parts := suiteParts[r.Suite.String()]
	for i, part := range parts {
		named := i > 0 && slices.ContainsFunc(r.Suite.LeftOut, func(g SuiteGap) bool { return g.Part == part.name })
		if has[part.name] != part.requests && !named {
			return fmt.Sprintf("the row names the suite %s, but has %d of the %d requests of its %s", r.Suite, has[part.name], part.requests, part.name)
		}
	}
	if parts == nil {
		return fmt.Sprintf("there is no suite %s", r.Suite)
	}
	return ""
}
