package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/specfile"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/sandbox"
)

// Demands are the keys of a policy file. They are held against the row that today's rules derive from
// a bundle's journal, so a lone row meets none. Even the zero value demands a valid bundle.
type Demands struct {
	Verdicts          []row.Verdict       `json:"verdicts,omitempty"`            // Those that pass, under the row's rules and today's; default: valid.
	LeastRules        int                 `json:"least_rules,omitempty"`         // The oldest version of the rules that it may have run under.
	Engines           []string            `json:"engines,omitempty"`             // It is of one of these kinds, such as llamacpp.
	Models            []string            `json:"models,omitempty"`              // Each file of its model has one of these SHA-256.
	Suites            []string            `json:"suites,omitempty"`              // It is of one of these, as "quick" or "quick/v1".
	WholeSuite        bool                `json:"whole_suite,omitempty"`         // It is of a suite, of which no part was left out.
	Depths            []int               `json:"depths,omitempty"`              // The ladder has a verified decode rate at each.
	LeastRuns         int                 `json:"least_runs,omitempty"`          // The verified runs at each of Depths, or else in every group.
	Fences            []sandbox.Fence     `json:"fences,omitempty"`              // Each was proved before the engine started and at the close.
	Pins              bool                `json:"pins,omitempty"`                // The engine and the model are pinned, and the pins held.
	Residency         []residency.Verdict `json:"residency,omitempty"`           // The model was in one of these places.
	DefaultThresholds bool                `json:"default_thresholds,omitempty"`  // None is looser than its default.
	RealHardware      bool                `json:"real_hardware,omitempty"`       // Nothing was simulated, and the model is not the demo's.
	Texts             bool                `json:"texts,omitempty"`               // The bundle has its prompts and outputs.
	Tags              []string            `json:"tags,omitempty"`                // It has a tag of each name.
	Signed            bool                `json:"signed,omitempty"`              // It has an intact signature, by any key.
	Signers           string              `json:"signers,omitempty" spec:"path"` // A key in this file of allowed signers signed it.
	Forbid            []row.Code          `json:"forbid,omitempty"`              // Neither the row nor its record has such a finding.
}

// Unmet is a demand that a row does not meet.
type Unmet struct {
	Demand string `json:"demand"` // Its key in the policy, or "bundle" if there is no journal to judge.
	Reason string `json:"reason"` // What was found instead. It may quote the row.
}

// ReadDemands reads a policy file, which is TOML or JSON as a spec is. A key or a word that it does not know is an error.
func ReadDemands(path string) (*Demands, error) {
	d := new(Demands)
	doc, err := specfile.Load(path, d)
	if err != nil {
		return nil, err
	}
	if err = d.check(); err == nil && d.Signers == "" && doc.Root.Get("signers") != nil {
		err = errors.New("signers is empty; name a file of allowed signers, or leave the key out")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return d, nil
}

// check refuses what would silently demand nothing, or what no row could meet.
func (d *Demands) check() error {
	problems := []error{
		among("verdicts", d.Verdicts, row.VerdictValid, row.VerdictIncomplete, row.VerdictVoid),
		among("fences", d.Fences, sandbox.NetNS, sandbox.IPFilter),
		among("residency", d.Residency, residency.Whole, residency.Partial, residency.CPU, residency.Unknown),
	}
	reject := func(wrong bool, format string, args ...any) {
		if wrong {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	var suites []string
	for _, name := range []row.SuiteName{row.SuiteQuick, row.SuiteStandard} {
		suites = append(suites, string(name))
		for version := range row.SuiteVersion {
			suites = append(suites, row.Suite{Name: name, Version: version + 1}.String())
		}
	}
	problems = append(problems, among("suites", d.Suites, suites...))
	for _, code := range d.Forbid {
		reject(code.Cure() == "", "forbid has %q, which is no finding's code; docs/findings.md lists them", code)
	}
	for _, digest := range d.Models {
		reject(len(digest) != 64 || strings.Trim(strings.ToLower(digest), "0123456789abcdef") != "", "models has %q; give a SHA-256 of 64 digits, as `benchrow pin` prints it", digest)
	}
	reject(d.LeastRuns < 0 || slices.ContainsFunc(d.Depths, func(n int) bool { return n < 1 }), "depths and least_runs must be above 0")
	reject(d.LeastRules < 0 || d.LeastRules > row.RulesVersion, "least_rules is %d, and this release knows 1 to %d; lower it, or update benchrow", d.LeastRules, row.RulesVersion)
	reject(d.Signers != "" && !files.IsRegular(d.Signers), "signers names %s, which is no file; a relative path starts from the policy's folder", d.Signers)
	return errors.Join(problems...)
}

func among[T ~string](key string, given []T, known ...T) error {
	for _, word := range given {
		if !slices.Contains(known, word) {
			return fmt.Errorf("%s has %q; choose among %s", key, word, list(known))
		}
	}
	return nil
}

func list[T ~string](words []T) string {
	return strings.Join(each.Map(words, func(w T) string { return string(w) }), ", ")
}

type judgement []Unmet

func (j *judgement) fail(wrong bool, demand, format string, args ...any) {
	if wrong {
		*j = append(*j, Unmet{demand, fmt.Sprintf(format, args...)})
	}
}

func allows[T comparable](allowed []T, v T) bool {
	return len(allowed) == 0 || slices.Contains(allowed, v)
}

// judge holds a consistent result against the demands.
func (d *Demands) judge(r Result, signed bool) []Unmet {
	var j judgement
	now := r.Current
	if now == nil {
		j.fail(true, "bundle", "it has no journal, so all that it says is its own word; ask for the whole bundle")
		return j
	}
	findings := slices.Concat(now.Findings, r.RowFindings, r.Findings)
	forbid := func(demand string, code row.Code) {
		if f := each.First(findings, func(f row.Finding) bool { return f.Code == code }); f != nil {
			j.fail(true, demand, "%s: %s", f.Code, f.Message)
		}
	}

	verdicts := d.Verdicts
	if len(verdicts) == 0 {
		verdicts = []row.Verdict{row.VerdictValid}
	}
	switch {
	case !allows(verdicts, r.Verdict):
		j.fail(true, "verdicts", "it is %s", r.Verdict)
	case !allows(verdicts, now.Verdict):
		j.fail(true, "verdicts", "it is %s under today's rules", now.Verdict)
	default:
		j.fail(!r.Valid && !allows(verdicts, row.VerdictIncomplete) && r.Verdict == row.VerdictValid && now.Verdict == row.VerdictValid, "verdicts", "an answer key is in doubt")
	}
	j.fail(r.Row.Rules < d.LeastRules, "least_rules", "it ran under version %d of the rules", r.Row.Rules)
	j.fail(!allows(d.Engines, now.Kind), "engines", "it is of the kind %s, and not of %s", now.Kind, list(d.Engines))
	d.judgeWork(&j, now)
	d.judgeIdentity(&j, now)
	for _, fence := range d.Fences {
		j.fail(!slices.Contains(now.FencesHeld, fence), "fences", "%s was not proved to hold", fence)
	}
	j.fail(!allows(d.Residency, now.Residency.Verdict), "residency", "it is %s, and not %s", now.Residency.Verdict, list(d.Residency))
	if d.DefaultThresholds {
		forbid("default_thresholds", row.CodeThresholdLoosened)
	}
	if d.RealHardware {
		j.fail(now.Simulated, "real_hardware", "the engine, a GPU or a meter is a stand-in")
		j.fail(now.Imported != nil, "real_hardware", "it was imported, so nothing shows what it ran on")
		forbid("real_hardware", row.CodeRandomWeights)
	}
	j.fail(d.Texts && (now.Imported != nil || now.Redacted != nil && now.Redacted.TextsLeftOut), "texts", "its prompts and outputs are not in the bundle")
	for _, name := range d.Tags {
		j.fail(strings.TrimSpace(now.Tags[name]) == "", "tags", "it has no tag %s", name)
	}
	j.fail(d.Signed && !signed, "signed", "it has no signature that was found intact")
	for _, code := range d.Forbid {
		forbid("forbid", code)
	}
	return j
}

func (d *Demands) judgeWork(j *judgement, r *row.Row) {
	if s := r.Suite; s == nil {
		j.fail(len(d.Suites) > 0, "suites", "its work is that of no suite, and should be that of %s", list(d.Suites))
		j.fail(d.WholeSuite && len(d.Suites) == 0, "whole_suite", "its work is that of no suite")
	} else {
		j.fail(!allows(d.Suites, s.String()) && !allows(d.Suites, string(s.Name)), "suites", "it is of %s, and not of %s", s, list(d.Suites))
		j.fail(d.WholeSuite && len(s.LeftOut) > 0, "whole_suite", "it left out %s", list(each.Map(s.LeftOut, func(g row.SuiteGap) string { return g.Part })))
	}
	counted := r.Groups
	if len(d.Depths) > 0 {
		counted = nil
	}
	for _, depth := range d.Depths {
		g := *cmp.Or(each.First(r.Groups, func(g row.Group) bool { return g.Workload == row.WorkloadLadder && g.Depth == depth }), &row.Group{})
		switch tokens := *cmp.Or(g.PromptTokens, new(0.0)); {
		case g.Decode.Status != row.Verified:
			j.fail(true, "depths", "the generated prompts have no verified decode rate at %d", depth)
		case tokens < float64(depth)/2: // a depth is only a name; vocabularies differ by far less
			j.fail(true, "depths", "its prompts at %d have only %.0f tokens", depth, tokens)
		default:
			counted = append(counted, g)
		}
	}
	j.fail(d.LeastRuns > 0 && len(r.Groups) == 0, "least_runs", "it has no runs")
	for _, g := range counted {
		runs := g.Verified
		if g.Decode.Status != row.Unavailable { // a reply that ended too soon for a rate is whole, but adds nothing to it
			runs = min(runs, g.Decode.N)
		}
		j.fail(runs < d.LeastRuns, "least_runs", "%s has %d verified runs, and needs %d", g.Name(), runs, d.LeastRuns)
	}
}

func (d *Demands) judgeIdentity(j *judgement, r *row.Row) {
	if d.Pins {
		for _, role := range []string{row.RoleEngine, row.RoleModel} {
			j.fail(len(pinned(r, role)) == 0, "pins", "the %s was not hashed", role)
		}
		j.fail(len(r.Identity.Pins) > 0 && !r.Identity.PinsHeld, "pins", "its files did not keep their digests")
	}
	if len(d.Models) > 0 {
		model := pinned(r, row.RoleModel)
		j.fail(len(model) == 0 || !r.Identity.PinsHeld, "models", "no unchanged digest shows which model it ran")
		for _, digest := range model {
			j.fail(!slices.ContainsFunc(d.Models, func(want string) bool { return strings.EqualFold(want, digest.String()) }), "models", "its model has the file %s", digest)
		}
	}
}

func pinned(r *row.Row, role string) (digests []identity.Digest) {
	for _, pin := range r.Identity.Pins {
		if pin.Role == role && pin.OK() {
			digests = append(digests, pin.SHA256)
		}
	}
	return digests
}
