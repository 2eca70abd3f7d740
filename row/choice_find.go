package row

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	generated "github.com/benchrow/benchrow/internal/prose"
)

// The parts of the patterns that find an answer's letter.
const (
	markup  = `(?:[\s*_#>"'(\[{$:：` + "`" + `]|\\(?:boxed|text|textbf|mathrm)\{|\\[(\[]|<answer>)*`
	leadIn  = `(?i:(?:(?:the|my)\s+)?(?:(?:correct|final|best|right)\s+)?(?:answer|option|choice|letter)(?:\s+is|\s+would be)?\b|antwort|réponse|respuesta|risposta|resposta|ответ|答案是?|정답)`
	closing = `[*_"')\]}$` + "`" + `]*`
)

var (
	// opening matches a letter that stands alone at the start of an answer, after markup and the usual lead-ins.
	opening = regexp.MustCompile(`^` + markup + `((?:` + leadIn + markup + `){0,2})([A-Za-z])(?:$|[^\pL\pN'’-])`)
	// finished matches what may follow a letter in lower case, which is otherwise a word or an abbreviation.
	finished = regexp.MustCompile(`^(?:\)|` + closing + `(?:\.|</answer>)?[ \t\r]*(?:\n|$))`)
	// affirmed matches the words after a letter that make it a choice, and not the start of a phrase.
	affirmed = regexp.MustCompile(`^ +(?:(?:is|was|(?:would|should|must|might) be|(?:seems|appears|looks|sounds)(?: to be| like)?)(?: the| my)?(?: most| more| only)? ` +
		`(?:correct|right|best|answer|choice|true|likely|accurate|appropriate)|because|since|as|due to|based on|fits|matches|best (?:fits|matches|describes|answers)|and nothing|but not|not)\b`)
	phrase = regexp.MustCompile(`^ +[\pL\pN]`)
	// denied matches what takes a letter back, in lower case.
	denied = regexp.MustCompile(`^` + closing + `(?:\?|[.:,]? *(?:(?:is|was|would be|seems) (?:wrong|incorrect|not|a (?:common )?trap)|isn['’]t|can(?:not|['’]t)|does(?: not|n['’]t)|fails)\b)`)
	// concluded matches a letter with which a later sentence ends.
	concluded = regexp.MustCompile(`(?:\b(?i:so|thus|hence|therefore|gives|leaves|is|it['’]s|choose|pick|say|actually|wait|no),?|:) +(?i:option )?[*_(\[]*([A-Z])` + closing + `(?:[.!]\s|[.!]?$|\r?\n)`)
)

// findLetter gives the letter that an answer opens with, as it is written, and the text after it.
func findLetter(answer string) (letter, rest string) {
	at := opening.FindStringSubmatchIndex(answer)
	if at == nil {
		return "", ""
	}
	letter, rest = answer[at[4]:at[5]], answer[at[5]:]
	ledIn := at[3] > at[2]
	switch {
	case ledIn && strings.ContainsAny(answer[at[3]-1:at[3]], "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"): // the end of a word, as in "Antworte"
	case letter[0] >= 'a' && !finished.MatchString(rest):
	case letter == "a" && ledIn && strings.TrimSpace(rest) == "": // the limit may have cut "The answer is a bee"
	default:
		return letter, rest
	}
	return "", ""
}

// isWord reports whether a letter is the first word of a phrase, as in "A bee makes it" or "E. coli", and no choice.
func isWord(letter, rest string, chosen int, texts []string) bool {
	line, _, _ := strings.Cut(rest, "\n")
	said, whole := bareText(line), bareText(letter+line)
	if texts != nil && said != "" && (said == texts[chosen] || whole == texts[chosen]) {
		return false
	}
	if said != "" && slices.ContainsFunc(texts, func(option string) bool { return strings.Contains(option, " ") && strings.HasPrefix(whole, option) }) {
		return !strings.HasPrefix(whole, texts[chosen])
	}
	if !phrase.MatchString(line) || affirmed.MatchString(line) || babbles(line) {
		return false
	}
	return letter == "A" || letter == "I" || strings.ContainsAny(line, ".,!?:;") || strings.HasPrefix(said, "is ") || said == "is"
}

var generatedWords = sync.OnceValue(generated.Words)

// babbles reports whether a text is what the demo's model puts after its letter: the generator's words and nothing else, up to the limit.
func babbles(text string) bool {
	const least = 7
	words, known := strings.Fields(text), generatedWords()
	return len(words) >= least && !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(known, word) })
}

// retracts reports whether the text after a letter calls it wrong, or comes to another in the end.
func retracts(rest string, chosen, options int, texts []string) bool {
	after := strings.ToLower(rest)
	if texts != nil {
		if before, behind, found := strings.Cut(after, texts[chosen]); found && strings.Trim(before, " *_.):") == "" {
			if after = behind; len(before)+len(texts[chosen]) <= len(rest) {
				rest = rest[len(before)+len(texts[chosen]):]
			}
			after = strings.TrimPrefix(after, "?") // an option may be a question
		}
	}
	return denied.MatchString(after) && !babbles(rest) || slices.ContainsFunc(concluded.FindAllStringSubmatch(rest, -1), func(m []string) bool {
		other := optionIndex(m[1], options)
		return other >= 0 && other != chosen
	})
}
