package runner

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/tokenize"
)

// suiteKeys gives the keys that a suite sets. Sessions open at the first depth. The rules have their own account of each suite.
func suiteKeys(name row.SuiteName) (keys Spec, known bool) {
	switch name {
	case row.SuiteQuick:
		return Spec{Depths: []int{4096, 512}, Repeats: 6, MaxTokens: 256, Sessions: 1, Turns: 6}, true
	case row.SuiteStandard:
		return Spec{Depths: []int{4096, 512, 16384, 32768}, Repeats: 18, MaxTokens: 256, Sessions: 2, Turns: 6, Domains: true,
			Checks: []workload.Check{workload.CheckRecall, workload.CheckTools}}, true
	}
	return Spec{}, false
}

// withSuite fills in the keys of the spec's suite. The error names those that contradict it.
func (s Spec) withSuite() (Spec, error) {
	keys, known := suiteKeys(s.Suite)
	if s.Suite == "" {
		return s, nil
	}
	if !known {
		return s, fmt.Errorf("there is no suite %q; choose quick or standard", s.Suite)
	}
	var changed []string
	fixed := func(key string, differs bool) {
		if differs {
			changed = append(changed, key)
		}
	}
	number := func(key string, field *int, want int) {
		fixed(key, *field != 0 && *field != want)
		*field = want
	}
	fixed("depths", len(s.Depths) > 0 && !slices.Equal(slices.Sorted(slices.Values(s.Depths)), slices.Sorted(slices.Values(keys.Depths))))
	number("repeats", &s.Repeats, keys.Repeats)
	number("max_tokens", &s.MaxTokens, keys.MaxTokens)
	number("sessions", &s.Sessions, keys.Sessions)
	number("turns", &s.Turns, keys.Turns)
	fixed("no_ladder", s.NoLadder)
	fixed("prompts", s.Prompts != "")
	fixed("salt", s.Salt != nil && *s.Salt != "")
	fixed("think", s.Think)
	fixed("think_level", s.ThinkLevel != "")
	fixed("limit", s.Limit > 0 && len(keys.Checks) > 0)
	s.Depths, s.Domains = keys.Depths, s.Domains || keys.Domains
	s.Checks = append(keys.Checks, slices.DeleteFunc(slices.Clone(s.Checks), func(c workload.Check) bool { return slices.Contains(keys.Checks, c) })...)
	if changed != nil {
		return s, fmt.Errorf("%s would change the work of the suite %s, whose rows must compare; leave out either", strings.Join(changed, " and "), s.Suite)
	}
	return s, nil
}

// fitSuite leaves out a suite's longest parts until the rest fits the most that the model takes.
func (s *Setup) fitSuite(t *tokenize.Tokenizer, most int) error {
	w := s.work
	for w.spec.Suite != "" && most > 0 {
		j, tokens := w.longestJob(t)
		spec, depth := w.spec, slices.Index(w.spec.Depths, j.Prompt.Depth)
		keys, _ := suiteKeys(spec.Suite)
		check := j.item != nil && w.tasks[j.task].Generator != ""
		switch {
		case tokens+j.MaxTokens+s.templateRoom(t)+len(j.Prompt.Parts())/4 <= most:
			return nil
		case j.kind == row.WorkloadSession:
			spec.Sessions, spec.Turns = 0, 0
		case j.kind == row.WorkloadDomain && keys.Domains:
			spec.Domains = false
		case check && j.item.Kind == workload.KindCall && slices.Contains(keys.Checks, workload.CheckTools):
			spec.Checks = slices.DeleteFunc(slices.Clone(spec.Checks), func(c workload.Check) bool { return c == workload.CheckTools })
		case (check || j.kind == row.WorkloadLadder || j.kind == row.WorkloadTraffic) && depth >= 0 && j.Prompt.Depth > slices.Min(spec.Depths):
			if spec.Depths = slices.Delete(slices.Clone(spec.Depths), depth, depth+1); depth == 0 {
				spec.Sessions, spec.Turns = 0, 0
			}
		default:
			return nil // the caller says what does not fit
		}
		if err := w.replan(); err != nil {
			return err
		}
		w.suiteContext = most
	}
	return nil
}

func (w *work) suitePlan() *row.SuitePlan {
	if w.spec.Suite == "" {
		return nil
	}
	return &row.SuitePlan{Name: w.spec.Suite, Version: row.SuiteVersion, ContextTokens: w.suiteContext}
}

func (s *Spec) checkTags(reject func(bool, string, ...any)) {
	const mostTags, longestKey, longestValue = 64, 64, 1024
	reject(len(s.Tag) > mostTags, "there are %d tags; a row holds at most %d", len(s.Tag), mostTags)
	for _, key := range slices.Sorted(maps.Keys(s.Tag)) {
		reject(strings.TrimSpace(key) == "" || len(key) > longestKey || strings.Contains(key, "="), "%.80q cannot name a tag; use 1 to %d bytes without =", key, longestKey)
		reject(len(s.Tag[key]) > longestValue, "the tag %.80q is longer than %d bytes; shorten it", key, longestValue)
		text := key + s.Tag[key]
		reject(!utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl), "the tag %.80q must be one line of UTF-8 text", key)
	}
}
