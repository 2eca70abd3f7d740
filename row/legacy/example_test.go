package legacy_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/benchrow/benchrow/row/legacy"
)

func ExampleAudit() {
	report, err := legacy.Audit("testdata/strata.json")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Format, report.Recomputed, "recomputed,", len(report.Findings), "findings")
	// Output: strata-reference 8 recomputed, 0 findings
}

func ExampleImport() {
	dir, err := os.MkdirTemp("", "imported-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	r, err := legacy.Import(context.Background(), "testdata/strata.json", dir)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(r.Verdict, r.Runs[1].Decode)
	// Output: incomplete withheld (imported)
}
