package ollama

import (
	"bytes"
	"errors"
	"strings"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// repeatLimit is how many equal tokens Ollama sends before it ends a stream
// without a word. Versions that allow more say repeatMessage in an error, and
// the others in their debug log.
const (
	repeatLimit   = 31
	repeatMessage = "token repeat limit reached"
)

var (
	errNoDone  = errors.New("the stream ended without done")
	errRepeats = errors.New("the model kept repeating one token, and Ollama gives up after 31 equal tokens (100 in later versions); llama-server has no such limit")
)

// repeats counts the equal chunks at the end of a stream. As for Ollama, the space around them makes no difference.
type repeats struct {
	text string
	n    int
}

func (r *repeats) add(text string) {
	if text = strings.TrimSpace(text); text != r.text {
		*r = repeats{text: text}
	}
	r.n++
}

// atLimit allows for one fewer, which is what a reply of nothing but space gets.
func (r *repeats) atLimit() bool { return r.n == repeatLimit || r.n == repeatLimit-1 && r.text == "" }

// explainRepeats names the repeat limit as the cause of a failure, if the
// stream, the error or the log shows it. Only the log shows tokens that
// Ollama's parsers kept back.
func explainRepeats(report row.Report, err error, log []byte) (row.Report, error) {
	if err != nil && (errors.Is(err, errRepeats) || strings.Contains(err.Error(), repeatMessage) || bytes.Contains(log, []byte(repeatMessage))) {
		report.RepeatLimit = true
		// A refusal keeps its status.
		if _, refused := errors.AsType[*runner.StatusError](err); !refused {
			err = errRepeats
		}
	}
	return report, err
}
