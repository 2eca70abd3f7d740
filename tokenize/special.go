package tokenize

import (
	"cmp"
	"slices"
)

// fillRole is a fill-in-the-middle role: the keys that may give its id, and
// the spellings by which it is found when none does.
type fillRole struct{ keys, spellings []string }

const fillRoleCount = 6

func fillRoles() [fillRoleCount]fillRole {
	return [...]fillRole{
		{[]string{"fim_pre_token_id", "prefix_token_id"},
			[]string{"<|fim_prefix|>", "<fim-prefix>", "<fim_prefix>", "<｜fim▁begin｜>", "<PRE>", "▁<PRE>", "<|code_prefix|>", "<|prefix|>"}},
		{[]string{"fim_suf_token_id", "suffix_token_id"},
			[]string{"<|fim_suffix|>", "<fim-suffix>", "<fim_suffix>", "<｜fim▁hole｜>", "<SUF>", "▁<SUF>", "<|code_suffix|>", "<|suffix|>"}},
		{[]string{"fim_mid_token_id", "middle_token_id"},
			[]string{"<|fim_middle|>", "<fim-middle>", "<fim_middle>", "<｜fim▁end｜>", "<MID>", "▁<MID>", "<|code_middle|>", "<|middle|>"}},
		{[]string{"fim_pad_token_id"}, []string{"<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"}},
		{[]string{"fim_rep_token_id"}, []string{"<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"}},
		{[]string{"fim_sep_token_id"}, []string{"<|file_sep|>"}},
	}
}

// retype changes the types that llama.cpp decides by spelling, whatever the file says.
func (t *Tokenizer) retype() {
	has := func(token string) bool { return t.tokens.find(token) >= 0 }
	set := func(kind TokenType, tokens ...string) {
		for _, token := range tokens {
			if id := t.tokens.find(token); id >= 0 {
				t.vocab.Types[id] = kind
			}
		}
	}
	for i, role := range fillRoles() {
		if first := slices.IndexFunc(role.spellings, has); first >= 0 && !t.vocab.fillNamed[i] {
			set(Control, role.spellings[first])
		}
	}
	set(Control, "<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|end|>", "<|return|>", "<|call|>", "<|calls|>", "<|flush|>",
		"<end_of_turn>", "<|endoftext|>", "<|end_of_text|>", "</s>", "<EOT>", "_<EOT>", "[EOT]", "[EOS]",
		"<end_of_utterance>", "<eos>", "<turn|>", "<|tool_response>", "<｜end▁of▁sentence｜>")
	set(UserDefined, "<|start|>", "<|channel|>", "<|message|>", "<|constrain|>")
	if (has("<|call|>") || has("<|calls|>")) && (has("<|return|>") || has("<|flush|>")) {
		set(UserDefined, "<|end|>")
	}
	if has("<|tool_response>") {
		set(Normal, "</s>")
	}
}

// specials tells where in a text a special token may start.
type specials struct {
	lengths [256][]int // by first byte, longest first
	starts  pairSet    // the first two bytes; a token of one byte pairs with every byte
	strip   bool
}

func newSpecials(t *Tokenizer) specials {
	s := specials{strip: t.vocab.stripsAfterSpecials()}
	for id, token := range t.vocab.Tokens {
		if t.vocab.Types[id].special() {
			s.note(token)
		}
	}
	return s
}

func (s *specials) note(token string) {
	first := token[0]
	if i, found := slices.BinarySearchFunc(s.lengths[first], len(token), longerFirst); !found {
		s.lengths[first] = slices.Insert(s.lengths[first], i, len(token))
	}
	if len(token) > 1 {
		s.starts.add(first, token[1])
		return
	}
	for second := range 256 {
		s.starts.add(first, byte(second))
	}
}

func longerFirst(a, b int) int { return cmp.Compare(b, a) }

// occurrence is a special token in a text.
type occurrence struct {
	start int
	id    int32
}

func byStart(a, b occurrence) int { return cmp.Compare(a.start, b.start) }

// specialAt returns the longest special token that text starts with, or -1.
func (t *Tokenizer) specialAt(text string, control bool) int32 {
	for _, n := range t.specials.lengths[text[0]] {
		if n > len(text) {
			continue
		}
		if id := t.tokens.find(text[:n]); id >= 0 {
			if kind := t.vocab.Types[id]; kind == UserDefined || control && kind.special() {
				return id
			}
		}
	}
	return -1
}

// findSpecials returns the special tokens of a text, in order. The longest
// token claims all its occurrences, then the next longest, and so on, which is
// not the same as taking the longest at the leftmost place.
func (t *Tokenizer) findSpecials(text string, control bool) []occurrence {
	var byLength [][]occurrence
	propose := func(start, end int) {
		if id := t.specialAt(text[start:end], control); id >= 0 {
			n := len(t.vocab.Tokens[id])
			for len(byLength) <= n {
				byLength = append(byLength, nil)
			}
			byLength[n] = append(byLength[n], occurrence{start, id})
		}
	}
	for i := range len(text) {
		if i+1 == len(text) || t.specials.starts.has(text[i], text[i+1]) {
			propose(i, len(text))
		}
	}
	if byLength == nil {
		return nil
	}

	var found []occurrence
	claimed := make([]bool, len(text))
	for n := len(byLength) - 1; n > 0; n-- {
		slices.SortFunc(byLength[n], byStart)
		for _, o := range byLength[n] {
			// No earlier claim is shorter, so one that overlaps covers an end.
			switch span := claimed[o.start : o.start+n]; {
			case span[0]:
			case span[n-1]:
				propose(o.start, o.start+slices.Index(span, true))
			default:
				for i := range span {
					span[i] = true
				}
				found = append(found, o)
			}
		}
	}
	slices.SortFunc(found, byStart)
	return found
}

// stripsAfter reports whether a special token swallows the whitespace after it.
func (t *Tokenizer) stripsAfter(id int32) bool {
	token := t.vocab.Tokens[id]
	return t.specials.strip && token != "<unk>" && token != "<s>" && token != "<|endoftext|>"
}
