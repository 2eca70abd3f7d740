package workload

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/benchrow/benchrow/identity"
)

const cleanCSV = `question,A,B,C,answer
"Tea, or what?",Café,Ben's,Milk,B
"A 5"" disk?",1,2,,A
Is ice cold?,,,,yes
Unknown?,x,y,z,
`

func cleanItems() []Item {
	return []Item{
		{ID: "1", Question: "Tea, or what?", Options: []string{"Café", "Ben's", "Milk"}, Answer: new(1), Line: 2},
		{ID: "2", Question: `A 5" disk?`, Options: []string{"1", "2"}, Answer: new(0), Line: 3},
		{ID: "3", Question: "Is ice cold?", Options: []string{"Yes", "No"}, Answer: new(0), Line: 4},
		{ID: "4", Question: "Unknown?", Options: []string{"x", "y", "z"}, Answer: nil, Line: 5},
	}
}

func utf16LE(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		out = binary.LittleEndian.AppendUint16(out, unit)
	}
	return string(out)
}

func taskSpellings() map[string]string {
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanCSV) }
	tabs := "Question\tOption 1\tOption 2\tOption 3\tCorrect answer\nTea, or what?\tCafé\tBen's\tMilk\t(b)\nA 5\" disk?\t1\t2\t\ta.\nIs ice cold?\t\t\t\tTRUE\nUnknown?\tx\ty\tz\t\n"
	return map[string]string{
		"clean":                 cleanCSV,
		"BOM and CRLF":          "\ufeff" + edit("\n", "\r\n"),
		"Windows-1252":          edit("é", "\xe9"),
		"decomposed, no-break":  edit("é", "e\u0301", "ice ", "ice\u00a0"),
		"title and blank rows":  "[draft] \"Quiz\nQuestion\n,,,,\n" + edit("\n", "\n\n,,,,\n"),
		"fence and comment":     "```csv\n" + cleanCSV + "# checked, twice\n```",
		"header twice":          edit("Is ice", "question,A,B,C,answer\nIs ice"),
		"answers as text":       edit(",B\n", ",ben’s\n", ",A\n", ",1.0\n"),
		"letter and text":       edit(",B\n", ",B. Ben's\n"),
		"counted from 0":        edit(",B\n", ",1\n", ",A\n", ",0\n"),
		"counted from 1, named": edit("answer", "answer_from_1", ",B\n", ",2\n", ",A\n", ",1\n"),
		"tabs":                  tabs,
		"Excel's Unicode text":  utf16LE(strings.ReplaceAll(tabs, "\n", "\r\n")),
		"semicolons":            "sep=;\n" + strings.ReplaceAll(tabs, "\t", " ; "),
		"one cell": `,question,choices,answer,topic
0,"Tea, or what?","['Caf\xe9' ""Ben's""
 'Milk']",B,t
1,"A 5"" disk?",1|2,A,t
2,Is ice cold?,,Y,t
3,Unknown?,"[""x"", ""y"", ""z""]",,t`,
		"JSON Lines": `{"question": "Tea, or what?", "choices": ["A) Café", "B) Ben's", "C) Milk"], "answer": "b", "answer_index": 1}
{"question": "A 5\" disk?", "options": {"B": 2, "A": 1}, "label": "A"}
{"question": "Is ice cold?", "answer": true}
{"question": "Unknown?", "choices": {"text": ["x", "y", "z"], "label": ["A", "B", "C"]}, "answerKey": null}`,
		"JSON": `{"description": "d", "items": [
{"Question": "Tea, or what?", "A": "Café", "B": "Ben's", "C": "Milk", "Answer": ["B"]},
{"Question": "A 5\" disk?", "choices": [{"label": "1", "text": "1"}, {"label": "2", "text": "2"}], "answer": "A"},
{"Question": "Is ice cold?", "choices": ["Yes", "No"], "answer": true},
{"Question": "Unknown?", "choices": ["x", "y", "z"]},
]}`,
	}
}

func TestEverySpellingIsTheSameTask(t *testing.T) {
	want := Task{Items: cleanItems()}
	for name, text := range taskSpellings() {
		got, err := ReadTask(write(t, "quiz.txt", text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		if diff := cmp.Diff(want.Items, got.Items, cmpopts.IgnoreFields(Item{}, "Line")); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
		if got.ItemsDigest() != want.ItemsDigest() || got.SHA256 != identity.Sum([]byte(text)) || got.Name != "quiz" {
			t.Errorf("%s: wrong digest or name in %+v", name, got)
		}
	}
}

func TestItemsDigestSeesEveryChange(t *testing.T) {
	for name, change := range map[string]func([]Item){
		"question": func(items []Item) { items[0].Question += "!" },
		"option":   func(items []Item) { items[1].Options = []string{"12", ""} },
		"answer":   func(items []Item) { items[1].Answer = nil },
		"order":    slices.Reverse[[]Item],
	} {
		changed := Task{Items: cleanItems()}
		if change(changed.Items); changed.ItemsDigest() == (Task{Items: cleanItems()}).ItemsDigest() {
			t.Errorf("a changed %s has the same digest", name)
		}
	}
}

func TestNamePassageLinesAndIgnoredColumns(t *testing.T) {
	got, err := Reader{}.parseTask("t.csv", []byte("id,passage,question,answer,topic\nx,\"Ice\nis cold.\",Is it?,yes,t\ny,,\"Hamlet\" is a play?,yes,t"))
	if err != nil {
		t.Fatal(err)
	}
	want := []Item{{ID: "x", Question: "Ice\nis cold.\n\nIs it?", Options: yesNo(), Answer: new(0), Line: 2}, {ID: "y", Question: `"Hamlet" is a play?`, Options: yesNo(), Answer: new(0), Line: 4}}
	if diff := cmp.Diff(want, got.Items); diff != "" || !slices.Equal(got.Ignored, []string{"topic"}) {
		t.Errorf("ignored %q\n%s", got.Ignored, diff)
	}
	if got, err = (Reader{}).parseTask("t.json", []byte(`{"name": "own", "items": [{"question": "Is it late?"}]}`)); err != nil || got.Name != "own" || got.Items[0].Answer != nil {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestAmbiguousOrBrokenTasksNameLineValueAndCure(t *testing.T) {
	const head = "question,A,B,C,answer\n"
	for text, want := range map[string]string{
		head + "q,x,y,z,1\nr,x,y,z,2":                `line 2: the answer "1" could mean B (counting from 0) or A (counting from 1); say which with --fields answer_from_0=answer or --fields answer_from_1=answer`,
		head + "q,x,y,z,0\nr,x,y,z,3":                `line 2: the answer "0" is a number, but the file's answers do not all count`,
		head + "q,x,y,z,A\nr,x,y,z,3":                `line 3: the answer "3" is a number`,
		head + "q,O,A,B,A":                           `could mean A (as a letter) or B (as an option's text)`,
		head + "q,3,4,5,3":                           `could mean A (as an option's text) or C (counting from 1)`,
		head + "q,Yes,No,,0":                         `could mean B (taking 1 for true and 0 for false) or A (counting from 0)`,
		head + "q,x,x,z,x":                           `write it as a letter`,
		head + "q,x,y,z,D":                           `line 2: the answer "D" is none of the 3 options`,
		head + "q,x,y,z,A. y":                        `none of the 3 options`,
		head + "q,,,,1":                              `write yes or no`,
		head + "q,x,,z,A":                            `option B is empty`,
		head + "q,x,,,A":                             `only one option`,
		head + "q,x,y,A":                             `line 2: 4 cells under a header of 5`,
		head + "q, too,x,y,z,A":                      `line 2: 6 cells under a header of 5`,
		head + "\"q,x,y,z,A\n\"r\",x,y":              `line 2: the quote that opens`,
		head + "q,x,y,z,A\nTotal,,,,":                `line 3: "Total" has no options and no answer`,
		head + ",x,y,z,A":                            `line 2: an item with no "question"`,
		head:                                         `no items`,
		"":                                           `no items`,
		"What?,x,y,z,A":                              `no header with a "question" column`,
		"question,A,B,anwser\nq,x,y,A":               `did you mean "answer"?`,
		"question,A,B,Lösung\nq,x,y,A":               `but "Lösung" is "A"; add --fields answer=Lösung`,
		"question,A,A,answer\nq,x,y,A":               `once each`,
		"id,question\n1,q\n1,r":                      `line 3: the id "1" is also that of the item on line 2`,
		`{"question": "q", "text": "t"}`:             `names for the same thing`,
		`{"question": "q", "endings": ["x", "y"]}`:   `add --fields choices=endings`,
		`{"question": "q", "answer": ["yes", "no"]}`: `must be one option`,
		`["q"]`: `where an item should be`,
		"question,choices\nq," + strings.Repeat("x|", 27):  `limit of 26 options`,
		head + strings.Repeat("x,", maxColumns+1):          `limit of 256 columns`,
		"question\n" + strings.Repeat("q\n", maxEntries+1): `limit of 100000 entries`,
	} {
		if _, err := ReadTask(write(t, "t.csv", text)); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "t.csv: ") {
			t.Errorf("%.80q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func FuzzTask(f *testing.F) {
	for _, seed := range taskSpellings() {
		f.Add([]byte(seed))
	}
	for _, c := range layoutCases() {
		f.Add([]byte(c.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		task, err := Reader{}.parseTask("t", data)
		if checkFitForAUser(t, err); err != nil {
			return
		}
		for _, it := range task.Items {
			n := len(it.Options)
			if it.Kind != "" && it.Question != "" && n == 0 && it.Answer == nil && !slices.Contains(it.Accepted, "") {
				continue
			}
			if it.Question == "" || n < 2 || n > maxOptions || it.Answer != nil && (*it.Answer < 0 || *it.Answer >= n) {
				t.Fatalf("cannot be scored: %+v", it)
			}
		}
	})
}
