package nut

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// A real UPS has a few hundred variables at most, on lines under 512 bytes.
const (
	longestLine   = 4096
	mostVariables = 4096
)

// ErrProtocol is wrapped by the error for a reply that is not NUT's, or that is
// beyond the limits of 4096 bytes a line and 4096 variables a list.
var ErrProtocol = errors.New("not a valid reply from upsd")

// ServerError is the code of an ERR reply, such as DATA-STALE.
type ServerError string

func (e ServerError) Error() string {
	text := "upsd answered " + string(e)
	switch e {
	case "UNKNOWN-UPS":
		return text + "; `upsc -l` lists the names that it knows"
	case "DATA-STALE", "DRIVER-NOT-CONNECTED", "VAR-NOT-SUPPORTED":
		return text + "; check the UPS's cable and its NUT driver"
	}
	return text
}

// variables holds a UPS's values by lower-case name.
type variables map[string]string

func newReader(r io.Reader) *bufio.Reader { return bufio.NewReaderSize(r, longestLine) }

// readLine returns the words of one reply, or the error that it holds. Errors
// never quote the reply, which is a stranger's text and may name a host.
func readLine(r *bufio.Reader) ([]string, error) {
	line, err := r.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return nil, fmt.Errorf("%w: a line is longer than %d bytes", ErrProtocol, longestLine)
	}
	if err != nil {
		return nil, err
	}
	words, err := split(strings.TrimRight(string(line), "\r\n"))
	if err != nil || len(words) == 0 || words[0] != "ERR" {
		return words, err
	}
	if len(words) < 2 || words[1] == "" || len(words[1]) > 64 || strings.Trim(words[1], "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") != "" {
		return nil, fmt.Errorf("%w: ERR has no code", ErrProtocol)
	}
	return nil, ServerError(words[1])
}

// split cuts a line at spaces outside double quotes. A backslash makes the next
// byte literal.
func split(line string) ([]string, error) {
	var words []string
	var word []byte
	var started, quoted, escaped bool
	for _, c := range []byte(line + " ") {
		switch {
		case escaped:
			word, escaped = append(word, c), false
		case c == '\\':
			started, escaped = true, true
		case c == '"':
			started, quoted = true, !quoted
		case c != ' ' || quoted:
			word, started = append(word, c), true
		case started:
			words, word, started = append(words, string(word)), word[:0], false
		}
	}
	if started {
		return nil, fmt.Errorf("%w: a line ends inside a word", ErrProtocol)
	}
	return words, nil
}

// begins reports whether a reply has so many words and starts with the given
// ones, in any case.
func begins(words []string, count int, start ...string) bool {
	if len(words) != count {
		return false
	}
	for i, want := range start {
		if !strings.EqualFold(words[i], want) {
			return false
		}
	}
	return true
}

// readVariable reads the reply to GET VAR.
func readVariable(r *bufio.Reader, ups, name string) (string, error) {
	words, err := readLine(r)
	if err != nil {
		return "", err
	}
	if !begins(words, 4, "VAR", ups, name) {
		return "", fmt.Errorf("%w: expected the value of %s", ErrProtocol, name)
	}
	return words[3], nil
}

// readList reads the reply to LIST VAR.
func readList(r *bufio.Reader, ups string) (variables, error) {
	words, err := readLine(r)
	if err != nil {
		return nil, err
	}
	if !begins(words, 4, "BEGIN", "LIST", "VAR", ups) {
		return nil, fmt.Errorf("%w: expected a list of variables", ErrProtocol)
	}
	vars := variables{}
	for count := 0; ; count++ {
		switch words, err = readLine(r); {
		case err != nil:
			return nil, err
		case begins(words, 4, "END", "LIST", "VAR", ups):
			return vars, nil
		case !begins(words, 4, "VAR", ups):
			return nil, fmt.Errorf("%w: expected a variable or the end of the list", ErrProtocol)
		case count == mostVariables:
			return nil, fmt.Errorf("%w: a list has more than %d variables", ErrProtocol, mostVariables)
		}
		vars[strings.ToLower(words[2])] = words[3]
	}
}
