package tokenize

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// addedToken is a token that is cut out of a text before the rest is split.
type addedToken struct {
	ID         int32  `json:"id"`
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"`
	StripLeft  bool   `json:"lstrip"`
	StripRight bool   `json:"rstrip"`
	Normalized bool   `json:"normalized"`
	Special    bool   `json:"special"`
}

// addTokens numbers the added tokens as Hugging Face does, whatever ids the file gives them.
func (t *Tokenizer) addTokens(added []addedToken) error {
	v, p := &t.vocab, t.hub
	v.Tokens = slices.Clone(v.Tokens) // the index keeps to the model's own
	w := &walk{alphabet: hubAlphabet(), failure: t.failure, deadline: time.Now().Add(patience)}
	known := map[string]int32{}
	var settings strings.Builder
	for _, a := range added {
		if len(a.Content) > maxTokenBytes {
			return damaged(fmt.Errorf("an added token has %d bytes, and the limit is %d", len(a.Content), maxTokenBytes))
		}
		if a.Content == "" {
			continue
		}
		var repeated bool
		if a.ID, repeated = known[a.Content]; !repeated {
			if a.ID = t.tokens.find(a.Content); a.ID < 0 {
				a.ID, v.Tokens, v.Types = int32(len(v.Tokens)), append(v.Tokens, a.Content), append(v.Types, Normal)
			}
			known[a.Content] = a.ID
		}
		if a.Special {
			v.Types[a.ID] = Control
		} else if t.scheme == byteLevel && int(a.ID) >= len(t.tokens.keys) {
			v.Types[a.ID] = UserDefined
		}
		fmt.Fprintln(&settings, a.ID, a.SingleWord, a.StripLeft, a.StripRight, a.Normalized, a.Special)
		if !a.Normalized {
			p.raw.add(a.Content, a)
		} else if spelt := p.normalize(w, a.Content); len(spelt) <= maxTokenBytes {
			p.normalized.add(spelt, a)
		} else {
			return damaged(fmt.Errorf("an added token grows to %d bytes, and the limit is %d", len(spelt), maxTokenBytes))
		}
	}
	p.settings += settings.String()
	return t.Err()
}

// addedSet finds added tokens: the leftmost first, and of those the longest.
type addedSet struct {
	tokens map[string]addedToken
	specials
}

func (s *addedSet) add(spelt string, a addedToken) {
	if s.tokens == nil {
		s.tokens = map[string]addedToken{}
	}
	if spelt != "" {
		s.tokens[spelt] = a
		s.note(spelt)
	}
}

// at returns the longest token that text starts with, and its length or 0.
func (s *addedSet) at(text string) (addedToken, int) {
	for _, n := range s.lengths[text[0]] {
		if n <= len(text) {
			if a, ok := s.tokens[text[:n]]; ok {
				return a, n
			}
		}
	}
	return addedToken{}, 0
}

// cut gives the added tokens of a text to token, and what lies between them to fragment.
func (s *addedSet) cut(w *walk, text string, special bool, token func(int32), fragment func(string)) {
	done := 0
	for i := 0; i < len(text) && s.tokens != nil; i++ {
		if i+1 < len(text) && !s.starts.has(text[i], text[i+1]) {
			continue
		}
		a, n := s.at(text[i:])
		if n == 0 {
			continue
		}
		start, end := i, i+n
		i = end - 1
		if a.Special && !special || a.SingleWord && w.withinWord(text[:start], text[end:]) {
			continue
		}
		if a.StripLeft && !w.generated {
			start = done + len(strings.TrimRightFunc(text[done:start], isSpace))
		}
		if a.StripRight && !w.generated {
			end = len(text) - len(strings.TrimLeftFunc(text[end:], isSpace))
		}
		if done < start {
			fragment(text[done:start])
		}
		token(a.ID)
		done, i = end, end-1
	}
	if done < len(text) {
		fragment(text[done:])
	}
}

// withinWord reports whether a character of a word ends before or starts after.
func (a *alphabet) withinWord(before, after string) bool {
	word := func(r rune, _ int) bool {
		return unicode.In(cmp.Or(a.standIns[r], r), unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc, unicode.Other_Alphabetic, unicode.Join_Control)
	}
	return word(utf8.DecodeLastRuneInString(before)) || word(utf8.DecodeRuneInString(after))
}
