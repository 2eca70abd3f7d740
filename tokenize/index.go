package tokenize

import (
	"hash/maphash"
	"math/bits"
)

// index finds the position of a string in a list. Loading a vocabulary is most
// of the cost of a short job, and this table of four bytes a slot is built
// faster than a map. The random seed keeps a crafted list from making it slow.
type index struct {
	keys []string
	seed maphash.Seed
	// A slot is 0 if empty. Otherwise it holds position+1, under some bits of the hash.
	slots []uint32
}

const positionMask = 1<<22 - 1 // room for maxMerges

// newIndex also returns the position of the first key that repeats an earlier
// one, or -1. The earlier one is the one found.
func newIndex(keys []string) (x index, twice int) {
	x = index{keys: keys, seed: maphash.MakeSeed(), slots: make([]uint32, 1<<bits.Len(uint(len(keys)*3/2)))}
	twice = -1
	for i, key := range keys {
		if slot, tag := probe(&x, key, maphash.String(x.seed, key)); *slot == 0 {
			*slot = tag | uint32(i+1)
		} else if twice < 0 {
			twice = i
		}
	}
	return x, twice
}

// probe returns the slot that holds key, or the empty one where it belongs.
func probe[K string | []byte](x *index, key K, hash uint64) (slot *uint32, tag uint32) {
	tag = uint32(hash>>32) &^ positionMask
	for i, mask := hash, uint64(len(x.slots)-1); ; i++ {
		slot = &x.slots[i&mask]
		if *slot == 0 || *slot&^positionMask == tag && x.keys[*slot&positionMask-1] == string(key) {
			return slot, tag
		}
	}
}

// find returns the position of key, or -1.
func (x *index) find(key string) int32 {
	slot, _ := probe(x, key, maphash.String(x.seed, key))
	return int32(*slot&positionMask) - 1
}

// findBytes is find for a key in a buffer.
func (x *index) findBytes(key []byte) int32 {
	slot, _ := probe(x, key, maphash.Bytes(x.seed, key))
	return int32(*slot&positionMask) - 1
}

// pairSet is a set of pairs of bytes.
type pairSet [256][4]uint64

func (p *pairSet) add(a, b byte)      { p[a][b>>6] |= 1 << (b & 63) }
func (p *pairSet) has(a, b byte) bool { return p[a][b>>6]&(1<<(b&63)) != 0 }
