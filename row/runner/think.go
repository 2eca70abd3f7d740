package runner

import (
	"slices"
	"strings"
	"unicode"

	"github.com/benchrow/benchrow/row"
)

// thinkTags are the marks between which models reason.
var thinkTags = []struct{ open, close string }{
	{"<think>", "</think>"},
	{"<thinking>", "</thinking>"},
	{"<seed:think>", "</seed:think>"},
	{"[THINK]", "[/THINK]"},
	{"◁think▷", "◁/think▷"},
}

// sampled is a token with the length of the reply's text at its end.
type sampled struct {
	row.SampledToken
	end int
}

// parts is a reply, divided into its reasoning and its answer.
type parts struct {
	// thinking and rest are the whole output. Tags stay in it, as they were generated and counted.
	thinking, rest string
	answer         string
	firstAnswer    *int
	tokens         []row.SampledToken // of the answer
}

// reasoning finds the reasoning that an engine has left in a reply's text.
type reasoning struct {
	opened bool // a reply has shown that the template opens the tag when asked to think
}

// end gives the length of the reasoning at the start of text, and whether there is any.
// A text that was cut short has no closing tag, and if the template opened it, none at all.
func (r *reasoning) end(text string, think, cutShort bool) (int, bool) {
	for _, tag := range thinkTags {
		before, _, closed := strings.Cut(text, tag.close)
		opens := strings.HasPrefix(strings.TrimLeftFunc(text, unicode.IsSpace), tag.open)
		switch {
		case opens && !closed:
			return len(text), true
		case opens:
			return len(before) + len(tag.close), true
		case closed && !strings.Contains(before, tag.open): // else the answer only speaks of tags
			r.opened = r.opened || think
			return len(before) + len(tag.close), true
		}
	}
	return len(text), r.opened && think && cutShort
}

// split divides a reply that has ended.
func (r *reasoning) split(x *Exchange, think bool, finish row.Finish) parts {
	text := x.text.String()
	p := parts{thinking: x.thinking.String(), rest: text, answer: text, firstAnswer: x.firstAnswer}
	tokens := x.sampled
	// An engine that sends reasoning apart has left none in the text.
	if end, found := r.end(text, think, finish != row.FinishStop); found && p.thinking == "" {
		p.answer, p.firstAnswer = strings.TrimLeftFunc(text[end:], unicode.IsSpace), nil
		cut := len(text)
		if p.answer != "" {
			start := len(text) - len(p.answer)
			chunk, _ := slices.BinarySearch(x.textEnds, start+1)
			// The two parts are recounted apart, so the cut must split no token. A
			// chunk splits none; within one that has a whole tag, line ends join the tag.
			p.firstAnswer, cut = &chunk, x.textEnds[chunk]-x.sizes[chunk]
			if cut < end && slices.ContainsFunc(thinkTags, func(tag struct{ open, close string }) bool { return strings.HasSuffix(text[cut:end], tag.close) }) {
				cut = len(text) - len(strings.TrimLeft(text[end:], "\r\n"))
			}
		}
		p.thinking, p.rest = text[:cut], text[cut:]
		for len(tokens) > 0 && tokens[0].end <= end {
			tokens = tokens[1:]
		}
	}
	for _, t := range tokens[:min(len(tokens), 4*answerTokens)] {
		p.tokens = append(p.tokens, t.SampledToken)
	}
	return p
}
