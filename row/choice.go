package row

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/row/workload"
)

// Logprob is a token with its natural log probability.
type Logprob struct {
	// Token is its text.
	Token string `json:"token"`
	// Logprob is the natural logarithm of its probability.
	Logprob float64 `json:"logprob"`
}

// SampledToken is one output token with the alternatives that the engine listed for its place.
type SampledToken struct {
	Logprob
	// Top lists the likeliest tokens at that place.
	Top []Logprob
}

// Choice is what the answer to a task's item said.
type Choice struct {
	// Letter is the option that the answer opens with; absent if there is none.
	Letter string `json:"letter,omitempty"`
	// Value is the number or text that it gives, if the item asks for one.
	Value string `json:"value,omitempty"`
	// Calls are the tool calls that the engine parsed, if the item asks for some.
	Calls []workload.Call `json:"calls,omitempty"`
	// Failed is the first step at which they are wrong.
	Failed workload.Step `json:"failed,omitempty"`
	// Letters are the entries of the engine's top list, at the letter's place, that spell an option's letter.
	Letters []Logprob `json:"letters,omitempty"`
}

// answerLetter matches a capital that stands alone at the start of an answer,
// after markup and at most one of the usual lead-ins.
var answerLetter = regexp.MustCompile(
	`^[\s*_#>"'(\[` + "`" + `]*(?i:(?:the\s+)?(?:correct\s+|final\s+)?(?:answer|option|choice)(?:\s+is)?[\s*_:"'(\[` + "`" + `]+)?([A-Z])(?:$|[^\pL\pN'’-])`)

// pronoun matches an answer that opens with the word I, and not the ninth letter.
var pronoun = regexp.MustCompile(`^\s*I (?:[a-hj-z]|i[^s])`)

// ReadChoice finds the letter in the answer to an item with so many options,
// and the probabilities at its place. tokens are those of the answer, after
// any reasoning; they may be missing. An answer that lists the options has none.
func ReadChoice(answer string, tokens []SampledToken, options int) Choice {
	return readAnswer("", answer, tokens, options)
}

// Read finds the answer to the item in a reply to its prompt. tokens are as for [ReadChoice].
func (it Item) Read(prompt, answer string, tokens []SampledToken, finish Finish) Choice {
	if it.Kind == workload.KindCode {
		return Choice{Value: workload.ReadCodes(answer)}
	}
	if it.Kind != "" {
		value := it.Kind.Read(answer, finish != FinishStop)
		if it.Kind == workload.KindText && !slices.Contains(it.Accepted(), value) {
			value = withoutRestating(prompt, value)
		}
		return Choice{Value: value}
	}
	return readAnswer(prompt, answer, tokens, it.Options)
}

// ReadCalls is Read for an item that asks for tool calls.
// The answer has each call's name and arguments as text. One that was cut off before any call has not decided against one.
func (it Item) ReadCalls(answer string, calls []workload.Call, finish Finish) Choice {
	c := Choice{Calls: slices.DeleteFunc(slices.Clone(calls), func(c workload.Call) bool { return !strings.Contains(answer, c.Name+c.Arguments) })}
	if len(c.Calls) > 0 || finish == FinishStop {
		c.Value, c.Failed = workload.ReadCalls(c.Calls, answer, it.Answer)
	}
	return c
}

// readLetter takes the letter that an answer opens with. It is the whole reader of the first rules.
func readLetter(answer string, tokens []SampledToken, options int) Choice {
	m := answerLetter.FindStringSubmatch(answer)
	if m == nil || optionIndex(m[1], options) < 0 || pronoun.MatchString(answer) {
		return Choice{}
	}
	return withRivals(m[1], tokens, options)
}

// withRivals gives a letter with the options' letters that the engine listed at its place.
func withRivals(letter string, tokens []SampledToken, options int) Choice {
	c := Choice{Letter: letter}
	for _, t := range tokens {
		if bareLetter(t.Token) != c.Letter {
			continue
		}
		listed := false
		for _, alt := range t.Top {
			if optionIndex(bareLetter(alt.Token), options) >= 0 {
				c.Letters = append(c.Letters, alt)
				listed = listed || alt.Token == t.Token
			}
		}
		if !listed && len(t.Top) > 0 {
			c.Letters = append(c.Letters, t.Logprob)
		}
		break
	}
	return c
}

// bareLetter strips what a tokenizer may have joined to a letter, so that "A"
// and " A" count together.
func bareLetter(token string) string { return strings.Trim(token, " \t\r\n*_([)].:") }

func optionIndex(letter string, options int) int {
	if len(letter) != 1 || letter[0] < 'A' || letter[0] > 'Z' || int(letter[0]-'A') >= options {
		return -1
	}
	return int(letter[0] - 'A')
}

// probabilities spreads the listed probability over the options, giving floor
// to each letter that is not listed. It returns nil if none is.
func (c Choice) probabilities(options int, floor float64) (p []float64, floored int) {
	if options < 1 || options > 26 {
		return nil, 0
	}
	p, listed := make([]float64, options), make([]bool, options)
	for _, l := range c.Letters {
		if i := optionIndex(bareLetter(l.Token), options); i >= 0 {
			p[i] += math.Exp(min(l.Logprob, 0))
			listed[i] = true
		}
	}
	var sum float64
	for i := range p {
		if !listed[i] {
			p[i] = min(max(floor, 0), 1)
			floored++
		}
		sum += p[i]
	}
	if floored == options || sum <= 0 {
		return nil, 0
	}
	for i := range p {
		p[i] /= sum
	}
	return p, floored
}
