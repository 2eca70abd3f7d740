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
//
// A JSON file may be an array of items, or an object with the array under items,
// questions, data or examples, and an optional name. Otherwise the task is named
// after its file. See [Reader] for Parquet, encodings and limits.
//
// # Columns and keys
//
// Case, spaces and punctuation in names do not matter.
//
//	id           id, qid, question_id, item_id; default: the position, from 1
//	passage      passage, context
//	question     question, questions, question_text, prompt, stem, query, q, text, input
//	all options  choices, options
//	one option   A to P, or a number; alone or after option, opt, choice or answer
//	answer       answer, correct, correct_answer, correct_option, correct_choice,
//	             right_answer, answer_key; if none of those is filled in: label, target,
//	             gold, key, expected, solution, answer_index, answer_idx, correct_index
//
// The options may be a list, an object keyed by letter, or pairs of label and text.
// In a table's cell they may be a JSON or Python list, or be separated by line
// breaks, by | or by ;, tried in that order. If every option starts with its own
// letter ("A. Mercury"), the letters are dropped. Lettered options within the
// question are read too.
//
// Notes such as topic or explanation are ignored, and the row names them. Any other
// column that holds sentences, or may hold the key or the options, has the file
// refused, until [Fields] say what it is. A part of those applies to each file that
// has its column.
//
// These layouts are read as published: AGIEval, AIME, ARC, Belebele, BIG-bench and
// its Hard set, BoolQ, CommonsenseQA, COPA, GPQA, GSM8K, HellaSwag, llm-foundry,
// MedMCQA, MedQA, MGSM, MMLU (also without a header), OpenBookQA, PIQA, QASC, RACE,
// SciQ, Social IQa, SQuAD (one question a row), StrategyQA, SVAMP, TriviaQA,
// TruthfulQA and WinoGrande.
//
// # Answers
//
// Each of these parts of [Fields] forces one reading:
//
//	answer_letter  a letter, or the option's own label: B, b, (B), B. Venus
//	answer_text    an option's text: Venus, venus; yes, N, TRUE
//	answer_from_0  an option's number, counting from 0
//	answer_from_1  an option's number, counting from 1
//	answer_yes_no  1 for yes, 0 for no
//	answer_number  a value, with no options
//
// Under a plain name such as answer, the readings that fit every answer in the file
// count, so one 0 shows that the numbers start at 0. If those readings disagree, the
// file is refused. Letters and texts can be mixed, as long as each answer has only
// one meaning. An item with an empty answer is unlabelled.
//
// # Scoring
//
//   - An item with options, or with yes or no as its answer, asks for a letter. A
//     reply must open with it: "C", "c", "The best option is C.", "\boxed{C}". Only
//     such items have calibration.
//   - An item with a number, or with a solution that ends in "#### 72", asks for
//     working, then "Answer:" and the number, in 512 tokens. A reply must have that
//     value, alone, after its last "Answer:" or on its last line.
//   - An item with a text of up to ten words, or a list of accepted ones, asks for
//     the answer alone, in 64 tokens. A reply must be that text, but for case, commas,
//     outer punctuation, an opening article and a restated question ("The capital is ...").
//
// A reply that offers two answers, takes its letter back or opens with a word ("A bee
// makes it") is unparsed, and counts as wrong.
//
// # Tables
//
// Cells may be separated by commas, semicolons, tabs or |. Title lines above the
// header, blank rows, # comments and a repeated header are skipped. A row with too
// many cells, or one that stops short of the answer's column, is refused, because
// its answer may have slid to another column.
//
// In every format, outer spaces are trimmed, no-break spaces become plain ones, and
// accents are composed (NFC). The same task in two formats is then asked with the
// same bytes.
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
