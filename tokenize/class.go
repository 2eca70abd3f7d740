package tokenize

import (
	"math/bits"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/rangetable"
)

// class is a set of kinds of character. Each character is of exactly one kind.
type class uint16

const (
	other    class = 1 << iota // controls, formats, unassigned code points and "~"
	lower                      // a-z
	upper                      // A-Z
	caseless                   // any other letter: llama.cpp gives a case to ASCII alone
	mark
	number
	punctuation
	sign    // Unicode's symbols
	newline // CR and LF
	blank   // any other whitespace

	letter = lower | upper | caseless
	space  = newline | blank
)

// classTable holds the kind of each code point, as the position of its bit.
type classTable [utf8.MaxRune + 1]uint8

// classes has the categories of Unicode 15.1, which llama.cpp uses, whichever
// version package unicode has.
var classes = sync.OnceValue(func() *classTable {
	t := new(classTable)
	set := func(c class, first, last rune) {
		for r := first; r <= last; r++ {
			t[r] = c.position()
		}
	}
	for c, table := range map[class]*unicode.RangeTable{
		caseless: unicode.L, mark: unicode.M, number: unicode.N, punctuation: unicode.P, sign: unicode.S, blank: unicode.White_Space,
	} {
		position := c.position()
		rangetable.Visit(table, func(r rune) { t[r] = position })
	}
	if unicode.Version != "15.0.0" {
		t.keepOnly(rangetable.Assigned("15.0.0"))
	}
	// All that 15.1 added: CJK extension I and five ideographic description characters.
	set(caseless, 0x2EBF0, 0x2EE5D)
	set(sign, 0x2FFC, 0x2FFF)
	set(sign, 0x31EF, 0x31EF)

	set(lower, 'a', 'z')
	set(upper, 'A', 'Z')
	set(newline, '\n', '\n')
	set(newline, '\r', '\r')
	set(other, '~', '~')
	return t
})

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
