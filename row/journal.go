package row

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/jsontree"
)

// The limits of a bundle's files, all far above real use. A journal grows by
// about 10 MiB an hour with two cards.
const (
	maxJournalBytes = 640 << 20
	maxEventBytes   = 32 << 20
	maxEvents       = 1 << 18
	maxRowBytes     = 48 << 20
	maxDepth        = 32
	maxEventValues  = 1 << 18
	maxRowValues    = 3 << 18
)

// Journal is a row's observations, in the order in which they were made.
type Journal []Event

// Texts returns the prompts and outputs that the journal holds, by digest.
func (j Journal) Texts() map[identity.Digest]string {
	texts := map[identity.Digest]string{}
	for _, e := range j {
		if e.Text != nil {
			texts[e.Text.SHA256] = e.Text.Body
		}
	}
	return texts
}

// Ended reports whether the journal has its end event.
func (j Journal) Ended() bool {
	return slices.ContainsFunc(j, func(e Event) bool { return e.End != nil })
}

// errTorn means that a journal's last line was not written to its end.
var errTorn = errors.New("the journal's last line is torn")

// ReadJournal reads a whole journal: one JSON object a line.
func ReadJournal(r io.Reader) (Journal, error) {
	journal, _, err := readJournal(r, nil)
	if err != nil {
		return nil, err
	}
	return journal, nil
}

// A lineCheck looks at a line of valid JSON, given its number and its duplicate keys.
type lineCheck func(number int, line []byte, duplicates []jsontree.Duplicate) error

// readJournal returns the events before the first error, and their length in
// bytes. Without a check, a duplicate key is an error.
func readJournal(r io.Reader, check lineCheck) (journal Journal, size int64, err error) {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 0, 64<<10), maxEventBytes)
	lines.Split(wholeLines)
	number := 1
	for ; lines.Scan(); number++ {
		line := lines.Bytes()
		if size+int64(len(line)) > maxJournalBytes || number > maxEvents {
			return journal, size, fmt.Errorf("the journal is beyond the limit of %d MiB or %d events", maxJournalBytes>>20, maxEvents)
		}
		duplicates, err := jsontree.Check(line, jsontree.Limits{MaxBytes: maxEventBytes, MaxDepth: maxDepth, MaxValues: maxEventValues})
		if err == nil && check == nil && len(duplicates) > 0 {
			err = fmt.Errorf("duplicate key %q", duplicates[0].Key)
		}
		if err == nil && check != nil {
			err = check(number, line, duplicates)
		}
		var e Event
		if err == nil {
			err = jsontree.Unmarshal(line, &e)
		}
		if err == nil && e.Time.IsZero() {
			err = errors.New("the event has no time")
		}
		if err != nil {
			return journal, size, fmt.Errorf("line %d of the journal: %w", number, err)
		}
		size += int64(len(line))
		if n := len(journal); n > 0 && journal[n-1].Recount != nil && e.continuesRecount() {
			journal[n-1].Recount.extend(e.Recount)
		} else {
			journal = append(journal, e)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return journal, size, fmt.Errorf("line %d of the journal is beyond the limit of %d MiB", number, maxEventBytes>>20)
	}
	return journal, size, lines.Err()
}

// lineLimits fails on a journal with too many lines or too long a one, at the
// speed of hashing it and before any of it is parsed.
type lineLimits struct{ lines, length int }

func (l *lineLimits) Write(p []byte) (int, error) {
	l.lines += bytes.Count(p, []byte("\n"))
	l.length += len(p)
	if i := bytes.LastIndexByte(p, '\n'); i >= 0 {
		l.length = len(p) - i - 1
	}
	if l.lines > maxEvents || l.length > maxEventBytes {
		return 0, fmt.Errorf("it is beyond the limit of %d events of %d MiB each", maxEvents, maxEventBytes>>20)
	}
	return len(p), nil
}

// wholeLines yields lines with their ends, so that a torn one shows.
func wholeLines(data []byte, atEOF bool) (int, []byte, error) {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return i + 1, data[:i+1], nil
	}
	if atEOF && len(data) > 0 {
		return 0, nil, errTorn
	}
	return 0, nil, nil
}

// continuesRecount reports whether an event is a further line of a recount, and nothing else.
func (e *Event) continuesRecount() bool {
	return e.Recount != nil && e.Recount.Continued && reflect.DeepEqual(*e, Event{At: e.At, Time: e.Time, Recount: e.Recount})
}

// encodeEvent gives an event's line, or its lines if it is a long recount.
func encodeEvent(e *Event) ([]byte, error) {
	var lines []byte
	for _, part := range splitRecount(e) {
		line, err := encode(part, "")
		if err != nil {
			return nil, err
		}
		// A value takes at least two bytes, so most lines need no look.
		if len(line) > 2*maxEventValues {
			if _, err := jsontree.Check(line, jsontree.Limits{MaxBytes: maxEventBytes - 1, MaxDepth: maxDepth, MaxValues: maxEventValues}); err != nil {
				return nil, fmt.Errorf("%w: an event is beyond the journal's limit of %d MiB or %d values: %w", ErrFull, maxEventBytes>>20, maxEventValues, err)
			}
		}
		lines = append(lines, line...)
	}
	return lines, nil
}

// splitRecount divides a recount that has too many values for one line. Any other event stays whole.
func splitRecount(e *Event) []*Event {
	if e.Recount == nil {
		return []*Event{e}
	}
	const countValues, most = 20, maxEventValues - 64
	first, part, values := *e, *e.Recount, 0
	part.Counts, part.Chunks, first.Recount = nil, nil, &part
	parts := []*Event{&first}
	roomFor := func(n int) *Recount {
		if values += n; values > most {
			parts, values = append(parts, &Event{At: e.At, Time: e.Time, Recount: &Recount{Continued: true}}), n
		}
		return parts[len(parts)-1].Recount
	}
	for _, c := range e.Recount.Counts {
		r := roomFor(countValues)
		r.Counts = append(r.Counts, c)
	}
	for _, c := range e.Recount.Chunks {
		r := roomFor(3 + len(c.Tokens))
		r.Chunks = append(r.Chunks, c)
	}
	return parts
}

// encode writes JSON as people read it: without escaping <, > and &.
func encode(v any, indent string) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", indent)
	err := enc.Encode(v)
	return buf.Bytes(), err
}
