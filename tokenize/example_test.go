package tokenize_test

import (
	"fmt"
	"log"

	"github.com/benchrow/benchrow/tokenize"
)

func Example() {
	// tokenize.Open reads the same from a GGUF file.
	t, err := tokenize.New(tokenize.Vocabulary{
		Model:  "gpt2",
		Pre:    "qwen2",
		Tokens: []string{"g", "o", "Ġ", "go", "Ġgo"},
		Merges: []string{"g o", "Ġ go"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t.Encode("go go go go", tokenize.Options{}))

	recount := t.Recount("go go go go")
	for _, claimed := range []int{4, 10} {
		j := tokenize.Judge(tokenize.Claim{Tokens: claimed}, recount, tokenize.DefaultTolerance())
		fmt.Println(j.Outcome, "-", j.Reason)
	}
	// Output:
	// [3 4 4 4]
	// exact - The engine counted 4 tokens, and so does the recount; no fewer can spell its text.
	// mismatch - The engine counted 10 tokens, but the recount of its text is 4, and the tolerance is 4.
}
