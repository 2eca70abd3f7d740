package workload

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// The limits of a prompt file and of a task file.
const (
	maxFileBytes = 32 << 20
	maxEntries   = 100_000
	// leastRead is how many entries are read however low the limit is, since together they show how answers are spelt.
	leastRead = 10_000
)

// Reader reads task and prompt files. The zero value reads all of a text file, by its columns' names.
//
// # Encodings
//
// A file may be UTF-8 or UTF-16, with or without a byte-order mark, UTF-32 with one,
// or Windows-1252. The last is a guess, since Polish or Turkish code pages look the
// same, and gets the warning encoding-guessed: in the row, in a dry run, and on the
// terminal for a sweep. Lines may end in LF, CRLF or CR. A Markdown fence around the
// whole file is dropped. JSON may have comments and trailing commas, but no duplicate
// keys. A pipe, such as /dev/stdin, is read; a device or a terminal is refused.
//
// # Limits
//
//	size                       32 MiB; Parquet may unpack to 64 MiB of rows
//	nesting                    64 levels
//	entries                    100,000 in a file; a row takes 4,096 prompts and 20,000 items
//	values or cells            1,000,000
//	columns or keys            256 in a file; 1,000 in a nested object
//	options of an item         2 to 26
//	lines above the header     99
//	a name, id or text answer  200 bytes
//
// With a Limit, only the first 10,000 entries, or Limit if that is more, are read
// and count towards these.
type Reader struct {
	// Fields says which columns are which.
	Fields Fields
	// Limit, if set, keeps only so many entries from the start.
	Limit int
	// Parquet gives the first rows of a Parquet file as a JSON array. Package row/workload/parquet has
	// the function, so that programs which read no such file need not hold it.
	Parquet func(data []byte, rows int) ([]byte, error)
}

// most is the number of entries to read: without a limit, enough to see that there are too many.
func (rd Reader) most() int {
	if rd.Limit > 0 {
		return min(max(rd.Limit, leastRead), maxEntries+1)
	}
	return maxEntries + 1
}

func limited[T any](list []T, limit int) []T {
	if limit > 0 && limit < len(list) {
		return list[:limit]
	}
	return list
}

// Text may open with these letters too, but has no NUL.
func isParquet(data []byte) bool {
	return bytes.HasPrefix(data, []byte("PAR1")) && (bytes.IndexByte(data, 0) >= 0 || bytes.HasSuffix(data, []byte("PAR1")))
}

// text gives a file's text, with its line endings as they are.
func (rd Reader) text(data []byte) (string, error) {
	switch {
	case !isParquet(data):
		return textfile.UTF8(data)
	case rd.Parquet == nil:
		return "", textfile.Errorf(0, "this is a Parquet file; read it with a Reader that has its Parquet function")
	}
	rows, err := rd.Parquet(data, rd.most())
	if err != nil {
		return "", textfile.Errorf(0, "%v", err)
	}
	return string(rows), nil
}

// in names the file of an error. A Parquet file has no lines.
func in(path string, data []byte, err error) error {
	if fault, ok := errors.AsType[*textfile.Error](err); ok && isParquet(data) {
		fault.Line = 0
	}
	return textfile.In(path, err)
}

func guess(path string, data []byte) string {
	if isParquet(data) {
		return ""
	}
	return textfile.Guess(path, data)
}

func namedTable(path string) bool {
	return slices.Contains([]string{".csv", ".tsv"}, strings.ToLower(filepath.Ext(path)))
}

// isJSON looks at the first line that is no comment. A table's title may start
// with a bracket too, as in "[draft] Quiz".
func isJSON(text string) bool {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' && !strings.ContainsAny(line[1:min(2, len(line))], delimiters) || strings.HasPrefix(line, "//") {
			continue
		}
		inner := strings.TrimLeft(line, "[ \t")
		return inner == "" || inner[0] == '{' || strings.HasPrefix(inner, "/*") || line[0] == '[' && strings.ContainsAny(inner[:1], `"]/`)
	}
	return strings.TrimSpace(text) == ""
}

// unwrap gives the entries of a file whose one value is a list of them, or an object that holds that list under one of keys.
func unwrap(values []*jsontree.Value, keys ...string) (entries []*jsontree.Value, holder *jsontree.Value) {
	if len(values) != 1 {
		return values, &jsontree.Value{}
	}
	top := values[0]
	list := top
	for _, key := range slices.Backward(keys) {
		if v := member(top, key); v != nil && v.Kind == jsontree.Array {
			list = v
		}
	}
	if list.Kind != jsontree.Array {
		return values, &jsontree.Value{}
	}
	return list.Items, top
}
