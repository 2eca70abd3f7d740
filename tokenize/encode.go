package tokenize

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// Texts repeat most of their words, so each is merged once. These bound what is remembered.
const (
	maxCachedWords     = 1 << 17
	maxCachedWordBytes = 256
)

// encoder is the state of one call to Encode.
type encoder struct {
	t   *Tokenizer
	ids []int32
	walk
	cut       func(string) // takes a fragment through the stages
	cache     *wordCache
	mapped    []byte
	merger    merger
	hubMerger hubMerger
}

// A wordCache holds the ids of earlier words. It passes from one encoder to the next through the tokenizer's pool.
type wordCache struct {
	spans map[string]span
	ids   []int32
}

type span struct{ start, end int }

func newCaches() *sync.Pool {
	return &sync.Pool{New: func() any { return &wordCache{spans: map[string]span{}} }}
}

func (c *wordCache) add(word string, ids []int32) {
	if len(c.spans) == maxCachedWords {
		clear(c.spans)
		c.ids = c.ids[:0]
	}
	c.spans[strings.Clone(word)] = span{len(c.ids), len(c.ids) + len(ids)} // a copy, so that its text can be freed
	c.ids = append(c.ids, ids...)
}

func newEncoder(t *Tokenizer, textBytes int) *encoder {
	e := &encoder{t: t, ids: make([]int32, 0, textBytes/3+8), cache: t.caches.Get().(*wordCache), merger: merger{t: t}}
	e.walk = walk{first: true, failure: t.failure, deadline: time.Now().Add(patience + time.Duration(textBytes)*patiencePerByte)}
	switch {
	case t.hub != nil:
		e.alphabet = hubAlphabet()
		e.cut = e.chain(t.pre.stages, e.hubPiece)
	case t.scheme == byteLevel:
		e.alphabet = llamaAlphabet()
		e.cut = e.chain(t.pre.stages, e.word)
	case t.scheme == characterLevel:
		e.alphabet = llamaAlphabet()
		e.cut = e.chain(t.pre.stages, func(piece string) {
			if piece[0] != '\n' || !t.pre.has(wholeNewlines) || !e.whole(piece) {
				e.unsplit(piece)
			}
		})
	}
	return e
}

// encode cuts out the special tokens and encodes the fragments between them.
func (e *encoder) encode(text string, control bool) {
	switch {
	case e.t.hub != nil:
		e.encodeHub(text, control)
		return
	case e.t.spellsOnly:
		e.ids = e.t.spelling().appendLongest(e.ids, text)
		return
	}
	start, strip := 0, false
	for _, o := range e.t.findSpecials(text, control) {
		before := text[start:o.start]
		if !e.generated && e.t.pre.has(maskStrips) && e.t.vocab.Tokens[o.id] == "<mask>" {
			before = strings.TrimRight(before, asciiSpace)
		}
		e.fragment(before, strip)
		e.ids = append(e.ids, o.id)
		start, strip = o.start+len(e.t.vocab.Tokens[o.id]), !e.generated && e.t.stripsAfter(o.id)
	}
	e.fragment(text[start:], strip)
}

const asciiSpace = " \t\n\v\f\r"

func (e *encoder) fragment(text string, strip bool) {
	if strip {
		text = strings.TrimLeft(text, asciiSpace)
	}
	switch {
	case text == "":
	case e.t.scheme == sentencePiece:
		e.unsplit(markSpaces(text, e.t.vocab.AddSpacePrefix && !e.generated))
	case e.t.pre.has(marksSpaces):
		e.cut(repairUTF8(markSpaces(text, false)))
	case e.t.pre.has(startsAtSpace):
		e.inParts(repairUTF8(text), min(runtime.GOMAXPROCS(0), len(text)/leastPartBytes, mostParts))
	default:
		e.cut(repairUTF8(text))
	}
}

// whole emits a piece if it is a token.
func (e *encoder) whole(piece string) bool {
	id := e.t.tokens.find(piece)
	if id >= 0 {
		e.ids = append(e.ids, id)
	}
	return id >= 0
}

// unsplit encodes text that its scheme does not split into words. Cutting it
// wherever no merge can span the cut changes no id, and gives short pieces that repeat.
func (e *encoder) unsplit(text string) {
	start := 0
	for i := symbolBytes(text[0]); i < len(text); i += symbolBytes(text[i]) {
		if !e.t.joins.has(text[i-1], text[i]) {
			e.word(text[start:i])
			start = i
		}
	}
	e.word(text[start:])
}

func (e *encoder) word(word string) {
	if s, ok := e.cache.spans[word]; ok {
		if s.end-s.start == 1 {
			e.ids = append(e.ids, e.cache.ids[s.start])
		} else {
			e.ids = append(e.ids, e.cache.ids[s.start:s.end]...)
		}
		return
	}
	start, stored := len(e.ids), word
	if e.t.scheme == byteLevel && (e.t.hub == nil || !e.t.hub.mapsEarlier) {
		e.mapped = appendMapped(e.mapped[:0], word)
		stored = string(e.mapped)
	}
	switch {
	case e.t.pre.has(ignoreMerges) && e.whole(stored):
	case e.t.hub != nil:
		e.ids = e.hubMerger.appendIDs(e.t, e.ids, stored)
	default:
		e.ids = e.merger.appendIDs(e.ids, stored)
	}
	if len(word) <= maxCachedWordBytes {
		e.cache.add(word, e.ids[start:])
	}
}

// findJoins notes the pairs of bytes between which a merge can happen.
func (t *Tokenizer) findJoins() {
	switch t.scheme {
	case sentencePiece:
		for _, token := range t.vocab.Tokens {
			for i := 1; i < len(token); i++ {
				t.joins.add(token[i-1], token[i])
			}
		}
	case characterLevel:
		for _, merge := range t.vocab.Merges {
			if i := strings.IndexByte(merge, ' '); i > 0 && i+1 < len(merge) {
				t.joins.add(merge[i-1], merge[i+1])
			}
		}
	}
}

// findByteIDs chooses the token for each byte of a symbol that is no token.
func (t *Tokenizer) findByteIDs() {
	t.unknown = int32(slices.Index(t.vocab.Types[:len(t.vocab.Tokens)], Unknown))
	for b := range t.byteIDs {
		raw, named := t.tokens.findBytes([]byte{byte(b)}), t.tokens.find(fmt.Sprintf("<0x%02X>", b))
		switch {
		case t.scheme == byteLevel:
			t.byteIDs[b] = raw
		case named >= 0 || t.scheme == characterLevel:
			t.byteIDs[b] = named
		case raw >= 0:
			t.byteIDs[b] = raw
		default: // llama.cpp aborts here
			t.byteIDs[b] = t.unknown
		}
	}
}

// A long text is encoded on several cores. Each has a cache of its own to
// fill, so a short part, or one of many, would gain nothing.
const (
	leastPartBytes = 512 << 10
	mostParts      = 4
)

// inParts encodes a byte-level fragment in up to n parts at once.
func (e *encoder) inParts(text string, n int) {
	cut := len(text)
	if n > 1 {
		cut = nextWord(text, len(text)/n)
	}
	var rest *encoder
	var other sync.WaitGroup
	if cut < len(text) {
		rest = newEncoder(e.t, len(text)-cut)
		other.Go(func() { rest.inParts(text[cut:], n-1) })
	}
	e.cut(text[:cut])
	if other.Wait(); rest != nil {
		e.ids = append(e.ids, rest.ids...)
	}
}

// nextWord finds a space between two lower-case ASCII letters, or the end of
// the text. The common split rules start a word there, whatever surrounds it.
func nextWord(text string, from int) int {
	letter := func(i int) bool { return text[i] >= 'a' && text[i] <= 'z' }
	for i := max(from, 1); i+1 < len(text); i++ {
		if text[i] == ' ' && letter(i-1) && letter(i+1) {
			return i
		}
	}
	return len(text)
}
