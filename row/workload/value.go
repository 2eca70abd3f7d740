package workload

import (
	"math/big"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Kind says what answers an item. It is an open set.
type Kind string

// The kinds of item that have no options. The empty kind is answered with an option's letter.
const (
	KindNumber Kind = "number" // A number, which must be equal.
	KindText   Kind = "text"   // A short text, which must be the same but for case, outer punctuation and an opening article.
)

// maxValueBytes bounds a right answer, and what is kept of a reply.
const maxValueBytes = 200

// Request returns the sentence that closes the prompt of such an item, and tells the model how to answer.
func (k Kind) Request() string {
	if k == KindNumber {
		return `You may work it out first. End your reply with "Answer:" and the number.`
	}
	return "Reply with the answer alone, in as few words as you can."
}

// Plain returns a value in the one spelling in which values are compared: "1250.5"
// for "$1,250.50", and "nile" for "The Nile.". It is empty if text is no such value.
func (k Kind) Plain(text string) string {
	if len(text) > 4*maxValueBytes {
		return ""
	}
	switch k {
	case KindNumber:
		if m := loneNumber.FindStringSubmatch(asArithmetic(text)); m != nil {
			return plainNumber(m[1])
		}
	case KindText:
		text = straightQuotes.Replace(strings.ToLower(norm.NFKC.String(text)))
		text = strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), " ")
		text = strings.TrimRight(strings.TrimLeft(text, quoting), quoting+".!。")
		if text = article.ReplaceAllString(text, ""); len(text) <= maxValueBytes {
			return text
		}
	}
	return ""
}

// Read returns the value that a reply gives as its answer, as [Kind.Plain] spells it, or
// nothing if there is none or more than one. cut says that the reply ran into its limit.
// Verifying repeats it, so a change to it is a change of the rules.
func (k Kind) Read(reply string, cut bool) string {
	if cut {
		reply = reply[:strings.LastIndexByte(reply, '\n')+1]
	}
	reply = strings.TrimSpace(reply)
	if k == KindNumber {
		return readNumber(asArithmetic(reply), cut)
	}
	if marks := answerMark.FindAllStringIndex(reply, -1); marks != nil {
		reply = reply[marks[len(marks)-1][1]:]
	}
	first, _, _ := strings.Cut(reply, "\n")
	return k.Plain(first)
}

const (
	quoting = " *_`\"'"
	number  = `[-+]?(?:\d{1,3}(?:,\d{3})+\b|\d+|\B\.\d+)(?:\.\d+)?(?:[eE][-+]?\d{1,2}\b|/\d+)?`
)

var (
	article    = regexp.MustCompile(`^(?:a|an|the) ["']?`)
	answerMark = regexp.MustCompile(`(?i)\banswer[*_"]*(?: is\b:?|\s*:)[\s*_]*`)
	numberMark = regexp.MustCompile(answerMark.String() + `|(?m:^####) *|\\boxed\{`)
	anyNumber  = regexp.MustCompile(number)
	loneNumber = regexp.MustCompile(`^\s*(` + number + `)\s*$`)
	fraction   = regexp.MustCompile(`\\[dt]?frac\{(\d+)\}\{(\d+)\}`)
	clauseEnd  = regexp.MustCompile(`\n|[.;] |,? (?:because|since)\b| \(`)
	// notAlone matches what makes a number part of another value, or no answer.
	notAlone = regexp.MustCompile(`(?i)\d *(?:thousand|million|billion|k\b|π|\\pi)|sqrt|√|\b(?:not|than)\b|n't\b|\?`)
	notation = strings.NewReplacer("−", "-", "{,}", ",", `\$`, "", "$", "", "€", "", "£", "", "¥", "")
)

// asArithmetic drops currency signs, and spells TeX's fractions with a slash.
func asArithmetic(text string) string {
	return fraction.ReplaceAllString(notation.Replace(text), "$1/$2")
}

// readNumber takes the clause that is marked as the answer or else, of a whole
// reply, the last line. It must hold one number, after its last equals sign.
func readNumber(reply string, cut bool) string {
	clause := reply[strings.LastIndexByte(reply, '\n')+1:]
	marked := false
	for _, mark := range numberMark.FindAllStringIndex(reply, -1) {
		// The mark may be a heading, or an echo of the request.
		rest := reply[mark[1]:min(len(reply), mark[1]+maxValueBytes)]
		if rest = clauseEnd.Split(rest, 2)[0]; strings.ContainsAny(rest, "0123456789") {
			clause, marked = rest, true
		}
	}
	clause = clause[strings.LastIndexByte(clause, '=')+1:]
	numbers := anyNumber.FindAllString(clause, 2)
	if cut && !marked || len(numbers) != 1 || notAlone.MatchString(clause) {
		return ""
	}
	return plainNumber(numbers[0])
}

func plainNumber(text string) string {
	const longest = 40
	if len(text) > longest {
		return ""
	}
	over, under, divided := strings.Cut(strings.ReplaceAll(text, ",", ""), "/")
	value, ok := new(big.Rat).SetString(over)
	if !ok {
		return ""
	}
	if divided {
		by, ok := new(big.Rat).SetString(under)
		if !ok || by.Sign() == 0 {
			return ""
		}
		value.Quo(value, by)
	}
	if digits, exact := value.FloatPrec(); exact {
		return value.FloatString(digits)
	}
	return value.RatString()
}
