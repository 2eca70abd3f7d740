package runner

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/benchrow/benchrow/row/workload"
)

// The limits of one reply, far above any output that a spec can ask for.
const (
	maxChunks    = 100_000
	maxTextBytes = 4 << 20
	// maxCallBytes is the part of a reply in which tool calls are kept for scoring.
	maxCallBytes = 32 << 10
	// maxListed is the most gaps, sizes and ids that fit into one event.
	maxListed = 250_000
)

var (
	errSilent   = errors.New("the stream fell silent")
	errTooLarge = errors.New("the reply is beyond the limit of 100,000 chunks or 4 MiB of text")
)

// Exchange is one timed request. It keeps the clock, so an engine's own work
// before [Exchange.Stream] and after the last chunk is in no figure.
type Exchange struct {
	*Server

	// patience is the longest silence before the first output, and silence the longest after it.
	patience, silence time.Duration
	conn              net.Conn
	sent, read        time.Time // the request's first byte, and the latest bytes of the reply
	failed            error

	posted     []byte
	translated bool     // the arm put the user's body into its engine's terms,
	left       []string // but for these keys

	arrivals       []time.Duration // of the chunks with output, since sent
	thinking, text strings.Builder
	sizes          []int // of their texts
	firstAnswer    *int
	calls          []workload.Call
	ids            []int32
	entries        int
	textEnds       []int                // for each chunk, the length of text after it
	scored         bool                 // the log probabilities are wanted
	sampled        []sampled            // those that came from the first text on
	chunks         *atomic.Int64        // counts the row's, for those who watch
	answered       func()               // unless nil, is called at the first output
	whole          func(read time.Time) // unless nil, is called by Whole
}

// Stream posts body to path, and returns the reply's body. The clock starts
// once the connection is open. Call it once; the runner closes the stream. A
// status other than success is a *[StatusError].
func (x *Exchange) Stream(ctx context.Context, path string, body []byte) (io.Reader, error) {
	if x.conn != nil {
		return nil, errors.New("an exchange has one stream")
	}
	conn, err := x.connect(ctx)
	if err != nil {
		return nil, err
	}
	x.conn, x.posted = conn, body
	defer x.pulse.afterFunc(x.patience, func() { _ = conn.SetWriteDeadline(time.Now()) })() // it fails only on a closed connection
	x.sent = time.Now()
	x.read = x.sent
	return x.roundTrip(&timedConn{Conn: conn, x: x}, http.MethodPost, path, bytes.NewReader(body), int64(len(body)))
}

// Complete says that the stream was read to its end, and that Generate will return a finish and no error. An arm
// with slow work left, such as reading a log, calls it first, so that a user of traffic need not wait to ask again.
func (x *Exchange) Complete() {
	if x.whole != nil && x.failed == nil {
		x.whole(x.read)
		x.whole = nil
	}
}

func (x *Exchange) wait() time.Duration {
	if len(x.arrivals) == 0 {
		return x.patience
	}
	return x.silence
}

// Emit records a piece of the reply, at the time when its bytes arrived. Call
// it on the goroutine that reads the stream, before reading on.
func (x *Exchange) Emit(c Chunk) {
	size := len(c.Thinking) + len(c.Text)
	if len(x.arrivals) >= maxChunks || len(x.ids)+len(c.IDs) > maxChunks || x.thinking.Len()+x.text.Len()+size > maxTextBytes {
		x.failed = errTooLarge
		return
	}
	for _, piece := range c.Calls {
		switch n := len(x.calls); {
		case x.text.Len()+size > maxCallBytes:
		case piece.Name != "" || n == 0:
			x.calls = append(x.calls, piece)
		default:
			x.calls[n-1].Arguments += piece.Arguments
		}
	}
	x.ids = append(x.ids, c.IDs...)
	x.entries += len(c.Logprobs)
	if size > 0 {
		if x.answered != nil && len(x.arrivals) == 0 {
			x.answered()
		}
		if c.Text != "" && x.firstAnswer == nil {
			x.firstAnswer = new(len(x.arrivals))
		}
		x.arrivals, x.sizes = append(x.arrivals, x.read.Sub(x.sent)), append(x.sizes, size)
		x.thinking.WriteString(c.Thinking)
		x.text.WriteString(c.Text)
		x.textEnds = append(x.textEnds, x.text.Len())
		if x.chunks != nil {
			x.chunks.Add(1)
		}
	}
	if x.scored && x.firstAnswer != nil && len(x.sampled) < maxChunks {
		end := x.text.Len()
		for _, t := range c.Logprobs {
			end -= len(t.Token)
		}
		for _, t := range c.Logprobs {
			end += len(t.Token)
			x.sampled = append(x.sampled, sampled{t, end})
		}
	}
}

// gapsUS gives the arrivals as steps that add up to each of them exactly.
func (x *Exchange) gapsUS() []int64 {
	gaps := make([]int64, len(x.arrivals))
	var before int64
	for i, at := range x.arrivals {
		gaps[i], before = at.Microseconds()-before, at.Microseconds()
	}
	return gaps
}
