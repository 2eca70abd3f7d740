package runner

import (
	"regexp"

	"github.com/benchrow/benchrow/internal/gguf"
	"github.com/benchrow/benchrow/tokenize"
)

var templateMark = regexp.MustCompile(`\{[{%#]|[}%#]\}`)

// templateRoom gives the tokens to leave for the chat template: more than usual if it holds long prose, such as a default system prompt.
func (s *Setup) templateRoom(t *tokenize.Tokenizer) int {
	const (
		usual      = 768
		markup     = 256 // tokens, around the prose
		leastProse = 400 // bytes: the code between two marks is shorter
	)
	text := s.Template
	if text == "" && isRegular(s.Spec.Model) {
		if f, err := gguf.Open(s.Spec.Model); err == nil { // an arm may take other models
			text, _ = f.String("tokenizer.chat_template")
		}
	}
	room := markup
	for _, stretch := range templateMark.Split(text, -1) {
		switch {
		case len(stretch) < leastProse:
		case t != nil:
			room += t.Count(stretch)
		default:
			room += len(stretch) / 3
		}
	}
	return max(usual, min(room, s.Spec.Thresholds.TemplateTokens))
}
