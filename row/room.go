package row

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// ErrFull means that events would take a bundle past one of its limits.
var ErrFull = errors.New("the bundle is full")

// What a running row leaves free for its close, its findings and what the guard still sees.
const (
	// Beyond mostRowFindings, a row lists only findings of a new kind.
	mostRowFindings = 8192

	keptJournalBytes = 24 << 20
	keptEvents       = 1 << 14
	keptRowBytes     = 12 << 20
	keptRowValues    = 6*mostRowFindings + 1<<13
)

// The most values that each part of row.json has, with its entries in summaries.
const (
	runValues      = 72
	groupValues    = 110
	decisionValues = 4 // beside its item, which the plan has paid for, and its probabilities
	windowValues   = 24
	readingValues  = 30 // of a window, for each source and each kind of meter
	// bytesPerValue is above the mean for a number or code with its key and indent.
	bytesPerValue = 40
)

// A tally bounds the size that a bundle will have when it is sealed.
type tally struct {
	journalBytes, events int
	recountBytes         int // still to come
	rowBytes, rowValues  int

	plan    *Plan
	sources int
}

// add counts an event, given its lines.
func (t *tally) add(e *Event, lines []byte) {
	t.journalBytes += len(lines)
	t.events += bytes.Count(lines, []byte("\n"))
	if e.Plan != nil {
		t.plan = e.Plan
	}
	if e.Cards != nil {
		t.sources = len(e.Cards.Sources)
	}
	switch q := e.Request; {
	case q != nil:
		t.recountBytes += 400 + 3*len(q.ChunkGapsUS)
		values := t.valuesOf(q)
		if q.Choice != nil {
			t.rowBytes += 6 * len(q.Choice.Value) // JSON may escape each byte
		}
		t.rowValues, t.rowBytes = t.rowValues+values, t.rowBytes+values*bytesPerValue+8*(len(q.Name)+len(q.Group))
	case e.Offer != nil:
		t.rowValues, t.rowBytes = t.rowValues+groupValues, t.rowBytes+groupValues*bytesPerValue
	case e.Window != nil:
		values := windowValues + readingValues*(t.sources+min(t.sources, 3))
		t.rowValues, t.rowBytes = t.rowValues+values, t.rowBytes+values*bytesPerValue
	case e.Text != nil, e.Samples != nil, e.Pauses != nil, e.Recount != nil, e.Led != nil, e.Foreign != nil:
	default: // the row may repeat all of it
		values := 1 + bytes.Count(lines, []byte(",")) + bytes.Count(lines, []byte("{")) + bytes.Count(lines, []byte("["))
		t.rowValues, t.rowBytes = t.rowValues+values, t.rowBytes+len(lines)+values*bytesPerValue/4
	}
}

func (t *tally) valuesOf(q *Request) int {
	switch {
	case q.Workload.Traits().Scored:
		if p := t.plan; p != nil && q.Choice != nil && len(q.Choice.Letters) > 0 && q.Task < len(p.Tasks) && q.Repeat < len(p.Tasks[q.Task].Items) && min(q.Task, q.Repeat) >= 0 {
			return decisionValues + p.Tasks[q.Task].Items[q.Repeat].Options
		}
		return decisionValues
	case !q.hasRun() && q.Workload != WorkloadSession:
		return 0
	case q.Repeat == 0 && (q.Group != "" || !q.Workload.Traits().Given):
		return runValues + groupValues/max(q.Streams, 1) + 1
	}
	return runValues
}

// readable fails if the journal itself could not be read.
func (t *tally) readable() error {
	if t.journalBytes > maxJournalBytes || t.events > maxEvents {
		return fmt.Errorf("%w: the journal would pass its limit of %d MiB or %d events", ErrFull, maxJournalBytes>>20, maxEvents)
	}
	return nil
}

// sealable fails unless there is still room to close and seal the row.
func (t *tally) sealable() error {
	if t.rowBytes+keptRowBytes > maxRowBytes || t.rowValues+keptRowValues > maxRowValues {
		return fmt.Errorf("%w: %s could pass its limit of %d MiB or %d values", ErrFull, RowFile, maxRowBytes>>20, maxRowValues)
	}
	return (&tally{journalBytes: t.journalBytes + t.recountBytes + keptJournalBytes, events: t.events + keptEvents}).readable()
}

// CheckRoom returns the error that [Writer.AppendWork] would give, without writing. The zero Writer answers for a new bundle.
func (w *Writer) CheckRoom(events ...Event) error {
	t := w.tally
	for i := range events {
		lines, err := encodeEvent(&events[i])
		if err != nil {
			return err
		}
		t.add(&events[i], lines)
		if err := t.sealable(); err != nil {
			return err
		}
	}
	return nil
}

// thinFindings keeps a flood of findings from taking row.json past its limits.
// Beyond mostRowFindings, only the first of each code and severity stays.
func (d *deriver) thinFindings() {
	all := len(d.row.Findings)
	if d.rules < 2 || all <= mostRowFindings {
		return
	}
	seen, n := map[Finding]bool{}, 0
	d.row.Findings = slices.DeleteFunc(d.row.Findings, func(f Finding) bool {
		kind := Finding{Code: f.Code, Severity: f.Severity}
		again := seen[kind]
		seen[kind], n = true, n+1
		return again && n > mostRowFindings
	})
	d.note(CodeBundleFull, Info, "/findings", "%d more findings, of kinds that are listed, were left out; each figure still has its reason", all-len(d.row.Findings))
	d.lastCure("Mend what the listed findings name.")
}
