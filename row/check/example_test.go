package check_test

import (
	"context"
	"fmt"
	"path"

	"github.com/benchrow/benchrow/row/check"
)

// A maintainer takes only valid rows. An audit can fault a row in a reference format, but never make it valid.
func Example() {
	submitted := []string{"../testdata/v1/ollama.zip", "../legacy/testdata/strata.json", "absent.zip"}
	for r := range check.Paths(context.Background(), submitted, check.Policy{RequireValid: true}) {
		if r.Err != nil {
			fmt.Println(r.Err)
			continue
		}
		fmt.Printf("%s: consistent %t, verdict %q, taken %t\n", path.Base(r.Path), r.Consistent, r.Verdict, r.OK)
	}
	// Output:
	// ollama.zip: consistent true, verdict "valid", taken true
	// strata.json: consistent true, verdict "", taken false
	// there is no file or folder "absent.zip"; name a bundle, its zip or a row.json
}
