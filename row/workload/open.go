package workload

import (
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// shortWords is the most words of an answer that is taken for a short text unless a field says so.
const shortWords = 10

const noOptions = `but the item has no options; write yes or no, or name the options' columns with --fields choices=A+B+C`

// readOpen reads the answer to an item without options: yes or no, a number or a short text. A list gives several right ones.
func (f *itemReader) readOpen(v *jsontree.Value, stated spelling, it *Item) (*answer, error) {
	values := []*jsontree.Value{v}
	switch v.Kind {
	case jsontree.Object:
		return nil, f.refuse(v.Line, "%s is a table of keys, not one answer; name the one within it, as with %s.KEY", textfile.Quote(v.Key), flag("answer", v.Key))
	case jsontree.Array:
		values = v.Items
	}
	texts, err := plainList(values)
	if texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" }); err != nil || len(texts) == 0 {
		return nil, err
	}
	// A worked solution ends in its result.
	if _, result, worked := strings.Cut("\n"+texts[0], "\n####"); worked && KindNumber.Plain(result) != "" {
		texts, stated = []string{result}, asNumber
	}
	a := &answer{line: v.Line, key: v.Key, text: texts[0], settled: stated != anySpelling}
	n, whole := wholeNumber(a.text)
	yes, isYesNo := truth(a.text)
	if whole && (n == 0 || n == 1) && (stated == byTruth || stated == anySpelling && f.layout.usual == byTruth) {
		yes, isYesNo = n == 1, true
	}
	switch {
	case isYesNo && len(texts) == 1 && stated != asNumber:
		a.readings, a.settled = []reading{{byTruth, 1}}, true
		if yes {
			a.readings[0].option = 0
		}
		return a, nil
	case len(texts) > 1 && stated == anySpelling && !slices.ContainsFunc(texts, func(text string) bool { return !isTruth(text) }):
		return nil, mustBe(v, "one option")
	case stated != anySpelling && stated != byText && stated != asNumber:
		return nil, f.refuse(a.line, "the answer is %s, %s", textfile.Quote(a.text), noOptions)
	}

	// A code such as 007 is no number.
	isText := func(text string) bool {
		return KindNumber.Plain(text) == "" || len(text) > 1 && text[0] == '0' && text[1] != '.' && f.layout.usual != asNumber
	}
	if it.Kind = KindText; stated == asNumber || stated == anySpelling && !slices.ContainsFunc(texts, isText) {
		it.Kind = KindNumber
	}
	for _, text := range texts {
		exact := stated != anySpelling || words(text) <= shortWords && !strings.ContainsAny(text, "\n\\")
		if value := it.Kind.Plain(text); value != "" && exact {
			it.Accepted = each.Once(it.Accepted, value)
		}
		if len(it.Accepted) == maxColumns {
			break
		}
	}
	switch {
	case it.Accepted != nil:
		return a, nil
	case stated == asNumber:
		return nil, textfile.Errorf(a.line, "the answer %s is no number; correct it, or remove the item", textfile.Quote(a.text))
	}
	cure := "time the questions with --prompts"
	if KindText.Plain(a.text) != "" {
		cure = "demand that very text with " + flags(a.key, byText) + ", or " + cure
	}
	return nil, f.refuse(a.line, "the item has no options, and its answer %s is no number or short plain text, so it cannot be scored; name the options' columns with --fields choices=A+B+C, or %s", textfile.Quote(a.text), cure)
}

// settleOpen refuses the numbers and texts that may stand for options which the file does not give.
func (f *itemReader) settleOpen() error {
	isLetter := func(a answer) bool { i, rest := cutLetter(a.text); return i >= 0 && rest == "" }
	indexed := slices.ContainsFunc(f.answers, func(a answer) bool { _, whole := wholeNumber(a.text); return whole })
	letters, values, bits := 0, 0, 0
	for _, a := range f.open {
		if f.items[a.item].Kind == "" {
			continue
		}
		if values++; isLetter(a) {
			letters++
		} else if n, whole := wholeNumber(a.text); whole && (n == 0 || n == 1) {
			bits++
		}
	}
	for _, a := range f.open {
		n, whole := wholeNumber(a.text)
		var cures string
		switch it := &f.items[a.item]; {
		case it.Kind == "":
			it.Options, it.Answer = yesNo(), &a.readings[0].option
		case a.settled:
		case isLetter(a) && letters*5 > values && len(f.answers) > 0:
			return f.about(a.item, textfile.Errorf(a.line, "the answer is %s, but the item has no options; add them, or remove the item", textfile.Quote(a.text)))
		case bits == values:
			cures = flag("answer_yes_no", a.key) + " (1 is yes) or " + flags(a.key, asNumber)
		case whole && indexed && n >= 0 && n <= maxOptions:
			cures = flags(a.key, asNumber)
		// Among many texts, a lone letter is one more. A label is a class, which the question does not name.
		case isLetter(a) && letters*5 > values, foldKey(a.key) == "label" && !f.stated[forAnswer]:
			cures = flags(a.key, byText)
		}
		if cures != "" {
			return f.about(a.item, f.refuse(a.line, "the answer is %s, %s; if there are none, add %s", textfile.Quote(a.text), noOptions, cures))
		}
	}
	return nil
}

var (
	// These look at how an English question's last sentence opens.
	closedQuestion = regexp.MustCompile(`(?i)(?:^|[.:\n]\s*)(?:is|are|was|were|am|do|does|did|has|have|had|can|could|will|would|shall|should|may|might|must)\b[^.\n]*\??$|\byes(?: or |/)no\b`)
	openQuestion   = regexp.MustCompile(`(?i)(?:^|[.:\n]\s*)(?:what|why|how|who|whom|whose|where|when|which)\b[^.\n]*$`)
)

// settleBare says what the items with neither options nor an answer ask. An open question never becomes one of yes or no.
func (f *itemReader) settleBare() error {
	values := slices.ContainsFunc(f.open, func(a answer) bool { return f.items[a.item].Kind != "" })
	yesNos := slices.ContainsFunc(f.open, func(a answer) bool { return f.items[a.item].Kind == "" }) || f.layout.usual == byTruth
	stated := anySpelling
	for _, c := range f.named {
		if c.purpose == forAnswer {
			stated = c.spelling
		}
	}
	for _, i := range f.bare {
		it := &f.items[i]
		asks := strings.HasSuffix(it.Question, "?")
		switch {
		case stated == asNumber:
			it.Kind = KindNumber
		case stated == byTruth, closedQuestion.MatchString(it.Question), asks && yesNos && !values && !openQuestion.MatchString(it.Question):
			it.Options = yesNo()
		case stated == byText, asks && values:
			it.Kind = KindText
		case len(f.bare) < len(f.items):
			return f.about(i, textfile.Errorf(it.Line, "%s has no options and no answer; remove it if it is a note, or give it an answer or the options Yes and No", textfile.Quote(it.Question)))
		default:
			return f.about(i, f.refuse(it.Line, "%s has no options and no answer; name their columns with --fields choices=A+B+C,answer=KEY, give it the options Yes and No, or time open questions with --prompts", textfile.Quote(it.Question)))
		}
	}
	return nil
}
