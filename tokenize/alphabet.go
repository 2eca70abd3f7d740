package tokenize

import (
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/rangetable"
)

// alphabet is Unicode as one tokenizer library knows it, whichever version package unicode has.
type alphabet struct {
	classes *classTable
	// standIns has a character that regexp2 takes as the library takes the key.
	standIns map[rune]rune
}

// additions are the ranges that a version of Unicode has in each category and 15.0 has not.
type additions map[*unicode.RangeTable][][2]rune

// llamaAlphabet is llama.cpp's: Unicode 15.1, where only ASCII has a case and
// "~" is no symbol. Its expressions see all whitespace beyond ASCII as a vertical tab.
var llamaAlphabet = sync.OnceValue(func() *alphabet {
	a := newAlphabet(caseless, caseless, additions{unicode.Lo: {{0x2EBF0, 0x2EE5D}}, unicode.So: {{0x2FFC, 0x2FFF}, {0x31EF, 0x31EF}}})
	for r := rune(0x2EBF0); r <= 0x2EE5D; r++ {
		a.standIns[r] = 'ª' // which is not among its Han
	}
	a.classes['~'] = other.position()
	rangetable.Visit(unicode.White_Space, func(r rune) {
		if r >= utf8.RuneSelf {
			a.standIns[r] = '\v'
		}
	})
	return a
})

// hubAlphabet is that of Hugging Face's tokenizers: Unicode 16.0.
var hubAlphabet = sync.OnceValue(func() *alphabet {
	return newAlphabet(minuscule, majuscule, additions{
		unicode.Ll: {{0x1C8A, 0x1C8A}, {0xA7CD, 0xA7CD}, {0xA7DB, 0xA7DB}, {0x10D70, 0x10D85}},
		unicode.Lm: {{0x10D4E, 0x10D4E}, {0x10D6F, 0x10D6F}, {0x16D40, 0x16D42}, {0x16D6B, 0x16D6C}},
		unicode.Lo: {
			{0x105C0, 0x105F3}, {0x10D4A, 0x10D4D}, {0x10D4F, 0x10D4F}, {0x10EC2, 0x10EC4}, {0x11380, 0x11389}, {0x1138B, 0x1138B},
			{0x1138E, 0x1138E}, {0x11390, 0x113B5}, {0x113B7, 0x113B7}, {0x113D1, 0x113D1}, {0x113D3, 0x113D3}, {0x11BC0, 0x11BE0},
			{0x13460, 0x143FA}, {0x16100, 0x1611D}, {0x16D43, 0x16D6A}, {0x18CFF, 0x18CFF}, {0x1E5D0, 0x1E5ED}, {0x1E5F0, 0x1E5F0},
			{0x2EBF0, 0x2EE5D},
		},
		unicode.Lu: {{0x1C89, 0x1C89}, {0xA7CB, 0xA7CC}, {0xA7DA, 0xA7DA}, {0xA7DC, 0xA7DC}, {0x10D50, 0x10D65}},
		unicode.Mc: {
			{0x113B8, 0x113BA}, {0x113C2, 0x113C2}, {0x113C5, 0x113C5}, {0x113C7, 0x113CA}, {0x113CC, 0x113CD}, {0x113CF, 0x113CF},
			{0x1171E, 0x1171E}, {0x1612A, 0x1612C},
		},
		unicode.Mn: {
			{0x897, 0x897}, {0x10D69, 0x10D6D}, {0x10EFC, 0x10EFC}, {0x113BB, 0x113C0}, {0x113CE, 0x113CE}, {0x113D0, 0x113D0},
			{0x113D2, 0x113D2}, {0x113E1, 0x113E2}, {0x11F5A, 0x11F5A}, {0x1611E, 0x16129}, {0x1612D, 0x1612F}, {0x1E5EE, 0x1E5EF},
		},
		unicode.Nd: {
			{0x10D40, 0x10D49}, {0x116D0, 0x116E3}, {0x11BF0, 0x11BF9}, {0x16130, 0x16139}, {0x16D70, 0x16D79}, {0x1CCF0, 0x1CCF9},
			{0x1E5F1, 0x1E5FA},
		},
		unicode.Pd: {{0x10D6E, 0x10D6E}},
		unicode.Po: {
			{0x1B4E, 0x1B4F}, {0x1B7F, 0x1B7F}, {0x113D4, 0x113D5}, {0x113D7, 0x113D8}, {0x11BE1, 0x11BE1}, {0x16D6D, 0x16D6F},
			{0x1E5FF, 0x1E5FF},
		},
		unicode.Sm: {{0x10D8E, 0x10D8F}},
		unicode.So: {
			{0x2427, 0x2429}, {0x2FFC, 0x2FFF}, {0x31E4, 0x31E5}, {0x31EF, 0x31EF}, {0x1CC00, 0x1CCEF}, {0x1CD00, 0x1CEB3},
			{0x1F8B2, 0x1F8BB}, {0x1F8C0, 0x1F8C1}, {0x1FA89, 0x1FA89}, {0x1FA8F, 0x1FA8F}, {0x1FABE, 0x1FABE}, {0x1FAC6, 0x1FAC6},
			{0x1FADC, 0x1FADC}, {0x1FADF, 0x1FADF}, {0x1FAE9, 0x1FAE9}, {0x1FBCB, 0x1FBEF},
		},
	})
})

func newAlphabet(lowerCase, upperCase class, added additions) *alphabet {
	t := new(classTable)
	for table, c := range map[*unicode.RangeTable]class{
		unicode.Ll: lowerCase, unicode.Lu: upperCase, unicode.Lt: upperCase, unicode.Lm: caseless, unicode.Lo: caseless,
		unicode.M: mark, unicode.N: number, unicode.P: punctuation, unicode.S: sign, unicode.White_Space: blank,
	} {
		position := c.position()
		rangetable.Visit(table, func(r rune) { t[r] = position })
	}
	if unicode.Version != "15.0.0" {
		t.keepOnly(rangetable.Assigned("15.0.0"))
	}
	for r := 'a'; r <= 'z'; r++ {
		t[r], t[r-'a'+'A'] = lower.position(), upper.position()
	}
	t['\n'], t['\r'] = newline.position(), newline.position()

	a := &alphabet{classes: t, standIns: map[rune]rune{}}
	for category, ranges := range added {
		for _, span := range ranges {
			// The nearest character of its category is likely to lie in the same ranges of an expression.
			like := span[0] - 1
			for t[like] == 0 || a.standIns[like] != 0 || !unicode.Is(category, like) {
				like--
			}
			for r := span[0]; r <= span[1]; r++ {
				t[r], a.standIns[r] = t[like], like
			}
		}
	}
	return a
}

// appendRunes decodes a text for regexp2. It has been through repairUTF8.
func (a *alphabet) appendRunes(dst []rune, text string) []rune {
	for i := 0; i < len(text); i += symbolBytes(text[i]) {
		r := rune(text[i])
		if r >= utf8.RuneSelf {
			r = decodeSequence(text[i:], symbolBytes(text[i]))
			if like, ok := a.standIns[r]; ok {
				r = like
			}
			if a.classes[r] == 0 && unicode.IsGraphic(r) { // package unicode is the newer
				r = utf8.MaxRune
			}
		}
		dst = append(dst, r)
	}
	return dst
}

func isSpace(r rune) bool { return unicode.Is(unicode.White_Space, r) }
