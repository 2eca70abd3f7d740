package workload

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// itemReader turns the objects of one file into items.
type itemReader struct {
	*roles
	objects  []*jsontree.Value
	answered map[string]bool // the keys of answers that some item fills in
	ignored  map[string]bool
	remarks  map[string]remark // on the ignored keys

	items   []Item
	answers []answer // of the items with options
	open    []answer // of those without
	bare    []int    // the items with neither options nor an answer
}

// readItems turns objects into items, and lists the keys that it did not use.
func readItems(objects []*jsontree.Value, roles *roles) (items []Item, ignored []string, err error) {
	f := &itemReader{roles: roles, objects: objects, answered: map[string]bool{}, ignored: map[string]bool{}, remarks: map[string]remark{}}
	for _, object := range objects {
		for _, v := range f.members(object) {
			if purpose := f.of(v.Key).purpose; (purpose == forAnswer || purpose == forScores) && !isEmpty(v) {
				f.answered[v.Key] = true
			}
		}
	}
	ids := map[string]int{}
	for i, object := range objects {
		if err := f.read(object); err != nil {
			return nil, nil, f.about(i, err)
		}
		it := &f.items[i]
		it.ID = cmp.Or(it.ID, strconv.Itoa(i+1))
		if first, ok := ids[it.ID]; ok {
			where := fmt.Sprint("the item on line ", objects[first].Line)
			if objects[first].Line == it.Line {
				where = fmt.Sprint("item ", first+1)
			}
			cure := "give each item its own"
			if key := slices.IndexFunc(f.keys, func(key string) bool { return f.of(key).purpose == forID }); key >= 0 {
				cure += ", or number them with " + flag("ignore", f.keys[key])
			}
			return nil, nil, f.about(i, textfile.Errorf(it.Line, "the id %s is also that of %s; %s", textfile.Quote(it.ID), where, cure))
		}
		ids[it.ID] = i
	}
	for _, settle := range []func() error{f.settleOpen, f.settleBare, f.settleAnswers} {
		if err := settle(); err != nil {
			return nil, nil, err
		}
	}
	return f.items, slices.Sorted(maps.Keys(f.ignored)), nil
}

// about names an item in an error, if its line does not.
func (f *itemReader) about(i int, err error) error {
	fault, ok := errors.AsType[*textfile.Error](err)
	shares := func(j int) bool { return j >= 0 && j < len(f.objects) && f.objects[j].Line == f.objects[i].Line }
	if !ok || !shares(i-1) && !shares(i+1) {
		return err
	}
	name := fmt.Sprint("item ", i+1)
	for _, v := range f.members(f.objects[i]) {
		if id, _ := label(v); id != "" && f.of(v.Key).purpose == forID {
			name = fmt.Sprintf("item %s (number %d in the file)", id, i+1)
			break
		}
	}
	return textfile.Errorf(fault.Line, "%s: %s", name, fault.Message)
}

func (f *itemReader) read(object *jsontree.Value) error {
	r, err := f.sortValues(object)
	if err != nil {
		return err
	}
	it := Item{Line: object.Line}
	if it.ID, err = label(r.first(forID)); err != nil {
		return err
	}
	if it.Question, err = f.question(r); err != nil {
		return err
	}
	a, err := f.optionsAndAnswer(r, &it)
	if err != nil {
		return err
	}
	if err := f.checkOthers(r, it, a); err != nil {
		return err
	}
	if a != nil {
		a.item = len(f.items)
	}
	switch {
	case a == nil && it.Options == nil:
		f.bare = append(f.bare, len(f.items))
	case a == nil:
	case it.Options == nil:
		f.open = append(f.open, *a)
	default:
		f.answers = append(f.answers, *a)
	}
	f.items = append(f.items, it)
	return nil
}

func yesNo() []string { return []string{"Yes", "No"} }

// record is an entry's values, sorted by what they are for.
type record struct {
	line   int
	values map[purpose][]*jsontree.Value
}

func (r record) first(p purpose) *jsontree.Value {
	if len(r.values[p]) == 0 {
		return nil
	}
	return r.values[p][0]
}

// inOrder puts the columns that share a part in the order in which they were named.
func (r record) inOrder(roles *roles) {
	for _, list := range r.values {
		if len(list) > 1 && roles.of(list[0].Key).named {
			slices.SortStableFunc(list, func(a, b *jsontree.Value) int { return roles.of(a.Key).position - roles.of(b.Key).position })
		}
	}
}

func (f *itemReader) sortValues(object *jsontree.Value) (record, error) {
	r := record{line: object.Line, values: map[purpose][]*jsontree.Value{}}
	if object.Kind != jsontree.Object {
		return r, textfile.Errorf(object.Line, `found %s where an item should be; write {"question": ..., "choices": [...], "answer": ...}`, object.Describe())
	}
	for _, v := range f.members(object) {
		c := f.of(v.Key)
		to := c.purpose
		switch old := r.first(to); {
		case to > forIgnoring: // only prompts have such a part
			to = forIgnoring
		case old == nil, to == forNothing, to == forIgnoring, to == forOption, c.named && c.position != f.of(old.Key).position:
		// Any id will do, and of two answers the plainer name counts. Two
		// texts are another matter: the one dropped may be the passage.
		case to == forID, to == forAnswer && (f.rank(v) < f.rank(old) || !f.answered[v.Key]):
			to = forIgnoring
		case to == forAnswer && f.rank(v) > f.rank(old):
			r.values[forAnswer], r.values[forIgnoring] = nil, append(r.values[forIgnoring], old)
		case to == forQuestion:
			return r, f.refuse(v.Line, "%s and %s are names for the same thing; if one is text to show before the question, say so, as with %s", textfile.Quote(old.Key), textfile.Quote(v.Key), flag("passage", v.Key))
		default:
			return r, f.refuse(v.Line, "%s and %s are names for the same thing; leave one out, as with %s", textfile.Quote(old.Key), textfile.Quote(v.Key), flag("ignore", v.Key))
		}
		r.values[to] = append(r.values[to], v)
	}
	r.inOrder(f.roles)
	return r, nil
}

// rank orders the columns that may hold the answer.
func (f *itemReader) rank(v *jsontree.Value) int {
	switch c := f.of(v.Key); {
	case !f.answered[v.Key]:
		return 0
	case c.weak:
		return 1
	case c.spelling == anySpelling:
		return 2
	default:
		return 3
	}
}

// question joins the texts that are asked.
func (f *itemReader) question(r record) (string, error) {
	var texts []string
	for _, p := range []purpose{forPassage, forQuestion, forInput} {
		before := len(texts)
		for _, v := range r.values[p] {
			if v.Kind == jsontree.Object {
				return "", f.refuse(v.Line, "%s is a table of keys, not one piece of text; name the one within it, as with %s.KEY", textfile.Quote(v.Key), flag(p.String(), v.Key))
			}
			pieces := []*jsontree.Value{v}
			if v.Kind == jsontree.Array && p != forQuestion {
				pieces = v.Items
			}
			list, err := plainList(pieces)
			if err != nil {
				return "", err
			}
			texts = append(texts, list...)
		}
		switch {
		case p != forQuestion:
		case len(texts) == before && r.first(p) != nil:
			return "", textfile.Errorf(r.line, `an item with no "question"; add one, or remove the item`)
		case len(texts) == before:
			return "", f.refuse(r.line, `an item with no "question"; say which key holds it, with --fields question=KEY`)
		case f.layout.asks != "":
			texts[before] = fmt.Sprintf(f.layout.asks, texts[before])
		}
	}
	return strings.Join(texts, "\n\n"), nil
}

// optionsAndAnswer gives an item its options, if it has any. The answer is nil if it is unlabelled.
func (f *itemReader) optionsAndAnswer(r record, it *Item) (a *answer, err error) {
	key := r.first(forAnswer)
	if len(r.values[forScores])+len(r.values[forWrong]) > 0 {
		var right int
		if it.Options, right, err = f.markedOptions(r, it.Question); err != nil {
			return nil, err
		}
		return &answer{line: r.line, settled: true, readings: []reading{{byText, right}}}, nil
	}
	var labels []string
	if it.Options, labels, err = f.readOptions(r); err != nil {
		return nil, err
	}
	if key != nil && key.Text == "-1" && f.layout.usual != anySpelling && f.layout.usual != asNumber && !slices.Contains(it.Options, key.Text) {
		key = nil // as data sets mark the items whose answers they keep back
	}
	var stated spelling
	if key != nil {
		stated = f.of(key.Key).spelling
	}
	if it.Options == nil && stated != asNumber && stated != byTruth {
		if question, options := cutOptions(it.Question); options != nil && (isEmpty(key) || stated == fromZero || stated == fromOne || namesOption(key, options)) {
			it.Question, it.Options = question, options
		} else if options != nil && stated != byText && !isTruth(key.Text) {
			cure := "say what it is with " + flags(key.Key, byText)
			if _, whole := wholeNumber(key.Text); len(f.answers) > 0 {
				cure = "remove the item"
			} else if whole {
				cure = "say what it is with " + flags(key.Key, fromZero, fromOne, asNumber)
			}
			return nil, textfile.Errorf(key.Line, "the question lists options, and the answer %s is none of them; write a letter, or %s", textfile.Quote(key.Text), cure)
		}
	}
	switch {
	case isEmpty(key):
		return nil, nil
	case it.Options == nil:
		return f.readOpen(key, stated, it)
	}
	return readAnswer(key, stated, it.Options, labels)
}

// checkOthers refuses an unused value that may be something the item lacks, and notes the names of the rest.
func (f *itemReader) checkOthers(r record, it Item, a *answer) error {
	unlabelled := a == nil && (len(f.answered) == 0 || r.first(forAnswer) == nil)
	var lacking []string
	if r.first(forAnswer) == nil && a == nil {
		lacking = append(lacking, "answer")
	}
	if it.Options == nil {
		lacking = append(lacking, "choices", "options")
	}
	for _, v := range slices.Concat(r.values[forNothing], r.values[forIgnoring]) {
		if isEmpty(v) || v.Key == "" {
			continue
		}
		c, seen := f.of(v.Key), f.ignored[v.Key]
		if !seen {
			if err := note(f.ignored, v); err != nil {
				return err
			}
			f.remarks[v.Key] = remarkOf(v.Key, c)
		}
		if f.stated[forIgnoring] || f.remarks[v.Key].excuses(v) {
			continue
		}
		key, ignore := textfile.Quote(v.Key), flag("ignore", v.Key)
		if !seen {
			if name, likely := textfile.Nearest(v.Key, lacking); likely {
				return misspelt(v, name)
			}
		}
		switch {
		case it.Options == nil && len(v.Items) > 1 && (a == nil || it.Kind != ""):
			return f.refuse(v.Line, "the item has no options; if %s holds them, add %s, and otherwise %s", key, flag("choices", v.Key), ignore)
		case unlabelled && mayBeAnswer(v, it.Options):
			return f.refuse(v.Line, "the item has no answer, but %s is %s; add %s, or %s if the task is unlabelled", key, textfile.Quote(v.Text), flag("answer", v.Key), ignore)
		case mayBeAsked(v, c) && (c.displaced || !f.stated[forPassage]):
			return f.refuse(v.Line, "%s would not be asked; if it is text to show before the question, add %s, and otherwise its own part or %s", key, flag("passage", v.Key), ignore)
		case it.Kind != "" && !f.stated[forAnswer]:
			return f.refuse(v.Line, "the item has no options, and %s is not a known name; name the options' columns with --fields choices=A+B+C, or if there are none add %s", key, ignore)
		}
	}
	return nil
}

func mayBeAnswer(v *jsontree.Value, options []string) bool {
	n, whole := wholeNumber(v.Text)
	if options == nil {
		return isTruth(v.Text) || whole && (n == 0 || n == 1)
	}
	return namesOption(v, options) || whole && n >= 0 && n <= len(options)
}
