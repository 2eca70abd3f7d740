package row

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/strictjson"
)

// The limits of a bundle's files, all far above real use. A journal grows by
// about 10 MiB an hour with two cards.
const (
	maxJournalBytes = 512 << 20
	maxEventBytes   = 32 << 20
	maxEvents       = 1 << 18
	maxRowBytes     = 32 << 20
	maxDepth        = 32
	maxEventValues  = 1 << 18
	maxRowValues    = 1 << 19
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
	for _, e := range j {
		if e.End != nil {
			return true
		}
	}
	return false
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
type lineCheck func(number int, line []byte, duplicates []strictjson.Duplicate) error

// readJournal returns the events before the first error, and their length in
// bytes. Without a check, a duplicate key is an error.
func readJournal(r io.Reader, check lineCheck) (journal Journal, size int64, err error) {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 0, 64<<10), maxEventBytes)
	lines.Split(wholeLines)
	for lines.Scan() {
		line, number := lines.Bytes(), len(journal)+1
		if size+int64(len(line)) > maxJournalBytes || number > maxEvents {
			return journal, size, fmt.Errorf("the journal is beyond the limit of %d MiB or %d events", maxJournalBytes>>20, maxEvents)
		}
		duplicates, err := strictjson.Check(line, strictjson.Limits{MaxBytes: maxEventBytes, MaxDepth: maxDepth, MaxValues: maxEventValues})
		if err == nil && check == nil && len(duplicates) > 0 {
			err = fmt.Errorf("duplicate key %q", duplicates[0].Key)
		}
		if err == nil && check != nil {
			err = check(number, line, duplicates)
		}
		var e Event
		if err == nil {
			err = json.Unmarshal(line, &e)
		}
		if err == nil && e.Time.IsZero() {
			err = errors.New("the event has no time")
		}
		if err != nil {
			return journal, size, fmt.Errorf("line %d of the journal: %w", number, err)
		}
		journal, size = append(journal, e), size+int64(len(line))
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return journal, size, fmt.Errorf("line %d of the journal is beyond the limit of %d MiB", len(journal)+1, maxEventBytes>>20)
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

// encode writes JSON as people read it: without escaping <, > and &.
func encode(v any, indent string) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", indent)
	err := enc.Encode(v)
	return buf.Bytes(), err
}
