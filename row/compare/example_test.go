package compare_test

import (
	"fmt"
	"log"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

func Example() {
	// Real rows come from row.LoadEach.
	madeUp := func(id string, rates ...float64) *row.Row {
		var figures []row.Figure
		for _, rate := range rates {
			figures = append(figures, row.Figure{Status: row.Verified, Value: &rate, Unit: row.TokensPerSecond})
		}
		group := row.Group{Workload: row.WorkloadLadder, Depth: 4096, Decode: row.Summarize(row.TokensPerSecond, figures)}
		return &row.Row{ID: id, Simulated: true, Groups: []row.Group{group}}
	}
	rows := []*row.Row{madeUp("before", 99, 101, 100, 102, 98, 100), madeUp("after", 80, 81, 79, 80, 82, 78)}

	c, err := compare.Rows(rows, compare.Options{FailBelow: 0.95})
	if err != nil {
		log.Fatal(err)
	}
	after := c.Groups[0].Entries[1]
	fmt.Printf("%s: %s, ratio %.2f, p %.3f; gate passed: %v\n", c.Groups[0].Name, after.Outcome, *after.Ratio, *after.P, c.Gate.Passed)
	// Output: ladder 4096: worse, ratio 0.80, p 0.002; gate passed: false
}
