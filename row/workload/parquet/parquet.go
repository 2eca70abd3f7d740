// Package parquet reads the rows of a Parquet file for a workload.Reader. It
// stands apart so that programs which only verify rows hold no Parquet library.
package parquet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/benchrow/benchrow/internal/plain"
)

// A refusal is an error about a file that is not damaged.
type refusal string

func (r refusal) Error() string { return string(r) }

// Rows returns up to most rows from the start of a Parquet file, as a JSON array of objects.
func Rows(data []byte, most int) (rows []byte, err error) {
	defer func() {
		if fault := recover(); fault != nil { // the library takes some of a file's numbers on trust
			err = fmt.Errorf("%v", fault)
		}
		if _, refused := errors.AsType[refusal](err); err != nil && !refused {
			rows, err = nil, fmt.Errorf("this is a damaged Parquet file (%q); download or write it again", plain.Clip(err.Error(), 120))
		}
	}()
	file, err := open(data)
	if err != nil {
		return nil, err
	}
	w, left := writer{out: []byte("[")}, budget{maxUnpackedBytes, maxValues}
	for i, group := range file.RowGroups() {
		if w.rows >= most {
			break
		}
		if err := left.spend(data, &file.Metadata().RowGroups[i]); err != nil {
			return nil, err
		}
		if err := w.group(file.Root(), group, most); err != nil {
			return nil, err
		}
	}
	return append(w.out, ']'), nil
}

// writer puts rows together from their columns' values, as JSON.
type writer struct {
	out  []byte
	rows int
}

func (w *writer) group(root *parquet.Column, group parquet.RowGroup, most int) error {
	rows := group.Rows()
	defer rows.Close()
	buffer := make([]parquet.Row, 1)
	for read := int64(0); read < group.NumRows() && w.rows < most; read++ {
		if n, err := rows.ReadRows(buffer); n == 0 {
			return fmt.Errorf("row %d is missing: %w", w.rows+1, errors.Join(err, io.ErrUnexpectedEOF))
		}
		var leaves [][]parquet.Value
		buffer[0].Range(func(_ int, values []parquet.Value) bool {
			leaves = append(leaves, values)
			return true
		})
		w.comma()
		if err := w.object(root, leaves); err != nil {
			return err
		}
		w.rows++
	}
	return nil
}

func (w *writer) comma() {
	if last := w.out[len(w.out)-1]; last != '[' && last != '{' {
		w.out = append(w.out, ',')
	}
}

// field writes a column. leaves has, for each leaf under it, the values that belong to this place in the row.
func (w *writer) field(c *parquet.Column, leaves [][]parquet.Value) error {
	if leaves[0][0].DefinitionLevel() < c.MaxDefinitionLevel() {
		w.out = append(w.out, "null"...) // also for an empty list
		return nil
	}
	if !c.Repeated() {
		return w.value(c, leaves)
	}
	w.out = append(w.out, '[')
	for rest := slices.Clone(leaves); len(rest[0]) > 0; {
		element := make([][]parquet.Value, len(rest))
		for i, values := range rest {
			end := 1
			for end < len(values) && values[end].RepetitionLevel() > c.MaxRepetitionLevel() {
				end++
			}
			element[i], rest[i] = values[:end], values[end:]
		}
		w.comma()
		if err := w.value(c, element); err != nil {
			return err
		}
	}
	w.out = append(w.out, ']')
	return nil
}

func (w *writer) value(c *parquet.Column, leaves [][]parquet.Value) error {
	switch inner := c.Columns(); {
	case len(w.out) > maxJSONBytes:
		return errTooLarge
	case c.Leaf():
		return w.scalar(c, leaves[0][0])
	case len(inner) == 1 && (inner[0].Repeated() || c.Repeated()): // the two groups that wrap a list's elements
		return w.field(inner[0], leaves)
	}
	return w.object(c, leaves)
}

func (w *writer) object(c *parquet.Column, leaves [][]parquet.Value) error {
	w.out = append(w.out, '{')
	for _, inner := range c.Columns() {
		n := countLeaves(inner)
		w.comma()
		w.json(inner.Name())
		w.out = append(w.out, ':')
		if err := w.field(inner, leaves[:n]); err != nil {
			return err
		}
		leaves = leaves[n:]
	}
	w.out = append(w.out, '}')
	if len(w.out) > maxJSONBytes {
		return errTooLarge
	}
	return nil
}

func countLeaves(c *parquet.Column) (n int) {
	if c.Leaf() {
		return 1
	}
	for _, inner := range c.Columns() {
		n += countLeaves(inner)
	}
	return n
}

func (w *writer) scalar(c *parquet.Column, v parquet.Value) error {
	switch kind := v.Kind(); {
	case v.IsNull(), kind == parquet.Float && !finite(float64(v.Float())), kind == parquet.Double && !finite(v.Double()):
		w.json(nil)
	case isDecimal(c), kind == parquet.ByteArray && !utf8.Valid(v.ByteArray()):
		return refusal(fmt.Sprintf("the Parquet column %q holds decimals or binary data; save the table with text there, or without it", plain.Clip(c.Path()[0], 60)))
	case kind == parquet.Boolean:
		w.json(v.Boolean())
	case kind == parquet.Int32:
		w.json(v.Int32())
	case kind == parquet.Int64:
		w.json(v.Int64())
	case kind == parquet.Float:
		w.json(v.Float())
	case kind == parquet.Double:
		w.json(v.Double())
	case kind == parquet.ByteArray:
		w.json(string(v.ByteArray()))
	default: // a UUID, or an old kind of time
		w.json(fmt.Sprintf("%x", v.Bytes()))
	}
	return nil
}

func isDecimal(c *parquet.Column) bool { return strings.HasPrefix(c.Type().String(), "DECIMAL") }

func finite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

func (w *writer) json(scalar any) {
	buffer := bytes.NewBuffer(w.out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(scalar) // text and finite numbers always encode
	w.out = bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
