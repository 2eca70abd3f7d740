package workload

import (
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// markedOptions reads options among which the right one is marked: by its score, or by a column apart from the wrong ones.
func (f *itemReader) markedOptions(r record, question string) (options []string, right int, err error) {
	scores := r.first(forScores)
	if scores != nil {
		options, right, err = scoredOptions(scores)
	} else {
		options, err = f.rightAndWrong(r)
	}
	if err == nil {
		err = checkOptions(r.line, options)
	}
	if err != nil || scores != nil && !f.layout.shuffled {
		return options, right, err
	}
	// The order follows from the texts alone, so that every row asks the same.
	text := options[right]
	rank := func(option string) string { return identity.Sum([]byte(question + "\n" + option)).String() }
	slices.SortFunc(options, func(a, b string) int { return strings.Compare(rank(a), rank(b)) })
	return options, slices.Index(options, text), nil
}

// rightAndWrong gives the right option first.
func (f *itemReader) rightAndWrong(r record) ([]string, error) {
	right, err := plain(r.first(forAnswer))
	if err != nil {
		return nil, err
	}
	if right == "" {
		return nil, f.refuse(r.line, "the item has wrong options but no right one; name the column with its text, with --fields answer=KEY")
	}
	values := r.values[forWrong]
	var wrong []string
	// One column holds a list, unless its name is that of a single answer.
	if v := values[0]; len(values) == 1 && (v.Kind == jsontree.Array || !strings.HasSuffix(foldKey(v.Key), "answer")) {
		wrong, _, err = listedOptions(v)
	} else {
		wrong, err = plainList(values)
	}
	return slices.DeleteFunc(each.Once([]string{right}, wrong...), func(option string) bool { return option == "" }), err
}

// scoredOptions reads {"text": score, ...}, or a list of "choices" beside one of "labels".
func scoredOptions(v *jsontree.Value) (options []string, right int, err error) {
	scores := v.Items
	texts := each.Map(scores, func(m *jsontree.Value) *jsontree.Value { return &jsontree.Value{Kind: jsontree.String, Text: m.Key} })
	if choices, labels := member(v, "choices"), member(v, "labels"); choices != nil && labels != nil && choices.Kind == jsontree.Array {
		texts, scores = choices.Items, labels.Items
	}
	if v.Kind != jsontree.Object || len(texts) != len(scores) {
		return nil, 0, mustBe(v, "a score for each option")
	}
	rights := 0
	for i, score := range scores {
		text, err := plain(texts[i])
		if err != nil {
			return nil, 0, err
		}
		n, whole := wholeNumber(score.Text)
		switch {
		case !whole || n != 0 && n != 1:
			return nil, 0, textfile.Errorf(v.Line, "the option %s scores %s; give the right one 1, and the others 0", textfile.Quote(text), textfile.Quote(score.Text))
		case n == 1:
			right, rights = len(options), rights+1
		case text == "":
			continue
		}
		options = append(options, text)
	}
	if rights != 1 {
		return nil, 0, textfile.Errorf(v.Line, "%d options score 1, and an item has one right option; correct it, or remove the item", rights)
	}
	return options, right, nil
}

var (
	// These match an option's letter in a question: at the start of a line, or in brackets within one.
	lineLetter   = regexp.MustCompile(`\n *\(?([A-Za-z])[.):] +`)
	inlineLetter = regexp.MustCompile(`\s\(([A-Za-z])\) *`)
	optionsTitle = regexp.MustCompile(`(?i)\s+(?:answer )?(?:options|choices):$`)
)

// cutOptions takes the last run of lettered options out of a question. Text after them stays in it.
func cutOptions(question string) (rest string, options []string) {
	for _, pattern := range []*regexp.Regexp{lineLetter, inlineLetter} {
		var run [][]int
		for _, m := range pattern.FindAllStringSubmatchIndex(question, -1) {
			switch first := question[m[2]]; {
			case first|0x20 == 'a':
				run = [][]int{m}
			case len(run) > 0 && first == question[run[0][2]]+byte(len(run)):
				run = append(run, m)
			}
		}
		if len(run) < 2 {
			continue
		}
		for i, m := range run[:len(run)-1] {
			options = append(options, strings.TrimSpace(question[m[1]:run[i+1][0]]))
		}
		end := "\n"
		if slices.ContainsFunc(options, func(option string) bool { return strings.Contains(option, "\n") }) {
			end = "\n\n"
		}
		last, after, _ := strings.Cut(question[run[len(run)-1][1]:], end)
		options = append(options, strings.TrimSpace(last))
		rest = optionsTitle.ReplaceAllString(strings.TrimSpace(question[:run[0][0]]), "")
		if rest == "" || slices.Contains(options, "") {
			break
		}
		return strings.TrimSpace(rest + "\n\n" + strings.TrimSpace(after)), options
	}
	return question, nil
}
