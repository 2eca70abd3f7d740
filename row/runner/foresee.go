package runner

import (
	"fmt"
	"strings"

	"github.com/benchrow/benchrow/row"
)

// bytesPerOutputToken is about what the journal takes for a token's text, time, size and id.
const bytesPerOutputToken = 20

// events stands in for what jobs add to the journal: the least, or with whole replies.
func events(jobs []Job, whole bool) []row.Event {
	var events []row.Event
	for _, j := range jobs {
		var output string
		if whole {
			output = strings.Repeat(" ", j.MaxTokens*bytesPerOutputToken)
		}
		events = append(events, row.Event{Text: &row.Text{Body: j.Prompt.Text()}}, row.Event{Text: &row.Text{Body: output}},
			row.Event{Request: &row.Request{Ask: j.ask(), Task: j.task}})
	}
	return events
}

// foresee refuses work that a bundle cannot hold however short the replies
// are, and warns of work that fits only if the model ends them early.
//
// Long replies, meter readings and the prompts that fill energy windows cannot be foreseen. They stop the
// row with bundle-full, while there is still room to seal it.
func (w *work) foresee() error {
	jobs, bytes := jobsOf(w.workloads), 0
	if err := new(row.Writer).CheckRoom(append(events(jobs, false), row.Event{Plan: &row.Plan{Tasks: w.tasks}})...); err != nil {
		return fmt.Errorf("%d requests are too much for one row (%w); lower repeats, depths or limit, or use a sweep", len(jobs), err)
	}
	for _, j := range jobs {
		bytes += len(j.Prompt.Text()) + j.MaxTokens*bytesPerOutputToken
	}
	if bytes > maxPromptBytes {
		w.findings = append(w.findings, row.NewFinding(row.CodeBundleFull, row.Warning, "/state", fmt.Sprintf(
			"if every reply runs to its limit, the journal needs about %d MiB; a row that fills its bundle is stopped, and has no figures", bytes/mib)))
	}
	return nil
}
