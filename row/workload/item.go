package workload

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// record is an item's values, sorted by what they are for.
type record struct {
	line    int
	values  map[purpose]*jsontree.Value
	options []*jsontree.Value // those that have a column or key each
	others  []*jsontree.Value
}

// readItems turns objects into items, and lists the keys that it did not use.
func readItems(objects []*jsontree.Value) (items []Item, ignored []string, err error) {
	var (
		answers  []answer
		doubtful []Item // with neither options, answer nor question mark
		allBare  = true
		idLines  = map[string]int{}
		others   = map[string]bool{}
	)
	for i, object := range objects {
		r, err := sortValues(object)
		if err != nil {
			return nil, nil, err
		}
		it, err := r.item()
		if err != nil {
			return nil, nil, err
		}
		if err := r.checkOthers(it, others); err != nil {
			return nil, nil, err
		}
		it.ID = cmp.Or(it.ID, strconv.Itoa(i+1))
		if first, ok := idLines[it.ID]; ok {
			return nil, nil, textfile.Errorf(it.Line, "the id %s is also that of the item on line %d; give each item its own", textfile.Quote(it.ID), first)
		}
		idLines[it.ID] = it.Line
		a, err := readAnswer(r.values[forAnswer], it.Options)
		if err != nil {
			return nil, nil, err
		}
		bare := a == nil && it.Options == nil
		allBare = allBare && bare
		if bare && !strings.HasSuffix(it.Question, "?") {
			doubtful = append(doubtful, it)
		}
		if a != nil {
			a.item = i
			answers = append(answers, *a)
		}
		if it.Options == nil {
			it.Options = yesNo()
		}
		items = append(items, it)
	}
	if len(doubtful) > 0 && !allBare {
		return nil, nil, textfile.Errorf(doubtful[0].Line, "%s has no options and no answer; remove it if it is a note, or give it the options Yes and No", textfile.Quote(doubtful[0].Question))
	}
	return items, slices.Sorted(maps.Keys(others)), settleAnswers(items, answers)
}

func yesNo() []string { return []string{"Yes", "No"} }

func sortValues(object *jsontree.Value) (record, error) {
	r := record{line: object.Line, values: map[purpose]*jsontree.Value{}}
	if object.Kind != jsontree.Object {
		return r, textfile.Errorf(object.Line, `found %s where an item should be; write {"question": ..., "choices": [...], "answer": ...}`, object.Describe())
	}
	if len(object.Items) > maxColumns {
		return r, tooManyKeys(object.Line)
	}
	for _, v := range object.Items {
		c := columnOf(v.Key)
		old := r.values[c.purpose]
		switch {
		case c.purpose == forNothing:
			r.others = append(r.others, v)
		case c.purpose == forOption:
			r.options = append(r.options, v)
		case old == nil:
			r.values[c.purpose] = v
		// Any id will do, and of two answers the plainer name counts. Two
		// texts are another matter: the one dropped may be the passage.
		case c.purpose == forID, c.purpose == forAnswer && answerRank(c) < answerRank(columnOf(old.Key)):
			r.others = append(r.others, v)
		case c.purpose == forAnswer && answerRank(c) > answerRank(columnOf(old.Key)):
			r.values[c.purpose], r.others = v, append(r.others, old)
		default:
			return r, textfile.Errorf(v.Line, `%s and %s are names for the same thing; remove or rename one (text to show before the question is called "passage")`, textfile.Quote(old.Key), textfile.Quote(v.Key))
		}
	}
	return r, nil
}

func answerRank(c column) int {
	switch {
	case c.weak:
		return 0
	case c.spelling == anySpelling:
		return 1
	default:
		return 2
	}
}

// item reads all but the answer. Options is nil for a yes/no item.
func (r record) item() (it Item, err error) {
	it.Line = r.line
	if it.ID, err = label(r.values[forID]); err != nil {
		return it, err
	}
	if it.Question, err = plain(r.values[forQuestion]); err != nil {
		return it, err
	}
	if it.Question == "" {
		return it, textfile.Errorf(r.line, `an item with no "question"; add one, or remove the item`)
	}
	passage, err := plain(r.values[forPassage])
	if err != nil {
		return it, err
	}
	if passage != "" {
		it.Question = passage + "\n\n" + it.Question
	}
	it.Options, err = r.readOptions()
	return it, err
}

// checkOthers refuses an unused value that looks like something the item
// lacks, and notes the names of the rest.
func (r record) checkOthers(it Item, noted map[string]bool) error {
	var lacking []string
	if r.values[forAnswer] == nil {
		lacking = append(lacking, "answer")
	}
	if it.Options == nil {
		lacking = append(lacking, "choices", "options")
	}
	for _, v := range r.others {
		if v.Kind == jsontree.Null || v.Key == "" {
			continue
		}
		if it.Options == nil && r.values[forAnswer] == nil && len(v.Items) > 1 {
			return textfile.Errorf(v.Line, `the item has no options; if %s holds them, rename it to "choices", and otherwise remove it`, textfile.Quote(v.Key))
		}
		if noted[v.Key] {
			continue
		}
		if name, likely := textfile.Nearest(v.Key, lacking); likely {
			return misspelt(v, name)
		}
		_, isYesNo := truth(v.Text)
		if r.values[forAnswer] == nil && (letterIndex(v.Text, it.Options) >= 0 || it.Options == nil && isYesNo) {
			return textfile.Errorf(v.Line, `the item has no answer, but %s is %s; rename that to "answer", or add an empty "answer" if the task is unlabelled`, textfile.Quote(v.Key), textfile.Quote(v.Text))
		}
		if err := note(noted, v); err != nil {
			return err
		}
	}
	return nil
}
