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

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/secret"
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
	if value = secret.Blot(value[:min(len(value), 4<<10)]); len(value) > longest {
		value = strings.ToValidUTF8(value[:longest], "") + "..."
	}
	return strconv.Quote(value)
}

// Read returns the text of a file of at most limit bytes, as [Decode] gives it,
// and the warning of [Guess].
func Read(path string, limit int64) (text, guess string, err error) {
	data, err := ReadBytes(path, limit)
	if err != nil {
		return "", "", err
	}
	if text, err = Decode(data); err != nil {
		return "", "", In(path, err)
	}
	return text, Guess(path, data), nil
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
		return nil, In(path, files.Bare(err))
	case info.IsDir():
		return refuse("this is a folder; name a file in it")
	case !info.Mode().IsRegular() && info.Mode()&fs.ModeNamedPipe == 0:
		return refuse("this is a device, terminal or socket; name a file, or pipe the text in")
	case info.Size() > limit:
		return refuse(tooLarge, plain.Bytes(limit))
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, In(path, files.Bare(err))
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return nil, In(path, files.Bare(err))
	}
	if int64(len(data)) > limit {
		return refuse(tooLarge, plain.Bytes(limit))
	}
	return data, nil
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
	case bytes.HasPrefix(data, []byte("\x28\xb5\x2f\xfd")):
		return "", Errorf(0, "this is compressed with zstd; unpack it first")
	case bytes.HasPrefix(data, []byte("ARROW1\x00")), bytes.HasPrefix(data, []byte("\xff\xff\xff\xff")):
		return "", Errorf(0, "this is an Arrow table, not text; save it as Parquet, JSON Lines or CSV")
	case bytes.HasPrefix(data, []byte("version https://git-lfs.")):
		return "", Errorf(0, "this is a Git LFS pointer, not the data; run `git lfs pull` in its repository")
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
