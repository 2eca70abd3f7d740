package ollama

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

func TestTheRepeatLimitIsToldFromOtherEnds(t *testing.T) {
	say := func(field, text string, times int) string {
		return strings.Repeat(fmt.Sprintf(`{"message":{%q:%q}}`+"\n", field, text), times)
	}
	opening := say("content", "1", 1)
	for name, c := range map[string]struct {
		stream, log string
		want        bool
	}{
		"31 equal tokens":        {opening + say("content", "0", 31), "", true},
		"equal but for space":    {opening + say("content", " no", 1) + say("content", "no", 30), "", true},
		"in reasoning":           {opening + say("thinking", ".", 31), "", true},
		"space from the start":   {say("content", "\n", 30), "", true},
		"kept back, but logged":  {opening, `level=DEBUG msg="prediction aborted, token repeat limit reached"`, true},
		"said in an error":       {say("content", "0", 100) + `{"error":"prediction aborted, token repeat limit reached"}`, "", true},
		"cut earlier":            {opening + say("content", "0", 20), "", false},
		"cut after the repeats":  {say("content", "0", 31) + opening, "", false},
		"cut under a high limit": {say("content", "0", 60), "", false},
		"another error":          {say("content", "0", 31) + `{"error":"runner died"}`, "", false},
		"whole":                  {say("content", "0", 31) + `{"done":true}`, "", false},
	} {
		_, _, err := readStream(strings.NewReader(c.stream), func(runner.Chunk) {})
		report, err := explainRepeats(row.Report{}, err, []byte(c.log))
		if report.RepeatLimit != c.want || errors.Is(err, errRepeats) != c.want {
			t.Errorf("%s: repeat limit %t, error %v", name, report.RepeatLimit, err)
		}
	}
}
