package tokenize

import "sync"

// CommonSplits names the rules by which an engine may split text in place of a model's own:
// transformers builds a rule from the tokenizer's class, and llama.cpp has one for files that name none.
func CommonSplits() []string { return []string{"gpt-2", "llama3", "qwen2", "smollm", "default"} }

// Resplit returns the same vocabulary under the rule that llama.cpp knows by a name.
// It returns nil for an unknown name, and unless both are of byte-level BPE.
func (t *Tokenizer) Resplit(name string) *Tokenizer {
	pre, known := findPreTokenizer(name)
	if !known || pre.has(characters) || t.scheme != byteLevel || t.spellsOnly {
		return nil
	}
	other := *t
	other.pre, other.vocab.Pre, other.digest = pre, name, sync.OnceValue(other.computeDigest)
	other.caches = newCaches() // a rule may take a word whole that another merges
	if t.hub != nil {
		other.hub = new(*t.hub)
		other.hub.mapsEarlier, other.hub.settings = false, t.hub.settings+name
	}
	return &other
}
