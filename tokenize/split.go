package tokenize

import "strings"

// pattern returns the length of its match at the start of s, or 0. The text is
// not empty. The common rules are code, which is many times faster than regexp2.
type pattern func(t *classTable, s string) int

// words is the rule of Llama 3 and Qwen, where L is the class of letters:
//
//	contraction | [^\r\n L \p{N}]?L+ | \p{N}{1,digits} | ?[^\s L \p{N}]+[\r\n]* | whitespace
func words(letters class, digits int) pattern {
	digitRun := numbers(digits)
	return func(t *classTable, s string) int {
		if n := contraction(s, true); n > 0 {
			return n
		}
		c, n := t.at(s, 0)
		if c == number {
			return digitRun(t, s)
		}
		if c != newline {
			if end := t.skip(s, n, letters); end > n || c&letters != 0 {
				return end
			}
		}
		if end := spacedRun(t, s, ^(space | letters | number)); end > 0 {
			return skipBytes(s, end, "\r\n")
		}
		return whitespace(t, s)
	}
}

// casedWords is the rule of GPT-4o and Tekken, where U is a letter other than
// a-z and D a letter other than A-Z:
//
//	[^\r\n\p{L}\p{N}]?(U*D+|U+D*)contraction? | \p{N}{1,digits} | ?[^\s\p{L}\p{N}]+[\r\n/]* | whitespace
func casedWords(contractions bool, digits int) pattern {
	digitRun := numbers(digits)
	return func(t *classTable, s string) int {
		c, start := t.at(s, 0)
		if c == number {
			return digitRun(t, s)
		}
		if c&(letter|newline) != 0 {
			start = 0
		}
		capitals := t.skip(s, start, upper|caseless)
		if end := t.skip(s, capitals, lower|caseless); end > start {
			if end == capitals {
				// U* gives back letters until D+ has one. If there is none, U+ takes them all.
				if kept := strings.TrimRight(s[start:end], "ABCDEFGHIJKLMNOPQRSTUVWXYZ"); kept != "" {
					end = start + len(kept)
				}
			}
			if contractions {
				end += contraction(s[end:], true)
			}
			return end
		}
		if end := spacedRun(t, s, ^(space | letter | number)); end > 0 {
			return skipBytes(s, end, "\r\n/")
		}
		return whitespace(t, s)
	}
}

// trueCasedWords is the rule that casedWords stands for, as its makers wrote it.
// U is a capital, a letter without case or a mark, and D likewise with small letters:
//
//	[^\r\n\p{L}\p{N}]?U*D+contraction? | [^\r\n\p{L}\p{N}]?U+D*contraction? | and so on
func trueCasedWords(contractions bool, digits int) pattern {
	digitRun := numbers(digits)
	// run returns the ends of U*D+ and of U*, or start for no match.
	run := func(t *classTable, s string, start int) (end, capitals int) {
		end, capitals = start, start
		for {
			c, n := t.at(s, capitals)
			if c&(lower|minuscule) != 0 {
				return t.skip(s, capitals, lower|minuscule|caseless|mark), capitals
			} else if c&(letter|mark) == 0 {
				return end, capitals
			}
			if capitals += n; c&(caseless|mark) != 0 {
				end = capitals
			}
		}
	}
	return func(t *classTable, s string) int {
		c, start := t.at(s, 0)
		if c == number {
			return digitRun(t, s)
		}
		if c&(letter|newline) != 0 {
			start = 0
		}
		end, capitals := run(t, s, start)
		if end == start && c != mark { // a mark is a word by itself
			end = capitals
		}
		if end > start || c == mark {
			if contractions {
				end += foldedContraction(s[end:])
			}
			return end
		}
		if end := spacedRun(t, s, ^(space | letter | number)); end > 0 {
			return skipBytes(s, end, "\r\n/")
		}
		return whitespace(t, s)
	}
}

// longS is a contraction where case is ignored by Unicode's rules.
const longS = "'\u017F"

func foldedContraction(s string) int {
	if strings.HasPrefix(s, longS) {
		return len(longS)
	}
	return contraction(s, true)
}

// folded makes a rule that starts with contractions ignore their case by Unicode's rules.
func folded(rule pattern) pattern {
	return func(t *classTable, s string) int {
		if strings.HasPrefix(s, longS) {
			return len(longS)
		}
		return rule(t, s)
	}
}

// deepSeekWords is the last of DeepSeek V3's three patterns:
//
//	[[:punct:]][A-Za-z]+ | [^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+ | ?[\p{P}\p{S}]+[\r\n]* | whitespace
func deepSeekWords(t *classTable, s string) int {
	c, n := t.at(s, 0)
	if n == 1 && (c&(punctuation|sign) != 0 || s[0] == '~') {
		if end := t.skip(s, 1, lower|upper); end > 1 {
			return end
		}
	}
	if c&(newline|punctuation|sign) == 0 {
		if end := t.skip(s, n, letter|mark); end > n || c&(letter|mark) != 0 {
			return end
		}
	}
	if end := spacedRun(t, s, punctuation|sign); end > 0 {
		return skipBytes(s, end, "\r\n")
	}
	return whitespace(t, s)
}

// gpt2Words is GPT-2's rule:
//
//	contraction | ?\p{L}+ | ?\p{N}+ | ?[^\s\p{L}\p{N}]+ | \s+(?!\S) | \s+
func gpt2Words(t *classTable, s string) int {
	if n := contraction(s, false); n > 0 {
		return n
	}
	for _, c := range [...]class{letter, number, ^(space | letter | number)} {
		if end := spacedRun(t, s, c); end > 0 {
			return end
		}
	}
	return leaveLastSpace(s, t.skip(s, 0, space))
}

// contraction matches 's|'t|'m|'d|'re|'ve|'ll.
func contraction(s string, anyCase bool) int {
	if len(s) < 2 || s[0] != '\'' {
		return 0
	}
	var fold byte
	if anyCase {
		fold = 'a' - 'A'
	}
	switch first := s[1] | fold; {
	case first == 's' || first == 't' || first == 'm' || first == 'd':
		return 2
	case len(s) > 2 && ((first == 'r' || first == 'v') && s[2]|fold == 'e' || first == 'l' && s[2]|fold == 'l'):
		return 3
	}
	return 0
}

// spacedRun matches an optional space and one or more characters in c.
func spacedRun(t *classTable, s string, c class) int {
	start := 0
	if s[0] == ' ' {
		start = 1
	}
	if end := t.skip(s, start, c); end > start {
		return end
	}
	return 0
}

// whitespace matches \s*[\r\n]+|\s+(?!\S)|\s+.
func whitespace(t *classTable, s string) int {
	end := t.skip(s, 0, space)
	for i := end; i > 0; i-- {
		if s[i-1] == '\n' || s[i-1] == '\r' {
			return i
		}
	}
	return leaveLastSpace(s, end)
}

// leaveLastSpace shortens the whitespace s[:end] by the character that the next
// word may start with, unless that is its only one.
func leaveLastSpace(s string, end int) int {
	if end < len(s) {
		for last := end - 1; last > 0; last-- {
			if s[last]&0xC0 != 0x80 {
				return last
			}
		}
	}
	return end
}

func skipBytes(s string, i int, set string) int {
	for i < len(s) && strings.IndexByte(set, s[i]) >= 0 {
		i++
	}
	return i
}

// numbers matches \p{N}{1,most}.
func numbers(most int) pattern {
	return func(t *classTable, s string) (end int) {
		for range most {
			c, n := t.at(s, end)
			if c != number {
				break
			}
			end += n
		}
		return end
	}
}

// allNumbers matches \p{N}+.
func allNumbers(t *classTable, s string) int { return t.skip(s, 0, number) }

// asciiDigit matches [0-9].
func asciiDigit(_ *classTable, s string) int { return skipBytes(s[:1], 0, "0123456789") }

// threeDigits matches [0-9]{3}.
func threeDigits(_ *classTable, s string) int {
	if len(s) >= 3 && skipBytes(s[:3], 0, "0123456789") == 3 {
		return 3
	}
	return 0
}

// newlines matches \n+.
func newlines(_ *classTable, s string) (end int) {
	for end < len(s) && s[end] == '\n' {
		end++
	}
	return end
}

// operators matches [\p{P}$+<=>^~|]+.
func operators(t *classTable, s string) (end int) {
	for {
		next := skipBytes(s, t.skip(s, end, punctuation), "$+<=>^~|")
		if next == end {
			return end
		}
		end = next
	}
}

// kanaAndHan matches [\u3040-\u30FF\u4E00-\u9FA5]+.
func kanaAndHan(_ *classTable, s string) (end int) {
	for ; end < len(s) && symbolBytes(s[end]) == 3; end += 3 {
		if r := decodeSequence(s[end:], 3); (r < 0x3040 || r > 0x30FF) && (r < 0x4E00 || r > 0x9FA5) {
			break
		}
	}
	return end
}
