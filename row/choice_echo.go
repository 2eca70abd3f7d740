package row

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row/workload"
)

// readAnswer is [ReadChoice] for a caller that has the item's prompt, whose
// options are lines such as "A. Honey". It also leaves unparsed a letter that
// is followed by an option's text that is not its own.
func readAnswer(prompt, answer string, tokens []SampledToken, options int) Choice {
	written, rest := findLetter(answer)
	letter := strings.ToUpper(written)
	chosen := optionIndex(letter, options)
	if chosen < 0 {
		return Choice{}
	}
	texts := optionTexts(prompt, options)
	if listsOptions(rest, chosen, options) || namesAnother(rest, chosen, options) || mislabels(rest, chosen, texts) ||
		isWord(letter, rest, chosen, texts) || retracts(rest, chosen, options, texts) {
		return Choice{}
	}
	if written != letter {
		tokens = each.Map(tokens, func(t SampledToken) SampledToken {
			return SampledToken{t.capital(), each.Map(t.Top, Logprob.capital)}
		})
	}
	return withRivals(letter, tokens, options)
}

func (l Logprob) capital() Logprob { return Logprob{strings.ToUpper(l.Token), l.Logprob} }

// readAgain reads an answer as the release that wrote the journal did.
func (o *observed) readAgain(q *Request, prompt, answer string) Choice {
	if o.start.Rules < 2 {
		return readLetter(answer, nil, o.itemOf(q).Options)
	}
	if item := o.itemOf(q); item.Kind == workload.KindCall {
		return item.ReadCalls(answer, q.Choice.Calls, q.Report.Finish)
	}
	return o.itemOf(q).Read(prompt, answer, nil, q.Report.Finish)
}

var (
	// lineLabel matches an option's label at the start of the next line, also one that the limit cut short.
	lineLabel = regexp.MustCompile(`^[^\n]*\n[\s*_(\[-]*([A-Z])[*_]*(?:[.):\]](?:[\s*_]|$)|[ \t\r]*(?:\n|$))`)
	// inlineLabel matches one that follows a short option on the same line, marked like the first.
	inlineLabel = regexp.MustCompile(`^[*_]*([.):])[*_]*(?: +[^\s.!?]+){1,3}? +[*_(]*([A-Z])([.):])[*_]* +\S`)
	// afterOption matches a label in what follows an option's whole text, in lower case.
	afterOption = regexp.MustCompile(`^[,;]? [*_(]*([a-z])[.):]`)
	// otherLetter matches a second letter that is offered beside the first, listed after it, or called the answer.
	otherLetter = regexp.MustCompile(`^[*_.)\]]*(?:,? +(?:or|and) +| *[/|&] *)[*_(\[]*([A-Z])(?:$|[^\pL\pN'’-])` +
		`|^[*_)\]]*[,; ] *[*_(\[]*([A-Z])(?:$|[,;.)\]*\r\n]| +(?:or|and|[A-Z])\b)` +
		`|(?i:\b(?:the|correct|final) answer(?: is:?|:))[\s*_(\[]+([A-Z])(?:$|[.,!)\]*\r\n])`)
	// labelled matches the text that follows a letter as an option's does, up to the end of its line.
	labelled = regexp.MustCompile(`^[*_]*(?:[.):\]]+|\s+[-–—:(])[*_]*[ \t]*([^\n]*)`)
	// remark matches the words with which a model comments on its choice.
	remark = regexp.MustCompile(`^(?:because|since|as|this|that|it|the answer|correct|right|answer|final|explanation|reason|reasoning|note|here|no one|no doubt|no other)\b`)
)

// listsOptions reports whether the text after a letter goes on with the next option's label.
func listsOptions(rest string, chosen, options int) bool {
	next := func(letter string) bool { return optionIndex(letter, options) == chosen+1 }
	if m := lineLabel.FindStringSubmatch(rest); m != nil && next(m[1]) {
		return true
	}
	m := inlineLabel.FindStringSubmatch(rest)
	return m != nil && m[1] == m[3] && next(m[2])
}

// namesAnother reports whether the text after a letter puts another option's letter beside it or in its place.
func namesAnother(rest string, chosen, options int) bool {
	return slices.ContainsFunc(otherLetter.FindAllStringSubmatch(rest, -1), func(m []string) bool {
		other := optionIndex(m[1]+m[2]+m[3], options)
		return other >= 0 && other != chosen
	})
}

// optionTexts gives the first lines of a prompt's last lettered options, or nil.
func optionTexts(prompt string, options int) []string {
	texts := make([]string, options)
	for i := options - 1; i >= 0; i-- {
		label := "\n" + string(rune('A'+i)) + ". "
		at := strings.LastIndex(prompt, label)
		if at < 0 {
			return nil
		}
		line, _, _ := strings.Cut(prompt[at+len(label):], "\n")
		texts[i], prompt = bareText(line), prompt[:at]
	}
	return texts
}

func bareText(text string) string {
	return strings.Join(strings.Fields(strings.ToLower(strings.TrimRight(strings.TrimLeft(text, " \t*_\"`("), " \t\r*_\"`).!"))), " ")
}

// mislabels reports whether the text after a letter stands where its option's
// would, and is another option's or made up. A reason or a rewording is neither.
func mislabels(rest string, chosen int, texts []string) bool {
	m := labelled.FindStringSubmatch(rest)
	if m == nil || texts == nil {
		return false
	}
	said, own := bareText(m[1]), texts[chosen]
	// The limit may cut an option short, and a reason may follow it.
	gives := func(option string) bool {
		after, whole := strings.CutPrefix(said, option)
		return (whole && (after == "" || strings.HasPrefix(after, ", ") || strings.HasPrefix(after, ". ") || strings.HasPrefix(after, " because"))) ||
			(strings.Contains(said, " ") && strings.HasPrefix(option, said))
	}
	words := func(text string) []string {
		return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	spaced := func(text string) string { return " " + strings.Join(words(text), " ") + " " }
	// A sentence about another option is no reason, unless it names the letter's own too.
	isAbout := func(option string) bool {
		return strings.HasPrefix(said, option+" ") && !remark.MatchString(said) && !strings.Contains(spaced(said), spaced(own))
	}
	switch next := afterOption.FindStringSubmatch(strings.TrimPrefix(said, own)); {
	case next != nil && int(next[1][0]-'a') == chosen+1:
		return true
	case said == "" || gives(own):
		return false
	case slices.ContainsFunc(texts, gives) || slices.ContainsFunc(texts, isAbout):
		return true
	}
	// What is left is made up only if it looks like an option, and has nothing of its own.
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(m[1], "*_\"`"))
	ownFirst, _ := utf8.DecodeRuneInString(own)
	looksLike := (unicode.IsUpper(first) && unicode.IsLetter(ownFirst)) || (unicode.IsDigit(first) && unicode.IsDigit(ownFirst))
	return looksLike && len(words(said)) <= 2 && !remark.MatchString(said) && !slices.ContainsFunc(words(said), func(word string) bool {
		return slices.ContainsFunc(words(own), func(o string) bool {
			return word == o || (unicode.IsLetter(first) && min(len(word), len(o)) > 2 && (strings.HasPrefix(o, word) || strings.HasPrefix(word, o)))
		})
	})
}

// echoed reports whether an older journal's letter is one that today's reader does not find.
func (o *observed) echoed(q *Request, options int) bool {
	output, kept := o.texts[q.OutputSHA256]
	if o.start.Rules >= 2 || !kept {
		return false
	}
	_, answer := cutAt(output, q.ThinkingBytes)
	return readAnswer(o.texts[q.PromptSHA256], answer, nil, options).Letter != q.Choice.Letter
}
