// Tokens counts the tokens of a text with a model's own vocabulary.
//
//	go run ./examples/tokens MODEL.gguf "some text"
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/benchrow/benchrow/tokenize"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: tokens MODEL.gguf TEXT")
	}
	tokenizer, err := tokenize.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	ids := tokenizer.Encode(os.Args[2], tokenize.Options{})
	fmt.Printf("%d tokens (%s): %v\n", len(ids), tokenizer.Family(), ids)
}
