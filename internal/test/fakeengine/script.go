// Package fakeengine is a paced, simulated engine for tests of the runner. Its
// server is the test binary itself, started through the real launch path and
// sandbox. It speaks the tiny model's words, so its output recounts exactly,
// and it can die, hang or wait at any [Point].
//
// A test binary that uses it calls [Enter] first in TestMain.
package fakeengine

import (
	"fmt"
	"time"
)

// Point is a moment in the server's life.
type Point string

// The points that come once.
const (
	Starting  Point = "starting"  // before it listens
	Loading   Point = "loading"   // at the first health check
	Unloading Point = "unloading" // when asked to unload
	Stopping  Point = "stopping"  // on SIGTERM
)

// Asked is the moment before the reply to request n. The warm-up is request 0, and
// the long one that may follow it is not counted.
func Asked(n int) Point { return Point(fmt.Sprint("asked-", n)) }

// Streaming is the middle of the reply to request n.
func Streaming(n int) Point { return Point(fmt.Sprint("streaming-", n)) }

// Claiming is the moment before claim n: 0 at ready, and 1 at the close.
func Claiming(n int) Point { return Point(fmt.Sprint("claiming-", n)) }

// Script says how the engine behaves. The zero value is a quick and honest one on the CPU.
type Script struct {
	// Pace is the time from one chunk to the next; default: 1 ms.
	Pace time.Duration
	// Delay is the time before the first chunk.
	Delay time.Duration
	// ChunkTokens is the number of tokens in a chunk; default: 1.
	ChunkTokens int
	// ThinkTokens is the length of its reasoning, when it is asked to reason.
	ThinkTokens int
	// ThinkTags puts that reasoning into the text, between think tags, which take 15 of its tokens.
	ThinkTags bool
	// Buffered lists the requests whose replies it holds back to their end, while it reports its true times.
	Buffered []int
	// Queue serves one request at a time.
	Queue bool
	// Together holds the requests after the warm-up in mid-stream until so many are there.
	Together int
	// Logprobs makes it send log probabilities: 0.7 for A, the letter that it always answers.
	Logprobs bool

	// GPUBytes, if set, is claimed to be wholly on the GPU, and expected there.
	GPUBytes int64
	// Unidentified makes the arm doubt that the process behind a URL is the engine.
	Unidentified bool

	// Die and Hang are points at which it exits with code 3, or stops for good.
	Die, Hang Point
	// Refuse is a point, from Asked, at which it answers 500.
	Refuse Point
	// Gates is a folder in which a test makes a [Gate].
	Gates string
	// Child makes it start a process that ignores SIGTERM, in a session of its own.
	Child bool

	// Noise goes into its log, version, details and refusals, followed by its environment and arguments.
	Noise string
	// Write lists the files that it tries to write as it starts. Its log says how each went.
	Write []string
}
