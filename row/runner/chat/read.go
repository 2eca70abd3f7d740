// Package chat speaks OpenAI's streaming chat API, for the arms whose engines have it.
//
// [Ask] is all that most arms need. One with a route or events of its own puts
// it together from [Body], [Read] and [Scan]. The package keeps no clock and
// opens no connection; both belong to [runner.Exchange].
package chat

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row/runner"
)

// Path is where a chat request goes.
const Path = "/v1/chat/completions"

// The limits of a stream. An event with 500 log probabilities has about
// 50 KiB. Its nesting is held to the 10,000 levels of encoding/json.
const (
	maxLineBytes = 1 << 20
	maxLines     = 1 << 20
	maxToolCalls = 128 // in one event
	maxTextless  = 1 << 17
)

var errLimit = errors.New("the stream is beyond the limit of 1 MiB a line or 1,048,576 lines")

// Ask sends the [Body] of a request to [Path], and emits the reply as it
// arrives. With an error, the result holds what was read before it.
func Ask(ctx context.Context, x *runner.Exchange, request runner.Request, extra any) (Result, error) {
	body, err := Body(request, extra)
	if err != nil {
		return Result{}, err
	}
	stream, err := x.Stream(ctx, Path, body)
	if err != nil {
		return Result{}, err
	}
	result, err := Read(stream, x.Emit)
	result.Reasoned = result.Reasoned || request.Think // an empty reasoning has its tags too
	return result, err
}

// Read reads a chat reply. It passes each chunk with text or tokens to emit
// before it reads on.
//
// A stream that simply ends, even in mid-line, is no error: its result has no
// FinishReason. An error event is one, and so is a stream beyond 1 MiB a line
// or 1,048,576 lines. The result holds what was read before any error.
func Read(r io.Reader, emit func(runner.Chunk)) (Result, error) {
	var result reply
	var e event
	quick := quickOptions()
	done, err := Scan(r, func(data []byte) error {
		if err := e.parse(data, quick); err != nil {
			return err
		}
		return result.add(&e, emit)
	})
	result.Done = done
	return result.Result, err
}

// Scan passes the data of each server-sent event, one JSON value to a line, to
// handle, which must not keep it. It ends with the stream, or at [DONE].
func Scan(r io.Reader, handle func(data []byte) error) (done bool, err error) {
	lines := lineReader{r: bufio.NewReader(r)}
	for n := range maxLines {
		line, err := lines.next()
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return false, err
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimSpace(value)
		switch name := string(field); {
		case name == "data" && string(value) == "[DONE]":
			return true, nil
		case name == "data" && len(value) > 0 && (!last || json.Valid(value)):
			if err := handle(value); err != nil {
				return false, fmt.Errorf("line %d of the stream: %w", n+1, err)
			}
		case name == "error":
			return false, ParseError(value)
		case n == 0 && bytes.ContainsAny(line[:min(len(line), 1)], "{<"):
			return false, fmt.Errorf("the server did not stream its reply: %s", plain.Clip(string(line), 200))
		}
		if last {
			return false, nil
		}
	}
	return false, errLimit
}

// lineReader returns lines without copying those that fit its buffer.
type lineReader struct {
	r    *bufio.Reader
	long []byte
}

// next returns a line, valid until the next call. With io.EOF it is the unfinished last one.
func (l *lineReader) next() ([]byte, error) {
	l.long = l.long[:0]
	for {
		part, err := l.r.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if !more && len(l.long) == 0 {
			return part, err
		}
		if len(l.long)+len(part) > maxLineBytes {
			return nil, errLimit
		}
		if l.long = append(l.long, part...); !more {
			return l.long, err
		}
	}
}
