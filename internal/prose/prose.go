// Package prose writes English of a chosen length in tokens, for prompts.
//
// A story is a title, paragraphs of sentences drawn from a small grammar, and a
// request for a long answer. Each word and each mark is one token under the
// common tokenizers, so none is needed here and the bytes never depend on a
// model. The sentences are grammatical; they have no plot.
package prose

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
)

// MinTokens is the length of the shortest story: a title, one sentence and the
// longest request.
const MinTokens = 32

// shortestSentence counts the full stop. Sentences exist of this length and of
// each one up to twice it, so any remainder from here up can be filled exactly.
const shortestSentence = 5

// Story returns story number n of a series, of the given length in tokens, or
// of MinTokens if that is more. The bytes depend on the arguments alone.
//
// Within a series, any 48 stories in a row differ in their first word and any
// 2,304 in their first two. Between series, the titles are drawn independently
// from some two billion.
func Story(series string, n, tokens int) string {
	w := writer{grammar: theGrammar(), random: NewRandom(strconv.Itoa(n) + " " + series)}
	title := w.title(series, n)
	request := w.fill(pick(w.random, w.requests))
	w.write(title, true)
	inParagraph := 0
	for left := max(tokens, MinTokens) - len(title) - len(request); left > 0; {
		sentence := w.fill(pick(w.random, w.sentences))
		if rest := left - len(sentence); rest != 0 && rest < shortestSentence {
			continue
		}
		left -= len(sentence)
		inParagraph++
		last := left == 0 || inParagraph >= 5+w.random.Below(8)
		if last {
			inParagraph = 0
		}
		w.write(sentence, last)
	}
	w.write(request, false)
	return w.text.String()
}

// Passage is a [Story] without the request at its end, of about the given length.
func Passage(series string, n, tokens int) string {
	const request = 8
	story := Story(series, n, tokens+request)
	return story[:strings.LastIndex(story, "\n\n")]
}

type writer struct {
	grammar
	random *Random
	text   strings.Builder
	inLine bool
}

// title counts through its first two words, so that neighbours in a series
// cannot share an opening by chance.
func (w *writer) title(series string, n int) []string {
	first, second := w.classes["$opener"], w.classes["$thing"]
	at := NewRandom(series).Next()>>32 + uint64(n)
	a, b := at%uint64(len(first)), (at+at/uint64(len(first)))%uint64(len(second))
	return w.fill(append([]string{first[a], second[b]}, strings.Fields(titleEnd)...))
}

// fill makes a sentence from a pattern, with no word drawn twice.
func (w *writer) fill(pattern []string) []string {
	words := make([]string, 0, len(pattern)+1)
	for _, word := range pattern {
		if class, ok := w.classes[word]; ok {
			for word = pick(w.random, class); slices.Contains(words, word); {
				word = pick(w.random, class)
			}
		}
		words = append(words, word)
	}
	return append(words, ".")
}

// write adds a sentence. The blank line after a paragraph costs no token,
// because tokenizers join it to the full stop.
func (w *writer) write(words []string, endsParagraph bool) {
	for _, word := range words {
		if w.inLine && !isMark(word) {
			w.text.WriteByte(' ')
		}
		w.text.WriteString(word)
		w.inLine = true
	}
	if endsParagraph {
		w.text.WriteString("\n\n")
		w.inLine = false
	}
}

func pick[T any](r *Random, from []T) T { return from[r.Below(len(from))] }

// Random is the SplitMix64 generator. It is written out so that its numbers
// are the same on every machine and under every release of Go.
type Random struct{ state uint64 }

// NewRandom returns the generator for a seed.
func NewRandom(seed string) *Random {
	sum := sha256.Sum256([]byte(seed))
	return &Random{binary.BigEndian.Uint64(sum[:])}
}

// Next returns 64 random bits.
func (r *Random) Next() uint64 {
	r.state += 0x9e3779b97f4a7c15
	z := r.state
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// Below returns a number from 0 to n-1.
func (r *Random) Below(n int) int { return int(r.Next() % uint64(n)) }
