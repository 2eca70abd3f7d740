package runner

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/tokenize"
)

// A Leader is an engine that can be led along given tokens, for fidelity. An engine that wraps another must pass this on.
type Leader interface {
	// Lead gives, for each token of the path's reply, the likeliest tokens in its place, in any order, from
	// before sampling. An entry is empty where the engine cannot be asked. The requests are not timed.
	Lead(ctx context.Context, server *Server, path *TokenPath) ([]row.Alternatives, error)
}

// ErrCannotLead is what a [Leader] returns for a server that gives no log probabilities.
var ErrCannotLead = errors.New("the server cannot be led along given tokens")

// TokenPath is a templated prompt and a reply, as the tokens along which a [Leader] is led.
type TokenPath struct {
	// IDs are the tokens of both.
	IDs []int32
	// From is the index of the reply's first.
	From int

	prompt string
	bos    bool
	words  *vocabulary
}

// vocabulary finds tokens by their text.
type vocabulary struct {
	*tokenize.Tokenizer
	ids map[string]int32 // -1 if several have that text
}

// encodePrompt does not double a first token that both the template and the vocabulary give.
func (v *vocabulary) encodePrompt(text string, bos bool) []int32 {
	ids := v.Encode(text, tokenize.Options{BOS: bos})
	if plain := v.Encode(text, tokenize.Options{}); len(ids) > len(plain) && len(plain) > 0 && ids[0] == plain[0] {
		return plain
	}
	return ids
}

func (v *vocabulary) path(prompt string, bos bool, reply []int32) *TokenPath {
	ids := v.encodePrompt(prompt, bos)
	return &TokenPath{IDs: slices.Concat(ids, reply), From: len(ids), prompt: prompt, bos: bos, words: v}
}

// Each asks for the positions in turn, for an engine that gives one next token at a time. at is an index of IDs.
// A position that the server turns down stays empty, and if it turns down the first, it cannot be led.
func (p *TokenPath) Each(next func(at int) (row.Alternatives, error)) ([]row.Alternatives, error) {
	var all []row.Alternatives
	for at := p.From; at < len(p.IDs); at++ {
		top, err := next(at)
		if _, refused := errors.AsType[*StatusError](err); refused && at == p.From {
			return nil, errors.Join(ErrCannotLead, err)
		} else if err != nil && !refused {
			return nil, err
		}
		all = append(all, top)
	}
	return all, nil
}

// Text spells the tokens before an index, for an engine that takes no ids. It is false
// if no text has just those tokens: within a character, or where they would merge otherwise.
func (p *TokenPath) Text(at int) (string, bool) {
	reply, err := p.words.Decode(p.IDs[p.From:at])
	text := p.prompt + reply
	return text, err == nil && utf8.ValidString(text) && slices.Equal(p.words.encodePrompt(text, p.bos), p.IDs[:at])
}

// Identify finds the tokens that an engine names by their text. One that it cannot
// tell, such as part of a character, is left out; if that is the best, all are.
func (p *TokenPath) Identify(named []row.Logprob) (top row.Alternatives) {
	v := p.words
	if v.ids == nil {
		v.ids = map[string]int32{}
		for id, piece := range v.Pieces() {
			// A byte's token gives way to the ordinary one, which comes later.
			if _, twice := v.ids[piece]; twice && len(piece) > 1 {
				id = -1
			}
			v.ids[piece] = id
		}
	}
	for i, l := range slices.SortedStableFunc(slices.Values(named), func(a, b row.Logprob) int { return cmp.Compare(b.Logprob, a.Logprob) }) {
		if id, known := v.ids[l.Token]; known && id >= 0 && l.Token != "" && l.Token != string(utf8.RuneError) && !slices.Contains(top.IDs, id) {
			top.IDs, top.Logprobs = append(top.IDs, id), append(top.Logprobs, float32(l.Logprob))
		} else if i == 0 {
			break
		}
	}
	return top
}

// best sorts what an engine gave, and keeps as much as a journal holds.
func best(given row.Alternatives) (top row.Alternatives) {
	var order []int
	for i := range min(len(given.IDs), len(given.Logprobs)) {
		if l := float64(given.Logprobs[i]); !math.IsNaN(l) && !math.IsInf(l, 0) {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(given.Logprobs[b], given.Logprobs[a]), cmp.Compare(given.IDs[a], given.IDs[b]))
	})
	for _, i := range order[:min(len(order), row.TopAlternatives)] {
		top.IDs, top.Logprobs = append(top.IDs, given.IDs[i]), append(top.Logprobs, given.Logprobs[i])
	}
	return top
}
