package plain

import (
	"math"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestFormats(t *testing.T) {
	for _, tc := range [][2]string{
		{Text("naïve 日本 \ufffd C:\\x"), "naïve 日本 \ufffd C:\\x"},
		{Text("\x1b[2J\r\n\t\x00\x7f"), `\x1b[2J\r\n\t\x00\x7f`},
		{Text("\u009b\u202e\u2066\u2028\x9b\xe6\x97"), `\u009b\u202e\u2066\u2028\x9b\xe6\x97`},
		{Clip("日本語", 3), "日本語"},
		{Clip("日本語だ", 3), "日本…"},
		{Clip(strings.Repeat("😀", 99), 2), "😀…"},
		{Clip("\x1b", 9), `\x1b`},
		{Clip("a", 0), ""},
		{Bytes(1023), "1023 bytes"},
		{Bytes(-3000), "-3 KiB"},
		{Bytes(int64(32 << 20)), "32 MiB"},
		{Bytes(uint64(math.MaxUint64)), "17179869184.00 GiB"},
	} {
		if tc[0] != tc[1] {
			t.Errorf("got %q, want %q", tc[0], tc[1])
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("a\tb\n😀\u009b\u202e\x1b\xf0\x9f")
	f.Fuzz(func(t *testing.T, s string) {
		text := Text(s)
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) || Text(text) != text {
			t.Errorf("unsafe or unstable: %q", text)
		}
		if out := Lines(s); Text(out) != text || strings.Count(out, "\n") != strings.Count(s, "\n") {
			t.Errorf("with its lines kept: %q", out)
		}
	})
}
