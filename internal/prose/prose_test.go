package prose

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestStoriesHaveExactlyTheirLengthInListedWords(t *testing.T) {
	words, piece := Words(), regexp.MustCompile(`[A-Za-z]+|[^ \n]`)
	for tokens := range 300 {
		pieces := piece.FindAllString(Story("s", tokens, tokens), -1)
		if len(pieces) != max(tokens, MinTokens) {
			t.Errorf("asked for %d, got %d", tokens, len(pieces))
		}
		for _, p := range pieces {
			if _, listed := slices.BinarySearch(words, p); !listed && !isMark(p) {
				t.Fatalf("%q is not among Words", p)
			}
		}
	}
}

func TestNeighboursOpenDifferently(t *testing.T) {
	for words, run := range map[int]int{1: 48, 2: 2304} {
		seen := map[string]bool{}
		for n := range run {
			seen[strings.Join(strings.Fields(Story("s", 1000+n, 0))[:words], " ")] = true
		}
		if len(seen) != run {
			t.Errorf("%d stories have %d openings of %d words", run, len(seen), words)
		}
	}
}

func TestRandomIsSplitMix64(t *testing.T) {
	if got := new(Random).Next(); got != 0xe220a8397b1dcdaf {
		t.Errorf("the first number from state 0 is %#x", got)
	}
}
