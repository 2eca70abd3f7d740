package row

import "math"

// How long a stretch of ids must be for its return to mean a loop. Honest JSON,
// HTML and SQL repeat stretches of 8 tokens often, and those of 32 hardly ever.
const (
	loopTokens      = 32
	loopBytes       = 96 // what those tokens spell in a usual vocabulary; a poor one needs more of them
	leastLoopTokens = 8
)

// openingBlock is the step, in tokens, in which shared openings are counted.
const openingBlock = 16

const hashBase = 0x9e3779b97f4a7c15

// stretches yields a rolling hash of every n ids in a row.
func stretches(ids []int32, n int) func(func(uint64) bool) {
	return func(yield func(uint64) bool) {
		var sum uint64
		leaving := uint64(1)
		for range n {
			leaving *= hashBase
		}
		for i, id := range ids {
			sum = sum*hashBase + scatter(id)
			if i >= n {
				sum -= leaving * scatter(ids[i-n])
			}
			if i >= n-1 && !yield(sum) {
				return
			}
		}
	}
}

func scatter(id int32) uint64 {
	x := (uint64(uint32(id)) + 1) * 0xbf58476d1ce4e5b9
	return x ^ x>>31
}

// loopLength gives the stretch for an output, shorter where it could not otherwise return.
func loopLength(tokens, bytes int) int {
	n := max(loopTokens, loopBytes*tokens/max(bytes, 1))
	return max(min(n, tokens/3), leastLoopTokens)
}

func shareOf(part, whole int) float64 {
	return math.Round(1000*float64(part)/float64(max(whole, 1))) / 1000
}

// repeatedShare gives the share of an output's stretches of n ids that came
// earlier in the same part. An answer may well restate its reasoning.
func repeatedShare(n int, parts ...[]int32) float64 {
	again, all := 0, 0
	for _, ids := range parts {
		seen := make(map[uint64]bool, len(ids))
		for s := range stretches(ids, n) {
			if all++; seen[s] {
				again++
			}
			seen[s] = true
		}
	}
	return shareOf(again, all)
}

// copiedShare gives the share of an output's stretches of n ids that its prompt has.
func copiedShare(n int, prompt, output []int32) float64 {
	left, all := make(map[uint64]int, len(output)), 0
	for s := range stretches(output, n) {
		left[s]++
		all++
	}
	copied := 0
	for s := range stretches(prompt, n) {
		copied += left[s]
		delete(left, s)
	}
	return shareOf(copied, all)
}

// openings holds a hash of every opening of the prompts so far, in whole blocks.
type openings map[uint64]bool

// add takes in a prompt, and gives the number of its leading tokens that an earlier one had.
func (o openings) add(prompt []int32) (shared int) {
	var sum uint64
	for i, id := range prompt {
		if sum = sum*hashBase + scatter(id); (i+1)%openingBlock == 0 {
			if o[sum] {
				shared = i + 1
			}
			o[sum] = true
		}
	}
	return shared
}

// observeRepeats adds to a count what the request repeats: of earlier prompts, of its own prompt, and of itself.
func (c *Count) observeRepeats(q *Request, earlier openings, prompt, thinking, answer []int32) {
	c.SharedTokens = earlier.add(prompt)
	n := loopLength(len(thinking)+len(answer), c.Output.Bytes)
	c.RepeatedShare = repeatedShare(n, thinking, answer)
	// The user's own prompt may ask for an edit, which copies by right.
	if !q.Workload.Traits().Given {
		c.CopiedShare = copiedShare(max(n/2, leastLoopTokens), prompt, append(thinking, answer...))
	}
}

// confirms reports whether a count made again is the one in a journal of some
// version. The first release did not look for repeats, or for other rules of splitting.
func (c Count) confirms(stated Count, version int) bool {
	plain := c
	plain.SharedTokens, plain.RepeatedShare, plain.CopiedShare, plain.Split, plain.SplitTokens = 0, 0, 0, "", 0
	return c == stated || (version < 2 && plain == stated)
}
