//go:build linux

package main

import (
	"fmt"
	"time"

	"github.com/benchrow/benchrow/internal/test/pacedserver"
)

// The size of every request, in tokens.
const promptTokens, outputTokens = 512, 256

const trueTTFT = 150 * time.Millisecond

// A benchCase is a server's behaviour, and the work that each tool asks of it.
type benchCase struct {
	name, title string
	script      pacedserver.Script
	// So many streams each ask so many times.
	streams, repeats int
	// isLoad is true where the cost is what is compared, and false where a fault is.
	isLoad bool
}

// mostStreams is the load that the targets are for.
const mostStreams = 256

func allCases() (cases []benchCase) {
	const ms = time.Millisecond
	fault := func(name, title string, s pacedserver.Script) {
		s.TTFT, s.Step = trueTTFT, time.Second/80
		cases = append(cases, benchCase{name: name, title: title, script: s, streams: 1, repeats: 3})
	}
	fault("clean", "Clean", pacedserver.Script{Times: true})
	fault("untimed", "No engine times", pacedserver.Script{})
	fault("pause", "Held for 0.6 s in mid-stream", pacedserver.Script{Times: true, HoldFrom: 1200 * ms, Hold: 600 * ms})
	fault("rounds", "Rounds of 4 tokens", pacedserver.Script{Times: true, Round: 4})
	fault("short", "An end after 8 tokens", pacedserver.Script{Times: true, EndAfter: 8})
	fault("reasoning", "100 reasoning tokens first", pacedserver.Script{Times: true, Reasoning: 100})
	fault("held", "The first 0.4 s held", pacedserver.Script{Times: true, Hold: 400 * ms})
	fault("drained", "The first 0.9 s held, then drained", pacedserver.Script{Times: true, Hold: 900 * ms, Drain: ms})
	fault("held-untimed", "The first 0.4 s held, no engine times", pacedserver.Script{Hold: 400 * ms})
	fault("inflated", "The count inflated by 15%", pacedserver.Script{Times: true, Inflation: 0.15})
	for _, streams := range []int{1, 64, mostStreams} {
		cases = append(cases, benchCase{name: fmt.Sprint(streams), streams: streams, repeats: 2, isLoad: true,
			script: pacedserver.Script{TTFT: trueTTFT, Step: time.Second / 50, Times: true}})
	}
	return cases
}

func (c benchCase) requests() int { return c.streams * c.repeats }

// replyTime is how long one whole reply takes.
func (c benchCase) replyTime() time.Duration { return c.script.TTFT + outputTokens*c.script.Step }
