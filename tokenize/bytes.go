package tokenize

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// spaceMark stands for a space in SentencePiece and Gemma 4 vocabularies.
const spaceMark = "\u2581"

func markSpaces(text string, prefix bool) string {
	if prefix {
		text = " " + text
	}
	return strings.ReplaceAll(text, " ", spaceMark)
}

// parseByteToken reads a token such as <0x0A>.
func parseByteToken(token string) (byte, bool) {
	if len(token) != len("<0x00>") || !strings.HasPrefix(token, "<0x") {
		return 0, false
	}
	b, err := strconv.ParseUint(token[3:5], 16, 8)
	return byte(b), err == nil
}

// appendMapped spells bytes as byte-level BPE stores them: a byte that prints
// keeps its number, and the other 68 become U+0100 onward, in order.
func appendMapped(dst []byte, word string) []byte {
	for i := range len(word) {
		r := rune(word[i])
		switch {
		case r <= ' ':
			r += 0x100
		case r >= 0x7F && r <= 0xA0:
			r += 0x121 - 0x7F
		case r == 0xAD:
			r = 0x143
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

// appendUnmapped undoes appendMapped. A character outside the map stands for itself.
func appendUnmapped(dst []byte, token string) []byte {
	for _, r := range token {
		switch {
		case r < 0x100:
			dst = append(dst, byte(r))
		case r < 0x121:
			dst = append(dst, byte(r-0x100))
		case r < 0x143:
			dst = append(dst, byte(r-0x121+0x7F))
		case r == 0x143:
			dst = append(dst, 0xAD)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}

// symbolBytes is the length of a character, judged by its first byte alone.
func symbolBytes(lead byte) int {
	switch {
	case lead < 0xC0:
		return 1
	case lead < 0xE0:
		return 2
	case lead < 0xF0:
		return 3
	}
	return 4
}

// decodeSequence decodes the n bytes, two to four, that s starts with. Unlike
// package utf8 it accepts surrogates and overlong forms.
func decodeSequence(s string, n int) rune {
	r := rune(s[0] & (0x7F >> n))
	for i := 1; i < n; i++ {
		r = r<<6 | rune(s[i]&0x3F)
	}
	return r
}

// repairUTF8 gives the text that llama.cpp's BPE sees after it has decoded and
// encoded it: a byte that starts no whole sequence becomes U+FFFD, an overlong
// form is shortened, and a surrogate stays. A value above U+10FFFF, on which
// llama.cpp aborts, counts as no sequence.
func repairUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	out := make([]byte, 0, len(text)+len(text)/8)
	for text != "" {
		r, n := decodeLoosely(text)
		if r >= 0xD800 && r <= 0xDFFF {
			out = append(out, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
		} else {
			out = utf8.AppendRune(out, r)
		}
		text = text[n:]
	}
	return string(out)
}

func decodeLoosely(s string) (rune, int) {
	if s[0] < utf8.RuneSelf {
		return rune(s[0]), 1
	}
	n := symbolBytes(s[0])
	if n == 1 || n > len(s) || s[0] >= 0xF8 {
		return utf8.RuneError, 1
	}
	for i := 1; i < n; i++ {
		if utf8.RuneStart(s[i]) {
			return utf8.RuneError, 1
		}
	}
	if r := decodeSequence(s, n); r <= utf8.MaxRune {
		return r, n
	}
	return utf8.RuneError, 1
}
