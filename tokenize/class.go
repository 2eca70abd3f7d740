package tokenize

import (
	"math/bits"
	"unicode"
	"unicode/utf8"
)

// class is a set of kinds of character. Each character is of exactly one kind.
type class uint16

const (
	other     class = 1 << iota // controls, formats and unassigned code points
	lower                       // a-z
	upper                       // A-Z
	minuscule                   // any other lower-case letter, where the alphabet tells
	majuscule                   // any other upper-case or title-case letter, likewise
	caseless                    // any other letter
	mark
	number
	punctuation
	sign    // Unicode's symbols
	newline // CR and LF
	blank   // any other whitespace

	letter = lower | upper | minuscule | majuscule | caseless
	space  = newline | blank
)

// classTable holds the kind of each code point, as the position of its bit.
type classTable [utf8.MaxRune + 1]uint8

func (c class) position() uint8 { return uint8(bits.TrailingZeros16(uint16(c))) }

// keepOnly makes every code point outside assigned one of the kind other.
func (t *classTable) keepOnly(assigned *unicode.RangeTable) {
	for r, position := range t {
		if position != 0 && !unicode.Is(assigned, rune(r)) {
			t[r] = 0
		}
	}
}

// at returns the kind and length of the character at s[i], or zeros at the
// end. The text has been through repairUTF8.
func (t *classTable) at(s string, i int) (class, int) {
	if i >= len(s) {
		return 0, 0
	}
	if s[i] < utf8.RuneSelf {
		return 1 << t[s[i]], 1
	}
	n := symbolBytes(s[i])
	return 1 << t[decodeSequence(s[i:], n)], n
}

// skip returns the end of the run of characters in c that starts at s[i].
func (t *classTable) skip(s string, i int, c class) int {
	for i < len(s) {
		r, n := rune(s[i]), 1
		if r >= utf8.RuneSelf {
			n = symbolBytes(s[i])
			r = decodeSequence(s[i:], n)
		}
		if c&(1<<t[r]) == 0 {
			break
		}
		i += n
	}
	return i
}
