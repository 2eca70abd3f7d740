package openai

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/publish"
	"github.com/benchrow/benchrow/row/runner"
)

// scripted scores a task on a server that replies with the JSON string after SAY= in the question.
func scripted(t *testing.T, spec runner.Spec) *runner.Result {
	f := new(fake)
	f.change = func(q asked, a *answer) {
		var reply string
		if _, script, found := strings.Cut(q.text(), "SAY="); found && json.NewDecoder(strings.NewReader(script)).Decode(&reply) == nil {
			quoted, _ := json.Marshal(reply)
			a.words, a.finish, a.claimed = []string{string(quoted[1 : len(quoted)-1])}, "stop", f.tokenizer.Count(" "+reply)+1
		}
	}
	spec.NoLadder = true
	return run(t, Options{}, f.start(t).spec(spec))
}

func TestTheSampleRepliesGiveTheirLetterOrNone(t *testing.T) {
	r := scripted(t, runner.Spec{Tasks: []string{testenv.Sample(t, "inputs/answer-extraction/task.jsonl")}}).Row
	mayBeUnparsed := []int{22, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34}
	for i, d := range r.Tasks[0].Decisions {
		if d.Letter != "C" && (d.Outcome != row.OutcomeUnparsed || !slices.Contains(mayBeUnparsed, i+1)) {
			t.Errorf("reply %d is %s %q", i+1, d.Outcome, d.Letter)
		}
	}
	if n := len(r.Tasks[0].Decisions); n != 34 {
		t.Errorf("%d decisions", n)
	}
}

func TestTheSampleWhoseKeysAreAllAGetsAWarning(t *testing.T) {
	r := scripted(t, runner.Spec{Tasks: []string{testenv.Sample(t, "inputs/all-keys-a/task.jsonl")}}).Row
	if !has(r.Findings, row.CodeKeyLopsided, "A in 20 of 20") {
		t.Error(r.Findings)
	}
}

func TestNumbersAndTextsAreScoredAndPublished(t *testing.T) {
	path := filepath.Join(t.TempDir(), "open.jsonl")
	testenv.Check(t, os.WriteFile(path, []byte(`{"ask": "SAY=\"3 and 4.\\nAnswer: $1,207.0\"", "answer": 1207, "topic": "sums"}
{"ask": "SAY=\"8\"", "answer": 7}
{"ask": "SAY=\"7 or 8\"", "answer": 7}
{"ask": "SAY=\"The Zambezi.\"", "answer": ["Great River", "zambezi"]}
{"ask": "SAY=\"Limpopo\"", "answer": "Zambezi"}`), 0o600))
	result := scripted(t, runner.Spec{Tasks: []string{path}, Fields: "question=ask"})
	check := func(r *row.Row) {
		task := r.Tasks[0]
		if accuracy, _ := task.Accuracy.Get(); accuracy != 0.4 || task.Unparsed != 1 || !task.Decisions[3].Right() || task.Brier.Reason != row.CodeNotMeasured || !has(r.Findings, row.CodeColumnsIgnored, `"topic"`) {
			t.Errorf("%+v\n%v", task, r.Findings)
		}
	}
	check(result.Row)

	for _, noTexts := range []bool{false, true} {
		site, err := publish.Site(t.Context(), []string{result.Dir}, publish.Options{Out: filepath.Join(t.TempDir(), "site"), NoTexts: noTexts, AllowSimulated: true})
		testenv.Check(t, err)
		copied, _, err := row.Load(t.Context(), filepath.Join(site.Dir, site.Rows[0].Folder), row.VerifyOptions{})
		testenv.Check(t, err)
		check(copied)
		text, err := json.Marshal(copied)
		if err != nil || strings.Contains(string(text), "zambezi") == noTexts || strings.Contains(string(text), "limpopo") == noTexts {
			t.Errorf("with NoTexts %t the copy has %+v, %v", noTexts, copied.Tasks[0].Decisions, err)
		}
	}
}
