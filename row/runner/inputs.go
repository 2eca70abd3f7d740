package runner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/row/workload/parquet"
)

// OwnFiles are a spec's prompt file and tasks, as its fields and limit have them read.
type OwnFiles struct {
	// Prompts is nil if the spec has no prompt file.
	Prompts *workload.PromptFile
	// Tasks is in the spec's order.
	Tasks []*workload.Task
}

// ReadOwnFiles reads the spec's prompt file and tasks. [Run] does so itself.
func (s Spec) ReadOwnFiles() (own OwnFiles, err error) {
	reader := workload.Reader{Limit: s.Limit, Parquet: parquet.Rows}
	if reader.Fields, err = workload.ParseFields(s.Fields); err != nil {
		return own, err
	}
	var keys []string
	if s.Prompts != "" {
		prompts := reader
		if len(s.Tasks)+len(s.Checks) > 0 {
			prompts.Limit = 0
		}
		if own.Prompts, err = prompts.Prompts(s.Prompts); err != nil {
			return own, err
		}
		if n := len(own.Prompts.Prompts); n > maxRuns {
			return own, fmt.Errorf("%s has %d prompts, and a row holds at most %d; split the file, or use --limit in a row without tasks or checks", s.Prompts, n, maxRuns)
		}
		keys = own.Prompts.Keys
	}
	for _, path := range s.Tasks {
		task, err := reader.Task(path)
		if err != nil {
			return own, err
		}
		own.Tasks, keys = append(own.Tasks, task), slices.Concat(keys, task.Keys)
	}
	return own, reader.Fields.Check(keys)
}

// unusedByPrompts names the ladder's settings that a spec gives beside a prompt file. It must not have its defaults yet.
func (s Spec) unusedByPrompts() []row.Finding {
	var unused []string
	if len(s.Depths) > 0 {
		unused = append(unused, "--depths")
	}
	if s.Repeats > 1 {
		unused = append(unused, "--repeats")
	}
	if s.Prompts == "" || unused == nil {
		return nil
	}
	return []row.Finding{row.NewFinding(row.CodeSettingUnused, row.Info, "/prompts",
		fmt.Sprintf("each prompt of a file runs once, as long as it is: %s did not apply to them", strings.Join(unused, " and ")))}
}
