package strata_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/strata"
)

func ExampleReadLog() {
	engineLog, err := strata.ReadLog(strings.NewReader(`strata generate: profile p.bin: 24576 ranked pairs, built for 24576 slots
strata generate: token graph hit path: 7783 resident experts, decided on the device
strata serve: prompt 4096 tokens = 0 reused + 4096 read in 4700 ms (871.5 tok/s), 256 generated in 5000 ms (51.2 tok/s), drafts accepted 128 of 240, 1 checkpoints
`))
	if err != nil {
		log.Fatal(err)
	}
	in := engineLog.Inspect(strata.InspectOptions{})
	fmt.Printf("%s: %s\n", in.Residency.Verdict, in.Residency.Reason)
	fmt.Println(*in.Requests[0].TokensPerRound, "tokens per round")
	// Output:
	// partial: 7783 of 24576 experts are resident
	// 2 tokens per round
}

func ExampleNew() {
	arm := strata.New(strata.Options{Config: "strata-iq3_s.json"})
	result, err := runner.Run(context.Background(), arm, runner.Spec{Depths: []int{4096, 32768}, Repeats: 3}, runner.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Dir, result.Row.Verdict)
}
