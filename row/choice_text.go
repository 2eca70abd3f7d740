package row

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/benchrow/benchrow/row/workload"
)

var copula = regexp.MustCompile(`^(.+?) (?:is|are|was|were) (.+)$`)

// withoutRestating takes the answer from a sentence that opens with the question's own words: "paris" from "capital of france is paris".
func withoutRestating(prompt, value string) string {
	words := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	m := copula.FindStringSubmatch(value)
	if m == nil {
		return value
	}
	asked := words(strings.TrimSuffix(prompt, workload.KindText.Request()))
	if slices.ContainsFunc(words(m[1]), func(word string) bool { return !slices.Contains(asked, word) }) {
		return value
	}
	return workload.KindText.Plain(m[2])
}
