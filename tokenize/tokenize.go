package tokenize

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
)

// ErrUnsupported is wrapped by the error for a model that has no vocabulary,
// or whose tokenizer has a part that is unknown. That error names it.
var ErrUnsupported = errors.New("unsupported tokenizer")

// Tokenizer turns text into token ids and back. It is safe for concurrent use,
// and its cost is close to linear in the length of any text, or else Err says so.
type Tokenizer struct {
	vocab    Vocabulary // with the types that loading changes, and only the fields its model uses
	scheme   scheme
	pre      preTokenizer
	tokens   index
	merges   index
	specials specials
	hub      *pipeline // nil unless it was read from a tokenizer.json
	failure  *failure
	unknown  int32 // or -1
	// spellsOnly says that the rule that chooses among the tokens is not known.
	spellsOnly bool
	// before and after are the ids that Options.BOS adds.
	before, after []int32
	// byteIDs spells a byte of a symbol that is no token; -1 drops the byte.
	byteIDs [256]int32
	// joins holds the byte pairs that a merge may span, for the schemes that have no words.
	joins pairSet

	digest   func() string
	spelling func() *speller
	caches   *sync.Pool // of *wordCache
}

// scheme is a way of turning a fragment of text into tokens.
type scheme int

const (
	sentencePiece scheme = iota
	byteLevel
	characterLevel
)

// Options changes how Encode treats a text. The zero value adds nothing to the
// text and parses special tokens.
type Options struct {
	// BOS puts the beginning-of-sequence token first if the vocabulary asks for
	// it, and then also the end-of-sequence token last if it asks for that.
	BOS bool
	// NoParseSpecial treats the spelling of a control token as ordinary text.
	// User-defined tokens, such as <think>, are always recognised.
	NoParseSpecial bool
	// Generated is for text that continues a prompt, as [Tokenizer.Recount] reads it.
	Generated bool
}

// Encode returns the ids of text, which may hold any bytes. It is never nil.
func (t *Tokenizer) Encode(text string, o Options) []int32 {
	e := newEncoder(t, len(text))
	defer t.caches.Put(e.cache)
	e.generated = o.Generated
	if o.BOS {
		e.ids = append(e.ids, t.before...)
	}
	e.encode(text, !o.NoParseSpecial)
	if o.BOS {
		e.ids = append(e.ids, t.after...)
	}
	return e.ids
}

// Err returns an error once a regular expression of the tokenizer has been
// stopped for backtracking. That text's ids, and all later ones, are then wrong.
// Check it after counting.
func (t *Tokenizer) Err() error {
	if err := t.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Count returns the number of ids that Encode gives with the zero Options.
func (t *Tokenizer) Count(text string) int {
	return len(t.Encode(text, Options{}))
}

// Decode returns the text that an engine streams for ids. Control, unknown and
// unused tokens are left out. The space that SentencePiece puts before a text
// stays, and ids that end inside a character give invalid UTF-8.
func (t *Tokenizer) Decode(ids []int32) (string, error) {
	var text []byte
	for i, id := range ids {
		if id < 0 || int(id) >= len(t.vocab.Tokens) {
			return "", fmt.Errorf("id %d, at position %d, is not among the vocabulary's %d tokens; use the vocabulary of the model that gave the ids",
				id, i, len(t.vocab.Tokens))
		}
		if kind := t.vocab.Types[id]; kind == Normal || kind == UserDefined || kind == Byte {
			text = t.appendPiece(text, id)
		}
	}
	return string(text), nil
}

// appendPiece appends the bytes that a token stands for.
func (t *Tokenizer) appendPiece(dst []byte, id int32) []byte {
	token, kind := t.vocab.Tokens[id], t.vocab.Types[id]
	if kind == Byte {
		if b, ok := parseByteToken(token); ok {
			return append(dst, b)
		}
	}
	switch {
	case kind.special():
		return append(dst, token...)
	case t.scheme == byteLevel:
		return appendUnmapped(dst, token)
	case t.vocab.Model == "rwkv":
		return appendUnescaped(dst, token)
	default:
		return append(dst, strings.ReplaceAll(token, spaceMark, " ")...)
	}
}

// Family names the tokenizer model and, for byte-level BPE, the pre-tokenizer:
// "llama", "gemma4", a name such as "gpt2/qwen2", or "tokenizer.json".
func (t *Tokenizer) Family() string {
	if t.vocab.Model == "gpt2" {
		return t.vocab.Model + "/" + t.vocab.Pre
	}
	return t.vocab.Model
}

// Digest returns the SHA-256, in hex, of everything that decides the ids. It
// does not depend on the weights, nor on where a GGUF vocabulary was read from.
func (t *Tokenizer) Digest() string { return t.digest() }

// Pieces yields every id with its text. A control token has its spelling.
func (t *Tokenizer) Pieces() iter.Seq2[int32, string] {
	return func(yield func(int32, string) bool) {
		for id, piece := range t.vocab.Tokens {
			if text, _ := t.Decode([]int32{int32(id)}); text != "" {
				piece = text
			}
			if !yield(int32(id), piece) {
				return
			}
		}
	}
}
