package workload

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// Task is a file of decisions, each answered with a letter, a number or a short text.
type Task struct {
	// Name is the name that the file gives, or else its own without the extension.
	Name string
	// Path is the file's path as it was given.
	Path string
	// SHA256 is the digest of the file's bytes.
	SHA256 identity.Digest
	// Items is in the file's order, and never empty.
	Items []Item
	// Layout names the data set whose layout the file has, if it is a known one.
	Layout string
	// Keys lists the file's columns or keys.
	Keys []string
	// Ignored lists those that were not used.
	Ignored []string
	// EncodingGuess is a warning, if the file's code page was guessed.
	EncodingGuess string
}

// Item is one decision.
type Item struct {
	// ID is unique in its task. Where the file gives none, it is the item's
	// position, from 1.
	ID string
	// Question is the text asked, after its passage if it has one.
	Question string
	// Options holds 2 to 26 texts; for a yes/no item, "Yes" and "No". An item with a Kind has none.
	Options []string
	// Answer is the index of the right option, or nil if the item is unlabelled.
	Answer *int
	// Line is where the item starts in its file.
	Line int
	// Kind is set if a number or a text answers the item, and no option.
	Kind Kind
	// Accepted then lists the right answers, as [Kind.Plain] spells them; none if it is unlabelled.
	Accepted []string
}

const maxOptions = 26

func letter(i int) string { return string(rune('A' + i)) }

// Letters returns the options' letters, from "A".
func (it Item) Letters() []string {
	letters := make([]string, len(it.Options))
	for i := range letters {
		letters[i] = letter(i)
	}
	return letters
}

// Prompt returns the question with its lettered options and a request for one
// letter, or with the request of its kind.
func (it Item) Prompt() Prompt {
	if it.Kind != "" {
		return Prompt{Name: it.ID, Messages: fromUser(it.Question + "\n\n" + it.Kind.Request())}
	}
	var text strings.Builder
	text.WriteString(it.Question + "\n\n")
	for i, option := range it.Options {
		fmt.Fprintf(&text, "%s. %s\n", letter(i), option)
	}
	fmt.Fprintf(&text, "\nReply with the letter of the best option (%s) and nothing else.", strings.Join(it.Letters(), ", "))
	return Prompt{Name: it.ID, Messages: fromUser(text.String())}
}

// ItemsDigest returns a digest of the questions, options and answers, in order.
// It is equal for the same task in any format, encoding or layout; names, ids
// and lines are no part of it.
func (t Task) ItemsDigest() identity.Digest {
	var all []byte
	for _, it := range t.Items {
		answer := *cmp.Or(it.Answer, new(-1))
		all = fmt.Appendf(all, "%d %d %d:%s", answer, len(it.Options), len(it.Question), it.Question)
		for _, option := range it.Options {
			all = fmt.Appendf(all, " %d:%s", len(option), option)
		}
		if it.Kind != "" {
			all = fmt.Appendf(all, " %s", it.Kind)
		}
		for _, right := range it.Accepted {
			all = fmt.Appendf(all, " %d:%s", len(right), right)
		}
		all = append(all, '\n')
	}
	return identity.Sum(all)
}

// ReadTask reads a task from JSON, JSON Lines, CSV or TSV, in the encodings and
// layouts that editors, spreadsheets and data sets produce. The content decides
// the format, and the path may be a pipe. Where a file can be read in two ways,
// the error names the line, the value and the cure.
func ReadTask(path string) (*Task, error) { return Reader{}.Task(path) }

// Task reads a task, as [ReadTask] does.
func (rd Reader) Task(path string) (*Task, error) {
	data, err := textfile.ReadBytes(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	task, err := rd.parseTask(path, data)
	return task, in(path, data, err)
}

func (rd Reader) parseTask(path string, data []byte) (*Task, error) {
	text, err := rd.text(data)
	if err != nil {
		return nil, err
	}
	task := &Task{Path: path, SHA256: identity.Sum(data), EncodingGuess: guess(path, data)}
	var records []*jsontree.Value
	if text = textfile.Newlines(text); isJSON(text) {
		task.Name, records, err = jsonRecords(text, rd.most())
	} else {
		if _, placed := rd.Fields.placed(); !placed && isMMLU(text) {
			task.Layout = "MMLU"
			rd.Fields = known("", "", mmluFields, layout{}).fields
		}
		records, rd.Fields, err = taskFormat.table(text, rd.Fields, rd.most())
	}
	switch {
	case err != nil:
		return nil, err
	case len(records) == 0:
		return nil, textfile.Errorf(0, "no items; a task needs at least one question")
	case len(records) > maxEntries:
		return nil, tooMany(records[maxEntries].Line)
	}
	if task.Keys, err = keysOf(records...); err != nil {
		return nil, err
	}
	roles := taskFormat.resolve(task.Keys, rd.Fields)
	if err := roles.check(); err != nil {
		return nil, err
	}
	if task.Items, task.Ignored, err = readItems(records, roles); err != nil {
		return nil, err
	}
	task.Items, task.Layout = limited(task.Items, rd.Limit), cmp.Or(task.Layout, roles.layout.name)
	task.Name = cmp.Or(task.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), "task")
	return task, nil
}

func jsonRecords(text string, most int) (name string, records []*jsontree.Value, err error) {
	lists := []string{"items", "questions", "data", "examples"}
	if records, err = jsontree.ParseFirst(text, most, lists...); err != nil {
		return "", nil, err
	}
	records, holder := unwrap(records, lists...)
	// BIG-bench states once what its items ask.
	if prefix := member(holder, "task_prefix"); !isEmpty(prefix) {
		if len(prefix.Text)*len(records) > maxFileBytes {
			return "", nil, mustBe(prefix, "shorter, since each item repeats it")
		}
		for _, r := range records {
			if r.Kind == jsontree.Object {
				r.Items = append(r.Items, rekeyed(prefix, "passage"))
			}
		}
	}
	name, err = label(member(holder, "name"))
	return name, records, err
}
