package tokenize

import (
	"math"
	"slices"
)

// noMerge is the rank of two symbols that do not join.
const noMerge = math.MaxUint32

// merger joins the symbols of a word, lowest rank first and leftmost on a tie,
// in O(n log n). SentencePiece and BPE differ only in how they rank a pair.
type merger struct {
	t       *Tokenizer
	word    string
	symbols []symbol // by the offset of their first byte
	queue   queue
	key     []byte
}

// symbol is a run of the word's bytes that ends where the next one starts.
type symbol struct {
	prev, next int32
	rank       uint32 // of joining it to the next
}

// appendIDs appends the ids of a word that is spelt as the vocabulary stores it.
func (m *merger) appendIDs(ids []int32, word string) []int32 {
	m.merge(word)
	for i := int32(0); int(i) < len(word); i = m.symbols[i].next {
		piece := word[i:m.symbols[i].next]
		if id := m.t.tokens.find(piece); id >= 0 {
			ids = append(ids, id)
			continue
		}
		if m.t.pre.has(wholeUnknown) && m.t.unknown >= 0 {
			ids = append(ids, m.t.unknown)
			continue
		}
		for j := range len(piece) {
			if id := m.t.byteIDs[piece[j]]; id >= 0 {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

func (m *merger) merge(word string) {
	end := int32(len(word))
	m.word, m.symbols = word, slices.Grow(m.symbols[:0], len(word))[:len(word)]
	for prev, i := int32(-1), int32(0); i < end; prev, i = i, m.symbols[i].next {
		m.symbols[i] = symbol{prev: prev, next: min(i+int32(symbolBytes(word[i])), end), rank: noMerge}
		m.offer(prev)
	}
	for len(m.queue) > 0 {
		rank, i := m.queue.pop()
		left := &m.symbols[i]
		if left.rank != rank {
			continue // one of the two has been joined to another since
		}
		right := &m.symbols[left.next]
		left.next, right.rank = right.next, noMerge
		if left.next < end {
			m.symbols[left.next].prev = i
		}
		m.offer(left.prev)
		m.offer(i)
	}
}

// offer ranks the symbol at i with the one after it, and queues the pair if it joins.
func (m *merger) offer(i int32) {
	if i < 0 {
		return
	}
	left := &m.symbols[i]
	left.rank = noMerge
	if int(left.next) == len(m.word) {
		return
	}
	end := m.symbols[left.next].next
	if m.t.scheme == sentencePiece {
		if id := m.t.tokens.find(m.word[i:end]); id >= 0 {
			left.rank = scoreRank(m.t.vocab.Scores[id])
		}
	} else {
		m.key = append(append(append(m.key[:0], m.word[i:left.next]...), ' '), m.word[left.next:end]...)
		left.rank = uint32(m.t.merges.findBytes(m.key)) // -1 is noMerge
	}
	if left.rank != noMerge {
		m.queue.push(left.rank, i)
	}
}

// scoreRank orders scores as ranks: the highest score has the lowest rank.
func scoreRank(score float32) uint32 {
	const sign = 1 << 31
	if score < 0 {
		return math.Float32bits(score)
	}
	return sign - 1 - math.Float32bits(score)&^sign
}

// queue is a min-heap of a rank over a position. container/heap would box every entry.
type queue []uint64

func (q *queue) push(rank uint32, position int32) {
	entry := uint64(rank)<<32 | uint64(position)
	h := append(*q, entry)
	i := len(h) - 1
	for ; i > 0 && h[(i-1)/2] > entry; i = (i - 1) / 2 {
		h[i] = h[(i-1)/2]
	}
	h[i], *q = entry, h
}

func (q *queue) pop() (rank uint32, position int32) {
	h, n := *q, len(*q)-1
	top, last := h[0], h[n]
	i := 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && h[child+1] < h[child] {
			child++
		}
		if last <= h[child] {
			break
		}
		h[i], i = h[child], child
	}
	h[i], *q = last, h[:n]
	return uint32(top >> 32), int32(uint32(top))
}
