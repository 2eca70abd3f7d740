package workload

import (
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

const (
	delimiters = ",;\t|"
	maxColumns = 256
	// The header must be within this many lines of the top.
	maxTitleLines = 100
)

// table reads CSV or TSV into one object a row, keyed by the header. It also
// gives the fields, which for a table without a header name those keys.
func (f format) table(text string, fields Fields, most int) (_ []*jsontree.Value, _ Fields, err error) {
	header, rows := firstRow(text)
	if placed, ok := fields.placed(); ok {
		fields = placed
		for i := range header {
			header[i] = byPlace(strconv.Itoa(i + 1))
		}
	} else if header, rows, err = f.findHeader(text, fields); err != nil {
		return nil, fields, err
	}
	header = trimEmpty(header)
	records, err := tableRecords(header, rows, f.resolve(header, fields), most)
	return records, fields, err
}

// firstRow splits the first row at the delimiter that gives the most cells. The reader is still before that row.
func firstRow(text string) (cells []string, rows rowReader) {
	rest := strings.TrimLeft(text, "\n")
	if line, after, _ := strings.Cut(rest, "\n"); len(line) == len("sep=;") && strings.HasPrefix(line, "sep=") { // as spreadsheets write it
		rest = after
	}
	for _, delimiter := range []byte(delimiters) {
		start := rowReader{rest, delimiter, textfile.LineAt(text, len(text)-len(rest))}
		trial := start
		if row, err := trial.next(); err == nil && len(row) > len(cells) {
			cells, rows = row, start
		}
	}
	return cells, rows
}

// mmluFields are the columns of MMLU's tables, which have no header.
const mmluFields = "question=1,choices=2+3+4+5,answer_letter=6"

// isMMLU reports whether a table opens with rows of a question, four options and a letter.
func isMMLU(text string) bool {
	_, rows := firstRow(text)
	n, sentences, seconds := 0, 0, 0
	for rows.rest != "" && n < maxTitleLines {
		cells, err := rows.next()
		if cells = trimEmpty(cells); err == nil && len(cells) == 0 {
			continue
		}
		if len(cells) != 6 || len(cells[5]) != 1 || !strings.Contains("ABCD", cells[5]) || n == 0 && columnOf(cells[0]).purpose != forNothing {
			return false
		}
		// After an id or a subject, the question would pass for option A.
		if n++; words(cells[0]) > 2 {
			sentences++
		}
		if strings.HasSuffix(cells[1], "?") && !strings.HasSuffix(cells[0], "?") {
			seconds++
		}
	}
	return 2*sentences > n && 4*seconds < n
}

func tableRecords(header []string, rows rowReader, roles *roles, most int) ([]*jsontree.Value, error) {
	var records []*jsontree.Value
	for values := 0; rows.rest != "" && len(records) < most; {
		if rows.rest[0] == '\n' {
			rows.rest, rows.line = rows.rest[1:], rows.line+1
			continue
		}
		line := rows.line
		cells, err := rows.next()
		if err != nil {
			return nil, err
		}
		filled := len(trimEmpty(cells))
		comment := filled > 0 && strings.HasPrefix(cells[0], "#") && (filled == 1 || len(cells) < len(header))
		if filled == 0 || comment || slices.Equal(cells[:filled], header) {
			continue
		}
		if filled > len(header) {
			return nil, textfile.Errorf(line, "%d cells under a header of %d, the last being %s; put quotes around text that holds a %q, or name the extra column",
				filled, len(header), textfile.Quote(cells[filled-1]), rows.delimiter)
		}
		// In a short row, the answer may have slid into the place of an option.
		if len(cells) < len(header) && slices.ContainsFunc(header[len(cells):], func(h string) bool { return roles.of(h).purpose == forAnswer }) {
			return nil, textfile.Errorf(line, "%d cells under a header of %d, the last being %s; add a %q for each empty cell, or remove the line if it is no item",
				len(cells), len(header), textfile.Quote(cells[len(cells)-1]), rows.delimiter)
		}
		if values += min(len(cells), len(header)); values > jsontree.MaxValues {
			return nil, textfile.Errorf(line, "more than the limit of %d cells; use --limit, or split the file", jsontree.MaxValues)
		}
		record := &jsontree.Value{Kind: jsontree.Object, Line: line}
		for i, cell := range cells[:min(len(cells), len(header))] {
			record.Items = append(record.Items, &jsontree.Value{Kind: jsontree.String, Line: line, Key: header[i], Text: cell})
		}
		records = append(records, record)
	}
	return records, nil
}

// findHeader finds the line that names the most known columns, one of them the
// question, and so the delimiter too. What stands above it is a title.
func (f format) findHeader(text string, fields Fields) (header []string, rows rowReader, err error) {
	const longestLine = 16 << 10
	best, number, whole := 0, 0, text
	for line := range strings.Lines(text) {
		text = text[len(line):]
		if number++; number > maxTitleLines {
			break
		}
		for _, delimiter := range []byte(delimiters) {
			candidate := rowReader{line[:min(len(line), longestLine)], delimiter, number}
			cells, err := candidate.next()
			if score := headerScore(cells, f.resolve(cells, fields)); err == nil && score > best {
				best, header, rows = score, cells, rowReader{text, delimiter, number + 1}
			}
		}
		// A lone "Question" may be a title; two known names are the header.
		if best > 1 {
			break
		}
	}
	if best == 0 {
		first, _ := firstRow(whole)
		name, _, _ := strings.Cut(f.header, ",")
		return nil, rows, textfile.Errorf(0, `not JSON, and no header with a %q column in the first %d lines; name it with --fields %[1]s=KEY (by its number if there is no header), or start the table with a line such as %[3]s; %s`,
			name, maxTitleLines, f.header, listKeys(first))
	}
	return header, rows, nil
}

func headerScore(cells []string, roles *roles) int {
	known, question := 0, false
	for _, cell := range cells {
		if purpose := roles.of(cell).purpose; purpose != forNothing && purpose != forIgnoring {
			known++
			question = question || purpose == forQuestion
		}
	}
	if !question {
		return 0
	}
	return known
}

// rowReader splits delimited text. encoding/csv either refuses a quote inside
// plain text (a 5" disk) or lets an unclosed one swallow the rows below, and
// puts no bound on a row.
type rowReader struct {
	rest      string
	delimiter byte
	line      int
}

// next returns a row's cells with outer spaces trimmed.
func (r *rowReader) next() ([]string, error) {
	var cells []string
	for {
		cell, err := r.cell()
		if err != nil {
			return nil, err
		}
		if cell = strings.TrimSpace(cell); len(cells) < maxColumns {
			cells = append(cells, cell)
		} else if cell != "" {
			return nil, textfile.Errorf(r.line, "more than the limit of %d columns", maxColumns)
		}
		if r.rest == "" {
			return cells, nil
		}
		end := r.rest[0]
		if r.rest = r.rest[1:]; end == '\n' {
			r.line++
			return cells, nil
		}
	}
}

// cell reads up to the next delimiter or line end outside quotes.
func (r *rowReader) cell() (string, error) {
	end := 0
	for end < len(r.rest) && r.rest[end] != r.delimiter && r.rest[end] != '\n' {
		end++
	}
	if open, ok := strings.CutPrefix(strings.TrimLeft(r.rest, " \u00a0"), `"`); ok {
		inner, after, closed := cutQuoted(open)
		if after = strings.TrimLeft(after, " \u00a0"); closed && (after == "" || after[0] == r.delimiter || after[0] == '\n') {
			r.rest = after
			r.line += strings.Count(inner, "\n")
			return strings.ReplaceAll(inner, `""`, `"`), nil
		}
		// Plain text may open with a quotation: "Hamlet" is by whom?
		if !closed || len(r.rest)-len(after) > end {
			return "", textfile.Errorf(r.line, `the quote that opens %s does not close at the end of a cell; close it, and write a quote inside as ""`, textfile.Quote(r.rest[:end]))
		}
	}
	cell := r.rest[:end]
	r.rest = r.rest[end:]
	return cell, nil
}

// cutQuoted cuts at the first quote that is not doubled.
func cutQuoted(s string) (inner, after string, closed bool) {
	for i := 0; i < len(s); i++ {
		if s[i] != '"' {
			continue
		}
		if !strings.HasPrefix(s[i+1:], `"`) {
			return s[:i], s[i+1:], true
		}
		i++
	}
	return "", "", false
}
