package report_test

import (
	"fmt"
	"log"
	"regexp"
	"strings"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/report"
)

func ExampleWrite() {
	// Entries usually come from report.Load, which verifies bundles.
	refused := &row.Row{Label: "qwen3 on one card", State: row.Refused, Verdict: row.VerdictVoid, LastPhase: row.PhasePreflight}

	var page strings.Builder
	if err := report.Write(&page, report.Entry{Row: refused}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(regexp.MustCompile(`<title>.*</title>`).FindString(page.String()))
	// Output: <title>qwen3 on one card: void</title>
}
