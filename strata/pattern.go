package strata

import (
	"regexp"
	"strconv"
	"strings"
)

// patterns holds the expressions that a parser has compiled so far.
type patterns map[string]*regexp.Regexp

// captured holds the numbers of a line that matched, and the text after them.
type captured struct {
	patterns patterns
	numbers  [8]float64
	rest     string
}

func (c *captured) count(i int) int { return int(c.numbers[i]) }

func (c *captured) bytes(i int, unit int64) int64 {
	return int64(min(c.numbers[i]*float64(unit), 1<<50))
}

// match reports whether text begins with pattern, in which # stands for a
// number such as 4,096 or 52.8, and * for anything.
func (c *captured) match(text, pattern string) bool {
	if c.patterns[pattern] == nil {
		wildcards := strings.NewReplacer("#", `(\d+(?:,\d{3}\b)*(?:\.\d+)?)`, `\*`, ".*?")
		c.patterns[pattern] = regexp.MustCompile("^" + wildcards.Replace(regexp.QuoteMeta(pattern)))
	}
	found := c.patterns[pattern].FindStringSubmatch(text)
	if found == nil {
		return false
	}
	var numbers [8]float64
	for i, digits := range found[1:] {
		if numbers[i], _ = strconv.ParseFloat(strings.ReplaceAll(digits, ",", ""), 64); numbers[i] > 1e15 {
			return false
		}
	}
	c.numbers, c.rest = numbers, text[len(found[0]):]
	return true
}
