package show

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/benchrow/benchrow/row"
)

// Answer is one reply of the model.
type Answer struct {
	// Of names the run, or the task and its item.
	Of string `json:"of"`
	// Decision is present for an item of a task: its key, and what was read from the reply.
	Decision *row.Decision `json:"decision,omitempty"`
	// Reasoning is what came before the answer, where the engine set it apart.
	Reasoning string `json:"reasoning,omitempty"`
	// Text is the answer.
	Text string `json:"text"`
	// Absent is true if the bundle does not hold the reply, as in an imported row or one published without texts.
	Absent bool `json:"absent,omitempty"`
	// Finish says why the reply ended.
	Finish row.Finish `json:"finish,omitempty"`
	// Error says why it is not whole.
	Error string `json:"error,omitempty"`
}

// Answers lists the replies in the journal's order, without the warm-up and those that only filled an energy window.
func Answers(r *row.Row, journal row.Journal) []Answer {
	texts := journal.Texts()
	var answers []Answer
	for _, e := range journal {
		q := e.Request
		if q == nil || q.Fill || q.Workload == row.WorkloadWarmUp {
			continue
		}
		text, held := texts[q.OutputSHA256]
		cut := min(max(q.ThinkingBytes, 0), len(text))
		a := Answer{
			Of: q.Subject(), Reasoning: text[:cut], Text: text[cut:], Finish: q.Report.Finish, Error: q.Error,
			Absent: !held && (len(q.ChunkGapsUS) > 0 || r.Imported != nil),
		}
		if q.Workload.Traits().Scored && q.Task >= 0 && q.Task < len(r.Tasks) {
			t := &r.Tasks[q.Task]
			a.Of = fmt.Sprintf("task %s, item %d", t.Name, q.Repeat+1)
			if q.Repeat >= 0 && q.Repeat < len(t.Decisions) {
				if a.Decision = &t.Decisions[q.Repeat]; a.Decision.ID != "" {
					a.Of += fmt.Sprintf(" (%s)", a.Decision.ID)
				}
			}
		}
		answers = append(answers, a)
	}
	return answers
}

// Outcome says how a task's item fared, such as "wrong: B, key A". It is empty for any other reply.
func (a Answer) Outcome() string {
	d := a.Decision
	if d == nil {
		return ""
	}
	key, given := "key "+strings.Join(d.Accepted(), " or "), cmp.Or(d.Letter, d.Value)
	if d.Answer == "" {
		key = "no key"
	}
	switch {
	case d.Outcome != row.OutcomeAnswered:
		return fmt.Sprintf("%s, %s", d.Outcome, key)
	case d.Answer == "":
		return fmt.Sprintf("answered: %s, %s", given, key)
	case d.Right():
		return fmt.Sprintf("right: %s, %s", given, key)
	case d.Failed != "":
		return fmt.Sprintf("wrong (%s): %s, %s", d.Failed, given, key)
	}
	return fmt.Sprintf("wrong: %s, %s", given, key)
}
