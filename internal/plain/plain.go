// Package plain makes untrusted text safe to show on a terminal or in a log.
//
// The escapes are for people to read. Backslashes are left alone, so escaping
// twice changes nothing, and the original cannot be recovered.
package plain

import (
	"fmt"
	"io"
	"math"
	"unicode"
	"unicode/utf8"
)

// Text returns s as one line, with control characters, bidirectional controls,
// line separators and invalid UTF-8 shown as Go escapes.
func Text(s string) string { return string(escape(make([]byte, 0, len(s)), s, false)) }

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

func escape(out []byte, s string, keepLayout bool) []byte {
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
	return out
}

// Writer escapes as [Text] does, but keeps newlines and tabs. A character split
// between two writes is held until it is complete. It is not safe for
// concurrent use.
type Writer struct {
	w       io.Writer
	pending string
}

// NewWriter returns a Writer that writes to w.
func NewWriter(w io.Writer) *Writer { return &Writer{w: w} }

// Write implements [io.Writer].
func (w *Writer) Write(p []byte) (int, error) {
	s := w.pending + string(p)
	end := len(s)
	for i := max(0, len(s)-utf8.UTFMax+1); i < len(s); i++ {
		if !utf8.FullRuneInString(s[i:]) {
			end = i
			break
		}
	}
	w.pending = s[end:]
	if err := w.emit(s[:end]); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Flush writes out, as escapes, a last character that was never completed.
func (w *Writer) Flush() error {
	s := w.pending
	w.pending = ""
	return w.emit(s)
}

func (w *Writer) emit(s string) error {
	if s == "" {
		return nil
	}
	_, err := w.w.Write(escape(make([]byte, 0, len(s)), s, true))
	return err
}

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
