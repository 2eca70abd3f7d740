package runner_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row/runner"
)

func TestSampleTasksGiveTheirKeys(t *testing.T) {
	for name, want := range map[string]struct{ keys, asks, refusal string }{
		"all-keys-a/task.jsonl":                {keys: strings.Repeat("A", 20)},
		"answer-extraction/task.jsonl":         {keys: strings.Repeat("C", 34)},
		"digit-labels/task.jsonl":              {keys: "BADB"},
		"headerless-csv/task.csv":              {keys: "BAD", asks: "temperature?\n\nA. iron\n"},
		"invented-yes-no/open-questions.csv":   {keys: "?", asks: ". Fish make the salt\n"},
		"nested-question/task.jsonl":           {keys: "BAD", asks: "temperature?\n\nA. iron\n"},
		"not-text/pointer.jsonl":               {refusal: "Git LFS pointer, not the data; run `git lfs pull`"},
		"not-text/table.parquet":               {refusal: "damaged Parquet file"},
		"null-answer-beside-label/task.jsonl":  {keys: "BAD", asks: "\nA. iron\n"},
		"one-bad-item/task.json":               {refusal: "item 99 "},
		"options-in-question/task.json":        {keys: "BAD", asks: "temperature?\n\nA. iron\n"},
		"other-column-names/ctx-endings.jsonl": {keys: "BA", asks: "A man kneads dough. He"},
		"other-column-names/sentence.jsonl":    {keys: "AB", asks: "so _ casts"},
		"premise-dropped/task.jsonl":           {keys: "AB", asks: "The path was wet at dawn."},
		"scored-options/target-scores.json":    {keys: "BAD"},
		"yes-no-index/task.jsonl":              {keys: "BA"},
	} {
		own, err := runner.Spec{Tasks: []string{testenv.Sample(t, "inputs/"+name)}}.ReadOwnFiles()
		if err != nil || want.refusal != "" {
			if err == nil || want.refusal == "" || !strings.Contains(err.Error(), want.refusal) {
				t.Errorf("%s: %v", name, err)
			}
			continue
		}
		items, keys := own.Tasks[0].Items, ""
		for _, it := range items {
			keys += it.Letters()[*it.Answer]
		}
		if strings.HasPrefix(items[0].Options[*items[0].Answer], "Rivers") {
			keys = "?" // its options are shuffled
		}
		if prompt := items[0].Prompt().Text(); keys != want.keys || !strings.Contains(prompt, want.asks) {
			t.Errorf("%s has the keys %s, and asks %q", name, keys, prompt)
		}
	}
}

func TestSamplePromptSetsGiveTheirFirstTurn(t *testing.T) {
	for name, want := range map[string]string{
		"column.csv": "Describe a harbour at dusk.", "conversations.json": "Describe a harbour.",
		"question.jsonl": "A bowl holds 3 pears and 4 are added. How many now?", "turns.jsonl": "Describe a harbour at dusk.",
	} {
		own, err := runner.Spec{Prompts: testenv.Sample(t, "inputs/prompt-sets/"+name)}.ReadOwnFiles()
		if err != nil || len(own.Prompts.Prompts) != 1 || own.Prompts.Prompts[0].Text() != want {
			t.Errorf("%s: %+v, %v", name, own.Prompts, err)
		}
	}
	// What these show is a matter of the rules, and needs an engine.
	for _, name := range []string{"draft-memory/prompts", "equal-tokens/prompts", "looping-output/healthy", "looping-output/looping", "misspelt-vocabulary/prompts"} {
		if _, err := (runner.Spec{Prompts: testenv.Sample(t, "inputs/"+name+".jsonl")}).ReadOwnFiles(); err != nil {
			t.Error(err)
		}
	}
}

func TestAParquetFileIsReadByItsFields(t *testing.T) {
	path := filepath.Join(testenv.Root(), "row", "workload", "parquet", "testdata", "zstd.parquet")
	spec := runner.Spec{Tasks: []string{path}, Fields: "answer=id,ignore=*"}
	if _, err := spec.ReadOwnFiles(); err == nil || !strings.Contains(err.Error(), `zstd.parquet: item 2: an item with no "question"`) {
		t.Errorf("as a task: %v", err)
	}
	spec = runner.Spec{Prompts: path, Limit: 1}
	if own, err := spec.ReadOwnFiles(); err == nil || !strings.Contains(err.Error(), "would not be sent") {
		t.Errorf("with options that no prompt holds: %+v, %v", own.Prompts, err)
	}
	spec.Fields = "ignore=choices+question"
	if own, err := spec.ReadOwnFiles(); err != nil || own.Prompts.Prompts[0].Text() != "Hi" || own.Prompts.EncodingGuess != "" {
		t.Errorf("as prompts: %+v, %v", own.Prompts, err)
	}
}
