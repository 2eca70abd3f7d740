package strata

import "strings"

// captured holds the numbers of a line that matched, and the text after them.
type captured struct {
	numbers [8]float64
	rest    string
}

func (c *captured) count(i int) int { return int(c.numbers[i]) }

func (c *captured) bytes(i int, unit int64) int64 {
	return int64(min(c.numbers[i]*float64(unit), 1<<50))
}

// match reports whether text begins with pattern, in which # stands for a number such as 4,096 or
// 52.8, and * for the least text after which the next part fits. It never goes back, so it takes linear time.
func (c *captured) match(text, pattern string) bool {
	return text != "" && (pattern[0] == text[0] || pattern[0] == '*' || (pattern[0] == '#' && text[0] <= '9')) && c.matchParts(text, pattern)
}

func (c *captured) matchParts(text, pattern string) bool {
	var numbers [len(c.numbers)]float64
	found, text, pattern, ok := matchPart(numbers[:0], text, pattern)
	for ok && pattern != "" {
		part := pattern[1:]
		opening, _, _ := strings.Cut(part, "#")
		opening, _, _ = strings.Cut(opening, "*")
		for {
			at := strings.Index(text, opening)
			if at < 0 {
				return false
			}
			if more, rest, next, fits := matchPart(found, text[at:], part); fits {
				found, text, pattern = more, rest, next
				break
			}
			text = text[at+1:]
		}
	}
	if ok {
		c.numbers, c.rest = numbers, text
	}
	return ok
}

// matchPart matches the start of text up to the pattern's first *, appends its numbers, and gives what is left of both.
func matchPart(numbers []float64, text, pattern string) (_ []float64, rest, next string, ok bool) {
	for ; pattern != "" && pattern[0] != '*'; pattern = pattern[1:] {
		if pattern[0] == '#' {
			var n float64
			if n, text, ok = cutNumber(text); !ok {
				return nil, "", "", false
			}
			numbers = append(numbers, n)
		} else if text != "" && text[0] == pattern[0] {
			text = text[1:]
		} else {
			return nil, "", "", false
		}
	}
	return numbers, text, pattern, true
}

// cutNumber reads a number of at most 15 digits before its point.
func cutNumber(text string) (n float64, rest string, ok bool) {
	const longest = 40
	digitsFrom := func(i int) int {
		for i < min(len(text), longest) && '0' <= text[i] && text[i] <= '9' {
			i++
		}
		return i
	}
	end := digitsFrom(0)
	for end > 0 && end < len(text) && text[end] == ',' && digitsFrom(end+1) == end+4 {
		end += 4
	}
	if end > 0 && end < len(text) && text[end] == '.' && digitsFrom(end+1) > end+1 {
		end = digitsFrom(end + 1)
	}
	scale, fraction := 1.0, false
	for _, c := range []byte(text[:end]) {
		if c < '0' {
			fraction = c == '.'
		} else if n = 10*n + float64(c-'0'); fraction {
			scale *= 10
		}
	}
	return n / scale, text[end:], end > 0 && end < longest && n/scale <= 1e15
}
