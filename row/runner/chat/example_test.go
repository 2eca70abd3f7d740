package chat_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/chat"
)

func ExampleRead() {
	stream := strings.NewReader(`data: {"choices":[{"delta":{"reasoning_content":"Hm."}}]}
data: {"choices":[{"delta":{"content":"Yes."},"finish_reason":"stop"}]}
data: {"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":7}}
data: [DONE]
`)
	result, err := chat.Read(stream, func(c runner.Chunk) { fmt.Printf("%q %q\n", c.Thinking, c.Text) })
	if err != nil {
		log.Fatal(err)
	}
	report := result.Report()
	fmt.Println(report.Finish, *report.PromptTokens, *report.OutputTokens)
	// Output:
	// "Hm." ""
	// "" "Yes."
	// stop 9 7
}
