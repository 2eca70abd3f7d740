package plain

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
)

// shellWord matches one word of a quoted command line, with any spaces that it quotes.
var shellWord = regexp.MustCompile(`(?:'[^']*'|\\.|[^\s'\\])+`)

// Abridge drops from lines of settings the NAME=value words that every line has.
func Abridge(lines []string) []string {
	words := each.Map(lines, func(line string) []string { return shellWord.FindAllString(line, -1) })
	linesWith := map[string]int{}
	for _, line := range words {
		for _, word := range each.Once(nil, line...) {
			linesWith[word]++
		}
	}
	return each.Map(words, func(line []string) string {
		return cmp.Or(strings.Join(slices.DeleteFunc(slices.Clone(line), func(word string) bool {
			return strings.Contains(word, "=") && linesWith[word] == len(lines)
		}), " "), "-")
	})
}
