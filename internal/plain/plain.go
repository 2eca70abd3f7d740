// Package plain makes untrusted text safe to show on a terminal or in a log.
//
// The escapes are for people to read. Backslashes are left alone, so escaping
// twice changes nothing, and the original cannot be recovered.
package plain

import (
	"fmt"
	"math"
	"unicode"
	"unicode/utf8"
)

// Text returns s as one line, with control characters, bidirectional controls,
// line separators and invalid UTF-8 shown as Go escapes.
func Text(s string) string { return escape(s, false) }

// Clip returns Text(s) cut to at most n characters, the last being an ellipsis
// if anything was dropped.
func Clip(s string, n int) string {
	if n <= 0 {
		return ""
	}
	if len(s)/utf8.UTFMax > n {
		s = s[:(n+1)*utf8.UTFMax]
	}
	runes := []rune(Text(s))
	if len(runes) <= n {
		return string(runes)
	}
	return string(runes[:n-1]) + "…"
}

func escape(s string, keepLayout bool) string {
	out := make([]byte, 0, len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r >= ' ' && r < 0x7f, keepLayout && (r == '\n' || r == '\t'):
			out = append(out, s[0])
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\t':
			out = append(out, `\t`...)
		case r == '\r':
			out = append(out, `\r`...)
		case size == 1:
			out = fmt.Appendf(out, `\x%02x`, s[0])
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return string(out)
}

// Lines is [Text], but keeps newlines and tabs.
func Lines(s string) string { return escape(s, true) }

// Bytes writes a size in binary units: "512 bytes", "32 MiB", "3.83 GiB".
func Bytes[N ~int | ~int64 | ~uint64](n N) string {
	switch v := float64(n); {
	case math.Abs(v) >= 1<<30:
		return fmt.Sprintf("%.2f GiB", v/(1<<30))
	case math.Abs(v) >= 1<<20:
		return fmt.Sprintf("%.0f MiB", v/(1<<20))
	case math.Abs(v) >= 1<<10:
		return fmt.Sprintf("%.0f KiB", v/(1<<10))
	}
	return fmt.Sprintf("%d bytes", n)
}
