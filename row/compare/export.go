package compare

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
)

// Format names a format of [Export].
type Format string

// The formats.
const (
	Benchstat Format = "benchstat" // Go benchmark text: a line for each verified figure.
	CSV       Format = "csv"       // A record for each row, group and metric.
	Markdown  Format = "markdown"  // A table with the columns of Strata's community reports.
)

// Check returns an error for an unknown format. [Export] calls it too.
func (f Format) Check() error {
	if f != Benchstat && f != CSV && f != Markdown {
		return fmt.Errorf("there is no format %q; choose benchstat, csv or markdown", f)
	}
	return nil
}

// Export writes rows in a format. It takes them at their word, so get them
// from [Load]. A figure that is not verified is written without a value, and a
// row that is given twice is written once.
func Export(w io.Writer, format Format, rows ...*row.Row) error {
	rows, _ = distinct(rows)
	var buf bytes.Buffer
	err := format.Check()
	switch format {
	case Benchstat:
		err = writeBenchstat(&buf, rows)
	case CSV:
		err = writeCSV(&buf, rows)
	case Markdown:
		writeMarkdown(&buf, rows)
	}
	if err == nil {
		_, err = buf.WriteTo(w)
	}
	return err
}

func writeCSV(w io.Writer, rows []*row.Row) error {
	records := [][]string{{
		"id", "label", "started", "verdict", "simulated", "kind", "model", "model_digest", "build", "flags", "card", "power_limit",
		"residency", "prompts", "clock", "group", "metric", "unit", "status", "reason",
		"n", "of", "value", "min", "max", "interval_low", "interval_high",
		"lost", "replaced", "output_tokens", "superseded", "ran",
	}}
	for _, r := range rows {
		about := []string{
			r.ID, r.Label, r.Started.Format(time.RFC3339), string(r.Verdict), strconv.FormatBool(r.Simulated), r.Kind, r.Model.Name,
			modelDigest(r), build(r), flags(r), cardNames(r), powerLimits(r), string(r.Residency.Verdict),
		}
		for _, s := range seriesOf(r) {
			sum := s.summary
			texts := []string{s.prompts.name, s.metric.clock(), s.group, string(s.metric), string(sum.Unit), string(sum.Status), string(sum.Reason)}
			record := each.Map(slices.Concat(about, texts), plain.Cell)
			record = append(record, strconv.Itoa(sum.N), strconv.Itoa(sum.Of))
			values := []*float64{sum.Value, sum.Min, sum.Max, nil, nil}
			if in := sum.Interval; in != nil {
				values[3], values[4] = &in.Low, &in.High
			}
			for _, v := range values {
				text := ""
				if v != nil && sum.Status == row.Verified {
					text = strconv.FormatFloat(*v, 'f', -1, 64)
				}
				record = append(record, text)
			}
			var lost, replaced, output string
			if g := s.of; g != nil {
				lost, replaced = strconv.Itoa(g.Lost), strconv.Itoa(g.Replaced)
			}
			if s.output != nil {
				output = strconv.FormatFloat(*s.output, 'f', -1, 64)
			}
			records = append(records, append(record, lost, replaced, output, strconv.FormatBool(superseded(r)), plain.Cell(ran(r))))
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}

// ran says what was read back from the engine, and how its drafts fared.
func ran(r *row.Row) string {
	if d := r.Engine.Drafts; d != nil {
		return strings.TrimPrefix(r.Engine.Ran.String()+", "+d.String(), ", ")
	}
	return r.Engine.Ran.String()
}

// title is the shortest name by which a person knows a row.
func title(r *row.Row) string { return cmp.Or(r.Label, r.ID) }
