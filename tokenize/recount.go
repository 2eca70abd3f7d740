package tokenize

import (
	"math"
	"strings"
	"unicode/utf8"
)

// Recount is what a vocabulary says of a generated text.
type Recount struct {
	// Tokens is the length of the text's canonical encoding. A model may have
	// spelt the same text with more tokens or with fewer.
	Tokens int `json:"tokens"`
	// Fewest is the fewest pieces of the vocabulary that can spell the text.
	Fewest int `json:"fewest_tokens"`
	// Bytes is the length of the text in bytes.
	Bytes int `json:"text_bytes"`
}

// Recount observes the text that a model generated. Such text continues a
// prompt, so unlike Count it adds no SentencePiece space prefix and strips no
// whitespace after special tokens.
func (t *Tokenizer) Recount(text string) Recount {
	e := newEncoder(t, len(text))
	e.generated = true
	e.encode(text, true)
	return Recount{Tokens: len(e.ids), Fewest: t.spelling().fewest(text), Bytes: len(text)}
}

// speller finds the shortest spelling of a text, whatever the merges say.
type speller struct {
	pieces index
	// longest is the length of the longest piece that starts with two given bytes.
	longest [256][256]uint16
}

func (t *Tokenizer) newSpeller() *speller {
	var all []byte
	ends := make([]int, len(t.vocab.Tokens))
	for id := range ends {
		all = t.appendPiece(all, int32(id))
		ends[id] = len(all)
	}
	s, joined, start := new(speller), string(all), 0
	pieces := make([]string, 0, len(ends))
	for _, end := range ends {
		if piece := joined[start:end]; len(piece) > 1 {
			pieces = append(pieces, piece)
			longest := &s.longest[piece[0]][piece[1]]
			*longest = max(*longest, uint16(len(piece)))
		}
		start = end
	}
	s.pieces, _ = newIndex(pieces)
	return s
}

// fewest must never exceed an honest count, so it allows for two things that
// engines do to text: they trim the space that the first piece starts with, and
// they write U+FFFD for the stray bytes of a piece that is counted anyway.
func (s *speller) fewest(text string) int {
	const replacement = string(utf8.RuneError)
	text = " " + text
	cost := make([]int32, len(text)+1) // of the first i bytes
	for i := 2; i < len(cost); i++ {
		cost[i] = math.MaxInt32
	}
	for i := range len(text) {
		next := cost[i] + 1
		cost[i+1] = min(cost[i+1], next)
		if i+1 == len(text) {
			break
		}
		if strings.HasPrefix(text[i:], replacement) {
			cost[i+len(replacement)] = min(cost[i+len(replacement)], cost[i])
		}
		last := min(i+int(s.longest[text[i]][text[i+1]]), len(text))
		for end := i + 2; end <= last; end++ {
			if next < cost[end] && s.pieces.find(text[i:end]) >= 0 {
				cost[end] = next
			}
		}
	}
	return int(cost[len(text)])
}
