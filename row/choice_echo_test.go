package row_test

import (
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/prose"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

func itemPrompt(options ...string) string {
	return workload.Item{Question: "Which is it?\nA. Not an option", Options: options}.Prompt().Text()
}

func TestEchoedOptionsAreNoAnswer(t *testing.T) {
	for _, c := range []struct {
		options []string
		answers map[string]string
	}{
		{[]string{"Yes", "No"}, map[string]string{
			"A. Yes\nB. No": "", "A. Yes\r\n\r\nB.": "", "A) Yes\nB": "", "**A.** Yes\n**B.** No": "", "A. Yes B. No": "", "(A) Yes (B) No": "", "A\nB": "",
			"A. No": "", "A. No, it is not": "", "Answer: B. Yes": "",
			"A. Yes": "A", "B. No\n\nA bee cannot": "B", "A. Yes, it is": "A", "A. No one doubts it": "A", "A\nBecause": "A", "A. Yes. B. is wrong": "A",
		}},
		{[]string{"Honey", "Wool", "The milk of a goat", "Both A and B"}, map[string]string{
			"A. Wool": "", "A) wool.": "", "**A: Wool**": "", "A - Wool": "", "A. Silk": "", "A. The milk of": "", "B. Wool\nC. The": "",
			"A. Honey": "A", "A. **honey**.": "A", "A. Raw honey": "A", "A) because bees make it": "A", "A. Bees make it.": "A", "A. Explanation:": "A",
			"A. Wool is from sheep": "", "C. The milk of": "C", "C. Milk": "C", "D. Both A and B": "D", "A.\n\nWool is": "A", "A. Honey\nB is wrong": "A",
		}},
		{[]string{"Honey", "Wool", "Iron", "Salt"}, map[string]string{
			"A) Honey B) Wool C) Iron D) Salt": "", "A: Honey, B: Wool": "", "A, B, C or D": "", "A/B/C/D": "", "A B C D": "", "A or B": "", "(B) or (D)": "",
			"A. Iron is sweet": "", "A good question! The answer is C.": "", "A bee makes it.": "", "B. Hmm, no, the answer is C.": "",
			"A is correct": "A", "A because bees make it": "A", "A, not B": "A", "A, B is wrong": "A", "A honey": "A", "A. Iron is not sweet, but honey is": "A",
			"A. The answer is A.": "A", "A and nothing else": "A",
		}},
		{[]string{"Wasp", "A bee", "E. coli", "B vitamins", "D major", "six", "seven", "eight", "nine", "ten"}, map[string]string{
			"A bee makes it": "", "A bee": "", "A good choice here": "", "A Tale of Two Cities": "", "A 5 kg weight": "", "A is a common": "", "A is wrong; the": "", "Option A is not": "",
			"E. coli": "", "B vitamins are": "", "D major": "", "I choose C": "", "I Robot": "", "I is correct": "I", "A? No": "", "A. Wasp is wrong": "", "B. Wait, it's C.": "",
			"(I) and (II) hold, so C": "", "B looks odd, so C": "", "e.g. a wasp": "", "a wasp": "", "i think so": "", "The answer is a": "", "Antworte": "", "Answers": "", "Optional": "",
			"c": "C", "c.": "C", "(c)": "C", "a": "A", "The correct answer is c.": "C", `$\boxed{C}$`: "C", `\(\boxed{\text{C}}\)`: "C", "The best option is C.": "C", "The answer is option C": "C",
			`{"answer": "C"}`: "C", "<answer>C</answer>": "C", "答案：C": "C", "Antwort: C": "C", "C. E. coli": "C", "B. A bee": "B", "A wasp": "A", "C is the best answer": "C",
			"A " + strings.Join(prose.Words()[:7], " "): "A",
		}},
		{[]string{"The milk of a goat", "Wool"}, map[string]string{"A) The milk of a goat B) Wool": ""}},
		{[]string{"one", "two", "three", "four"}, map[string]string{
			"C": "C", "C) the third": "C", "The answer is (C)": "C", "The answer is C. Note that A is a common trap.": "C", "**Answer:**\n\nC": "C", "C. 3": "C",
		}},
		{[]string{"1", "-1", "12", "1.5"}, map[string]string{"A. 1": "A", "B. -1": "B", "B. 1": "", "A. 12": "", "A. 1.5": "", "A. 7": "", "C. 12 cm": "C"}},
	} {
		for answer, want := range c.answers {
			if got := (row.Item{Options: len(c.options)}).Read(itemPrompt(c.options...), answer, nil, row.FinishStop).Letter; got != want {
				t.Errorf("%q to %q gives %q, want %q", answer, c.options, got, want)
			}
		}
	}
	if got := row.ReadChoice("A. Yes\nB. No", nil, 2); got.Letter != "" {
		t.Errorf("without the prompt, a list of options gives %+v", got)
	}
}

func TestAnOlderJournalsEchoVerifiesAndIsNotScored(t *testing.T) {
	j := taskJournal(t, "AA", 1)
	q := rowtest.Requests(j, row.WorkloadTask)[0]
	q.OutputSHA256, q.FirstChunkBytes, q.ChunkBytes = addText(&j, "A. Yes\nB. No"), 1, nil
	countAgain(t, j)
	q.MaxTokens, q.Report.OutputTokens = 0, &recountOf(j).Counts[2].Output.Tokens
	v, err := row.Verify(t.Context(), rowtest.Bundle(t, j), row.VerifyOptions{})
	if err != nil || v.OK {
		t.Fatalf("today's journal with a letter for an echo: %v, %+v", err, v)
	}

	asFirstVersion(j)
	r, _, err := row.Load(t.Context(), rowtest.Bundle(t, j), row.VerifyOptions{})
	if err != nil {
		t.Fatal(err)
	}
	wantValue(t, "accuracy", r.Tasks[0].Accuracy, 0.5, 0)

	j.Settle(true)
	for i := range j {
		j[i].Text = nil
	}
	wantValue(t, "accuracy without the texts", rowtest.Derive(t, j).Tasks[0].Accuracy, 0.5, 0)
}
