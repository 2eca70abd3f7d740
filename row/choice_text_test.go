package row_test

import (
	"testing"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

func TestAReplyMayRestateItsQuestion(t *testing.T) {
	prompt := workload.Item{Question: "What is the longest river in life?", Kind: workload.KindText}.Prompt().Text()
	item := row.Item{Kind: workload.KindText, Answer: "nile", Aliases: "life is long"}
	for reply, want := range map[string]string{
		"The longest river is the Nile.": "nile", "Life is long": "life is long",
		"The shortest river is the Nile.": "shortest river is the nile", "The longest river is not the Nile.": "not the nile",
	} {
		if got := item.Read(prompt, reply, nil, row.FinishStop).Value; got != want {
			t.Errorf("%q gives %q, want %q", reply, got, want)
		}
	}
}
