package tokenize

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Limits on a vocabulary. The largest published ones have 262,144 tokens and
// about half a million merges.
const (
	maxTokens     = 1 << 20
	maxMerges     = 1 << 21
	maxTokenBytes = 4096
)

// TokenType is a token's entry in tokenizer.ggml.token_type.
type TokenType int32

// The token types, numbered as in GGUF.
const (
	Normal TokenType = iota + 1
	Unknown
	Control
	UserDefined
	Unused
	Byte
)

// special reports whether such a token is cut out of a text before the rest is split.
func (k TokenType) special() bool { return k == Control || k == UserDefined || k == Unknown }

// Vocabulary holds the tokenizer.ggml keys of a GGUF file as plain values.
// Unlike a key that a file leaves out, a field left false means false.
type Vocabulary struct {
	// Model is "llama" (SentencePiece), "gpt2" (byte-level BPE) or "gemma4".
	Model string
	// Pre names the split rule of a "gpt2" model. Empty means "default".
	Pre string
	// Name is the model's general.name. If it contains "phi-3" or "phi3",
	// special tokens swallow the whitespace after them.
	Name string
	// Tokens are the spellings as GGUF stores them; the index is the id.
	Tokens []string
	// Types has an entry for each token. Nil makes them all Normal.
	Types []TokenType
	// Scores has an entry for each token of a "llama" model. Nil makes them all 0.
	Scores []float32
	// Merges are the "left right" pairs of a BPE model, in order of rank.
	Merges []string
	// BOS and EOS are the ids that AddBOS and AddEOS ask for.
	BOS, EOS       int32
	AddBOS, AddEOS bool
	// AddSpacePrefix makes a "llama" model put a space before a text.
	AddSpacePrefix bool

	// fillNamed marks the fill-in-the-middle roles for which a file gives an id.
	fillNamed [fillRoleCount]bool
}

// New builds a tokenizer. It keeps no reference to v's slices.
func New(v Vocabulary) (*Tokenizer, error) {
	v.Tokens, v.Types = slices.Clone(v.Tokens), slices.Clone(v.Types)
	v.Scores, v.Merges = slices.Clone(v.Scores), slices.Clone(v.Merges)
	return build(v)
}

// build is New for a vocabulary whose slices it may keep and change.
func build(v Vocabulary) (*Tokenizer, error) {
	t := &Tokenizer{vocab: v, failure: new(failure), caches: newCaches()}
	// What Encode does not need is left until its first use.
	t.digest, t.spelling = sync.OnceValue(t.computeDigest), sync.OnceValue(t.newSpeller)
	unknown, err := t.chooseScheme(), t.vocab.complete()
	if unknown != nil {
		unknown = fmt.Errorf("%w, so only the model's tokenizer.json can count its tokens", unknown)
	}
	switch {
	case unknown != nil && err == nil:
		t.spellsOnly = true
		return nil, unknownRule{unknown, t}
	case unknown != nil:
		return nil, unknown
	case err != nil:
		return nil, damaged(err)
	}
	var twice int
	if t.tokens, twice = newIndex(t.vocab.Tokens); twice >= 0 {
		return nil, damaged(fmt.Errorf("token %d, %q, is listed twice", twice, t.vocab.Tokens[twice]))
	}
	t.merges, _ = newIndex(t.vocab.Merges)
	if t.vocab.AddBOS {
		t.before = []int32{t.vocab.BOS}
		if t.vocab.AddEOS {
			t.after = []int32{t.vocab.EOS}
		}
	}
	t.retype()
	t.specials = newSpecials(t)
	t.findByteIDs()
	t.findJoins()
	return t, nil
}

func damaged(cause error) error {
	return fmt.Errorf("the vocabulary is damaged: %w; download or convert the model again", cause)
}

// chooseScheme also clears the fields that the scheme ignores, to keep them out of the digest.
func (t *Tokenizer) chooseScheme() error {
	v := &t.vocab
	switch v.Model {
	case "llama":
		t.scheme, v.Pre, v.Merges = sentencePiece, "", nil
	case "gemma4":
		t.scheme, v.Pre, v.Scores, v.AddSpacePrefix = characterLevel, "", nil, false
		t.pre, _ = findPreTokenizer(v.Model)
	case "gpt2":
		t.scheme, v.Scores, v.AddSpacePrefix = byteLevel, nil, false
		v.Pre = cmp.Or(v.Pre, "default")
		var known bool
		if t.pre, known = findPreTokenizer(v.Pre); !known {
			return fmt.Errorf("%w: the pre-tokenizer %.64q is not known", ErrUnsupported, v.Pre)
		}
		if t.pre.has(characters) {
			t.scheme = characterLevel
		}
	default:
		return fmt.Errorf("%w: the tokenizer model %.64q is not llama, gpt2 or gemma4", ErrUnsupported, v.Model)
	}
	return nil
}

// complete checks the vocabulary and fills in what it may leave out.
func (v *Vocabulary) complete() error {
	n := len(v.Tokens)
	switch {
	case n == 0:
		return errors.New("it has no tokens")
	case n > maxTokens || len(v.Merges) > maxMerges:
		return fmt.Errorf("it has %d tokens and %d merges, and the limits are %d and %d", n, len(v.Merges), maxTokens, maxMerges)
	case v.Types != nil && len(v.Types) < n:
		return fmt.Errorf("it has %d tokens but %d token types", n, len(v.Types))
	case v.Scores != nil && len(v.Scores) < n:
		return fmt.Errorf("it has %d tokens but %d scores", n, len(v.Scores))
	case v.AddBOS && (v.BOS < 0 || int(v.BOS) >= n):
		return errors.New("it asks for a BOS token but names none of its tokens")
	case v.AddEOS && (v.EOS < 0 || int(v.EOS) >= n):
		return errors.New("it asks for an EOS token but names none of its tokens")
	}
	for id, token := range v.Tokens {
		if token == "" {
			v.Tokens[id] = fmt.Sprintf("[EMPTY_%d]", id)
		} else if len(token) > maxTokenBytes {
			return fmt.Errorf("token %d has %d bytes, and the limit is %d", id, len(token), maxTokenBytes)
		}
	}
	for rank, merge := range v.Merges {
		if len(merge) > maxTokenBytes+1 {
			return fmt.Errorf("merge %d has %d bytes, and the limit is %d", rank, len(merge), maxTokenBytes+1)
		}
	}
	if v.Types == nil {
		v.Types = slices.Repeat([]TokenType{Normal}, n)
	}
	if v.Scores == nil && v.Model == "llama" {
		v.Scores = make([]float32, n)
	}
	if !v.AddBOS {
		v.BOS = 0
	}
	if !v.AddEOS {
		v.EOS = 0
	}
	return nil
}

// stripsAfterSpecials reports whether special tokens swallow the whitespace after them.
func (v *Vocabulary) stripsAfterSpecials() bool {
	name := strings.ToLower(v.Name)
	return strings.Contains(name, "phi-3") || strings.Contains(name, "phi3")
}

// computeDigest hashes a form in which every list and string follows its
// length. Rows record the result, so the form must not change.
func (t *Tokenizer) computeDigest() string {
	v := &t.vocab
	hash := sha256.New()
	w := bufio.NewWriterSize(hash, 32<<10)
	number := func(n uint32) { _, _ = w.Write(binary.LittleEndian.AppendUint32(w.AvailableBuffer(), n)) }
	text := func(s string) {
		number(uint32(len(s)))
		_, _ = w.WriteString(s)
	}
	text(fmt.Sprintf("benchrow/vocabulary/v1 %s bos=%t,%d eos=%t,%d prefix=%t strip=%t",
		t.Family(), v.AddBOS, v.BOS, v.AddEOS, v.EOS, v.AddSpacePrefix, v.stripsAfterSpecials()))
	number(uint32(len(v.Tokens)))
	for id, token := range v.Tokens {
		text(token)
		number(uint32(v.Types[id]))
		if t.scheme == sentencePiece {
			number(scoreRank(v.Scores[id]))
		}
	}
	number(uint32(len(v.Merges)))
	for _, merge := range v.Merges {
		text(merge)
	}
	if t.hub != nil {
		t.hub.describe(text, number)
	}
	_ = w.Flush() // a hash never fails to write
	return hex.EncodeToString(hash.Sum(nil))
}
