package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
)

// observedFacts are shown among the differences, but keep no rows from being
// pooled: a repeat may lack its recount or what an older release did not read back, and a salt can move a template by a token.
func observedFacts() []fact {
	var ran []fact
	for i, f := range (row.Ran{}).Facts() {
		ran = append(ran, fact{f.Name, func(r *row.Row) string { return r.Engine.Ran.Facts()[i].Value }})
	}
	return append(ran, []fact{
		{"rendered template", func(r *row.Row) string {
			if text := r.Engine.Ran.RenderedTemplate; text != "" {
				return identity.Sum([]byte(text)).Short()
			}
			return ""
		}},
		{"compile cache", func(r *row.Row) string { return string(r.Load.CompileCache) }},
		{"governor", func(r *row.Row) string { return r.Host.Governor }},
		{"box meter", func(r *row.Row) string { return r.Energy.BoxName() }},
		{"idle state", func(r *row.Row) string {
			if state := r.Energy.IdleState; state != nil {
				return fmt.Sprint("P", *state)
			}
			return ""
		}},
		{"template tokens", func(r *row.Row) string {
			if n := r.Load.TemplateTokens; n != nil {
				return strconv.Itoa(*n)
			}
			return ""
		}},
		{"vocabulary", func(r *row.Row) string {
			if v := r.Vocabulary; v != nil {
				return v.Family + " " + v.SHA256.Short()
			}
			return ""
		}},
	}...)
}

// observed lists the values that a pool's rows have for a fact.
func (p *pool) observed(f fact) string {
	values := slices.DeleteFunc(each.Map(p.launched(), f.of), func(v string) bool { return v == "" })
	slices.Sort(values)
	return cmp.Or(strings.Join(slices.Compact(values), " or "), "unknown")
}

// alikeOutputs is the factor within which replies are equally long. Any change of arithmetic moves a greedy text a little.
const alikeOutputs = 1.1

// outputLength gives the median length of a pool's replies in a group.
func (p *pool) outputLength(group string) (float64, bool) {
	var lengths []row.Figure
	for _, r := range p.rows {
		for _, g := range r.Groups {
			if g.Name() == group && g.OutputTokens != nil && g.Decode.Status != row.Unavailable && r.Verdict != row.VerdictVoid {
				lengths = append(lengths, row.Figure{Status: row.Verified, Value: g.OutputTokens})
			}
		}
	}
	return row.Summarize("", lengths).Get()
}

// outputLengths gives, for each pool, its lengths in the groups where the pools' replies are not equally long.
func outputLengths(pools []*pool) func(*pool) string {
	var groups, unlike []string
	for _, p := range pools {
		groups = each.Once(groups, each.Map(p.typical.Groups, row.Group.Name)...)
	}
	for _, group := range groups {
		var lengths []float64
		for _, p := range pools {
			if n, ok := p.outputLength(group); ok {
				lengths = append(lengths, n)
			}
		}
		if len(lengths) > 1 && slices.Max(lengths) > alikeOutputs*slices.Min(lengths) {
			unlike = append(unlike, group)
		}
	}
	return func(p *pool) string {
		var parts []string
		for _, group := range unlike {
			if n, ok := p.outputLength(group); ok {
				parts = append(parts, fmt.Sprintf("%g tokens in %s", n, group))
			}
		}
		return cmp.Or(strings.Join(parts, ", "), "unknown")
	}
}
