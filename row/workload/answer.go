package workload

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// spelling is a way to write which option is right.
type spelling int

const (
	anySpelling spelling = iota
	byLetter
	byText
	byTruth
	fromZero
	fromOne
	asNumber // of an item without options
)

// part returns the name under which an answer is read this way only.
func (s spelling) part() string {
	return [...]string{"answer", "answer_letter", "answer_text", "answer_yes_no", "answer_from_0", "answer_from_1", "answer_number"}[s]
}

func (s spelling) String() string {
	return [...]string{"", "as a letter", "as an option's text", "taking 1 for true and 0 for false", "counting from 0", "counting from 1", "as a number"}[s]
}

// flags spells the flags that would read a column in each of some ways.
func flags(key string, spellings ...spelling) string {
	return strings.Join(each.Map(spellings, func(s spelling) string { return flag(s.part(), key) }), " or ")
}

// reading is an option that an answer may mean.
type reading struct {
	spelling spelling
	option   int
}

// answer is an item's answer as written, with every way to read it.
type answer struct {
	item, line int
	key, text  string
	// settled is set if the rest of the file has no say in how it is read.
	settled  bool
	readings []reading
}

// readAnswer reads the answer to an item with options. labels are the file's own names for them, if it has any.
func readAnswer(v *jsontree.Value, stated spelling, options, labels []string) (*answer, error) {
	if v.Kind == jsontree.Array {
		if len(v.Items) != 1 {
			return nil, textfile.Errorf(v.Line, "%s must be one option, not a list of %d; remove the items that have several right ones", textfile.Quote(v.Key), len(v.Items))
		}
		v = rekeyed(v.Items[0], v.Key)
	}
	text, err := plain(v)
	if err != nil || text == "" {
		return nil, err
	}
	a := &answer{line: v.Line, key: v.Key, text: text, settled: stated != anySpelling}
	own := slices.IndexFunc(labels, func(label string) bool { return strings.EqualFold(label, text) })
	if own >= 0 && (stated == anySpelling || stated == byLetter) {
		a.readings = []reading{{byLetter, own}}
		return a, nil
	}
	if i := letterIndex(text, options, labels); i >= 0 {
		a.readings = append(a.readings, reading{byLetter, i})
	}
	a.readings = append(a.readings, textReadings(text, options)...)
	n, whole := wholeNumber(text)
	// Beside Yes and No, 1 may also be true.
	if yes, ok := truth(text); ok || whole && (n == 0 || n == 1) {
		for _, r := range textReadings(strconv.FormatBool(yes || n == 1), options) {
			a.readings = append(a.readings, reading{byTruth, r.option})
		}
	}
	if whole && n >= 0 && n < len(options) {
		a.readings = append(a.readings, reading{fromZero, n})
	}
	if whole && n >= 1 && n <= len(options) {
		a.readings = append(a.readings, reading{fromOne, n - 1})
	}
	how := ""
	if stated == asNumber { // it is the option that has this value
		stated = byText
	}
	if stated != anySpelling {
		a.readings, how = a.under([]spelling{stated}), ", "+stated.String()+","
	}
	if len(a.readings) == 0 {
		return nil, textfile.Errorf(a.line, "the answer %s%s is none of the %d options; write a letter from A to %s or an option's text, or leave it empty if it is not known",
			textfile.Quote(text), how, len(options), letter(len(options)-1))
	}
	return a, nil
}

func namesOption(v *jsontree.Value, options []string) bool {
	text := strings.TrimSpace(v.Text)
	return letterIndex(text, options, nil) >= 0 || textReadings(text, options) != nil
}

// letterIndex reads "b", "(B)" or "B. its text" as an option's index, or gives -1.
func letterIndex(text string, options, labels []string) int {
	if inner, boxed := strings.CutPrefix(text, `\boxed{`); boxed {
		text = strings.TrimSuffix(inner, "}")
	}
	i, rest := cutLetter(text)
	if i >= 0 && labels != nil && len(labels[0]) == 1 && labels[0] >= "A" {
		i = slices.Index(labels, letter(i))
	}
	if i < 0 || i >= len(options) || rest != "" && !strings.EqualFold(rest, options[i]) {
		return -1
	}
	return i
}

// textReadings finds the options that match under the strictest test that any
// of them passes.
func textReadings(text string, options []string) []reading {
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold, sameValue, sameButForQuotes} {
		var readings []reading
		for i, option := range options {
			if same(text, option) {
				readings = append(readings, reading{byText, i})
			}
		}
		if readings != nil {
			return readings
		}
	}
	return nil
}

// sameValue matches "TRUE" with "Yes", and "4.0" with "4".
func sameValue(a, b string) bool {
	if x, ok := truth(a); ok {
		y, ok := truth(b)
		return ok && x == y
	}
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	return errA == nil && errB == nil && x == y
}

// sameButForQuotes matches a text whose quotes a spreadsheet has curled.
func sameButForQuotes(a, b string) bool {
	return strings.EqualFold(straightQuotes.Replace(a), straightQuotes.Replace(b))
}

func isTruth(text string) bool {
	_, ok := truth(text)
	return ok
}

func truth(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "yes", "y", "true":
		return true, true
	case "no", "n", "false":
		return false, true
	}
	return false, false
}

func (a answer) under(spellings []spelling) []reading {
	return slices.DeleteFunc(slices.Clone(a.readings), func(r reading) bool { return !slices.Contains(spellings, r.spelling) })
}

// settleAnswers sets each item's Answer. A file spells its answers one way, as
// a rule, so only the spellings that fit all of them count: a single 0 shows
// that the numbers start there. Where none fits all, each answer must be a
// letter or a text that can be read in one way only.
func (f *itemReader) settleAnswers() error {
	fitting := []spelling{byLetter, byText, byTruth, fromZero, fromOne}
	for _, a := range f.answers {
		if !a.settled {
			fitting = slices.DeleteFunc(fitting, func(s spelling) bool { return len(a.under([]spelling{s})) == 0 })
		}
	}
	if slices.Contains(fitting, f.layout.usual) && f.layout.usual != byTruth { // which is usual only without options
		fitting = []spelling{f.layout.usual}
	}
	for _, a := range f.answers {
		readings := a.readings
		if !a.settled && len(fitting) > 0 {
			readings = a.under(fitting)
		}
		first := readings[0]
		if slices.ContainsFunc(readings, func(r reading) bool { return r.option != first.option }) {
			return f.about(a.item, a.ambiguous(readings))
		}
		if len(fitting) == 0 && first.spelling >= byTruth && !a.settled {
			return f.about(a.item, textfile.Errorf(a.line, "the answer %s is a number, but the file's answers do not all count from 0, nor all from 1; write letters", textfile.Quote(a.text)))
		}
		f.items[a.item].Answer = &first.option
	}
	return nil
}

func (a answer) ambiguous(readings []reading) error {
	var meanings []string
	var spellings []spelling
	for _, r := range readings {
		meanings, spellings = append(meanings, fmt.Sprintf("%s (%s)", letter(r.option), r.spelling)), each.Once(spellings, r.spelling)
	}
	cure := "write it as a letter"
	if len(spellings) > 1 {
		cure = "say which with " + flags(a.key, spellings...)
	}
	return textfile.Errorf(a.line, "the answer %s could mean %s; %s", textfile.Quote(a.text), strings.Join(meanings, " or "), cure)
}

var straightQuotes = strings.NewReplacer("‘", "'", "’", "'", "“", `"`, "”", `"`)
