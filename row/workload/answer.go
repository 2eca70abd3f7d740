package workload

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// spelling is a way to write which option is right.
type spelling int

const (
	anySpelling spelling = iota
	byLetter
	byText
	fromZero
	fromOne
)

// column returns the name under which an answer is read this way only.
func (s spelling) column() string {
	return [...]string{"answer", "answer_letter", "answer_text", "answer_from_0", "answer_from_1"}[s]
}

func (s spelling) String() string {
	return [...]string{"", "as a letter", "as an option's text", "counting from 0", "counting from 1"}[s]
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
	yesNo      bool
	readings   []reading
}

// readAnswer returns nil for an unlabelled item. No options means yes/no.
func readAnswer(v *jsontree.Value, options []string) (*answer, error) {
	if v != nil && v.Kind == jsontree.Array {
		if len(v.Items) != 1 {
			return nil, mustBe(v, "one option")
		}
		only := *v.Items[0]
		only.Key = v.Key
		v = &only
	}
	text, err := plain(v)
	if err != nil || text == "" {
		return nil, err
	}
	a := &answer{line: v.Line, key: v.Key, text: text, yesNo: options == nil}
	if a.yesNo {
		if a.readings = textReadings(text, yesNo()); a.readings == nil {
			return nil, textfile.Errorf(a.line, `the answer is %s, but the item has no options; write yes or no, or give the options as "choices" or under A, B and so on`, textfile.Quote(text))
		}
		return a, nil
	}
	if i := letterIndex(text, options); i >= 0 {
		a.readings = append(a.readings, reading{byLetter, i})
	}
	a.readings = append(a.readings, textReadings(text, options)...)
	if n, ok := wholeNumber(text); ok {
		// Beside Yes and No, 1 may also be true.
		if n == 0 || n == 1 {
			a.readings = append(a.readings, textReadings(strconv.FormatBool(n == 1), options)...)
		}
		if n >= 0 && n < len(options) {
			a.readings = append(a.readings, reading{fromZero, n})
		}
		if n >= 1 && n <= len(options) {
			a.readings = append(a.readings, reading{fromOne, n - 1})
		}
	}
	how := ""
	if stated := columnOf(v.Key).spelling; stated != anySpelling {
		a.readings, how = a.under([]spelling{stated}), ", "+stated.String()+","
	}
	if len(a.readings) == 0 {
		return nil, textfile.Errorf(a.line, "the answer %s%s is none of the %d options; write a letter from A to %s or an option's text, or leave it empty if it is not known",
			textfile.Quote(text), how, len(options), letter(len(options)-1))
	}
	return a, nil
}

// letterIndex reads "b", "(B)" or "B. its text" as an option's index, or gives -1.
func letterIndex(text string, options []string) int {
	i, rest := cutLetter(text)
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
func settleAnswers(items []Item, answers []answer) error {
	fitting := []spelling{byLetter, byText, fromZero, fromOne}
	for _, a := range answers {
		if !a.yesNo {
			fitting = slices.DeleteFunc(fitting, func(s spelling) bool { return len(a.under([]spelling{s})) == 0 })
		}
	}
	for _, a := range answers {
		readings := a.readings
		if !a.yesNo && len(fitting) > 0 {
			readings = a.under(fitting)
		}
		first := readings[0]
		if slices.ContainsFunc(readings, func(r reading) bool { return r.option != first.option }) {
			return a.ambiguous(readings)
		}
		if len(fitting) == 0 && first.spelling >= fromZero && columnOf(a.key).spelling == anySpelling {
			return textfile.Errorf(a.line, "the answer %s is a number, but the file's answers do not all count from 0, nor all from 1; write letters", textfile.Quote(a.text))
		}
		items[a.item].Answer = &first.option
	}
	return nil
}

func (a answer) ambiguous(readings []reading) error {
	var meanings, names []string
	for _, r := range readings {
		meanings = append(meanings, fmt.Sprintf("%s (%s)", letter(r.option), r.spelling))
		names = append(names, strconv.Quote(r.spelling.column()))
	}
	cure := "write it as a letter"
	if names = slices.Compact(names); len(names) > 1 {
		cure = fmt.Sprintf("say which by renaming %s to %s", textfile.Quote(a.key), strings.Join(names, " or "))
	}
	return textfile.Errorf(a.line, "the answer %s could mean %s; %s", textfile.Quote(a.text), strings.Join(meanings, " or "), cure)
}

var straightQuotes = strings.NewReplacer("‘", "'", "’", "'", "“", `"`, "”", `"`)
