package workload

import (
	"slices"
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

// tableRecords reads CSV or TSV into one object a row, keyed by the header.
func tableRecords(text string) ([]*jsontree.Value, error) {
	header, rows, err := findHeader(text)
	if err != nil {
		return nil, err
	}
	header = trimEmpty(header)
	var records []*jsontree.Value
	for values := 0; rows.rest != ""; {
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
		if len(cells) < len(header) && slices.ContainsFunc(header[len(cells):], func(h string) bool { return columnOf(h).purpose == forAnswer }) {
			return nil, textfile.Errorf(line, "%d cells under a header of %d, the last being %s; add a %q for each empty cell, or remove the line if it is no item",
				len(cells), len(header), textfile.Quote(cells[len(cells)-1]), rows.delimiter)
		}
		if len(records) == maxEntries {
			return nil, tooMany(line)
		}
		if values += min(len(cells), len(header)); values > jsontree.MaxValues {
			return nil, textfile.Errorf(line, "more than the limit of %d cells; split the file", jsontree.MaxValues)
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
func findHeader(text string) (header []string, rows rowReader, err error) {
	const longestLine = 16 << 10
	best, number := 0, 0
	for line := range strings.Lines(text) {
		text = text[len(line):]
		if number++; number > maxTitleLines {
			break
		}
		for _, delimiter := range []byte(delimiters) {
			candidate := rowReader{line[:min(len(line), longestLine)], delimiter, number}
			cells, err := candidate.next()
			if score := headerScore(cells); err == nil && score > best {
				best, header, rows = score, cells, rowReader{text, delimiter, number + 1}
			}
		}
		// A lone "Question" may be a title; two known names are the header.
		if best > 1 {
			break
		}
	}
	if best == 0 {
		return nil, rows, textfile.Errorf(0, `not JSON, and no header with a "question" column in the first %d lines; start the table with a line such as question,A,B,C,D,answer`, maxTitleLines)
	}
	return header, rows, nil
}

func headerScore(cells []string) int {
	known, question := 0, false
	for _, cell := range cells {
		if purpose := columnOf(cell).purpose; purpose != forNothing {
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
