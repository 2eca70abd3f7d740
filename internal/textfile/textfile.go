// Package textfile reads text as people save it: with or without a byte-order
// mark, in UTF-8, UTF-16, UTF-32 or Windows-1252, and with any line ending. It
// knows nothing of what the text says.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Error is a fault in a file that its author can put right.
type Error struct {
	// Name is the file's path; empty until In supplies it.
	Name string
	// Line counts from 1; 0 means the file as a whole.
	Line int
	// Message gives the cause and the cure.
	Message string
}

func (e *Error) Error() string {
	var where string
	if e.Name != "" {
		where = e.Name + ": "
	}
	if e.Line > 0 {
		where += fmt.Sprintf("line %d: ", e.Line)
	}
	return where + e.Message
}

// Errorf returns an Error at a line.
func Errorf(line int, format string, args ...any) error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...)}
}

// In names the file that err is about. It returns nil for nil.
func In(name string, err error) error {
	if fault, ok := errors.AsType[*Error](err); ok {
		return &Error{Name: name, Line: fault.Line, Message: fault.Message}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// Quote quotes a value from a file for a message: short, and with no control
// characters.
func Quote(value string) string {
	const longest = 60
	if len(value) > longest {
		value = strings.ToValidUTF8(value[:longest], "") + "..."
	}
	return strconv.Quote(value)
}

// Read returns the text of a file of at most limit bytes, as Decode gives it.
func Read(path string, limit int64) (string, error) {
	data, err := ReadBytes(path, limit)
	if err != nil {
		return "", err
	}
	text, err := Decode(data)
	return text, In(path, err)
}

// ReadBytes returns the bytes of a regular file or a pipe, and refuses more
// than limit of them. It never opens a device or a socket. On a pipe it waits
// for the writer, as cat does.
func ReadBytes(path string, limit int64) ([]byte, error) {
	refuse := func(format string, args ...any) ([]byte, error) {
		return nil, In(path, Errorf(0, format, args...))
	}
	const tooLarge = "larger than the limit of %s; check that it is the right file, or split it"
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, In(path, withoutPath(err))
	case info.IsDir():
		return refuse("this is a folder; name a file in it")
	case !info.Mode().IsRegular() && info.Mode()&fs.ModeNamedPipe == 0:
		return refuse("this is a device, terminal or socket; name a file, or pipe the text in")
	case info.Size() > limit:
		return refuse(tooLarge, size(limit))
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, In(path, withoutPath(err))
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return nil, In(path, withoutPath(err))
	}
	if int64(len(data)) > limit {
		return refuse(tooLarge, size(limit))
	}
	return data, nil
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func size(n int64) string {
	if n >= 1<<20 && n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}

// Decode returns data as UTF-8 with "\n" for every line ending, and with no
// byte-order mark or Markdown fence around it.
func Decode(data []byte) (string, error) {
	text, err := UTF8(data)
	return Newlines(text), err
}

// Newlines turns each CRLF and each lone CR into "\n". So it does CR CR LF,
// which is what writing CRLF through a Windows text stream leaves.
func Newlines(text string) string {
	for _, ending := range []string{"\r\r\n", "\r\n", "\r"} {
		text = strings.ReplaceAll(text, ending, "\n")
	}
	return text
}

// LineAt returns the number, from 1, of the line that holds text[offset].
func LineAt(text string, offset int) int {
	return 1 + strings.Count(Newlines(text[:offset]), "\n")
}

// UTF8 is Decode, but leaves line endings alone. Text that is already UTF-8
// keeps every byte of its content.
func UTF8(data []byte) (string, error) {
	switch {
	case bytes.HasPrefix(data, []byte("PK\x03\x04")), bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")):
		return "", Errorf(0, "this is a workbook or a zip archive, not text; unpack it, or save the sheet as CSV")
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return "", Errorf(0, "this is compressed with gzip; unpack it first")
	}
	text, err := transcode(data)
	if err != nil {
		return "", err
	}
	if at := strings.IndexByte(text, 0); at >= 0 {
		return "", Errorf(LineAt(text, at), "a NUL byte, so this is not a text file; check the path, or save it as UTF-8")
	}
	// Ctrl-Z is how DOS programs end a file.
	return unfence(strings.TrimSuffix(strings.TrimLeft(text, "\ufeff"), "\x1a")), nil
}

// unfence drops the Markdown fence around text pasted from a page or a chat.
// Lines keep their numbers.
func unfence(text string) string {
	const fence = "```"
	open := len(text) - len(strings.TrimLeft(text, " \r\n"))
	inner, closed := strings.CutSuffix(strings.TrimRight(text[open:], " \r\n"), fence)
	firstEnd := strings.IndexAny(inner, "\r\n")
	if !closed || firstEnd < 0 || !strings.HasPrefix(inner, fence) {
		return text
	}
	return text[:open] + inner[firstEnd:]
}

func transcode(data []byte) (string, error) {
	if wide, unit := wideEncoding(data); wide != nil {
		if len(data)%unit != 0 {
			return "", Errorf(0, "UTF-%d text that ends inside a character; it was cut off or added to in another encoding: save it again as UTF-8", unit*8)
		}
		text, err := wide.NewDecoder().Bytes(data)
		return string(text), err
	}
	if utf8.Valid(data) {
		return string(data), nil
	}
	// Beside characters that are plainly UTF-8, a bad byte is damage, and
	// reading the whole as Windows-1252 would garble the good ones.
	bad, valid, invalid := 0, 0, 0
	for at := 0; at < len(data); {
		r, n := utf8.DecodeRune(data[at:])
		switch {
		case n > 1:
			valid++
		case r == utf8.RuneError:
			if invalid++; invalid == 1 {
				bad = at
			}
		}
		at += n
	}
	if valid == 0 && !hasForeignWord(data) {
		var text strings.Builder
		text.Grow(len(data) + 2*invalid)
		for _, b := range data {
			text.WriteRune(charmap.Windows1252.DecodeByte(b))
		}
		if !strings.ContainsRune(text.String(), utf8.RuneError) {
			return text.String(), nil
		}
	}
	return "", Errorf(LineAt(string(data[:bad]), bad), "byte 0x%02X is not UTF-8, and the file does not read as Windows-1252 either; save it again as UTF-8", data[bad])
}

// hasForeignWord tells other code pages from Windows-1252: Western text has
// accents here and there, never five in a row.
func hasForeignWord(data []byte) bool {
	run := 0
	for _, b := range data {
		if b < 0xc0 {
			run = 0
		} else if run++; run == 5 {
			return true
		}
	}
	return false
}

// wideEncoding recognises UTF-16 and UTF-32 and gives their unit in bytes.
// Without a byte-order mark it goes by the zero half of ASCII characters, of
// which any structured file has plenty.
func wideEncoding(data []byte) (encoding.Encoding, int) {
	var zeros [2]int
	head := data[:min(len(data), 4096)]
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	mostly := func(side int) bool { return zeros[side] > len(head)/16 && zeros[side] > 4*zeros[1-side] }
	little, big := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), 4
	case bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), 4
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return little, 2
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return big, 2
	case mostly(1):
		return little, 2
	case mostly(0):
		return big, 2
	}
	return nil, 0
}
