package tokenize

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// pipeline is what a tokenizer.json has beyond a GGUF vocabulary.
type pipeline struct {
	// raw are the added tokens that are looked for before a text is normalized, and normalized those after.
	raw, normalized addedSet
	normalizers     []change
	// mapsEarlier says that a stage has already spelt the words through the map of bytes.
	mapsEarlier bool
	// cuttable says that a word may be cut wherever Tokenizer.joins allows.
	cuttable    bool
	fuseUnknown bool
	merges      map[uint64]merge // by pairKey
	// settings spells out what decides the ids, beside the tokens and the merges.
	settings string
}

// merge is the rank of a pair, and the token that it becomes.
type merge struct {
	rank uint32
	id   int32
}

func pairKey(left, right int32) uint64 { return uint64(left)<<32 | uint64(right) }

func unsupportedPart(format string, args ...any) error {
	return fmt.Errorf("%w: %s, so this model's tokens cannot be counted; docs/tokenizers.md lists the known parts", ErrUnsupported, fmt.Sprintf(format, args...))
}

// parseHub builds the tokenizer of a tokenizer.json. limit is the time for one match of its regular expressions.
func parseHub(data []byte, limit time.Duration) (*Tokenizer, error) {
	d, err := decodeHub(data)
	if err != nil {
		return nil, err
	}
	m := d.Model
	if m.Vocab.scored {
		m.Type = cmp.Or(m.Type, "Unigram")
	}
	switch {
	case !slices.Contains([]string{"", "1.0", "2.0"}, d.Version):
		return nil, unsupportedPart("version %.20q of the format is not known", d.Version)
	case cmp.Or(m.Type, "BPE") != "BPE":
		return nil, unsupportedPart("the model %.64q is not BPE", m.Type)
	case m.Prefix != "" || m.Suffix != "":
		return nil, unsupportedPart("the model sets continuing_subword_prefix or end_of_word_suffix")
	case m.Dropout != 0:
		return nil, unsupportedPart("the model sets dropout, which makes its ids random")
	}
	t := &Tokenizer{vocab: Vocabulary{Model: hubName}, scheme: characterLevel, failure: new(failure), caches: newCaches(), hub: &pipeline{fuseUnknown: m.FuseUnknown}}
	if m.ByteLevel {
		t.scheme = byteLevel
	}
	if m.IgnoreMerges {
		t.pre.traits = ignoreMerges
	}
	b := builder{t: t, limit: limit, growth: 1}
	if err := b.addParts(d); err != nil {
		return nil, err
	}
	if err := t.addModel(m); err != nil {
		return nil, damaged(err)
	}
	if err := t.addTokens(d.Added); err != nil {
		return nil, err
	}
	for _, id := range slices.Concat(t.before, t.after) {
		if id < 0 || int(id) >= len(t.vocab.Tokens) {
			return nil, damaged(fmt.Errorf("its post_processor adds the id %d, which no token has", id))
		}
	}
	t.hub.settings += fmt.Sprint(t.scheme, t.pre.traits, t.before, t.after, t.unknown, m.FuseUnknown, m.ByteFallback)
	t.digest, t.spelling = sync.OnceValue(t.computeDigest), sync.OnceValue(t.newSpeller)
	return t, nil
}

func (t *Tokenizer) addModel(m *hubModel) (err error) {
	v := &t.vocab
	if v.Tokens, err = m.Vocab.byID(); err != nil {
		return err
	} else if len(v.Tokens) == 0 {
		return errors.New("it has no tokens")
	}
	t.tokens, _ = newIndex(v.Tokens)
	v.Types = make([]TokenType, len(v.Tokens))
	for id, token := range v.Tokens {
		if v.Types[id] = Normal; token == "" {
			v.Types[id] = Unused
		} else if t.tokens.find(token) != int32(id) {
			return fmt.Errorf("the token %q is listed twice", token)
		}
	}
	if t.unknown = -1; m.Unknown != nil && *m.Unknown != "" {
		if t.unknown = t.tokens.find(*m.Unknown); t.unknown >= 0 {
			v.Types[t.unknown] = Unknown
		}
	}
	// Where every character has a spelling, none is dropped or fused with its neighbour.
	t.hub.cuttable = t.scheme == characterLevel && !m.IgnoreMerges
	for b := range t.byteIDs {
		if t.byteIDs[b] = -1; m.ByteFallback {
			t.byteIDs[b] = t.tokens.find(fmt.Sprintf("<0x%02X>", b))
		}
		if id := t.byteIDs[b]; id >= 0 {
			v.Types[id] = Byte
		} else if b >= utf8.RuneSelf || t.tokens.findBytes([]byte{byte(b)}) < 0 {
			t.hub.cuttable = false
		}
	}

	list := &m.Merges
	t.hub.merges = make(map[uint64]merge, len(list.ends)/2)
	for i := 0; i < len(list.ends); i += 2 {
		both, cut := list.text[list.start(i):list.ends[i+1]], int(list.ends[i]-list.start(i))
		left, right, joined := t.tokens.findBytes(both[:cut]), t.tokens.findBytes(both[cut:]), t.tokens.findBytes(both)
		if left < 0 || right < 0 || joined < 0 || cut == 0 || cut == len(both) {
			return fmt.Errorf("merge %d joins %.64q and %.64q, which are not all among its tokens", i/2, both[:cut], both[cut:])
		}
		t.hub.merges[pairKey(left, right)] = merge{uint32(i / 2), joined}
		t.joins.add(both[cut-1], both[cut])
		if v.Types[left] == Byte || v.Types[right] == Byte {
			t.hub.cuttable = false
		}
	}
	return nil
}

// describe gives a digest what the tokens and their types do not tell.
func (p *pipeline) describe(text func(string), number func(uint32)) {
	text(p.settings)
	var last uint32
	for _, m := range p.merges {
		last = max(last, m.rank)
	}
	pairs := make([]uint64, last+1)
	for pair, m := range p.merges {
		pairs[m.rank] = pair
	}
	for _, pair := range pairs {
		number(uint32(pair >> 32))
		number(uint32(pair))
	}
}

// encodeHub takes a text through the steps of a tokenizer.json.
func (e *encoder) encodeHub(text string, control bool) {
	p := e.t.hub
	added := func(id int32) { e.ids, e.first = append(e.ids, id), false }
	p.raw.cut(&e.walk, strings.ToValidUTF8(text, string(utf8.RuneError)), control, added, func(fragment string) {
		p.normalized.cut(&e.walk, p.normalize(&e.walk, fragment), control, added, e.cut)
		e.first = false
	})
}

func (p *pipeline) normalize(w *walk, text string) string {
	for _, normalizer := range p.normalizers {
		if text != "" {
			text = normalizer(w, text)
		}
	}
	return text
}

func (e *encoder) hubPiece(piece string) {
	if e.first = false; e.t.hub.cuttable {
		e.unsplit(piece)
	} else {
		e.word(piece)
	}
}

// hubMerger is merger as Hugging Face has it. It joins ids and not text, so a
// character that is no token is spelt or dropped first, and its neighbours may join.
type hubMerger struct {
	ids     []int32
	symbols []symbol
	queue   queue
}

func (m *hubMerger) appendIDs(t *Tokenizer, ids []int32, word string) []int32 {
	m.spell(t, word)
	end := int32(len(m.ids))
	find := func(i int32) (merge, bool) {
		found, ok := t.hub.merges[pairKey(m.ids[i], m.ids[m.symbols[i].next])]
		return found, ok
	}
	offer := func(i int32) {
		if i < 0 {
			return
		}
		if m.symbols[i].rank = noMerge; m.symbols[i].next < end {
			if found, ok := find(i); ok {
				m.symbols[i].rank = found.rank
				m.queue.push(found.rank, i)
			}
		}
	}
	m.symbols = m.symbols[:0]
	for i := range end {
		m.symbols = append(m.symbols, symbol{prev: i - 1, next: i + 1})
		offer(i)
	}
	for len(m.queue) > 0 {
		rank, i := m.queue.pop()
		left := &m.symbols[i]
		if left.rank != rank {
			continue // one of the two has been joined to another since
		}
		found, _ := find(i)
		right := &m.symbols[left.next]
		m.ids[i], left.next, right.rank = found.id, right.next, noMerge
		if left.next < end {
			m.symbols[left.next].prev = i
		}
		offer(left.prev)
		offer(i)
	}
	for i := int32(0); i < end; i = m.symbols[i].next {
		ids = append(ids, m.ids[i])
	}
	return ids
}

// spell gives each character its token, or else its bytes' tokens, or the unknown token, or none.
func (m *hubMerger) spell(t *Tokenizer, word string) {
	m.ids = m.ids[:0]
	fusing := false
	for word != "" {
		n := symbolBytes(word[0])
		character, start := word[:n], len(m.ids)
		word = word[n:]
		if id := t.tokens.find(character); id >= 0 {
			m.ids, fusing = append(m.ids, id), false
			continue
		}
		for i := range n {
			m.ids = append(m.ids, t.byteIDs[character[i]])
		}
		if !slices.Contains(m.ids[start:], -1) {
			fusing = false
			continue
		}
		if m.ids = m.ids[:start]; t.unknown >= 0 && !fusing {
			m.ids, fusing = append(m.ids, t.unknown), t.hub.fuseUnknown
		}
	}
}
