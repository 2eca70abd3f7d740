package workload_test

import (
	"fmt"
	"log"

	"github.com/benchrow/benchrow/row/workload"
)

func ExampleLadder() {
	for _, p := range workload.Ladder([]int{4096, 512}, 2, "") {
		fmt.Printf("%s: %.24s...\n", p.Name, p.Text())
	}
	// Output:
	// depth-512-1: Wide blanket, simple cha...
	// depth-512-2: Thin picture, broken hat...
	// depth-4096-1: Round picture, white pip...
	// depth-4096-2: Dark ring, yellow wheel,...
}

func ExampleReadTask() {
	task, err := workload.ReadTask("../../examples/tasks/everyday.csv")
	if err != nil {
		log.Fatal(err)
	}
	item := task.Items[1]
	fmt.Printf("%s has %d items; the answer to this one is %s.\n\n", task.Name, len(task.Items), item.Letters()[*item.Answer])
	fmt.Println(item.Prompt().Text())
	// Output:
	// everyday has 16 items; the answer to this one is A.
	//
	// Which planet is closest to the Sun?
	//
	// A. Mercury
	// B. Venus
	// C. Earth
	// D. Mars
	//
	// Reply with the letter of the best option (A, B, C, D) and nothing else.
}
