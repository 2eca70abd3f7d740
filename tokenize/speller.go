package tokenize

import (
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf8"
)

// unknownRule is the error for a vocabulary whose tokens could be read, but not the rule that chooses them.
type unknownRule struct {
	error
	speller *Tokenizer
}

func (e unknownRule) Unwrap() error { return e.error }

// Speller returns what is left of a GGUF vocabulary that was refused with err
// for its unknown rule, or else nil. It decodes ids as the model does, but
// knows no canonical encoding: Recount gives only the fewest tokens, and Encode
// takes the longest token at each place.
func Speller(err error) *Tokenizer {
	e, _ := errors.AsType[unknownRule](err)
	return e.speller
}

// SpellsOnly reports whether t came from [Speller].
func (t *Tokenizer) SpellsOnly() bool { return t.spellsOnly }

// appendUnescaped appends a token of RWKV, which is spelt as a bytes literal of Python.
func appendUnescaped(dst []byte, token string) []byte {
	for token != "" {
		b, _, rest, err := strconv.UnquoteChar(token, '\'')
		if err != nil || token[0] != '\\' {
			b, rest = rune(token[0]), token[1:]
		}
		dst, token = append(dst, byte(b)), rest
	}
	return dst
}

// speller finds the shortest spelling of a text, whatever the merges say.
type speller struct {
	pieces index      // those of more than a byte
	ids    []int32    // of the pieces
	single [256]int32 // the token that is a byte, or -1
	// longest is the length of the longest piece that starts with two given bytes.
	longest [256][256]uint16
	// hints says, by the hash of some bytes, what they may be. That spares most looks into pieces.
	hints []hint
}

type hint uint8

const (
	opening hint = 1 << iota // of a piece, or all of it
	wholePiece
)

// hintAfter extends a hash by a byte, and gives its hint.
func (s *speller) hintAfter(hash uint64, b byte) (uint64, *hint) {
	hash = (hash + uint64(b) + 1) * 0x9e3779b97f4a7c15
	return hash, &s.hints[hash>>32&uint64(len(s.hints)-1)]
}

func (s *speller) addHints(piece string) {
	var hash uint64
	var m *hint
	for i := range len(piece) {
		hash, m = s.hintAfter(hash, piece[i])
		*m |= opening
	}
	*m |= wholePiece
}

func (t *Tokenizer) newSpeller() *speller {
	var all []byte
	ends := make([]int, len(t.vocab.Tokens))
	for id := range ends {
		all = t.appendPiece(all, int32(id))
		ends[id] = len(all)
	}
	s, joined, start := &speller{hints: make([]hint, 1<<bits.Len(uint(len(all))))}, string(all), 0
	pieces := make([]string, 0, len(ends))
	for b := range s.single {
		s.single[b] = -1
	}
	for id, end := range ends {
		if piece := joined[start:end]; len(piece) == 1 {
			s.single[piece[0]] = int32(id)
		} else if piece != "" {
			pieces, s.ids = append(pieces, piece), append(s.ids, int32(id))
			longest := &s.longest[piece[0]][piece[1]]
			*longest = max(*longest, uint16(len(piece)))
			s.addHints(piece)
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
		hash, m := s.hintAfter(0, text[i])
		for end := i + 2; end <= last && *m != 0; end++ {
			if hash, m = s.hintAfter(hash, text[end-1]); *m&wholePiece != 0 && next < cost[end] && s.pieces.find(text[i:end]) >= 0 {
				cost[end] = next
			}
		}
	}
	return int(cost[len(text)])
}

// appendLongest spells a text with the longest piece at each place. A byte that no token spells is left out.
func (s *speller) appendLongest(ids []int32, text string) []int32 {
	for text != "" {
		n, id := 1, s.single[text[0]]
		for end := len(text); end > 1 && n == 1; end-- {
			end = min(end, int(s.longest[text[0]][text[1]]))
			if i := s.pieces.find(text[:end]); i >= 0 {
				n, id = end, s.ids[i]
			}
		}
		if text = text[n:]; id >= 0 {
			ids = append(ids, id)
		}
	}
	return ids
}
