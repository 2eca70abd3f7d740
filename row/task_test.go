package row_test

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

func taskJournal(t *testing.T, answers string, confidence float64) row.Journal {
	return rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1, Answers: answers, Confidence: confidence})
}

func TestOneRightAndFourWrong(t *testing.T) {
	task := rowtest.Derive(t, taskJournal(t, "ABCDB", 1)).Tasks[0]
	wantValue(t, "accuracy", task.Accuracy, 0.2, 0)
	wantValue(t, "Brier", task.Brier, 1.6, 0)
	wantValue(t, "calibration error", task.CalibrationError, 0.8, 0)
	if bin := task.Reliability[9]; len(task.Reliability) != 10 || bin.N != 5 || bin.Correct != 1 {
		t.Errorf("bins %+v", task.Reliability)
	}
	if task.FlooredRows != 5 || task.FlooredLetters != 15 || *task.Correct != 1 || task.Reached != 5 || task.OutputTokens != 40 {
		t.Errorf("task %+v", task)
	}
	if in := task.AccuracyInterval; math.Abs(in.Low-0.0362) > 1e-4 || math.Abs(in.High-0.6245) > 1e-4 {
		t.Errorf("interval %+v", in)
	}
}

func TestUnparsedIsWrongAndUncalibrated(t *testing.T) {
	r := rowtest.Derive(t, taskJournal(t, "AA??", 0.7))
	task := r.Tasks[0]
	wantValue(t, "accuracy", task.Accuracy, 0.5, 0)
	wantValue(t, "Brier", task.Brier, 0.09+3*0.01, 0)
	if task.Unparsed != 2 || task.Calibrated != 2 || task.FlooredRows != 0 || r.Verdict != row.VerdictValid {
		t.Errorf("verdict %s, task %+v", r.Verdict, task)
	}
	j := taskJournal(t, "?????", 1)
	for _, q := range rowtest.Requests(j, row.WorkloadTask) {
		q.Report.Finish = row.FinishStop
	}
	task = rowtest.Derive(t, j).Tasks[0]
	wantValue(t, "accuracy", task.Accuracy, 0, 0)
	wantBar(t, "Brier", task.Brier, row.Withheld, row.CodeAnswersUnparsed)
}

func TestTaskWithoutLogprobs(t *testing.T) {
	j := taskJournal(t, "AB", 1)
	for _, q := range rowtest.Requests(j, row.WorkloadTask) {
		q.Choice.Letters = nil
	}
	task := rowtest.Derive(t, j).Tasks[0]
	wantValue(t, "accuracy", task.Accuracy, 0.5, 0)
	wantBar(t, "Brier", task.Brier, row.Unavailable, row.CodeNoLogprobs)
}

func TestRefusalsAndErrors(t *testing.T) {
	j := taskJournal(t, "AA?A", 1)
	items := rowtest.Requests(j, row.WorkloadTask)
	items[1].HTTPStatus, items[1].Error = 400, "too long"
	items[2].ThinkingBytes, items[2].FirstAnswerChunk = 10, nil
	task := rowtest.Derive(t, j).Tasks[0]
	wantValue(t, "accuracy", task.Accuracy, 0.5, 0)
	if diff := cmp.Diff([]row.Refusals{{Reason: "http-400", Count: 1}, {Reason: "think-budget", Count: 1}}, task.RefusedByReason); diff != "" {
		t.Error(diff)
	}

	items[3].Error = "the stream broke off"
	r := rowtest.Derive(t, j)
	wantBar(t, "accuracy with an error", r.Tasks[0].Accuracy, row.Void, row.CodeStreamIncomplete)
	if r.Tasks[0].Errors != 1 || r.Tasks[0].Correct != nil || r.Verdict != row.VerdictIncomplete {
		t.Errorf("verdict %s, task %+v", r.Verdict, r.Tasks[0])
	}
}

func TestLeastAccuracy(t *testing.T) {
	for least, want := range map[float64]row.Verdict{0.5: row.VerdictValid, 0.51: row.VerdictIncomplete} {
		j := taskJournal(t, "AB", 1)
		j[1].Plan.Tasks[0].LeastAccuracy = least
		if r := rowtest.Derive(t, j); r.Verdict != want {
			t.Errorf("least %g: verdict %s, want %s", least, r.Verdict, want)
		}
	}
}

func TestReadChoice(t *testing.T) {
	for answer, want := range map[string]string{
		"B": "B", " B.": "B", "\n\n**C**": "C", "(A) because": "A", "Answer: D": "D", "The correct answer is **B**": "B", "answer:\nA": "A",
		"": "", "E": "", "b": "B", "Because": "", "I think A": "", "A-level": "", "B12": "", "Answer": "", "D'oh": "",
	} {
		if got := row.ReadChoice(answer, nil, 4).Letter; got != want {
			t.Errorf("%q gives %q, want %q", answer, got, want)
		}
	}

	token := func(text string, top ...row.Logprob) row.SampledToken {
		return row.SampledToken{Logprob: row.Logprob{Token: text, Logprob: -1}, Top: top}
	}
	got := row.ReadChoice("Answer: B", []row.SampledToken{
		token("Answer", row.Logprob{Token: "A", Logprob: -2}),
		token(":"),
		token(" B", row.Logprob{Token: " B", Logprob: -1}, row.Logprob{Token: "B", Logprob: -2}, row.Logprob{Token: " But", Logprob: -3}, row.Logprob{Token: " Z", Logprob: -4}),
	}, 4)
	if diff := cmp.Diff(row.Choice{Letter: "B", Letters: []row.Logprob{{Token: " B", Logprob: -1}, {Token: "B", Logprob: -2}}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestLetterSpellingsAddUp(t *testing.T) {
	j := taskJournal(t, "A", 1)
	rowtest.Requests(j, row.WorkloadTask)[0].Choice.Letters = []row.Logprob{
		{Token: "A", Logprob: math.Log(0.3)}, {Token: " A", Logprob: math.Log(0.3)}, {Token: "B", Logprob: math.Log(0.2)},
	}
	if p := rowtest.Derive(t, j).Tasks[0].Decisions[0].Probabilities; math.Abs(p[0]-0.75) > 1e-6 || math.Abs(p[1]-0.25) > 1e-6 {
		t.Errorf("probabilities %v", p)
	}
}
