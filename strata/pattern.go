package strata

import (
	"strconv"
	"strings"
)

// captured holds the numbers of a line that matched, and the text after them.
type captured struct {
	numbers [8]float64
	rest    string
}

func (c *captured) count(i int) int { return int(c.numbers[i]) }

func (c *captured) bytes(i int, unit int64) int64 {
	return int64(min(c.numbers[i]*float64(unit), 1<<50))
}

// match reports whether text begins with pattern, in which # stands for a
// number and * for anything up to the literal text that follows it.
func (c *captured) match(text, pattern string) bool {
	var numbers [8]float64
	for n := 0; pattern != ""; {
		var ok bool
		switch pattern[0] {
		case '#':
			numbers[n], text, ok = cutNumber(text)
			n, pattern = n+1, pattern[1:]
		case '*':
			literal := leadingLiteral(pattern[1:])
			_, text, ok = strings.Cut(text, literal)
			pattern = pattern[1+len(literal):]
		default:
			if text == "" || text[0] != pattern[0] {
				return false
			}
			literal := leadingLiteral(pattern)
			text, ok = strings.CutPrefix(text, literal)
			pattern = pattern[len(literal):]
		}
		if !ok {
			return false
		}
	}
	c.numbers, c.rest = numbers, text
	return true
}

func leadingLiteral(pattern string) string {
	if i := strings.IndexAny(pattern, "#*"); i >= 0 {
		return pattern[:i]
	}
	return pattern
}

// cutNumber takes a number such as 4,096 or 52.8 from the start of text.
func cutNumber(text string) (value float64, rest string, ok bool) {
	const longest, greatest = 32, 1e15
	digits := func(from int) int {
		for from < len(text) && from <= longest && text[from] >= '0' && text[from] <= '9' {
			from++
		}
		return from
	}
	end := digits(0)
	for end > 0 && strings.HasPrefix(text[end:], ",") && digits(end+1) == end+4 {
		end += 4
	}
	if end > 0 && strings.HasPrefix(text[end:], ".") && digits(end+1) > end+1 {
		end = digits(end + 1)
	}
	if end == 0 || end > longest {
		return 0, text, false
	}
	value, err := strconv.ParseFloat(strings.ReplaceAll(text[:end], ",", ""), 64)
	return value, text[end:], err == nil && value <= greatest
}
